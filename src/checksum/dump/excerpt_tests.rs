//! The diff of two excerpts, held against the diff of the whole dumps.

use std::collections::{BTreeMap, HashMap, HashSet};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use serde::Serialize;

use super::{
    Dump, DumpBuilder, HeldDump, MAX_EXCERPT_BYTES, MAX_OUTLINE_BYTES, MAX_SELECTION_BYTES, select,
};
use crate::checksum::{Diff, diff};

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }
}

#[derive(Clone, Serialize)]
struct Unit {
    id: usize,
    hp: u32,
}

fn units(count: usize) -> Vec<Unit> {
    (0..count).map(|id| Unit { id, hp: 100 }).collect()
}

#[derive(Clone)]
struct Buffer(Vec<u8>);

impl Serialize for Buffer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

#[derive(Clone, Serialize)]
enum Layer {
    Empty,
    Full { depth: u8, units: Option<Vec<Unit>> },
}

#[derive(Clone, Serialize)]
struct World {
    rng: u64,
    units: Vec<Unit>,
    ordered: BTreeMap<i32, u32>,
    named: HashMap<String, Vec<Unit>>,
    seen: HashSet<(u16, u16)>,
    chunks: Vec<Vec<Unit>>,
    terrain: Buffer,
    log: String,
    deep: (u8, Layer),
}

fn world(dice: &mut Dice) -> World {
    // Sizes on both sides of a piece's.
    let some_units = |dice: &mut Dice| units([1, 5, 200, 215, 230, 900][dice.below(6)]);
    World {
        rng: 1,
        units: units(1000 + dice.below(20_000)),
        ordered: (-2000..2000).map(|key| (key * 3, 7)).collect(),
        named: (0..40).map(|n| (n.to_string(), some_units(dice))).collect(),
        seen: (0..3000).map(|n| (n, n / 7)).collect(),
        chunks: (0..40).map(|_| some_units(dice)).collect(),
        terrain: Buffer((0..40_000).map(|_| dice.below(256) as u8).collect()),
        log: (0..6000).map(|n| format!("é{n} ")).collect(),
        deep: (
            0,
            Layer::Full {
                depth: 1,
                units: Some(units(3000)),
            },
        ),
    }
}

/// The changes from this one on shift what follows them, or add a lot.
const FIRST_BIG_CHANGE: usize = 13;
const CHANGES: usize = 23;

fn change(world: &mut World, which: usize, dice: &mut Dice) {
    let at = dice.below(1 << 30);
    let hurt = |units: &mut Vec<Unit>| {
        let count = units.len();
        units[at % count].hp += 1;
    };
    let new = Unit { id: 1 << 30, hp: 5 };
    let name = dice.below(40).to_string();
    match (which, &mut world.deep.1) {
        (0, _) => world.rng += 1,
        (1, _) => hurt(&mut world.units),
        (2, _) => world.units.push(new),
        (3, _) => drop(world.units.pop()),
        (4, _) => drop(world.ordered.insert(at as i32 % 6000 - 3000, 8)),
        (5, _) => world.named.get_mut(&name).into_iter().for_each(hurt),
        (6, _) => drop(world.seen.insert((at as u16, 9999))),
        (7, _) => hurt(&mut world.chunks[dice.below(40)]),
        (8, _) => world.chunks[dice.below(40)].extend(vec![new; 20]),
        (9, _) => world.terrain.0[at % 40_000] ^= 1,
        (10, Layer::Full { units, .. }) => units.iter_mut().for_each(hurt),
        (11, Layer::Full { depth, .. }) => *depth += 1,
        (12, _) => world.terrain.0.push(1),
        (13, _) => world.units.insert(at % 900, new),
        (14, _) => drop(world.units.remove(at % 900)),
        (15, _) => drop(world.terrain.0.remove(at % 900)),
        (16, _) => world.units.iter_mut().for_each(|unit| unit.hp = 1),
        (17, _) => world.units.truncate(at % 900),
        (18, _) => drop(world.named.remove(&name)),
        (19, _) => world.deep.1 = Layer::Empty,
        (20, _) => world
            .log
            .insert(world.log.floor_char_boundary(at % 30_000), '!'),
        (21, _) => world.ordered.clear(),
        _ => world.chunks.push(units(5000)),
    }
}

fn hold<T: Serialize>(name: &str, state: &T) -> HeldDump {
    let mut builder = DumpBuilder::new(usize::MAX);
    builder.add(name, state);
    builder.add("tick", &7);
    builder.hold()
}

fn excerpts(held: &[HeldDump; 2]) -> [Dump; 2] {
    let selection = select(held[0].outline(), held[1].outline()).unwrap();
    assert!(selection.len() <= MAX_SELECTION_BYTES);
    held.each_ref().map(|held| {
        assert!(held.outline().len() <= MAX_OUTLINE_BYTES);
        let excerpt = held.excerpt(&selection).unwrap();
        assert!(excerpt.len() <= MAX_EXCERPT_BYTES);
        Dump::parse(excerpt).unwrap()
    })
}

/// The diff of the excerpts, and the size of the larger.
fn compare<T: Serialize>(name: &str, left: &T, right: &T) -> (Diff, usize) {
    let [left, right] = excerpts(&[left, right].map(|state| hold(name, state)));
    let bytes = left.as_bytes().len().max(right.as_bytes().len());
    (diff(&left, &right), bytes)
}

/// Paths, and the values that are not shortened.
fn places(diff: &Diff) -> Vec<(&str, [Option<&str>; 2])> {
    fn plain(value: &str) -> &str {
        if value.contains('…') { "…" } else { value }
    }
    let differences = diff.differences().iter();
    differences
        .map(|it| (it.path(), [it.left(), it.right()].map(|it| it.map(plain))))
        .collect()
}

#[test]
fn excerpts_show_what_whole_dumps_do_or_admit_that_they_may_not() {
    for seed in 0..2 * CHANGES {
        let dice = &mut Dice::new(seed as u64);
        let mut worlds = [world(dice), world(&mut Dice::new(seed as u64))];
        let first = seed % CHANGES;
        for _ in 0..seed / CHANGES % 2 * 3 {
            let which = dice.below(FIRST_BIG_CHANGE);
            change(&mut worlds[dice.below(2)], which, dice);
        }
        change(&mut worlds[dice.below(2)], first, dice);
        let [left, right] = worlds.each_ref().map(|it| Dump::of("w", it).unwrap());
        let whole = diff(&left, &right);
        let (found, bytes) = compare("w", &worlds[0], &worlds[1]);
        let (all, named) = (places(&whole), places(&found));

        if first < FIRST_BIG_CHANGE {
            assert!(!found.is_truncated() && bytes < 32 << 10, "seed {seed}");
        }
        if !found.is_truncated() && whole.unlisted() == 0 {
            let set = |places: &[_]| places.iter().copied().collect::<HashSet<_>>();
            assert_eq!(set(&named), set(&all), "seed {seed}");
        }
        if whole.unlisted() == 0 {
            let false_one = named.iter().find(|place| !all.contains(place));
            assert_eq!(false_one, None, "seed {seed}");
        }
        assert_eq!(named.first(), all.first(), "seed {seed}");
    }
}

#[test]
fn one_field_near_the_end_of_a_million_is_named_in_a_few_kib() {
    let left = units(1_000_000);
    let mut right = left.clone();
    right[999_990].hp = 99;
    let (found, bytes) = compare("units", &left, &right);
    assert_eq!(found.to_string(), "units[999990].hp: 100 vs 99");
    assert!(bytes < 10 << 10, "{bytes}");
}

#[test]
fn a_shift_is_one_difference_and_a_flood_hides_no_other_field() {
    let left = (units(200_000), units(200_000), 1);
    let mut right = left.clone();
    right.0.remove(3);
    right.1[150_000].hp = 0;
    right.2 = 2;
    assert_eq!(
        compare("w", &left, &right).0.to_string(),
        "w[0][3]: { id: 3, hp: 100 } vs absent\nw[1][150000].hp: 100 vs 0\nw[2]: 1 vs 2\n\
         more was left out to keep the report small, so differences may be hidden in w"
    );
}

#[test]
fn a_huge_text_is_shown_where_it_parts() {
    let text = |middle| format!("{0}{middle}{0}", "é".repeat(500_000));
    let (found, bytes) = compare("log", &text('a'), &text('b'));
    let [difference] = found.differences() else {
        panic!("{found}")
    };
    assert!(difference.left().unwrap().contains("éaé"), "{found}");
    assert!(difference.right().unwrap().contains("ébé"), "{found}");
    assert!(!found.is_truncated() && bytes < 10 << 10);
}

#[test]
fn sides_that_cut_pieces_of_different_sizes_still_find_the_field() {
    let left = (vec![units(300); 100], Buffer(Vec::new()));
    let mut right = (left.0.clone(), Buffer(vec![0; 20 << 20]));
    right.0[90][290].hp = 0;
    let (found, _) = compare("w", &left, &right);
    assert_eq!(found.differences()[0].path(), "w[0][90][290].hp");
    assert_eq!(found.differences()[1].path(), "w[1][0]");
}

#[test]
fn a_small_dump_is_sent_whole_and_compares_with_an_excerpt() {
    let [small, big] = excerpts(&[100, 100_000].map(|count| hold("units", &units(count))));
    assert!(!small.is_truncated() && big.is_truncated());
    assert_eq!(diff(&small, &big).differences()[0].path(), "units[100]");
}

#[test]
fn an_excerpt_admits_its_gaps_against_a_third_state() {
    let mut states = [(); 3].map(|()| units(50_000));
    states[1][40_000].hp = 1;
    states[2][10].hp = 1;
    let [_, excerpt] = excerpts(&[0, 1].map(|side| hold("units", &states[side])));
    let found = diff(&excerpt, &Dump::of("units", &states[2]).unwrap());
    assert_eq!(found.differences()[0].path(), "units[40000].hp");
    assert!(found.is_truncated());
}

#[test]
fn without_a_selection_the_start_is_sent() {
    let mut state = vec![units(1000); 200];
    let bytes = hold("w", &state).excerpt(&[]).unwrap();
    assert!((MAX_EXCERPT_BYTES * 9 / 10..=MAX_EXCERPT_BYTES).contains(&bytes.len()));
    state[20][7].hp = 0;
    let [start, whole] = [Dump::parse(bytes), Dump::of("w", &state)].map(Result::unwrap);
    let found = diff(&start, &whole);
    let expected = [
        ("w[20][7].hp", [Some("100"), Some("0")]),
        ("tick", [Some("7"), None]),
    ];
    assert_eq!(places(&found), expected);
    assert!(found.is_truncated());
}

#[test]
fn a_dump_that_reached_its_limit_invents_no_difference() {
    let mut states = [(); 2].map(|()| units(50_000));
    states[1][5000].hp = 1;
    let held = [(0, 200_000), (1, 300_000)].map(|(side, limit)| {
        let mut builder = DumpBuilder::new(limit);
        builder.add("units", &states[side]);
        builder.hold()
    });
    let [left, right] = excerpts(&held);
    let found = diff(&left, &right);
    assert!(found.differences().len() == 1 && found.is_truncated());
}

#[test]
fn damaged_outlines_selections_and_excerpts_never_panic() {
    let dice = &mut Dice::new(1);
    let mut worlds = [world(dice), world(&mut Dice::new(1))];
    for which in 0..FIRST_BIG_CHANGE {
        change(&mut worlds[1], which, dice);
    }
    worlds[1].log.push('!');
    let held = worlds.each_ref().map(|world| hold("w", world));
    let selection = select(held[0].outline(), held[1].outline()).unwrap();
    let [left, right] = excerpts(&held);
    let mut damage = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        let at = dice.below(bytes.len());
        match dice.below(8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.splice(at..=at, [0xff; 8].into_iter().chain([0x3f]))),
            _ => bytes[at] ^= 1 << dice.below(8),
        }
        bytes
    };
    for _ in 0..1000 {
        let chosen = select(&damage(held[0].outline()), held[1].outline());
        if let Ok(chosen) = &chosen {
            held[0].excerpt(chosen).unwrap();
        }
        if let Ok(bytes) = held[0].excerpt(&damage(&selection)) {
            assert!(bytes.len() <= MAX_EXCERPT_BYTES);
            diff(&Dump::parse(bytes).unwrap(), &right);
        }
        if let Ok(dump) = Dump::parse(damage(left.as_bytes())) {
            diff(&dump, &right);
        }
    }
    let deep = |level: &[u8]| [&[1; 17], &level.repeat(5000)[..]].concat();
    let too_deep = Err(crate::wire::Malformed::Invalid("depth of nesting"));
    let outline = deep(&[0, 1, 0x40, 0, 0, 0, 0, 0, 1]);
    assert_eq!(select(&outline, &outline), too_deep);
    assert_eq!(held[0].excerpt(&deep(&[0, 0, 1, 0])), too_deep);
}
