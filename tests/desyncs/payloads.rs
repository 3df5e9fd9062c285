//! Floats, large states, steps left undone, and bytes that are no input.

use serde::{Deserialize, Serialize};
use tickwire::sim::{Link, Rng};
use tickwire::testing::{GameError, Testable};
use tickwire::{
    Event, Game, MatchConfig, PlayerId, RawBytes, Reason, Session, State, Step, StepError,
};

use crate::disk::Disk;
use crate::news::{numbers, only, reports, verdicts};
use crate::party::{Guest, Party, game};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sky {
    wind: f32,
    /// The bits of each player's input at the last tick.
    held: Vec<u32>,
    orders: Vec<bool>,
    terrain: Vec<u64>,
    #[serde(skip)]
    skips_inspect: bool,
    #[serde(skip)]
    skips_save: bool,
}

struct Weather;

impl Game for Weather {
    type Input = f32;
    type Command = bool;
}

impl Testable for Sky {
    type Game = Weather;

    fn fresh() -> Self {
        Self::default()
    }

    fn carry_out(&mut self, step: Step<'_, Weather>) -> Result<(), GameError> {
        match step {
            Step::Start(_) => {}
            Step::Advance(tick) => {
                self.held = tick.inputs().map(|(_, input)| input.to_bits()).collect();
                self.orders.extend(tick.commands().map(|(_, order)| order));
            }
            Step::Inspect(_) if self.skips_inspect => {}
            Step::Inspect(state) => state.part("sky", self).finish(),
            Step::Save(_) if self.skips_save => {}
            Step::Save(save) => save.write(self)?,
            Step::Load(snapshot) => *self = snapshot.read()?,
        }
        Ok(())
    }
}

fn three(rules: MatchConfig) -> Party<Sky> {
    let mut party = Party::host(game(), rules);
    party.join("Bo", Link::wan());
    party.join("Cy", Link::wan());
    party.run_until(|guest| guest.session.tick().get() > 0);
    party
}

fn failed_steps(guest: &Guest<Sky>) -> Vec<&StepError> {
    let errors = guest.events.iter().filter_map(|event| match event {
        Event::StepFailed(error) => Some(error),
        _ => None,
    });
    errors.collect()
}

#[test]
fn a_nan_in_an_input_arrives_as_sent() {
    let mut party = three(MatchConfig::new(3));
    let bits = [0x7fc0_0000, 0xffc1_2345, 0x8000_0000];
    for (guest, bits) in party.guests.iter_mut().zip(bits) {
        guest.session.set_input(&f32::from_bits(bits)).unwrap();
    }
    party.run(120);
    party.finish();
    for guest in &party.guests {
        assert_eq!(
            (&guest.world.held[..], guest.session.verdict()),
            (&bits[..], None)
        );
    }
}

#[test]
fn nans_are_alike_and_differ_from_infinity() {
    let mut party = three(MatchConfig::new(3));
    for (guest, wind) in party
        .guests
        .iter_mut()
        .zip([f32::NAN, -f32::NAN, f32::INFINITY])
    {
        guest.world.wind = wind;
    }
    party.run_until(|guest| !reports(&guest.events).is_empty());
    let report = only(reports(&party.guests[0].events));
    assert_eq!(numbers(report.verdict().players()), [2]);
    assert_eq!(report.diff().unwrap().to_string(), "sky.wind: NaN vs inf");
}

#[test]
fn a_large_worlds_evidence_is_small_and_stalls_nobody() {
    let mut party = three(MatchConfig::new(3));
    let mut rng = Rng::new(1);
    let terrain: Vec<_> = (0..400_000).map(|_| rng.next_u64()).collect();
    for guest in &mut party.guests {
        guest.world.terrain.clone_from(&terrain);
    }
    party.run(300);
    party.guests[2].world.terrain[300_000] ^= 1;
    party.guests.iter_mut().for_each(|it| it.idle_polls = 0);
    let start = party.guests[0].session.tick().get();
    party.run_until(|guest| !reports(&guest.events).is_empty());
    party.run(300);
    let polls = party.guests[0].session.tick().get() - start;
    for guest in &party.guests {
        assert!(
            u64::from(guest.idle_polls) * 100 <= polls,
            "{} of {polls}",
            guest.idle_polls
        );
        let report = only(reports(&guest.events));
        assert!(report.sides()[1].dump().unwrap().len() < 20_000);
        let diff = report.diff().unwrap();
        assert_eq!(
            only(diff.differences().to_vec()).path(),
            "sky.terrain[300000]"
        );
    }
}

#[test]
fn a_skipped_inspect_is_told_even_if_everyone_skips_it() {
    let mut party = three(MatchConfig::new(3));
    party
        .guests
        .iter_mut()
        .for_each(|it| it.world.skips_inspect = true);
    party.run(100);
    for guest in &party.guests {
        let error = only(failed_steps(guest));
        assert!(matches!(error, StepError::NotInspected(tick) if tick.get() == 60));
    }
}

#[test]
fn a_skipped_save_is_told_and_another_player_serves_the_joiner() {
    let mut party = three(MatchConfig::new(3).with_max_players(4));
    party.guests[0].world.skips_save = true;
    party.join("Di", Link::wan());
    party.run_until(|guest| guest.world.held.len() == 4);
    assert!(matches!(
        only(failed_steps(&party.guests[0])),
        StepError::NotSaved(_)
    ));
}

#[test]
fn if_nobody_saves_a_joiner_is_told_why_and_an_odd_player_plays_on() {
    let mut party = three(MatchConfig::new(3).with_max_players(4).with_repairs(1));
    party
        .guests
        .iter_mut()
        .for_each(|it| it.world.skips_save = true);
    party.guests[2].world.wind = 1.0;
    party.run(180);
    party.join("Di", Link::wan());
    party.run(1500);
    assert_eq!(
        party.guests[3].session.state(),
        State::Ended(Reason::NoSnapshot)
    );
    assert_eq!(party.guests[2].session.state(), State::Running);
    party.guests[2].session.command(&true).unwrap();
    party.run(60);
    assert_eq!(party.guests[0].world.orders, [true]);
}

#[test]
fn a_recording_whose_first_save_was_skipped_starts_from_a_later_one() {
    let (mut party, disk) = (three(MatchConfig::new(3)), Disk::default());
    party.guests[1].world.skips_save = true;
    party.guests[1].session.record(disk.writer()).unwrap();
    party.run(60);
    assert!(matches!(
        only(failed_steps(&party.guests[1])),
        StepError::NotSaved(_)
    ));
    party.guests[1].world.skips_save = false;
    party.run(900);
    party.finish();
    let viewer = Guest::<Sky>::replay(&disk.file());
    assert_eq!(viewer.session.tick(), party.guests[1].session.tick());
}

/// Another build of the game, whose types differ.
struct Rogue;

impl Game for Rogue {
    type Input = RawBytes;
    type Command = RawBytes;
}

#[test]
fn bytes_that_do_not_decode_are_treated_alike_and_told_everywhere() {
    let rules = MatchConfig::new(3).with_checksum_interval(0);
    let (mut party, disk) = (Party::<Sky>::host(game(), rules), Disk::default());
    party.guests[0].session.record(disk.writer()).unwrap();
    party.join("Bo", Link::wan());
    let transport = party.network.connect(party.host, Link::lan());
    let mut rogue = Session::<Rogue>::join(transport, game()).unwrap();
    let run = |party: &mut Party<Sky>, rogue: &mut Session<Rogue>| {
        for _ in 0..90 {
            party.run(1);
            rogue.poll(party.network.now());
            while rogue.next_step().is_some() {}
        }
    };
    for input in [&1f32.to_le_bytes()[..], &[1, 2, 3]] {
        rogue.set_input(&RawBytes(input.into())).unwrap();
        run(&mut party, &mut rogue);
        let expected = if input.len() == 4 { 1f32.to_bits() } else { 0 };
        assert!(
            party
                .guests
                .iter()
                .all(|guest| guest.world.held[2] == expected)
        );
    }
    for command in [&[1][..], &[7], &[1, 1], &[0]] {
        rogue.command(&RawBytes(command.into())).unwrap();
    }
    run(&mut party, &mut rogue);
    party.finish();
    party.guests.push(Guest::replay(&disk.file()));
    let told = |guest: &Guest<Sky>| -> Vec<_> {
        let told = guest.events.iter().filter_map(|event| match *event {
            Event::Undecodable { tick, player, .. } => Some((tick, player)),
            _ => None,
        });
        told.collect()
    };
    for guest in &party.guests {
        assert_eq!(guest.world.orders, [true, false]);
        assert_eq!(told(guest), told(&party.guests[0]));
        assert!(told(guest).len() == 3 && told(guest).iter().all(|it| it.1 == PlayerId::new(2)));
        assert!(verdicts(&guest.events).is_empty());
    }
}
