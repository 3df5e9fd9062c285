//! Offline play, the limits on what a player gives, and what travels beside the match.

use std::time::Instant;

use tickwire::endpoint::{self, Lane, To};
use tickwire::sim::Link;
use tickwire::{
    Error, Event, LocalMatch, MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MatchConfig, PeerId, RawBytes,
    Reason, Relay, Role, Session, State, Step, Tick,
};

use crate::table::{FRAME, Table, Workload, World, both_policies, game, link, named};

#[test]
fn sessions_and_relays_can_move_between_threads() {
    let session = Session::<World>::offline(game(), MatchConfig::new(1)).unwrap();
    let relay = Relay::host(
        tickwire::sim::Network::new(0).listen(),
        game(),
        MatchConfig::new(1),
    )
    .unwrap();
    let moved = std::thread::spawn(move || (session.role(), relay.tick()));
    assert_eq!(moved.join().unwrap(), (Role::Offline, Tick::new(0)));
}

#[test]
fn offline_everything_runs_on_the_next_tick_whatever_the_rules_say() {
    for rules in both_policies(8) {
        let mut session = Session::<World>::offline(game(), rules.with_input_delay(9)).unwrap();
        session.end_at(Tick::new(100)).unwrap();
        let (mut now, mut ticks) = (Instant::now(), 0);
        for frame in 0..110 {
            let is_running = session.state() == State::Running && ticks < 100;
            session.set_input(&RawBytes(vec![frame])).unwrap();
            if is_running {
                session
                    .command(&RawBytes(vec![frame; MAX_COMMAND_BYTES]))
                    .unwrap();
            }
            now += FRAME;
            session.poll(now);
            while let Some(step) = session.next_step() {
                if let Step::Advance(tick) = step {
                    ticks += 1;
                    assert_eq!(
                        tick.inputs()
                            .map(|(_, input)| input.0[0])
                            .collect::<Vec<_>>(),
                        [frame]
                    );
                    let commands: Vec<_> =
                        tick.commands().map(|(_, command)| command.0[0]).collect();
                    assert_eq!(commands, Vec::from_iter(is_running.then_some(frame)));
                }
            }
        }
        assert_eq!(
            (ticks, session.state()),
            (100, State::Ended(Reason::Finished))
        );
    }
}

#[test]
fn a_local_match_seats_its_sessions_in_order_and_runs_a_tick_a_poll() {
    for rules in both_policies(12) {
        let mut game = LocalMatch::<World>::new(game(), rules).unwrap();
        for _ in 0..300 {
            game.poll();
            game.sessions_mut()
                .iter_mut()
                .for_each(|session| while session.next_step().is_some() {});
        }
        for (index, session) in game.sessions_mut().iter().enumerate() {
            assert_eq!(session.local_player().unwrap().index(), index);
            assert!(session.tick().get() > 285, "{session:?}");
        }
    }
}

#[test]
fn one_byte_over_a_limit_is_an_error_and_the_limit_itself_is_not() {
    let mut table = Table::running(1, MatchConfig::new(2), &[link(10)], Workload::Idle);
    let peer = &mut table.peers[1];
    let error = peer
        .session
        .set_input(&RawBytes(vec![1; MAX_INPUT_BYTES + 1]))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the input is 1025 bytes, over the limit of 1024"
    );
    let error = peer.command(MAX_COMMAND_BYTES + 1).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the command is 65537 bytes, over the limit of 65536"
    );
    peer.session
        .set_input(&RawBytes(vec![1; MAX_INPUT_BYTES]))
        .unwrap();
    peer.command(MAX_COMMAND_BYTES).unwrap();
    table.finish_in_sync(0..2);
}

#[test]
fn a_flood_of_commands_fills_only_its_senders_queue() {
    for len in [8, MAX_COMMAND_BYTES] {
        let mut table = Table::running(2, MatchConfig::new(3), &[Link::wan(); 2], Workload::Pad);
        table.run(5.0);
        table.reset_meters();
        for _ in 0..60 {
            let refusal =
                std::iter::repeat_with(|| table.peers[2].command(len)).find_map(Result::err);
            assert_eq!(refusal, Some(Error::TooManyCommands));
            table.peers[1].command(8).unwrap();
            table.run(0.25);
            assert_eq!(table.peers[1].session.pending_commands().count(), 0);
        }
        assert!(
            table.peers[1].meter.smooth() >= 0.99,
            "{:?}",
            table.peers[1].meter
        );
        table.finish_in_sync(0..3);
    }
}

#[test]
fn chat_reaches_everyone_as_plain_text_at_a_bounded_rate() {
    let mut table = Table::host(3, named("Ana"), MatchConfig::new(3), Workload::Idle);
    table.join(named("Bo"), link(10));
    table.join(named("Cy").with_spectating(true), link(10));
    assert_eq!(
        table.peers[2].session.chat("early"),
        Err(Error::NotConnected)
    );
    table.run(1.0);
    let results: Vec<_> = (0..11)
        .map(|_| table.peers[2].session.chat("g\u{1b}g"))
        .collect();
    assert_eq!(results[9..], [Ok(()), Err(Error::TooMuchChat)]);
    table.run(1.0);
    for peer in &table.peers {
        let is_line = |event: &&Event| matches!(event, Event::Chat { from, text, .. } if from.name() == "Cy" && text == "gg");
        assert_eq!(peer.events.iter().filter(is_line).count(), 10);
    }
}

#[test]
fn messages_and_a_download_share_a_narrow_connection_with_the_ticks() {
    let mut table = Table::running(4, MatchConfig::new(2), &[Link::narrow()], Workload::Rts);
    table.run(5.0);
    table.reset_meters();
    let client = table.peers[0].session.members()[1].peer().unwrap();
    let map = vec![9; 4 << 20];
    table.peers[0]
        .session
        .messages()
        .send_transfer(client, 1, map.clone())
        .unwrap();
    table.peers[0]
        .session
        .messages()
        .send(To::All, Lane::Reliable, b"new map")
        .unwrap();
    table.peers[1]
        .session
        .messages()
        .send(PeerId::HOST, Lane::Reliable, b"thanks")
        .unwrap();
    table.run(20.0);
    let got = |index: usize, wanted: &[u8]| {
        table.peers[index].events.iter().any(|event| match event {
            Event::Endpoint(endpoint::Event::Message(message)) => message.bytes() == wanted,
            Event::Endpoint(endpoint::Event::TransferReceived { data, .. }) => data == wanted,
            _ => false,
        })
    };
    assert!(got(0, b"thanks") && got(1, b"new map") && got(1, &map));
    // Finding the link's rate fills its queue at first, and the ticks slip by that much.
    assert!(
        table.peers[1].meter.smooth() >= 0.98,
        "{:?}",
        table.peers[1].meter
    );
    let stats = table.peers[1].session.stats();
    assert!(stats.bytes_received > 4 << 20 && stats.bytes_sent > 0 && stats.ping.as_millis() >= 50);
    table.finish_in_sync(0..2);
}

#[test]
fn a_thousand_and_twenty_four_members_stay_in_sync() {
    let rules = MatchConfig::new(1000).with_max_spectators(24);
    let mut table = Table::host(5, named("Host"), rules, Workload::Pad);
    for index in 1..1024 {
        table.join(named("P").with_spectating(index <= 24), link(10));
        table.run(0.001);
    }
    table.run_until(30.0, |table| table.peers[1023].tick() >= 70);
    assert_eq!(table.peers[500].session.members().len(), 1024);
    table.finish_in_sync(0..1024);
}
