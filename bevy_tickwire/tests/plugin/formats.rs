//! Saves and checksums against golden files, which never change: a new format gets a new version and new files.

use std::collections::BTreeMap;
use std::io::Cursor;

use bevy::prelude::*;
use bevy_tickwire::RulesWorld;
use bevy_tickwire::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tickwire::{Error, Event, decode, encode};

use crate::skirmish::{Health, Missile, Skirmish, bot};
use crate::table::{Table, game};

/// A match of the skirmish, with checksums and snapshots, and its last world.
const REPLAY: &[u8] = include_bytes!("golden/skirmish-1.twreplay");
const WORLD: &[u8] = include_bytes!("golden/world-1.bin");

/// A saved world as `docs/formats-files.md` describes it.
#[derive(Serialize, Deserialize)]
struct Contents {
    next_id: u64,
    units: Vec<(u64, u64)>,
    columns: BTreeMap<String, ByteBuf>,
}

fn contents() -> Contents {
    let (version, bytes): (u32, ByteBuf) = decode(WORLD).unwrap();
    assert_eq!(version, 1);
    decode(&bytes).unwrap()
}

fn load(version: u32, contents: &Contents) -> Result<RulesWorld<Skirmish>, Error> {
    decode(&encode(&(version, ByteBuf::from(encode(contents)?)))?)
}

#[test]
fn a_stored_replay_has_the_same_checksums_and_ends_in_the_stored_world() {
    let mut table = Table::<Skirmish>::new(1, bot);
    table.add(Session::replay(Cursor::new(REPLAY), &game()).unwrap());
    for from_snapshot in [false, true] {
        if from_snapshot {
            table.session(0).seek(tickwire::Tick::new(110)).unwrap();
            table.frame();
        }
        table.until_all(MatchState::Ended);
        assert!(table.saved(0) == WORLD);
    }
    let is_bad = |it: &Event| matches!(it, Event::Desync(_) | Event::ReplayFailed(_));
    assert!(!table.events(0).any(is_bad));
    assert_eq!(table.heard::<SessionError>(0), []);
}

#[test]
fn a_save_holds_names_and_units_numbers() {
    #[derive(Deserialize)]
    struct StoredMissile {
        target: u64,
    }
    let contents = contents();
    let names =
        "Children FirstBlood Health Hero Launched Missile Owner Scar Shield Tally Transform roster";
    assert!(contents.columns.keys().eq(names.split(' ')));
    let heroes: Vec<(u64, Health)> = decode(&contents.columns["Health"]).unwrap();
    assert!(heroes.iter().map(|it| it.0).eq([1, 2]));

    let loaded = load(1, &contents).unwrap();
    let world = loaded.world();
    let mut missiles = world.try_query::<(&UnitId, &Missile)>().unwrap();
    let target = |it: &Missile| world.get::<UnitId>(it.target).unwrap().get();
    let missiles: BTreeMap<_, _> = missiles
        .iter(world)
        .map(|(id, it)| (id.get(), target(it)))
        .collect();
    #[derive(Deserialize)]
    struct Entry(u64, StoredMissile);
    let stored: Vec<Entry> = decode(&contents.columns["Missile"]).unwrap();
    assert!(!stored.is_empty());
    assert!(stored.iter().map(|it| (it.0, it.1.target)).eq(missiles));
}

#[test]
fn a_save_that_does_not_fit_is_refused_with_the_reason() {
    let refusal = |version, change: fn(&mut Contents)| {
        let mut contents = contents();
        change(&mut contents);
        load(version, &contents).unwrap_err().to_string()
    };
    assert!(refusal(2, |_| {}).contains("version 2"));
    let damage: [fn(&mut Contents); 5] = [
        |it| it.units.swap(0, 1),
        |it| it.units[0].0 = 0,
        |it| it.units[1].1 = it.units[0].1,
        |it| it.next_id = 1,
        |it| it.next_id = u64::MAX,
    ];
    for change in damage {
        assert!(refusal(1, change).contains("list of units is damaged"));
    }
    assert!(refusal(1, |it| _ = it.units.remove(0)).contains("unit 1 is not in the save"));
    let unknown = |it: &mut Contents| _ = it.columns.insert("Mana".into(), ByteBuf::new());
    assert!(refusal(1, unknown).contains("`Mana`"));
    let cut = |it: &mut Contents| it.columns.get_mut("Health").unwrap().truncate(2);
    assert!(refusal(1, cut).contains("in `Health`"));
}

#[test]
fn a_save_from_before_a_type_was_registered_loads() {
    let mut contents = contents();
    contents.columns.remove("Missile");
    contents.columns.remove("Tally");
    let loaded = load(1, &contents).unwrap();
    assert_eq!(
        loaded.world().resource::<crate::skirmish::Tally>().launches,
        0
    );
}

#[test]
fn no_damaged_byte_panics() {
    let mut outcomes = [0; 2];
    for index in 0..WORLD.len() {
        let mut bytes = WORLD.to_vec();
        bytes[index] ^= 1 << (index % 3);
        let world = decode::<RulesWorld<Skirmish>>(&bytes);
        outcomes[usize::from(world.clone().is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&it| it > 10), "{outcomes:?}");
}

#[test]
fn a_large_world_reaches_a_joiner() {
    struct Crowd;
    impl Rules for Crowd {
        type Input = ();
        type Command = ();

        fn build(app: &mut App) {
            app.simulate_component::<Transform>()
                .add_systems(Setup, |mut commands: Commands| {
                    commands
                        .spawn_batch((0..8000).map(|x| Transform::from_xyz(x as f32, 0.0, 0.0)));
                });
        }
    }
    let mut table = Table::<Crowd>::new(1, |_| {});
    table.frame_time *= 4;
    table.host(MatchConfig::new(1).with_max_players(2).with_tick_rate(15));
    table.until_all(MatchState::Running);
    assert!(
        table.saved(0).len() > 256 << 10,
        "past what a save reads back"
    );
    table.join(tickwire::sim::Link::lan());
    table.until("the world", |it| it.drawn::<Transform>(1).len() == 8000);
    assert_eq!(table.heard::<SessionError>(0), []);
}
