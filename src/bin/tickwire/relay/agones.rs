//! Tells Agones' sidecar that the relay is ready, healthy, in use or done.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::log::Log;
use super::vitals::Vitals;
use crate::failure::Failure;

const VARIABLE: &str = "AGONES_SDK_HTTP_PORT";
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// Agones wants one every 5 s by default.
const HEALTH_INTERVAL: Duration = Duration::from_secs(2);
const TIMEOUT_SECONDS: u64 = 1;

pub struct Agones {
    stop: Sender<()>,
    thread: thread::JoinHandle<()>,
}

/// Does nothing unless the relay runs under Agones.
pub fn start(vitals: &Vitals, log: &Log) -> Result<Option<Agones>, Failure> {
    let Some(text) = env::var_os(VARIABLE).filter(|it| !it.is_empty()) else {
        return Ok(None);
    };
    let port = text.to_str().and_then(|it| it.trim().parse().ok());
    let port = port.ok_or_else(|| Failure::other(format!("{VARIABLE} is {text:?}, not a port")))?;
    let ((stop, stopped), vitals) = (mpsc::channel(), vitals.clone());
    let sidecar = Sidecar {
        port,
        log: log.clone(),
        is_failing: false,
    };
    let thread = thread::Builder::new().name("agones".into());
    let thread = thread.spawn(move || sidecar.attend(&vitals, &stopped));
    let thread = thread.map_err(Failure::other)?;
    Ok(Some(Agones { stop, thread }))
}

impl Agones {
    /// Agones deletes the pod after this, so the rooms must be stored.
    pub fn shut_down(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

struct Sidecar {
    port: u16,
    log: Log,
    is_failing: bool,
}

impl Sidecar {
    /// A call that fails is made again, since the sidecar may start after the relay.
    fn attend(mut self, vitals: &Vitals, stopped: &Receiver<()>) {
        let (mut told, mut health_at) = (None, Instant::now());
        while stopped.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let figures = vitals.get();
            if !figures.is_healthy() {
                continue;
            }
            // Scaling down spares a server that is allocated.
            let state = match told {
                Some(_) if figures.is_in_use => Some("allocate"),
                _ if figures.is_draining => None,
                _ => Some("ready"),
            };
            if let Some(state) = state.filter(|&it| Some(it) != told)
                && self.post(state)
            {
                told = Some(state);
            }
            if Instant::now() >= health_at && self.post("health") {
                health_at = Instant::now() + HEALTH_INTERVAL;
            }
        }
        self.post("shutdown");
    }

    fn post(&mut self, path: &str) -> bool {
        let response = minreq::post(format!("http://127.0.0.1:{}/{path}", self.port))
            .with_header("Content-Type", "application/json")
            .with_body("{}")
            .with_follow_redirects(false)
            .with_timeout(TIMEOUT_SECONDS)
            .send();
        let failure = match response {
            Ok(response) if response.status_code == 200 => None,
            Ok(response) => Some(format!("status {}", response.status_code)),
            Err(error) => Some(error.to_string()),
        };
        let was_failing = std::mem::replace(&mut self.is_failing, failure.is_some());
        if let Some(why) = failure.filter(|_| !was_failing) {
            self.log.warn(format!(
                "Agones did not take /{path}, and will be asked again: {why}"
            ));
        }
        !self.is_failing
    }
}
