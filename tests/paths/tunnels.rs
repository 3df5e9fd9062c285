//! Paths that drop long packets without a word.

use std::net::UdpSocket;

use crate::download::{fetch, host, serve};
use crate::lan::{BROWSER_IP, PATIENCE, ip, on_a_lan};

#[test]
fn a_download_passes_a_path_that_drops_packets_over_1280_bytes() {
    on_a_lan(
        || {
            ip("address add fd00::1/64 dev host0 nodad");
            let host = host("[::]:7777");
            println!("ready to probe");
            std::io::stdin().read_line(&mut String::new()).unwrap();
            let probe = UdpSocket::bind("0.0.0.0:0").unwrap();
            for len in [1300, 1252] {
                probe.send_to(&vec![0; len], (BROWSER_IP, 9000)).unwrap();
            }
            serve(host, || {});
        },
        |mut host| {
            // The host's end of the cable keeps its 1,500, so it learns nothing of the limit.
            ip("link set browser0 mtu 1280");
            ip("address add fd00::2/64 dev browser0 nodad");
            let probed = UdpSocket::bind((BROWSER_IP, 9000)).unwrap();
            probed.set_read_timeout(Some(PATIENCE)).unwrap();
            host.wait_for("ready to probe", PATIENCE);
            host.write_line("");
            let first = probed.recv(&mut [0; 2000]).unwrap();
            assert_eq!(first, 1252, "the path must drop the longer probe");
            fetch("10.0.0.1");
            fetch("fd00::1");
        },
    );
}
