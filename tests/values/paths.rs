//! Every way in which a value reaches another peer. Each gives what arrived, or the error of the call that took it.
//! An error at the receiver, or a value that never comes, is a panic.

use std::cell::RefCell;
use std::fmt::Debug;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwire::endpoint::{self, Endpoint, EndpointConfig, Lane, Message, Messages, SendError, To};
use tickwire::sim::{Link, Network};
use tickwire::testing::{Cause, GameError, Testable, Trial};
use tickwire::{Advance, Game, GameId, LocalMatch, MatchConfig, Session, Simulation, Step};

pub trait Value: Serialize + DeserializeOwned + Clone + Debug + PartialEq + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Clone + Debug + PartialEq + Send + 'static> Value for T {}

pub type Arrival<T> = Result<T, String>;

const FRAME: Duration = Duration::from_millis(16);
const PATIENCE_FRAMES: u32 = 2000;

pub fn game() -> GameId {
    GameId::new("courier", "1")
}

/// Keeps the last value that any player gave.
#[derive(Serialize, Deserialize)]
pub struct Courier<T>(pub Option<T>);

impl<T> Default for Courier<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Value> Game for Courier<T> {
    type Input = Option<T>;
    type Command = T;
}

impl<T: Value> Simulation for Courier<T> {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        let held = tick.inputs().filter_map(|(_, input)| input.as_ref());
        if let Some(value) = held
            .chain(tick.commands().map(|(_, command)| command))
            .last()
        {
            self.0 = Some(value.clone());
        }
    }
}

fn given_by_guest<T: Value>(
    give: impl FnOnce(&mut Session<Courier<T>>) -> Result<(), tickwire::Error>,
) -> Arrival<T> {
    let mut local = LocalMatch::<Courier<T>>::new(game(), MatchConfig::new(2)).unwrap();
    let mut worlds = [Courier::default(), Courier::default()];
    give(&mut local.sessions_mut()[1]).map_err(|error| error.to_string())?;
    for _ in 0..PATIENCE_FRAMES {
        local.poll();
        for (session, world) in local.sessions_mut().iter_mut().zip(&mut worlds) {
            session.drive(world).unwrap();
        }
        if let Some(value) = worlds[0].0.take() {
            return Ok(value);
        }
    }
    panic!("the value never ran");
}

pub fn input<T: Value>(value: &T) -> Arrival<T> {
    given_by_guest(|guest| guest.set_input(&Some(value.clone())))
}

pub fn command<T: Value>(value: &T) -> Arrival<T> {
    given_by_guest(|guest| guest.command(value))
}

pub fn message(send: impl FnOnce(&mut Messages) -> Result<(), SendError>) -> Arrival<Message> {
    let network = Network::new(0);
    let listener = network.listen();
    let dialled = network.connect(listener.node(), Link::perfect());
    let mut host = Endpoint::host(listener, EndpointConfig::new(game())).unwrap();
    let mut client = Endpoint::join(dialled, EndpointConfig::new(game())).unwrap();
    let mut send = Some(send);
    for _ in 0..PATIENCE_FRAMES {
        network.advance(FRAME);
        host.poll(network.now());
        client.poll(network.now());
        if let Some(send) = send.take_if(|_| host.peers().count() == 1) {
            send(host.messages()).map_err(|error| error.to_string())?;
        }
        while let Some(event) = client.next_event() {
            if let endpoint::Event::Message(message) = event {
                return Ok(message);
            }
        }
    }
    panic!("the message never came");
}

pub fn binary<T: Value>(value: &T) -> Arrival<T> {
    Ok(
        message(|host| host.send_binary(To::All, Lane::Reliable, value))?
            .decode()
            .unwrap(),
    )
}

pub fn json<T: Value>(value: &T) -> Arrival<T> {
    Ok(
        message(|host| host.send_json(To::All, Lane::Reliable, value))?
            .decode()
            .unwrap(),
    )
}

pub fn encoded<T: Value>(value: &T) -> Arrival<T> {
    let bytes = tickwire::encode(value).map_err(|error| error.to_string())?;
    Ok(tickwire::decode(&bytes).unwrap())
}

pub fn settings<T: Value>(value: &T) -> Arrival<T> {
    let bytes = tickwire::encode(value).map_err(|error| error.to_string())?;
    let rules = MatchConfig::new(2).with_game_settings(bytes);
    let mut local = LocalMatch::<Courier<T>>::new(game(), rules).unwrap();
    for _ in 0..PATIENCE_FRAMES {
        local.poll();
        if let Some(settings) = local.sessions()[1].settings() {
            return Ok(tickwire::decode(settings.game_settings()).unwrap());
        }
    }
    panic!("the settings never came");
}

/// A host whose world holds `value` lets a late joiner in, and carries out its `Save` steps with `save`.
fn loaded_by_joiner<T: Value>(
    value: &T,
    save: impl Fn(Step<'_, Courier<T>>, &mut Courier<T>) -> Result<(), tickwire::Error>,
) -> Arrival<T> {
    let network = Network::new(0);
    let listener = network.listen();
    let (node, rules) = (listener.node(), MatchConfig::new(1).with_max_players(2));
    let mut host = Session::host(listener, game(), rules).unwrap();
    let (mut world, mut joiner) = (Courier(Some(value.clone())), None);
    for _ in 0..PATIENCE_FRAMES {
        network.advance(FRAME);
        host.poll(network.now());
        while let Some(step) = host.next_step() {
            match step {
                Step::Start(_) => {}
                Step::Save(_) => save(step, &mut world).map_err(|error| error.to_string())?,
                step => step.apply(&mut world).unwrap(),
            }
        }
        if host.tick().get() < 3 {
            continue;
        }
        let join =
            || Session::<Courier<T>>::join(network.connect(node, Link::perfect()), game()).unwrap();
        let joiner = joiner.get_or_insert_with(join);
        joiner.poll(network.now());
        if let Some(Step::Load(load)) = joiner.next_step() {
            return Ok(load.read::<Courier<T>>().unwrap().0.unwrap());
        }
    }
    panic!("the joiner never loaded");
}

pub fn driven_save<T: Value>(value: &T) -> Arrival<T> {
    loaded_by_joiner(value, |step, world| step.apply(world))
}

pub fn written_save<T: Value>(value: &T) -> Arrival<T> {
    loaded_by_joiner(value, |step, world| match step {
        Step::Save(save) => save.write(world),
        _ => unreachable!(),
    })
}

/// Keeps the last command outside what a trial compares and saves.
struct Listener<T>(Option<T>);

impl<T: Value> Testable for Listener<T> {
    type Game = Courier<T>;

    fn fresh() -> Self {
        Self(None)
    }

    fn carry_out(&mut self, step: Step<'_, Courier<T>>) -> Result<(), GameError> {
        match step {
            Step::Advance(tick) => {
                self.0 = tick.commands().last().map(|(_, command)| command.clone())
            }
            Step::Inspect(state) => state.part("last", &self.0).finish(),
            _ => {}
        }
        Ok(())
    }
}

pub fn trial<T: Value>(value: &T) -> Arrival<T> {
    let seen = RefCell::new(None);
    let trial = Trial::<Listener<T>>::new(MatchConfig::new(1), |turn| {
        seen.replace(turn.world.0.clone());
        turn.commands.push(value.clone());
    });
    match trial.with_ticks(2).with_stall(Duration::ZERO).run_twice() {
        Ok(_) => Ok(seen.take().unwrap()),
        Err(failure) if matches!(failure.cause(), Cause::Refused(_)) => Err(failure.to_string()),
        Err(failure) => panic!("{failure}"),
    }
}
