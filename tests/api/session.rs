//! Sessions, relays, their settings and their steps.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use tickwire::endpoint::{self, EndpointConfig, Messages, Progress};
use tickwire::replay::{RecordError, ReplayError};
use tickwire::sim::{Link, Network};
use tickwire::transport::Transport;
use tickwire::{
    Activity, Advance, Error, Event, GameId, Inspect, Lag, Load, LocalMatch, MatchConfig,
    MatchSettings, Member, PauseRule, Payload, PeerId, PlayerId, Policy, RawBytes, Reason, Relay,
    Role, RosterChange, Save, SeatToken, Session, SessionConfig, Simulation, Start, StartRule,
    State, Stats, Step, StepError, Tick, Verdict, report::Report,
};

use crate::Outcome;
use crate::game::{self, Bare, Till};

type Play = Session<Till>;
type Done = Result<(), Error>;
type Tock = Advance<'static, Till>;

implement!([Send + Sync + Debug + 'static] Play, Session<Bare>, Relay, LocalMatch<Till>);
implement!([Clone + Debug + Send + Sync + 'static] Event, MatchConfig, SessionConfig);
implement!([Clone + PartialEq + Debug + Send + Sync] Member, MatchSettings, RosterChange, State);
implement!([Copy + Eq + Debug + Send + Sync] Role, Activity);
implement!([Copy + Default + PartialEq + Debug + Send + Sync] Policy, PauseRule, StartRule, Stats, Lag);
implement!([From<GameId> + From<EndpointConfig>] SessionConfig);
implement!([Payload + Default](), RawBytes, [f32; 2], Vec<String>);
implement!([Simulation] Bare);

signatures! {
    Play::set_input => fn(&mut Play, &u8) -> Done;
    Play::command => fn(&mut Play, &u32) -> Done;
    Play::poll => fn(&mut Play, Instant);
    Play::next_step => fn(&mut Play) -> Option<Step<'_, Till>>;
    Play::drive => fn(&mut Play, &mut Till) -> Done;
    Play::next_event => fn(&mut Play) -> Option<Event>;
    Play::messages => fn(&mut Play) -> &mut Messages;
    Play::flush => fn(&mut Play);
    Play::leave => fn(&mut Play, &str);
    Play::is_closed => fn(&Play) -> bool;
    Play::wait_closed => fn(&mut Play, Duration) -> bool;
    Play::set_ready => fn(&mut Play, bool);
    Play::finish_loading => fn(&mut Play);
    Play::set_paused => fn(&mut Play, bool) -> Done;
    Play::chat => fn(&mut Play, &str) -> Done;
    Play::set_game_settings => fn(&mut Play, Vec<u8>) -> Done;
    Play::start => fn(&mut Play) -> Done;
    Play::end_at => fn(&mut Play, Tick) -> Done;
    Play::kick => fn(&mut Play, &Member, &str) -> Done;
    Play::record => fn(&mut Play, Box<dyn std::io::Write + Send>) -> Done;
    Play::set_replay_speed => fn(&mut Play, f64) -> Done;
    Play::seek => fn(&mut Play, Tick) -> Done;
    Play::role => fn(&Play) -> Role;
    Play::state => fn(&Play) -> State;
    Play::is_ready => fn(&Play) -> bool;
    Play::tick => fn(&Play) -> Tick;
    Play::tick_fraction => fn(&Play) -> f32;
    Play::settings => fn(&Play) -> Option<&MatchSettings>;
    Play::local_player => fn(&Play) -> Option<PlayerId>;
    Play::members => fn(&Play) -> &[Member];
    Play::member => fn(&Play, PlayerId) -> Option<&Member>;
    Play::waiting_for => fn(&Play) -> &[PlayerId];
    Play::download_progress => fn(&Play) -> Option<Progress>;
    Play::seat_token => fn(&Play) -> Option<SeatToken>;
    Play::verdict => fn(&Play) -> Option<&Verdict>;
    Play::stats => fn(&Play) -> Stats;
    Play::host => fn(Box<dyn Transport>, GameId, MatchConfig) -> Result<Play, Error>;
    Play::join => fn(Box<dyn Transport>, EndpointConfig) -> Result<Play, Error>;
    Play::offline => fn(SessionConfig, MatchConfig) -> Result<Play, Error>;
    Play::replay => fn(std::fs::File, &GameId) -> Result<Play, Error>;

    Step::apply => fn(Step<'static, Till>, &mut Till) -> Done;
    Start::settings => fn(&Start<'static>) -> &'static MatchSettings;
    Start::defer => fn(Start<'static>);
    Tock::tick => fn(&Tock) -> Tick;
    Tock::settings => fn(&Tock) -> &'static MatchSettings;
    Tock::roster_changes => fn(&Tock) -> &'static [RosterChange];
    Tock::input => fn(&Tock, PlayerId) -> Option<&'static u8>;
    Inspect::tick => fn(&Inspect<'static>) -> Tick;
    Save::tick => fn(&Save<'static>) -> Tick;
    Save::write => fn(Save<'static>, &str) -> Done;
    Load::tick => fn(&Load<'static>) -> Tick;
    Load::settings => fn(&Load<'static>) -> &'static MatchSettings;
    Load::read => fn(&Load<'static>) -> Result<Till, Error>;
    Load::defer => fn(Load<'static>);
    RosterChange::player => fn(&RosterChange) -> PlayerId;

    Member::player => fn(&Member) -> Option<PlayerId>;
    Member::peer => fn(&Member) -> Option<PeerId>;
    Member::steam_id => fn(&Member) -> Option<u64>;
    Member::name => fn(&Member) -> &str;
    Member::is_ready => fn(&Member) -> bool;
    Member::activity => fn(&Member) -> Activity;
    Member::lag => fn(&Member) -> Lag;

    Relay::next_event => fn(&mut Relay) -> Option<Event>;
    Relay::messages => fn(&mut Relay) -> &mut Messages;
    Relay::set_game_settings => fn(&mut Relay, &'static [u8]) -> Done;
    Relay::start => fn(&mut Relay) -> Done;
    Relay::settings => fn(&Relay) -> &MatchSettings;
    Relay::kick => fn(&mut Relay, &Member, &str) -> Done;
    Relay::record => fn(&mut Relay, std::fs::File) -> Done;
    Relay::close => fn(&mut Relay, &str);
    Relay::is_closed => fn(&Relay) -> bool;
    Relay::wait_closed => fn(&mut Relay, Duration) -> bool;

    SessionConfig::with_seat_token => fn(SessionConfig, SeatToken) -> SessionConfig;
    SessionConfig::with_report_dir => fn(SessionConfig, &'static str) -> SessionConfig;
    MatchConfig::with_saved_game => fn(MatchConfig, Tick, Vec<u8>) -> MatchConfig;
}

fields!(Stats {
    ping: Duration, bytes_sent: u64, bytes_received: u64, frames_waiting: usize, checks_agreed: u64,
    last_agreed: Option<Tick>,
});
fields!(Lag {
    ping: Duration,
    loss: f32,
    input_delay: Duration,
    ticks_behind: u32,
    slow_link: bool,
    slow_computer: bool,
});

variants!(Role: Role::Offline, Role::Host, Role::Player, Role::Spectator, Role::Replay);
variants!(Activity: Activity::InLobby, Activity::Loading, Activity::Live, Activity::Dropped);
variants!(Policy: Policy::Paced, Policy::Strict);
variants!(PauseRule: PauseRule::Host, PauseRule::Players, PauseRule::Nobody);
variants!(StartRule: StartRule::WhenFull, StartRule::WhenReady, StartRule::Manual);
variants!(State:
    State::Connecting, State::Lobby, State::Loading, State::CatchingUp, State::Running, State::Paused,
    State::Reconnecting, State::Ended(_),
);

fn is<T>(_: T) {}

const _: fn(RosterChange) = |change| match change {
    RosterChange::Joined { player, name, .. } => is::<(PlayerId, String)>((player, name)),
    RosterChange::Left { player, reason, .. } | RosterChange::Dropped { player, reason, .. } => {
        is::<(PlayerId, Reason)>((player, reason));
    }
    RosterChange::Returned { player, .. } => is::<PlayerId>(player),
    _ => {}
};

const _: fn(Event) = |event| match event {
    Event::Admitted | Event::GameSettingsChanged | Event::Started => {}
    Event::MemberJoined(member) | Event::MemberReturned(member) => is::<Member>(member),
    Event::MemberDropped(member, reason) | Event::MemberLeft(member, reason) => {
        is::<(Member, Reason)>((member, reason));
    }
    Event::Paused { tick, by, .. }
    | Event::Resumed { tick, by, .. }
    | Event::Undecodable {
        tick, player: by, ..
    } => is::<(Tick, PlayerId)>((tick, by)),
    Event::Chat { from, text, .. } => is::<(Member, String)>((from, text)),
    Event::Desync(verdict) => is::<Verdict>(verdict),
    Event::Report(report) => is::<Report>(report),
    Event::ReportSaved(path) => is::<std::path::PathBuf>(path),
    Event::ReportNotSaved(text) => is::<String>(text),
    Event::Repaired(tick) => is::<Tick>(tick),
    Event::Unchecked(players) => is::<Vec<PlayerId>>(players),
    Event::StepFailed(error) => is::<StepError>(error),
    Event::RecordingFailed(error) => is::<RecordError>(error),
    Event::ReplayFailed(error) => is::<ReplayError>(error),
    Event::Reconnecting(reason) | Event::Ended(reason) => is::<Reason>(reason),
    Event::Endpoint(event) => is::<endpoint::Event>(event),
    _ => {}
};

#[test]
fn a_joiner_reads_the_rules_that_the_host_set() -> Outcome {
    let rules = MatchConfig::new(2_usize)
        .with_max_players(3_usize)
        .with_max_spectators(1_usize)
        .with_late_join(false)
        .with_policy(Policy::Strict)
        .with_tick_rate(30_u32)
        .with_seed(9_u64)
        .with_input_delay(4_u32)
        .with_checksum_interval(5_u32)
        .with_start_rule(StartRule::WhenReady)
        .with_pause_rule(PauseRule::Players)
        .with_loading_timeout(Some(Duration::from_secs(30)))
        .with_rejoin_grace(Duration::from_secs(30))
        .with_lag_limit(None)
        .with_command_budget(512_usize)
        .with_repairs(1_u32)
        .with_max_snapshot_bytes(1_usize << 20)
        .with_game_settings([42_u8]);
    let mut local: LocalMatch<Till> = LocalMatch::new(game::id(), rules)?;
    (0..10).for_each(|_| local.poll());
    local.sessions_mut()[1].command(&8)?;

    let [_, joiner]: &[Play] = local.sessions() else {
        return Err("a match of two has two sessions".into());
    };
    assert_eq!(joiner.state(), State::Lobby);
    assert_eq!(joiner.pending_commands().collect::<Vec<u32>>(), [8]);
    let it: &MatchSettings = joiner.settings().ok_or("not admitted")?;
    assert_eq!(
        (it.policy(), it.pause_rule()),
        (Policy::Strict, PauseRule::Players)
    );
    assert_eq!(
        (it.players(), it.max_players(), it.seed()),
        (2_usize, 3_usize, 9_u64)
    );
    assert_eq!(
        [it.tick_rate(), it.input_delay(), it.checksum_interval()],
        [30_u32, 4, 5]
    );
    assert_eq!(Till::start(it), Till { coins: 42 });
    Ok(())
}

#[test]
fn a_player_finishes_a_match_on_a_relay() -> Outcome {
    let config = SessionConfig::new(game::id())
        .with_name("Ana")
        .with_password("sesame")
        .with_timeout(None)
        .with_timeout(Duration::from_secs(5))
        .with_spectating(false)
        .with_replay_snapshot_interval(600);
    let network = Network::new(1);
    let listener = network.listen();
    let mut session = Play::join(network.connect(&listener, Link::lan()), config.clone())?;
    let mut relay: Relay = Relay::host(listener, config, MatchConfig::new(1))?;
    let (mut till, mut names) = (Till::default(), Vec::new());
    session.command(&5)?;
    for _ in 0..300 {
        network.advance(Duration::from_millis(10));
        relay.poll(network.now());
        session.poll(network.now());
        session.drive(&mut till)?;
        if relay.tick() == Tick::new(30) {
            names = relay
                .members()
                .map(|it: Member| it.name().to_owned())
                .collect();
            relay.end_at(Tick::new(60));
        }
    }
    assert_eq!(names, ["Ana"]);
    assert_eq!(
        (session.state(), till.coins),
        (State::Ended(Reason::Finished), 5)
    );
    Ok(())
}
