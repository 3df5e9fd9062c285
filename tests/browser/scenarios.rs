//! What a page must get through.

use std::io::Cursor;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::json;
use tickwire::endpoint::{Lane, To};
use tickwire::report::Report;
use tickwire::{Event, MatchConfig, PlayerId, Session, State};

use crate::arena::{self, assert_in_sync, finish};
use crate::chromium::{Tab, wait_until};
use crate::host::{Host, checksum_of, game};
use crate::nginx::{Authority, Nginx, manuals_location};
use crate::world::World;

const TIMEOUT: Duration = Duration::from_secs(10);

fn is_drop(event: &Event) -> bool {
    matches!(event, Event::MemberDropped(..) | Event::MemberLeft(..))
}

fn wait_to_play(tab: &mut Tab) {
    tab.text_when("status", |it| it.starts_with("Running"));
}

/// Ends the match, and demands the host's tick and checksum of the page.
#[track_caller]
fn finish_in_sync(host: &Host, tab: &mut Tab) -> (u64, String) {
    let (tick, sum) = host.finish();
    let wanted = format!("Ended: the match is over, after {tick} ticks, on checksum {sum}");
    assert_eq!(
        tab.text_when("status", |it| it.starts_with("Ended")),
        wanted
    );
    (tick, sum)
}

fn replayed_natively(file: Vec<u8>) -> String {
    let mut session = Session::replay(Cursor::new(file), &game()).unwrap();
    let mut world = World::default();
    session.set_replay_speed(f64::INFINITY).unwrap();
    while !matches!(session.state(), State::Ended(_)) {
        session.poll(Instant::now());
        session.drive(&mut world).unwrap();
    }
    checksum_of(&world)
}

#[test]
#[ignore = "scripts/cross runs it"]
fn a_page_joins_gns_and_websocket_players_late_and_replays_their_match() {
    let host = Host::start(TIMEOUT, MatchConfig::new(3));
    let gns = arena::join(host.gns, "--name GNS", &[]);
    let websocket = arena::start("join --name WebSocket", &[&host.url()]);
    host.run(120);
    let mut tab = Tab::open(&host.page("name=Chromium"));
    tab.text_when("status", |it| {
        it.starts_with("Running") && !it.contains(" 0 ticks predicted")
    });

    let hero = || host.get().world.hero(PlayerId::new(3)).cloned();
    wait_until("its hero", || hero().is_some());
    let start = hero().unwrap().at;
    let key = if start.x < 15_000 { "KeyD" } else { "KeyA" };
    tab.call(
        "Input.dispatchKeyEvent",
        json!({"type": "keyDown", "code": key}),
    );
    for kind in ["mousePressed", "mouseReleased"] {
        let click = json!({"type": kind, "x": 500, "y": 350, "button": "left", "clickCount": 1});
        tab.call("Input.dispatchMouseEvent", click);
    }
    wait_until("its input and its command", || {
        hero().is_some_and(|it| it.at.x.abs_diff(start.x) > 5000 && it.posts != [None; 3])
    });
    let picture = Path::new(env!("CARGO_TARGET_TMPDIR")).join("web.png");
    fs::write(picture, tab.screenshot()).unwrap();

    let (tick, sum) = finish_in_sync(&host, &mut tab);
    let endings = [gns, websocket].map(finish);
    assert_in_sync(&endings, tick);
    assert_eq!(endings[0].checksum, sum);

    assert_eq!(replayed_natively(tab.download("replay")), sum);
    tab.eval("document.getElementById('watch').click()");
    let replayed = tab.text_when("status", |it| it.starts_with("Replayed"));
    assert!(replayed.ends_with(&sum), "{replayed}");
}

#[test]
#[ignore = "scripts/cross runs it"]
fn a_page_gets_a_desync_report_and_the_reason_for_a_failed_dial() {
    let host = Host::start(TIMEOUT, MatchConfig::new(3));
    let _witness = arena::join(host.gns, "", &[]);
    let mut tab = Tab::open(&host.page("name=<i>Odd&corrupt=70"));
    let text = tab.text_when("differences", |it| !it.is_empty());
    let is_named = text.contains("units[412].health") && text.contains("<i>Odd");
    assert!(is_named && text.contains("wasm32"), "{text}");
    let report = Report::read(&tab.download("report")[..]).unwrap();
    assert_eq!(report.to_string(), text);

    for (typed, words) in [
        (host.url().replace("game", "chess"), "could not open"),
        (host.url().replace("ws:", "http:"), "ws:// or wss://"),
    ] {
        tab.go(&host.page(&format!("host={typed}")));
        tab.text_when("status", |it| it.contains(words));
    }
}

#[test]
#[ignore = "scripts/cross runs it"]
fn a_page_dials_wss_if_its_browser_accepts_the_certificate() {
    let host = Host::start(TIMEOUT, MatchConfig::new(2));
    let certificate = Authority::new("ours").issue("127.0.0.1", 3000);
    let nginx = Nginx::start(
        Some(&certificate),
        &manuals_location(host.websocket_port, ""),
    );
    let page = host.page(&format!("host=wss://127.0.0.1:{}/game", nginx.port));
    let mut tab = Tab::open(&page);
    tab.text_when("status", |it| it.contains("could not open"));
    tab.call(
        "Security.setIgnoreCertificateErrors",
        json!({"ignore": true}),
    );
    tab.go(&page);
    wait_to_play(&mut tab);
    finish_in_sync(&host, &mut tab);
}

/// Meanwhile the host sends far more than a browser holds for a page.
#[test]
#[ignore = "scripts/cross runs it"]
fn a_page_that_is_busy_loading_stays_connected() {
    let host = Host::start(
        Duration::from_secs(2),
        MatchConfig::new(2).with_lag_limit(None),
    );
    let mut tab = Tab::open(&host.page(""));
    wait_to_play(&mut tab);
    thread::scope(|scope| {
        let busy = "for (const until = Date.now() + 8000; Date.now() < until; );";
        let page = scope.spawn(|| tab.eval(busy));
        wait_until("the page", || {
            _ = (host.get().session.messages()).send(To::All, Lane::Unreliable, &[0; 4000]);
            page.is_finished()
        });
    });
    assert_eq!(host.get().count(is_drop), 0);
    finish_in_sync(&host, &mut tab);
}

/// `TICKWIRE_HIDDEN_SECONDS=360` hides it for long enough to meet the browser's strictest limits.
#[test]
#[ignore = "scripts/cross runs it"]
fn a_hidden_tab_plays_on_a_frozen_one_comes_back_and_others_join_meanwhile() {
    let seconds = env::var("TICKWIRE_HIDDEN_SECONDS").map_or(10, |it| it.parse().unwrap());
    let rules = MatchConfig::new(2).with_lag_limit(Duration::from_secs(5));
    let host = Host::start(TIMEOUT, rules);
    let mut tab = Tab::open(&host.page(""));
    wait_to_play(&mut tab);
    tab.set_hidden(true);
    let first = arena::start("join", &[&host.url()]);
    (0..seconds).for_each(|_| host.run(60));
    assert_eq!(host.get().count(is_drop), 0);

    tab.call("Page.setWebLifecycleState", json!({"state": "frozen"}));
    let second = arena::join(host.gns, "", &[]);
    wait_until("the drop", || host.get().count(is_drop) == 1);
    wait_until("the others", || host.get().world.heroes.len() == 4);
    tab.call("Page.setWebLifecycleState", json!({"state": "active"}));
    tab.set_hidden(false);
    let is_return = |it: &Event| matches!(it, Event::MemberReturned(_));
    wait_until("the return", || host.get().count(is_return) == 1);
    wait_to_play(&mut tab);

    let (tick, sum) = finish_in_sync(&host, &mut tab);
    let endings = [first, second].map(finish);
    assert_in_sync(&endings, tick);
    assert_eq!(endings[0].checksum, sum);
}
