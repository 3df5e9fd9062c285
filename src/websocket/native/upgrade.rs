//! A listener's side of the HTTP request that opens a WebSocket.

use std::net::{IpAddr, SocketAddr};

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::server::{Request, create_response, write_response};

/// Cookies of the page's site come along, so this is what web servers allow.
const MAX_REQUEST_BYTES: usize = 16 * 1024;

const NOT_A_WEBSOCKET: &str = "426 Upgrade Required";
const TOO_LARGE: &str = "431 Request Header Fields Too Large";
const EXPLANATION: &str = "This is a game's WebSocket port. Join it from the game.\n";

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// After this response, `rest` is the start of the first frame.
    Upgrade {
        response: Vec<u8>,
        rest: Vec<u8>,
        source: SocketAddr,
    },
    Refuse {
        response: Vec<u8>,
    },
}

/// A request as far as it has come.
#[derive(Debug, Default)]
pub(crate) struct RequestHead(Vec<u8>);

impl RequestHead {
    /// Adds bytes from `peer`. Returns the decision, once there can be one.
    pub(crate) fn push(
        &mut self,
        bytes: &[u8],
        peer: SocketAddr,
        proxies: &[IpAddr],
    ) -> Option<Decision> {
        let known = self.0.len();
        self.0.extend_from_slice(bytes);
        // Parsing it all again for each byte of a trickle would cost the square of its length.
        let news = &self.0[known.saturating_sub(2)..];
        let may_be_whole = (news.windows(2)).any(|pair| pair == b"\n\r" || pair == b"\n\n");
        let head = &self.0[..self.0.len().min(MAX_REQUEST_BYTES)];
        let parsed = match known == 0 || may_be_whole {
            true => Request::try_parse(head),
            false => Ok(None),
        };
        Some(match parsed {
            Ok(None) if head.len() < MAX_REQUEST_BYTES => return None,
            Ok(None) => refuse(TOO_LARGE),
            Ok(Some((len, request))) => match respond(&request) {
                Ok(response) => Decision::Upgrade {
                    response,
                    rest: self.0.split_off(len),
                    source: source(&request, peer, proxies),
                },
                Err(_) => refuse(NOT_A_WEBSOCKET),
            },
            Err(_) => refuse(NOT_A_WEBSOCKET),
        })
    }
}

fn respond(request: &Request) -> tungstenite::Result<Vec<u8>> {
    let mut response = Vec::new();
    write_response(&mut response, &create_response(request)?)?;
    Ok(response)
}

fn refuse(status: &str) -> Decision {
    let response = format!(
        "HTTP/1.1 {status}\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nConnection: close\r\n\
         Content-Type: text/plain\r\nContent-Length: {}\r\n\r\n{EXPLANATION}",
        EXPLANATION.len()
    );
    Decision::Refuse {
        response: response.into(),
    }
}

/// The nearest address that is no trusted proxy's. Each proxy appends the one that it saw, so what stands
/// further left is the client's own word.
fn source(request: &Request, peer: SocketAddr, proxies: &[IpAddr]) -> SocketAddr {
    let headers = request.headers().get_all("X-Forwarded-For").iter().rev();
    let hops = headers.flat_map(|header| header.as_bytes().rsplit(|&byte| byte == b','));
    let mut source = peer;
    for hop in hops {
        match parse_hop(hop) {
            Some(ip) if proxies.contains(&source.ip()) => source = SocketAddr::new(ip, 0),
            _ => break,
        }
    }
    source
}

/// Some proxies add the port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim();
    let with_port = || text.parse().ok().map(|address: SocketAddr| address.ip());
    Some(text.parse().ok().or_else(with_port)?.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(headers: &str) -> String {
        format!(
            "GET /any?path HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n{headers}\r\n"
        )
    }

    #[test]
    fn only_trusted_proxies_are_believed() {
        let proxies = ["10.0.0.1", "10.0.0.2"].map(|ip| ip.parse().unwrap());
        for (peer, hops, wanted) in [
            ("10.0.0.1:5", &["1.1.1.1"][..], "1.1.1.1:0"),
            ("10.0.0.9:5", &["1.1.1.1"], "10.0.0.9:5"),
            ("10.0.0.1:5", &[], "10.0.0.1:5"),
            ("10.0.0.1:5", &["6.6.6.6, 1.1.1.1"], "1.1.1.1:0"),
            ("10.0.0.1:5", &["6.6.6.6", "1.1.1.1 ,10.0.0.2"], "1.1.1.1:0"),
            ("10.0.0.1:5", &["é, [2001:db8::1]:80"], "[2001:db8::1]:0"),
            ("10.0.0.1:5", &["::ffff:1.1.1.1"], "1.1.1.1:0"),
            ("10.0.0.1:5", &["6.6.6.6, unknown"], "10.0.0.1:5"),
        ] {
            let headers = hops.iter().map(|it| format!("x-forwarded-for: {it}\r\n"));
            let request = request(&String::from_iter(headers));
            let head = &mut RequestHead::default();
            match head.push(request.as_bytes(), peer.parse().unwrap(), &proxies) {
                Some(Decision::Upgrade { source, .. }) => assert_eq!(source.to_string(), wanted),
                other => panic!("{other:?}"),
            }
        }
    }

    #[test]
    fn a_request_may_be_cut_anywhere() {
        let (request, peer) = (request(""), "10.0.0.1:5".parse().unwrap());
        let whole = RequestHead::default().push(request.as_bytes(), peer, &[]);
        assert!(matches!(whole, Some(Decision::Upgrade { .. })));
        for size in 1..request.len() {
            let mut head = RequestHead::default();
            let mut chunks = request.as_bytes().chunks(size);
            assert_eq!(chunks.find_map(|it| head.push(it, peer, &[])), whole);
        }
    }
}
