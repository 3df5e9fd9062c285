use std::collections::BTreeMap;
use std::fs;

use serde::Serialize;
use serde_json::{Value, json};

use crate::report_file::report_file;
use crate::tool::{NASTY, Tool, assert_harmless};

fn plain_report(replay: Option<&[u8]>) -> Vec<u8> {
    report_file(["Ana", "Bo", "Cy"], "gold", [&[5, 97], &[5, 98]], replay)
}

#[test]
fn the_difference_is_printed_as_text_or_json() {
    let tool = Tool::with_file("report", &plain_report(None));
    assert!(
        tool.succeeds("diff report")
            .ends_with("\ngold[1]: 97 (Ana, Bo) vs 98 (Cy)\n")
    );
    let found: Value = serde_json::from_str(&tool.succeeds("diff report --json")).unwrap();
    assert_eq!(
        found["differences"],
        json!([{ "path": "gold[1]", "left": "97", "right": "98" }])
    );
    assert_eq!(found["verdict"]["players"], json!([2]));
    assert_eq!(found["peers"][2]["name"], "Cy");
}

#[test]
fn names_fields_keys_and_values_stay_text_in_every_output() {
    #[derive(Serialize)]
    enum State {
        #[serde(rename = "<img src=v>\u{1b}")]
        Variant {
            #[serde(rename = "<img src=f>\u{9b}")]
            field: BTreeMap<&'static str, String>,
            equal: &'static str,
        },
    }
    let state = |end| State::Variant {
        field: [(NASTY, format!("{NASTY}{end}"))].into(),
        equal: NASTY,
    };
    let file = report_file([NASTY, "Bo", "Zoë 🎮"], NASTY, [&state(1), &state(2)], None);
    let tool = Tool::with_file("report", &file);

    let text = tool.succeeds("diff report --html page");
    assert!(
        text.contains(r".<img src=v>\u{1b}.<img src=f>\u{9b}["),
        "{text}"
    );
    let page = fs::read_to_string(tool.path("page")).unwrap();
    assert_harmless(&page);
    assert!(page.contains("&#60;img src=f&#62;") && page.contains("Zoë 🎮"));
    for outside in ["<img", "<script", "<link", "://", "url(", "\"&\\"] {
        assert!(!page.contains(outside), "{outside}");
    }
    let found: Value = serde_json::from_str(&tool.succeeds("diff report --json")).unwrap();
    assert_eq!(
        [&found["peers"][0]["name"], &found["peers"][2]["name"]],
        [NASTY, "Zoë 🎮"]
    );
}

#[test]
fn the_replay_is_extracted_if_there_is_one() {
    let tool = Tool::with_file("report", &plain_report(Some(b"the replay")));
    tool.succeeds("diff report --extract-replay out");
    assert_eq!(fs::read(tool.path("out")).unwrap(), b"the replay");
    let tool = Tool::with_file("report", &plain_report(None));
    assert!(
        tool.fails("diff report --extract-replay out")
            .contains("holds no replay")
    );
}

#[test]
fn the_report_is_never_overwritten() {
    let tool = Tool::with_file("report", &plain_report(None));
    assert!(
        tool.fails("diff report --html ./report")
            .contains("the report itself")
    );
    assert_eq!(fs::read(tool.path("report")).unwrap(), plain_report(None));
}

#[test]
fn a_bad_file_is_named_with_what_is_wrong() {
    let tool = Tool::with_file("cut", &plain_report(None)[..99]);
    assert_eq!(
        tool.fails("diff cut"),
        "tickwire: cut: the report was cut short; get a whole copy\n"
    );
    assert!(
        tool.fails("diff gone\u{1b}")
            .starts_with(r"tickwire: gone\u{1b}: ")
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let tool = Tool::with_file("report", &plain_report(None));
    tool.assert_survives_a_closed_pipe("diff report");
    tool.assert_survives_a_closed_pipe("diff report --json");
}
