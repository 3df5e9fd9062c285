//! Runs a test's roles as separate processes, each with the stand-in as its `libsteam_api`.
//!
//! A role's process is this executable again, running the same test and skipping the other roles.

use std::any::type_name;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use tickwire::steam::{LobbyId, Steam, SteamId};

use crate::process::Process;

pub const APP_ID: u32 = 480;
const DEADLINE: Duration = Duration::from_secs(90);
const DONE: &str = "the role was played to its end";

#[derive(Clone, Copy)]
pub struct User {
    pub id: u64,
    pub persona: &'static str,
}

pub const ANA: User = User {
    id: 76_561_198_000_000_001,
    persona: "Ana",
};
pub const BEN: User = User {
    id: 76_561_198_000_000_002,
    persona: "Ben",
};
pub const CAT: User = User {
    id: 76_561_198_000_000_003,
    persona: "Cat",
};

pub const DAN: User = User {
    id: 76_561_198_000_000_004,
    persona: "Dan",
};
pub const EVE: User = User {
    id: 76_561_198_000_000_005,
    persona: "Eve",
};

impl User {
    pub fn steam_id(self) -> SteamId {
        SteamId::from_raw(self.id)
    }
}

/// The directory with the stand-in library and its hub, which are built on first use.
fn standin() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
        let output = Command::new(env!("CARGO"))
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/steam/standin"))
            .args(["build", "--offline", "--target-dir"])
            .arg(&target)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        target.join("debug")
    })
}

pub struct Stage {
    test: &'static str,
    dir: PathBuf,
    /// In a role's process, its number.
    own_role: Option<usize>,
    roles: usize,
    processes: Vec<Process>,
}

/// Starts a hub, then the roles that `script` declares, and demands that each reaches its end.
pub fn play<F: FnOnce(&mut Stage)>(script: F) {
    let path = type_name::<F>().trim_end_matches("::{{closure}}");
    let stage = |dir, own_role| Stage {
        test: path.split_once("::").unwrap().1,
        dir,
        own_role,
        roles: 0,
        processes: Vec::new(),
    };
    if let (Some(dir), Ok(role)) = (env::var_os("STAGE_DIR"), env::var("STAGE_ROLE")) {
        return script(&mut stage(dir.into(), role.parse().ok()));
    }
    let dir = tempfile::tempdir().unwrap();
    let mut hub = Process::spawn(Command::new(standin().join("steam-hub")).arg(dir.path()));
    hub.wait_for("ready", DEADLINE);
    let mut stage = stage(dir.path().into(), None);
    script(&mut stage);
    let outputs = Vec::from_iter(
        stage
            .processes
            .into_iter()
            .map(|it| it.finish(DEADLINE * 2)),
    );
    for (role, output) in outputs.iter().enumerate() {
        println!(
            "--- role {role}, exit {:?}\n{}",
            output.code,
            output.stderr.join("\n")
        );
    }
    let is_done = |lines: &[String]| lines.iter().any(|line| line.ends_with(DONE));
    assert!(
        outputs
            .iter()
            .all(|output| output.code == Some(0) && is_done(&output.stdout))
    );
}

impl Stage {
    pub fn role(&mut self, user: User, part: impl FnOnce(&Player)) {
        self.role_with(user, |_| {}, part);
    }

    /// A role whose game Steam starts, with arguments, once its user has accepted an invite.
    pub fn launched_role(&mut self, user: User, part: impl FnOnce(&Player)) {
        let player = Player {
            dir: self.dir.clone(),
        };
        let add_arguments = |command: &mut Command| {
            command.args(player.until(|| player.posted("launch")).split(' '));
        };
        self.role_with(user, add_arguments, part);
    }

    pub fn role_with(
        &mut self,
        user: User,
        adjust: impl FnOnce(&mut Command),
        part: impl FnOnce(&Player),
    ) {
        self.roles += 1;
        match self.own_role {
            Some(role) if role == self.roles => self.act(part),
            Some(_) => {}
            None => {
                let mut command = Command::new(env::current_exe().unwrap());
                command
                    .args(["--exact", "--nocapture", self.test])
                    .env("LD_LIBRARY_PATH", standin())
                    .env("HOME", &self.dir)
                    .env("STAGE_DIR", &self.dir)
                    .env("STAGE_ROLE", self.roles.to_string())
                    .env("STANDIN_HUB", self.dir.join("hub"))
                    .env("STANDIN_USER", user.id.to_string())
                    .env("STANDIN_PERSONA", user.persona);
                adjust(&mut command);
                self.processes.push(Process::spawn(&mut command));
            }
        }
    }

    fn act(&self, part: impl FnOnce(&Player)) {
        let (failed, report) = (self.dir.join("failed"), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            _ = fs::write(&failed, "");
        }));
        part(&Player {
            dir: self.dir.clone(),
        });
        println!("{DONE}");
    }
}

/// What a role can do beside playing: wait, signal to the others, and meddle with Steam.
pub struct Player {
    dir: PathBuf,
}

impl Player {
    pub fn steam(&self) -> Steam {
        Steam::init(APP_ID).unwrap()
    }

    /// Calls `step` until it gives something.
    #[track_caller]
    pub fn until<T>(&self, mut step: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(value) = step() {
                return value;
            }
            assert!(start.elapsed() < DEADLINE, "waited in vain");
            assert!(self.posted("failed").is_none(), "another role failed");
            thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn post(&self, cue: &str, value: impl Display) {
        let draft = self.dir.join(format!("{cue}.draft"));
        fs::write(&draft, value.to_string()).unwrap();
        fs::rename(draft, self.dir.join(cue)).unwrap();
    }

    pub fn posted(&self, cue: &str) -> Option<String> {
        fs::read_to_string(self.dir.join(cue)).ok()
    }

    #[track_caller]
    pub fn wait(&self, cue: &str) -> String {
        self.until(|| self.posted(cue))
    }

    /// The lobby that the host has posted.
    #[track_caller]
    pub fn lobby(&self) -> LobbyId {
        LobbyId::from_raw(self.wait("lobby").parse().unwrap())
    }

    /// Gives the hub one of the commands that it documents.
    pub fn hub(&self, command: &str, argument: impl Display) {
        let mut control = UnixStream::connect(self.dir.join("control")).unwrap();
        writeln!(control, "{command} {argument}").unwrap();
        assert_eq!(
            BufReader::new(control).lines().next().unwrap().unwrap(),
            "done"
        );
    }

    /// Ends the process without a word to anyone.
    pub fn crash(&self) -> ! {
        println!("{DONE}");
        process::exit(0);
    }
}

/// Whether this process has called the stand-in's function of that name.
#[allow(unsafe_code)]
pub fn standin_was_called(function: &str) -> bool {
    let name = std::ffi::CString::new(function).unwrap();
    // SAFETY: the library is loaded already, and the stand-in exports the function with this signature.
    unsafe {
        let library = libloading::Library::new("libsteam_api.so").unwrap();
        let ask = library
            .get::<unsafe extern "C" fn(*const std::ffi::c_char) -> bool>("standin_was_called");
        ask.unwrap()(name.as_ptr())
    }
}
