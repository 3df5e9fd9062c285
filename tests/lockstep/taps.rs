//! No tap is lost, and input that never rests gains no delay.

use tickwire::sim::{Link, Network, Rng};
use tickwire::{Game, GameId, MatchConfig, Policy, Session, State, Step};

use crate::table::{FRAME, link};

struct Pad;

impl Game for Pad {
    type Input = u32;
    type Command = ();
}

/// What the last player's input did in one tick.
#[derive(Debug, Clone, PartialEq)]
struct Seen {
    frame: u32,
    merged: Vec<u32>,
    input: u32,
}

/// Has the last player give `input(frame)` at 60 frames a second, offline if there is no link. Returns
/// what that player's ticks held, which the host's must too.
fn play(
    rules: MatchConfig,
    link: Option<Link>,
    frames: u32,
    input: impl Fn(u32) -> u32,
) -> Vec<Seen> {
    let (network, game) = (Network::new(5), GameId::new("pad", "1"));
    let mut sessions: Vec<Session<Pad>> = match link {
        None => vec![Session::offline(game, rules).unwrap()],
        Some(link) => {
            let listener = network.listen();
            let guest = Session::join(network.connect(&listener, link), game.clone());
            vec![
                Session::host(listener, game, rules).unwrap(),
                guest.unwrap(),
            ]
        }
    };
    let (mut seen, mut frame) = (vec![Vec::new(); sessions.len()], 0);
    while frame < frames + 180 {
        network.advance(FRAME);
        let last = sessions.last_mut().unwrap();
        // The first second lets the match settle.
        frame += u32::from(last.state() == State::Running && last.tick().get() > 60);
        last.set_input(&if (1..frames).contains(&frame) {
            input(frame)
        } else {
            0
        })
        .unwrap();
        let player = last.local_player();
        for (session, seen) in sessions.iter_mut().zip(&mut seen) {
            session.poll(network.now());
            while let Some(step) = session.next_step() {
                match (step, player) {
                    (Step::Advance(tick), Some(player)) => seen.push(Seen {
                        frame,
                        merged: tick.merged_inputs(player).copied().collect(),
                        input: tick.input(player).copied().unwrap_or(0),
                    }),
                    (Step::Inspect(state), _) => state.part("none", &()).finish(),
                    _ => {}
                }
            }
        }
    }
    for (hosts, own) in seen[0].iter().zip(seen.last().unwrap()) {
        assert_eq!((&hosts.merged, hosts.input), (&own.merged, own.input));
    }
    seen.pop().unwrap()
}

/// Each policy on a clean link and one with bursts of loss, and offline.
fn setups(tick_rate: u32) -> Vec<(MatchConfig, Option<Link>)> {
    let rules = |policy| {
        MatchConfig::new(2)
            .with_policy(policy)
            .with_tick_rate(tick_rate)
    };
    let links = [link(30), link(30).with_burst_loss(0.05, 4)];
    let online = [Policy::Paced, Policy::Strict].into_iter();
    let online = online.flat_map(|policy| links.map(|link| (rules(policy), Some(link))));
    online.chain([(rules(Policy::Paced), None)]).collect()
}

#[test]
fn each_of_500_taps_shows_in_a_tick() {
    for tick_rate in [60, 20, 10] {
        for (rules, link) in setups(tick_rate) {
            for (down_for, every) in [(3, 17), (3, 14), (1, 23)] {
                let tap = |frame: u32| u32::from(frame % every >= every - down_for);
                let seen = play(rules.clone(), link, 500 * every, tap);
                let presses = seen.windows(2).filter(|it| it[0].input < it[1].input);
                assert_eq!(
                    presses.count(),
                    500,
                    "{down_for} of {every}: {rules:?} {link:?}"
                );
            }
        }
    }
}

#[test]
fn taps_of_different_keys_that_follow_each_other_all_show() {
    for (rules, link) in setups(10) {
        let keys = |frame: u32| {
            [0, 1, 3, 2]
                .get(frame as usize % 60 / 3)
                .copied()
                .unwrap_or(0)
        };
        let mut inputs = Vec::from_iter(play(rules, link, 60 * 50, keys).iter().map(|it| it.input));
        // A long burst of loss lets go of the keys in between.
        inputs.retain(|&keys| keys != 0);
        inputs.dedup();
        assert_eq!(inputs, [1, 3, 2].repeat(50));
    }
}

#[test]
fn two_keys_that_change_on_nearly_every_tick_lose_no_press() {
    let rolled = [[1, 1, 3, 3, 2, 2].as_slice(), &[0; 24]].concat();
    let in_turns = [[1; 3].as_slice(), &[0; 9], &[2; 3], &[0; 12]].concat();
    for pattern in [rolled, in_turns] {
        for (rules, link) in setups(10) {
            // With four changes in five ticks there is no time to make up for bursts of loss.
            let link = link.map(|_| crate::table::link(30));
            let keys = |frame: u32| pattern[(frame as usize - 1) % pattern.len()];
            let seen = play(rules.clone(), link, 100 * pattern.len() as u32, keys);
            for key in [1, 2] {
                let presses = seen
                    .windows(2)
                    .filter(|it| it[0].input & key < it[1].input & key);
                assert_eq!(presses.count(), 100, "{pattern:?} {rules:?} {link:?}");
            }
        }
    }
}

#[test]
fn input_that_changes_on_every_frame_gains_no_delay_and_can_be_read_whole() {
    for tick_rate in [60, 20, 10] {
        for (rules, link) in setups(tick_rate) {
            let delays = |step: u32, input: &dyn Fn(u32) -> u32| {
                let seen = play(rules.clone(), link, 3000, input);
                let fresh = seen.windows(2).filter(|it| it[1].input > it[0].input);
                let delays = Vec::from_iter(fresh.map(|it| it[1].frame - it[1].input * step));
                (
                    seen,
                    f64::from(delays.iter().sum::<u32>()) / delays.len() as f64,
                )
            };
            let (seen, moving) = delays(1, &|frame| frame);
            let (_, resting) = delays(37, &|frame| frame / 37);
            assert!(
                moving <= resting + 0.5,
                "{moving} frames against {resting}: {rules:?} {link:?}"
            );

            let mut newest = 0;
            for tick in seen.iter().filter(|it| it.input != 0) {
                // A tick lists up to 63, so only a stall of a second loses any.
                let oldest = (newest + 1).max(tick.input.saturating_sub(63));
                let merged = tick.merged.iter().copied().filter(|&it| it != 0);
                assert!(
                    merged.eq(oldest..tick.input),
                    "{tick:?}: {rules:?} {link:?}"
                );
                newest = tick.input;
            }
            assert!(newest > 2990);
        }
    }
}

#[test]
fn a_stick_that_outruns_the_ticks_does_not_fall_behind() {
    for (rules, link) in setups(10) {
        let values = Vec::from_iter(
            (0..1500).scan(Rng::new(1), |rng, _| Some(1 + rng.below(1 << 20) as u32)),
        );
        let seen = play(rules, link, 3000, |frame| values[frame as usize / 2]);
        let late = seen
            .iter()
            .filter(|it| (600..2900).contains(&it.frame) && it.input != 0);
        let delays = late
            .map(|it| it.frame - 2 * values.iter().position(|&v| v == it.input).unwrap() as u32);
        let delays = Vec::from_iter(delays);
        // Strict's own three ticks are 18 frames.
        assert!(
            delays.iter().sum::<u32>() / (delays.len() as u32) < 24,
            "{delays:?}"
        );
    }
}
