//! Golden bytes of the lockstep protocol. A change here breaks play between releases, or stored replays.

use std::time::Duration;

use bytes::Bytes;

use super::config::MatchConfig;
use super::control::{Control, RosterChange};
use super::cursor::Gap;
use super::downstream::{Agreed, Downstream, Echo, Frames, Origin, StreamStart, Welcome};
use super::evidence::{DisputedSide, Evidence, Witness};
use super::frame::{Frame, FrameWriter};
use super::hello::{Bookmark, Build, Hello, Holding, Rejoin};
use super::line::HostLine;
use super::log::Run;
use super::loss::LossMeter;
use super::member::{Activity, Lag, Member};
use super::occupant::{Account, Occupant};
use super::settings::{MatchSettings, Policy};
use super::snapshot::{Packer, Unpacker};
use super::speed::{Speed, TickLoad};
use super::state::{FrameOutcome, MatchState};
use super::token::SeatToken;
use super::upstream::{ChatLine, Play, Upstream};
use crate::checksum::Verdict;
use crate::ids::{MemberId, PeerId, PlayerId, Tick};
use crate::reason::Reason;
use crate::wire::written;

const TOKEN: SeatToken = SeatToken([0xaa; 16]);
const SETTINGS: &str =
    "03 1b 0100 0500000000000000 3c 03 3c 02 02 08 00 e0d403 914e 8080808001 05 03 6d6170";
const VERDICT: &str = "78 01 3c 00 01 01 01 01 75";
const BO: &str = "02426f 05 014c 0109";
const BUILD: &str = "0131 0174 0163";

fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<u8> = text
        .chars()
        .filter_map(|c| Some(c.to_digit(16)? as u8))
        .collect();
    digits
        .chunks(2)
        .map(|pair| pair[0] << 4 | pair[1])
        .collect()
}

fn settings() -> MatchSettings {
    let config = MatchConfig::new(2)
        .with_policy(Policy::Strict)
        .with_game_settings(*b"map");
    config.settings(5, Some(Duration::from_secs(10))).unwrap()
}

fn build() -> Build {
    Build {
        tickwire: "1".into(),
        target: "t".into(),
        compiler: "c".into(),
    }
}

fn bo() -> Occupant {
    Occupant {
        id: MemberId(5),
        name: "Bo".into(),
        account: Some(Account::Steam(76)),
        data: vec![9],
    }
}

fn line(to: Option<Vec<MemberId>>) -> ChatLine<'static> {
    ChatLine { text: "gg", to }
}

fn verdict() -> Verdict {
    Verdict {
        players: vec![PlayerId(1)],
        parts: vec!["u".into()],
        ..Verdict::own(Tick(120), Some(Tick(60)))
    }
}

#[test]
fn hello() {
    let hello = Hello {
        build: build(),
        spectate: true,
        token: Some(TOKEN),
        rejoin: Some(Rejoin {
            host_id: 7,
            member: MemberId(5),
            tenure: 4,
            bookmark: Some(Bookmark {
                ran: 298,
                next: 300,
                holding: Holding::StoppedWorld,
                download: Some((3, 6)),
            }),
        }),
        ..Hello::default()
    };
    let token = "aa".repeat(16);
    let bytes = hex(&format!(
        "0202 0206 {BUILD} 0500 0710 {token} 0911 0700000000000000 05 04 aa02 ac02 01 03 06"
    ));
    assert_eq!(hello.encode(), bytes);
    assert_eq!(Hello::decode(&bytes), Ok(hello));
    assert!(matches!(
        Hello::decode(&[1, 1]),
        Err(Reason::Incompatible(_))
    ));
}

#[test]
fn messages_to_the_host() {
    let play = Play {
        received: 300,
        unrun: 2,
        strain_ms: 16,
        gap: Gap {
            len: 3,
            held: 0b110,
        },
        load: TickLoad {
            cost: 20_000,
            need: 30_000,
        },
        sent_at: None,
        through: 301,
        inputs: Run {
            first: 4,
            records: &[2, 0, 9],
        },
        commands: Run {
            first: 5,
            records: &[1, 0],
        },
    };
    for (message, bytes) in [
        (Upstream::Play(Play::default()), "80 00 00 00"),
        (
            Upstream::Play(play),
            "9f ac02 02 10 ad02 04 03020009 05 020100 03 06 14 1e",
        ),
        (Upstream::Ready(true), "01 01"),
        (Upstream::Arrived, "02"),
        (Upstream::Pause(false), "03 00"),
        (
            Upstream::Checksum(Tick(60), 0x0102),
            "04 3c 0201000000000000",
        ),
        (Upstream::Parts(Tick(60), &[0]), "05 3c 0100"),
        (Upstream::SaveFailed(9), "06 09"),
        (Upstream::Chat(line(None)), "07 026767"),
        (
            Upstream::Chat(line(Some(vec![MemberId(5)]))),
            "07 026767 01 05",
        ),
        (Upstream::Data(&[9]), "0a 0109"),
        (Upstream::Downloaded(300), "0b ac02"),
        (Upstream::Finished, "0c"),
        (Upstream::Speed(Speed::default()), "0d e807 e807 00"),
        (Upstream::GotEvidence, "08"),
        (Upstream::GotGameSettings, "09"),
    ] {
        assert_eq!(
            written(|out| message.encode(out)),
            hex(bytes),
            "{message:?}"
        );
        assert_eq!(Upstream::decode(&hex(bytes)), Ok(Some(message)));
    }
    let aimed = Play {
        sent_at: Some(0x1234),
        ..Play::default()
    };
    assert_eq!(
        Upstream::decode(&hex("a0 000000 3412")),
        Ok(Some(Upstream::Play(aimed)))
    );
    assert_eq!(Upstream::decode(&[0x40, 1, 2]), Ok(None));
}

#[test]
fn messages_from_the_host() {
    let frames = Frames {
        inputs_received: 1,
        commands_received: 2,
        waiting: &[],
        echo: None,
        frames: Run {
            first: 300,
            records: &[1, 1],
        },
    };
    let welcome = Welcome {
        host_id: 7,
        first_frame: 2,
        member: MemberId(5),
        tenure: 4,
        seat: 1,
        token: Some(TOKEN),
        commands_sealed: 3,
        redial_limit: Duration::from_millis(300),
        epoch: None,
        ticket: None,
        settings: settings(),
    };
    let member = Member {
        seat: 1,
        spectator: false,
        peer: Some(PeerId(4)),
        steam_id: Some(76),
        occupant: bo(),
        claim: None,
        ready: true,
        activity: Activity::Live,
        lag: Lag::default(),
    };
    let (agreed, origin) = (
        Agreed {
            count: 2,
            tick: Tick(120),
        },
        Origin::Snapshot,
    );
    let token = "aa".repeat(16);
    for (message, bytes) in [
        (Downstream::Frames(frames), "01 01 02 ac02 020101"),
        (
            Downstream::Frames(Frames {
                waiting: &[3],
                ..frames
            }),
            "02 01 02 0103 ac02 020101",
        ),
        (
            Downstream::Frames(Frames {
                echo: Some(Echo {
                    sent_at: 0x1234,
                    frame: 44,
                }),
                ..frames
            }),
            "12 01 02 ac02 020101 3412 2c",
        ),
        (
            Downstream::Welcome(welcome),
            &format!("03 0700000000000000 02 05 04 01 01{token} 03 ac02 00 00 {SETTINGS}"),
        ),
        (
            Downstream::Sync(StreamStart {
                origin,
                from: 5,
                fresh: 6,
                speed: Speed::default(),
            }),
            "04 01 05 06 e807 e807 00",
        ),
        (
            Downstream::Roster(vec![member]),
            &format!("05 01 01 000102 05 4c {BO} 00"),
        ),
        (
            Downstream::Gone {
                member: MemberId(1),
                held: true,
                reason: Reason::TimedOut,
            },
            "06 01 01 0c00",
        ),
        (
            Downstream::Status(9, agreed, HostLine::BatchesTicks, &[]),
            "07 09 02 78 02 00",
        ),
        (Downstream::Fetching(3, 9), "10 03 09"),
        (Downstream::AskExcerpt(9, &[0]), "11 09 0100"),
        (Downstream::Reference(Tick(60), 1), "08 3c 0100000000000000"),
        (Downstream::AskParts(Tick(60)), "09 3c"),
        (Downstream::Verdict(verdict()), &format!("0a {VERDICT}")),
        (Downstream::Unchecked(vec![PlayerId(2)]), "0b 01 02"),
        (Downstream::KeepState, "0c"),
        (Downstream::Chat(MemberId(1), line(None)), "0d 01 026767"),
        (Downstream::MatchOver(Reason::Finished), "0f 1200"),
        (Downstream::GameSettings(b"map"), "0e 036d6170"),
    ] {
        assert_eq!(
            written(|out| message.encode(out)),
            hex(bytes),
            "{message:?}"
        );
        assert_eq!(Downstream::decode(&hex(bytes)), Ok(Some(message)));
    }
    let lag = Lag {
        ping: Duration::from_millis(60),
        loss: 0.02,
        input_delay: Duration::from_millis(100),
        ticks_behind: 6,
        slow_link: false,
        slow_computer: true,
    };
    assert_eq!(written(|out| lag.encode(out)), hex("02 04 3c 64 06"));
}

#[test]
fn the_loss_bytes_at_the_end_of_a_datagram() {
    let mut meter = LossMeter::default();
    assert_eq!(meter.stamp(0x0102)[..], hex("0201 01 00"));

    // The counter skips 64 values, which is a quarter of its turn, and the sender has lost half.
    for datagram in ["80 00 00 00 0700 fe 00", "80 00 00 00 0700 3f 64"].map(hex) {
        let play = Upstream::Play(Play::default());
        assert_eq!(Upstream::decode(&datagram), Ok(Some(play)));
        assert_eq!(meter.arrived(&datagram), Some(7));
    }
    assert_eq!(meter.stamp(0)[..], hex("0000 02 32"));
    assert_eq!(meter.loss(), 0.5);
}

#[test]
fn controls() {
    let (player, reason) = (PlayerId(1), Reason::Kicked("x".into()));
    for (control, bytes) in [
        (
            Control::Roster(RosterChange::Left { player, reason }),
            "05 04 01 030178",
        ),
        (
            Control::Roster(RosterChange::Dropped {
                player,
                reason: Reason::TimedOut,
            }),
            "07 03 01 0c00",
        ),
        (
            Control::Roster(RosterChange::Returned { player }),
            "09 01 01",
        ),
        (Control::Paused(player), "0b 01 01"),
        (Control::Resumed(player), "0d 01 01"),
        (Control::Check, "0f 00"),
        (
            Control::Speed(Speed::default().held_to(2, 1, player)),
            "1f 06 e807 f403 01 01",
        ),
        (Control::Save(player), "11 01 01"),
        (Control::Dump(player), "13 01 01"),
        (Control::Reload(player), "15 01 01"),
        (Control::Seated(player), "17 01 01"),
        (Control::End(Reason::Finished), "19 02 1200"),
        (
            Control::Roster(RosterChange::reassigned(player, bo())),
            &format!("1b 09 01 {BO}"),
        ),
        (
            Control::Claim(player, [0xaa; 16]),
            &format!("1d 11 01 {}", "aa".repeat(16)),
        ),
    ] {
        let mut writer = FrameWriter::default();
        writer.control(&control);
        assert_eq!(
            written(|out| writer.finish(false, false, out)),
            hex(&format!("04 01 {bytes}"))
        );
    }
}

#[test]
fn a_frame_and_the_snapshot_after_it() {
    let player = PlayerId(1);
    let mut writer = FrameWriter::default();
    writer.control(&Control::Roster(RosterChange::joined(player, bo())));
    writer.command(player, &[7], true);
    writer.command(player, &[8], false);
    writer.input(player, Some(&[9]));
    let frame = hex(&format!("17 01 030901{BO} 02 020107 030108 010209"));
    assert_eq!(written(|out| writer.finish(true, false, out)), frame);

    let mut state = MatchState::new(&settings());
    state
        .apply(
            &Frame::open(&frame).unwrap(),
            &mut FrameOutcome::new(&settings()),
        )
        .unwrap();
    let head = format!("02 01 13 01 00 05 00 01 {BO} 00 0209 01 0108");
    let packed = Packer::new(&state, Bytes::from_static(b"abc"))
        .work()
        .unwrap();
    assert_eq!(packed, hex(&format!("{head} 03 03616263")));

    // Any LZ4 encoder will do, so only the reading of a compressed chunk is pinned.
    let compressed = hex(&format!("{head} 20 0b 1f 61 0100 07 50 6161616161"));
    let mut unpacker = Unpacker::new(compressed.into(), &settings()).unwrap();
    unpacker.work().unwrap();
    assert_eq!(
        (unpacker.game, unpacker.state.players[1].commands),
        (vec![b'a'; 32], 1)
    );
}

#[test]
fn players_from_version_1_get_ids_of_their_own() {
    let snapshot = hex("01 01 0c 01 00 00 01 02426f 0209 01 0108 03 03616263");
    let mut state = Unpacker::new(snapshot.into(), &settings()).unwrap().state;
    let mut effects = FrameOutcome::new(&settings());
    let frame = hex("05 01 030400024379");
    (state.apply(&Frame::open(&frame).unwrap(), &mut effects)).unwrap();
    let cy = Occupant {
        id: MemberId(2),
        name: "Cy".into(),
        ..Occupant::default()
    };
    assert_eq!(effects.roster, [RosterChange::joined(PlayerId(0), cy)]);
    let bo = &state.players[1];
    assert_eq!(
        (bo.occupant.id, &bo.occupant.name[..], bo.commands),
        (MemberId(1), "Bo", 1)
    );
}

#[test]
fn evidence() {
    let side = |player, dump| DisputedSide {
        players: vec![PlayerId(player)],
        dump,
    };
    let evidence = Evidence {
        verdict: verdict(),
        witnesses: vec![Witness {
            player: PlayerId(1),
            name: "Bo".into(),
            build: build(),
        }],
        dump_tick: Tick(125),
        sides: [side(0, Some(Bytes::from_static(&[9]))), side(1, None)],
    };
    let bytes = Bytes::from(hex(&format!(
        "{VERDICT} 01 01 02426f {BUILD} 7d 0100 0109 0101 00"
    )));
    assert_eq!(evidence.encode(), bytes);
    assert_eq!(Evidence::decode(&bytes).unwrap().encode(), bytes);
}
