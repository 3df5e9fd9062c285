//! Closing and dropping, and what the peer learns.

use tickwire::transport::{Delivery, Transport};

use crate::rig::*;

fn hundred_messages() -> impl Iterator<Item = Vec<u8>> {
    (0..100).map(|number| vec![number; 1000])
}

#[test]
fn a_dropped_server_still_delivers_its_data_and_then_its_reason() {
    let Pair {
        mut server,
        mut client,
        to_client,
        ..
    } = Pair::new();
    for message in hundred_messages() {
        server
            .send(to_client, 0, Delivery::Reliable, &message)
            .unwrap();
    }
    server.close(to_client, 1999, "bye", true);
    assert!(server.is_lingering());
    drop(server);
    assert_eq!(
        read_to_close(&mut client),
        (hundred_messages().collect(), closed_by_peer(1999, "bye"))
    );
}

#[test]
fn a_client_that_is_dropped_unclosed_and_unflushed_still_delivers() {
    let Pair {
        mut server,
        mut client,
        to_server,
        ..
    } = Pair::new();
    for message in hundred_messages() {
        client
            .send(to_server, 0, Delivery::Reliable, &message)
            .unwrap();
    }
    drop(client);
    assert_eq!(
        read_to_close(&mut server),
        (hundred_messages().collect(), closed_by_peer(0, ""))
    );
}

#[test]
fn closing_without_linger_gives_up_what_is_queued() {
    let Pair {
        mut server,
        mut client,
        to_server,
        ..
    } = Pair::with(patient().with_send_rate(2000));
    client
        .send(to_server, 0, Delivery::Reliable, &[0; 400_000])
        .unwrap();
    client.close(to_server, 2, "now", false);
    assert!(!client.is_lingering());
    assert_eq!(next(&mut server), closed_by_peer(2, "now"));
}

#[test]
fn close_text_and_code_are_made_to_fit() {
    let long = "é".repeat(100);
    for (code, text, heard) in [
        (5, long.as_str(), closed_by_peer(5, &long[..126])),
        (1500, "", closed_by_peer(1500, "")),
        (u16::MAX, "a\0b", closed_by_peer(1999, "a b")),
    ] {
        let mut pair = Pair::new();
        pair.server.close(pair.to_client, code, text, false);
        assert_eq!(next(&mut pair.client), heard);
    }
}

#[test]
fn after_a_local_close_even_fetched_messages_are_not_reported() {
    let Pair {
        mut server,
        mut client,
        to_server,
        to_client,
    } = Pair::new();
    for message in hundred_messages().take(3) {
        client
            .send(to_server, 0, Delivery::Reliable, &message)
            .unwrap();
    }
    client.close(to_server, 0, "", true);
    finish_lingering(&mut client);
    assert!(matches!(next(&mut server), Event::Message(..)));
    server.close(to_client, 0, "", true);
    assert_eq!(try_next(&mut server), None);
}
