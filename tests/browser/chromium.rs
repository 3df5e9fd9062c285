//! Headless Chromium with one tab, driven through its DevTools protocol.

use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::{Message, WebSocket};

use crate::arena::PATIENCE;
use crate::process::Process;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage \
    --remote-debugging-port=0 --window-size=1000,780";

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

pub struct Tab {
    socket: WebSocket<TcpStream>,
    calls: u64,
    target: Value,
    session: Value,
    process: Process,
    _profile: TempDir,
}

impl Tab {
    pub fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromium");
        command.args(FLAGS.split_whitespace());
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // Its sandbox refuses to run as root.
        if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
            command.arg("--no-sandbox");
        }
        let mut process = Process::spawn(command.arg("about:blank"));
        let line = process.wait_for("DevTools listening on ", PATIENCE);
        let devtools = line.rsplit(' ').next().unwrap();
        let tcp = TcpStream::connect(devtools.split('/').nth(2).unwrap()).unwrap();
        tcp.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut tab = Self {
            socket: tungstenite::client(devtools, tcp).unwrap().0,
            calls: 0,
            target: Value::Null,
            session: Value::Null,
            process,
            _profile: profile,
        };
        tab.target =
            tab.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attach = json!({"targetId": tab.target, "flatten": true});
        tab.session = tab.call("Target.attachToTarget", attach)["sessionId"].take();
        tab.call("Runtime.enable", json!({}));
        tab.go(url);
        tab
    }

    /// Fails if the page has thrown since the last call, as it does when Rust panics.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !method.starts_with("Target.") {
            call["sessionId"] = self.session.clone();
        }
        self.socket.send(Message::text(call.to_string())).unwrap();
        loop {
            let message = self.socket.read().unwrap();
            let mut answer: Value = serde_json::from_slice(&message.into_data()).unwrap();
            let is_error = answer["method"] == "Runtime.exceptionThrown"
                || answer["params"]["type"] == "error"
                || !answer["error"].is_null();
            assert!(!is_error, "{method}: {answer:#}");
            if answer["id"] == self.calls {
                return answer["result"].take();
            }
        }
    }

    pub fn go(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", params);
        assert!(outcome["exceptionDetails"].is_null(), "{outcome:#}");
        outcome["result"]["value"].take()
    }

    /// Waits until the text of an element is `wanted`, and returns it.
    #[track_caller]
    pub fn text_when(&mut self, id: &str, wanted: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let text = self.eval(&format!("document.getElementById('{id}')?.textContent"));
            match text.as_str() {
                Some(text) if wanted(text) => return text.into(),
                _ => assert!(Instant::now() < deadline, "#{id} stayed at {text}"),
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits for a link to be shown, and returns what it downloads.
    pub fn download(&mut self, id: &str) -> Vec<u8> {
        let link = format!("document.getElementById('{id}')");
        wait_until("a link", || self.eval(&format!("{link}.hidden")) == false);
        let fetch = format!("fetch({link}.href).then(it => it.bytes()).then(it => [...it])");
        serde_json::from_value(self.eval(&fetch)).unwrap()
    }

    /// Puts another tab in front of it, or brings it back.
    pub fn set_hidden(&mut self, is_hidden: bool) {
        match is_hidden {
            true => self.call("Target.createTarget", json!({"url": "about:blank"})),
            false => self.call("Target.activateTarget", json!({"targetId": self.target})),
        };
        wait_until("the tab", || self.eval("document.hidden") == is_hidden);
    }

    pub fn screenshot(&mut self) -> Vec<u8> {
        let base64 = self.call("Page.captureScreenshot", json!({}))["data"].take();
        serde_json::from_value(
            self.eval(&format!("[...atob({base64})].map(it => it.charCodeAt(0))")),
        )
        .unwrap()
    }
}

/// Killing it would leave its other processes to write into the profile.
impl Drop for Tab {
    fn drop(&mut self) {
        let close = json!({"id": 0, "method": "Browser.close"}).to_string();
        _ = self.socket.send(Message::text(close));
        while self.socket.read().is_ok() {}
        self.process.close_stdin();
    }
}
