//! Checksums, desync reports and replays.

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::io::{self, Cursor};
use std::time::Instant;

use tickwire::checksum::{self, ChecksumError, Diff, Difference, Dump, DumpError};
use tickwire::replay::{Entry, Inspector, RecordError, ReplayError};
use tickwire::report::{Peer, Report, ReportError, Side};
use tickwire::{
    Event, GameId, LocalMatch, MatchConfig, MatchSettings, PlayerId, Session, Tick, Verdict,
};

use crate::Outcome;
use crate::game::{self, Till};

implement!([Clone + Debug + Send + Sync + 'static] Dump, Side, Peer, Entry);
implement!([Clone + Debug + Display + Send + Sync + 'static] Report);
implement!([Clone + Eq + Debug + Display + Send + Sync] Verdict, Diff, Difference);
implement!([std::error::Error + Clone + Eq + Send + Sync + 'static] ChecksumError, DumpError, ReplayError, RecordError);
implement!([std::error::Error + Send + Sync + 'static] ReportError);

signatures! {
    checksum::of => fn(&str) -> Result<u64, ChecksumError>;
    checksum::diff => fn(&Dump, &Dump) -> Diff;
    Dump::of => fn(&str, &[u8]) -> Result<Dump, DumpError>;
    Dump::from_bytes => fn(Vec<u8>) -> Result<Dump, DumpError>;
    Dump::as_bytes => fn(&Dump) -> &[u8];
    Dump::is_truncated => fn(&Dump) -> bool;
    Diff::unlisted => fn(&Diff) -> u64;
    Diff::is_truncated => fn(&Diff) -> bool;
    Difference::left => fn(&Difference) -> Option<&str>;
    Difference::right => fn(&Difference) -> Option<&str>;
    Verdict::tick => fn(&checksum::Verdict) -> Tick;
    Verdict::last_agreed => fn(&Verdict) -> Option<Tick>;
    Verdict::players => fn(&Verdict) -> &[PlayerId];
    Verdict::is_tie => fn(&Verdict) -> bool;
    Verdict::parts => fn(&Verdict) -> &[String];
    Report::game => fn(&Report) -> &GameId;
    Report::peers => fn(&Report) -> &[Peer];
    Report::dump_tick => fn(&Report) -> Tick;
    Report::sides => fn(&Report) -> &[Side; 2];
    Report::write => fn(&Report, std::fs::File) -> io::Result<()>;
    Report::to_html => fn(&Report) -> String;
    Side::players => fn(&Side) -> &[PlayerId];
    Side::dump => fn(&Side) -> Option<&[u8]>;
    Inspector::tickwire_version => fn(&Inspector<io::Stdin>) -> &str;
    Inspector::settings => fn(&Inspector<io::Stdin>) -> &MatchSettings;
}

fields!(Peer {
    player: Option<PlayerId>, name: String, game_version: String, tickwire_version: String,
    target: String, compiler: String,
});

variants!(Entry:
    Entry::Frame { tick: _, advances: _, paused: _, roster: _, inputs: _, commands: _, .. },
    Entry::Checksum { tick: _, sum: _, .. },
    Entry::Snapshot { tick: _, size_bytes: _, loaded: _, players: _, .. },
    Entry::End(_),
);
variants!(ChecksumError:
    ChecksumError::Serialize(_), ChecksumError::TooDeep, ChecksumError::TooManyParts,
    ChecksumError::PartNameTooLong { .. }, ChecksumError::DuplicatePart(_),
);
variants!(DumpError:
    DumpError::NotADump, DumpError::NewerVersion(_), DumpError::Damaged(_), DumpError::State(_),
);
variants!(ReplayError:
    ReplayError::NotAReplay, ReplayError::IsAReport, ReplayError::LineEndsConverted,
    ReplayError::NewerVersion { .. }, ReplayError::WrongGame { .. }, ReplayError::CutShort { .. },
    ReplayError::Damaged { .. }, ReplayError::Io { .. },
);
variants!(RecordError: RecordError::Io { .. }, RecordError::TooSlow { .. }, RecordError::TooLarge { .. });
variants!(ReportError:
    ReportError::NotAReport, ReportError::IsAReplay, ReportError::LineEndsConverted,
    ReportError::NewerVersion { .. }, ReportError::CutShort, ReportError::Damaged(_), ReportError::Io(_),
    ReportError::MissingDump { .. }, ReportError::BadDump { .. },
);

/// The host's report of a match in which the other player has one coin too many.
fn report_of_a_desync() -> Result<Option<Report>, tickwire::Error> {
    let mut local = LocalMatch::<Till>::new(game::id(), MatchConfig::new(2))?;
    let mut tills = [Till::default(), Till::default()];
    local.sessions_mut()[0].command(&5)?;
    for frame in 0..300 {
        local.poll();
        tills[1].coins += u64::from(frame == 30);
        for (session, till) in local.sessions_mut().iter_mut().zip(&mut tills) {
            session.drive(till)?;
        }
    }
    let mut events = std::iter::from_fn(|| local.sessions_mut()[0].next_event());
    Ok(events.find_map(|event| match event {
        Event::Report(report) => Some(report),
        _ => None,
    }))
}

#[test]
fn a_report_names_the_field_and_its_replay_plays() -> Outcome {
    let file: Vec<u8> = report_of_a_desync()?.ok_or("no report")?.to_bytes();
    let report: Report = Report::read(file.as_slice())?;
    assert_eq!(report.verdict().parts(), ["coins"]);
    let diff: Diff = report.diff()?;
    let paths: Vec<&str> = diff.differences().iter().map(Difference::path).collect();
    assert_eq!(paths, ["coins"]);

    let replay: Cow<'_, [u8]> = report.replay().ok_or("no replay")?;
    let mut inspector: Inspector<&[u8]> = Inspector::open(&*replay)?;
    assert_eq!(inspector.game(), &game::id());
    let mut given: Vec<(PlayerId, Vec<u8>)> = Vec::new();
    while let Some(entry) = inspector.next_entry()? {
        if let Entry::Frame { commands, .. } = entry {
            given.extend(commands);
        }
    }
    assert_eq!(given, [(PlayerId::new(0), vec![5])]);

    let mut session = Session::<Till>::replay(Cursor::new(replay.into_owned()), &game::id())?;
    let mut till = Till::default();
    session.set_replay_speed(f64::INFINITY)?;
    session.poll(Instant::now());
    session.drive(&mut till)?;
    assert_eq!((session.is_closed(), till.coins), (true, 5));
    Ok(())
}
