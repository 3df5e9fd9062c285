//! A real nginx on loopback, and certificates for it.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::process::Process;

/// A certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// One that nobody trusts yet.
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// Its own certificate, as PEM.
    pub fn root(&self) -> String {
        self.0.pem()
    }

    /// A certificate for `name` that runs out in `last_year`, followed by its key, as PEM.
    pub fn issue(&self, name: &str, last_year: i32) -> String {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        params.signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem()
    }
}

/// A running nginx with one server. Dropping it ends it.
pub struct Nginx {
    /// Where it listens, on 127.0.0.1.
    pub port: u16,
    _process: Process,
    _dir: TempDir,
}

impl Nginx {
    /// Serves `locations`, over TLS if there is a certificate.
    pub fn start(certificate: Option<&str>, locations: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let port = free.unwrap().port();
        let tls = certificate.map_or("", |pem| {
            fs::write(dir.path().join("site.pem"), pem).unwrap();
            " ssl; ssl_certificate site.pem; ssl_certificate_key site.pem"
        });
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path temporary;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid pid; error_log stderr; events {{}}
             http {{ access_log off; {temporary}
                 types {{ text/html html; text/javascript js; application/wasm wasm; }}
                 server {{ listen 127.0.0.1:{port}{tls}; {locations} }} }}"
        );
        fs::write(dir.path().join("nginx.conf"), config).unwrap();
        // Only root has this folder in the search path.
        let program = Some("/usr/sbin/nginx").filter(|it| Path::new(it).exists());
        let mut command = Command::new(program.unwrap_or("nginx"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        let mut process = Process::spawn(command.arg(dir.path()));
        let deadline = Instant::now() + Duration::from_secs(30);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(Instant::now() < deadline, "{:?}", process.new_lines());
            std::thread::sleep(Duration::from_millis(10));
        }
        Self {
            port,
            _process: process,
            _dir: dir,
        }
    }
}

/// The manual's `location` block, for a host on `port`, with `more` directives.
pub fn manuals_location(port: u16, more: &str) -> String {
    let page = include_str!("../../docs/websocket.md");
    let (_, block) = page.split_once("```nginx").unwrap();
    let (block, _) = block.split_once('}').unwrap();
    format!("{}{more} }}", block.replace("7778", &port.to_string()))
}
