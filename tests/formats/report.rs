use tickwire::report::{Report, ReportError};

use crate::golden;
use crate::report_file::{report_file, wrap};
use crate::states::units;

const NAMES: [&str; 3] = ["Ana", "Bo", "Cy"];
/// A report of version 1 whose dumps are of version 2.
const EXCERPTS: &str = "report-1-dumps-2.bin";

fn one_unit_differs(count: u32, index: usize) -> Vec<u8> {
    let mut odd = units(count);
    odd[index].health += 1;
    report_file(
        NAMES,
        "units",
        [&units(count), &odd],
        Some(&golden::read("replay-1.bin")),
    )
}

fn error(file: &[u8]) -> ReportError {
    Report::read(file).unwrap_err()
}

#[test]
fn the_golden_report_names_the_player_the_unit_and_the_field() {
    let report = Report::read(&golden::read("report-1.bin")[..]).unwrap();
    assert_eq!(
        report.to_string(),
        "arena 1.0: out of sync at tick 120: player 2 differs from the rest in units\n\
         all last agreed at tick 60; the states were dumped at tick 130\n\n\
         player 0: Ana (version 1.0, tickwire 0.1.0, x86_64-unknown-linux-gnu, rustc 1.95.0)\n\
         player 1: Bo (version 1.0, tickwire 0.1.0, x86_64-pc-windows-msvc, rustc 1.95.0)\n\
         player 2: Cy (version 1.0, tickwire 0.1.0, aarch64-apple-darwin, rustc 1.95.0)\n\n\
         units[4].health: 97 (Ana, Bo) vs 98 (Cy)"
    );
    assert_eq!(report.replay().unwrap(), golden::read("replay-1.bin"));
    // Not compared with the golden bytes, which a new release of the compressor need not repeat.
    assert_eq!(report.to_bytes(), one_unit_differs(8, 4));
}

/// Of a match whose state had 20,000 units, a map of as many entries, a 100 KB string and two parts that agreed.
#[test]
fn the_golden_report_with_excerpts_names_the_field_the_keys_and_the_character() {
    let report = Report::read(&golden::read(EXCERPTS)[..]).unwrap();
    for side in report.sides() {
        assert!(side.dump().unwrap().starts_with(b"TWDP\x02"));
    }
    assert!(!report.diff().unwrap().is_truncated());
    let text = report.to_string();
    let differences: Vec<_> = text.rsplit("\n\n").next().unwrap().lines().collect();
    let [fields @ .., log] = &differences[..] else {
        panic!("{text}");
    };
    assert_eq!(
        fields,
        [
            "units[19412].health: 97 (Ana) vs 98 (Bo)",
            "stock[777]: 5 (Ana) vs 6 (Bo)",
            "stock[12000]: 5 (Ana) vs absent (Bo)",
        ]
    );
    let (ana, bo) = log.split_once(" vs ").unwrap();
    assert!(ana.starts_with("log: ") && !ana.contains('x'), "{log}");
    assert!(bo.contains("012x456"), "{log}");
    assert!(report.to_html().contains("units[19412].health: 97 vs 98"));
}

#[test]
fn a_report_cut_or_changed_at_any_byte_says_so() {
    let file = golden::read("report-1.bin");
    for at in 0..file.len() {
        assert!(matches!(error(&file[..at]), ReportError::CutShort));
        let mut changed = file.clone();
        changed[at] ^= 0x10;
        match error(&changed) {
            ReportError::NotAReport if at < 4 => {}
            ReportError::Damaged(_) => {}
            other => panic!("byte {at}: {other}"),
        }
    }
}

#[test]
fn a_changed_body_with_a_fitting_hash_never_panics() {
    let body = &golden::read("report-1.bin")[32..];
    let mut readable = 0;
    for (at, flip) in (0..body.len()).flat_map(|at| [(at, 0x01), (at, 0x80), (at, 0x7f)]) {
        let mut changed = body.to_vec();
        changed[at] ^= flip;
        if let Ok(report) = Report::read(&wrap(1, &changed)[..]) {
            assert!(report.to_string().contains("out of sync"));
            assert!(report.to_html().ends_with("</html>\n"));
            readable += 1;
        }
    }
    assert!(readable > 100);
}

#[test]
fn each_kind_of_wrong_file_gets_its_own_error() {
    assert!(matches!(
        error(b"{\"json\": true}"),
        ReportError::NotAReport
    ));
    assert!(matches!(
        error(&golden::read("replay-1.bin")),
        ReportError::IsAReplay
    ));
    assert!(matches!(
        error(&wrap(2, &[])),
        ReportError::NewerVersion { found: 2, .. }
    ));
    let file = golden::read("report-1.bin");
    let lines: Vec<_> = file.split(|&byte| byte == b'\n').collect();
    assert!(matches!(
        error(&lines.join(&b"\r\n"[..])),
        ReportError::LineEndsConverted
    ));
}

#[test]
fn a_dump_that_claims_a_huge_size_is_refused() {
    let file = golden::read("report-1.bin");
    let summary_bytes = 3 + usize::from(file[33] & 0x7f) + (usize::from(file[34]) << 7);
    let side = [5, 9, 0, 1, 0xff, 0xff, 0xff, 0xff, 0x0f, 1, 0];
    let message = error(&wrap(1, &[&file[32..32 + summary_bytes], &side].concat())).to_string();
    assert!(
        message.ends_with("a dump's size is 4294967295, over the limit of 67108864"),
        "{message}"
    );
}

#[test]
fn the_page_for_a_hundred_thousand_units_stays_small() {
    let page = Report::read(&one_unit_differs(100_000, 412)[..])
        .unwrap()
        .to_html();
    assert!(page.len() < 10_000 && page.contains("units[412].health: 97 vs 98"));

    let mut odd = units(100_000);
    odd.iter_mut().for_each(|unit| unit.x += 1);
    let file = report_file(NAMES, "units", [&units(100_000), &odd], None);
    let page = Report::read(&file[..]).unwrap().to_html();
    assert!(page.len() < 1_000_000 && page.contains("Differences: 100000"));
}
