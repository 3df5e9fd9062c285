//! Serves `/metrics` and `/health`.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use super::vitals::Vitals;

/// Each takes one request at a time, so a few stalled clients don't fail a health check.
const THREADS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_REQUEST_BYTES: usize = 8192;

/// Returns where it listens.
pub fn serve(addr: &str, vitals: &Vitals) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(addr.trim())?;
    for _ in 0..THREADS {
        let (listener, vitals) = (listener.try_clone()?, vitals.clone());
        thread::Builder::new().name("http".into()).spawn(move || {
            for stream in listener.incoming() {
                match stream {
                    Ok(stream) => _ = answer(stream, &vitals),
                    // The process may be out of file descriptors.
                    Err(_) => thread::sleep(PATIENCE / 20),
                }
            }
        })?;
    }
    listener.local_addr()
}

/// The method and the path, or `None` if it is not HTTP.
fn read_request(stream: &mut TcpStream) -> io::Result<Option<(String, String)>> {
    let (deadline, mut bytes, mut len) = (Instant::now() + PATIENCE, [0; MAX_REQUEST_BYTES], 0);
    loop {
        // A time-out of zero is an error.
        stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        let read = stream.read(&mut bytes[len..])?;
        len += read;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..len]) {
            Ok(httparse::Status::Partial) if read > 0 => {}
            Ok(httparse::Status::Complete(_)) => {
                let path = request.path.and_then(|it| it.split('?').next());
                return Ok(request.method.map(String::from).zip(path.map(String::from)));
            }
            _ => return Ok(None),
        }
    }
}

fn answer(mut stream: TcpStream, vitals: &Vitals) -> io::Result<()> {
    let (request, figures) = (read_request(&mut stream)?, vitals.get());
    let request = request
        .as_ref()
        .map(|(method, path)| (&method[..], &path[..]));
    let (status, body) = match request {
        Some(("GET" | "HEAD", "/metrics")) => ("200 OK", figures.metrics()),
        Some(("GET" | "HEAD", "/health")) if figures.is_healthy() => ("200 OK", "ok\n".into()),
        Some(("GET" | "HEAD", "/health")) => {
            ("503 Service Unavailable", "the poll loop is stuck\n".into())
        }
        Some(("GET" | "HEAD", _)) => ("404 Not Found", "try /metrics or /health\n".into()),
        Some(_) => ("405 Method Not Allowed", String::new()),
        None => ("400 Bad Request", String::new()),
    };
    let mut response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    if !matches!(request, Some(("HEAD", _))) {
        response += &body;
    }
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all(response.as_bytes())
}
