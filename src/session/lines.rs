//! A member's lines to the successors: it tells them when it has lost the host, and follows the one who wins.

use std::time::Duration;

use web_time::Instant;

use super::identity;
use super::repeater::Repeater;
use crate::endpoint::{ControlEvent, Endpoint, EndpointConfig};
use crate::ids::{MemberId, PeerId};
use crate::lockstep::{
    Call, Follower, Mood, Nanos, Place, Position, SECOND, Stance, Viewpoint, Voter, is_welcome,
};
use crate::reason::Reason;
use crate::transport::{Transport, TransportError};

const REDIAL_INTERVAL: Nanos = SECOND;
/// For a successor whom this transport can't dial at all.
const LONG_REDIAL_INTERVAL: Nanos = 30 * SECOND;
/// For how long a successor's word that it hosts is believed.
const NEWS_LIFE: Nanos = 3 * SECOND;
const DIAL_TIME: Nanos = 5 * SECOND;
/// A successor that has been silent for this long has no hold on a pledge.
const SILENCE: Duration = Duration::from_secs(2);

/// The successor whom a member is to follow.
pub(super) struct Switch {
    pub(crate) heir: MemberId,
    pub(crate) place: Place,
    /// The line and the welcome that came over it, unless the new host has to be dialled.
    pub(crate) welcomed: Option<(Box<Endpoint>, Vec<u8>)>,
}

/// As much of a stance as tells it from the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Gist {
    is_pledged: bool,
    promised: u64,
    position: Position,
    version: u64,
}

/// One connection to a successor.
struct Wire {
    endpoint: Box<Endpoint>,
    is_open: bool,
    /// The successor's newest, with its serial number.
    call: (u64, Call),
    /// `None` while the member is content.
    told: Option<Gist>,
    stance: Repeater,
}

struct Line {
    heir: MemberId,
    place: Place,
    wire: Option<Wire>,
    redial_at: Nanos,
    /// When the successor last said that it hosts.
    hosted_at: Option<Nanos>,
}

impl Line {
    fn dial(
        &mut self,
        follower: &Follower,
        main: &mut Endpoint,
        config: &EndpointConfig,
        now: Nanos,
    ) {
        let mut hello = follower.hello_with(Some(self.place.ticket));
        hello.is_standby = true;
        // The successor needs no login ticket: the host has vouched for us.
        let config = main
            .guarded(config)
            .with_token([])
            .with_session(hello.encode());
        let endpoint = dial(main, self.place).map(|it| Endpoint::join(it, config));
        match endpoint {
            Ok(Ok(endpoint)) => {
                self.wire = Some(Wire {
                    endpoint: Box::new(endpoint),
                    is_open: false,
                    call: Default::default(),
                    told: None,
                    stance: Repeater::default(),
                });
            }
            _ => self.redial_at = now + LONG_REDIAL_INTERVAL,
        }
    }

    /// Returns a welcome, and leaves what follows it in the endpoint.
    fn receive(&mut self, instant: Instant, now: Nanos) -> Option<Vec<u8>> {
        let wire = self.wire.as_mut()?;
        wire.endpoint.poll(instant);
        while let Some(control) = wire.endpoint.next_control() {
            match control {
                ControlEvent::Connected => wire.is_open = true,
                ControlEvent::Message { bytes, .. } if is_welcome(bytes) => {
                    return Some(bytes.into());
                }
                // A new host's datagrams can overtake its welcome.
                ControlEvent::Message { bytes, .. } => {
                    let newer = Call::decode(bytes).ok().filter(|it| it.0 > wire.call.0);
                    wire.call = newer.unwrap_or(wire.call);
                }
                ControlEvent::Disconnected { reason, .. } => {
                    self.hosted_at = (reason == Reason::HostChanged).then_some(now);
                    self.hang_up(now);
                    break;
                }
                ControlEvent::Applicant { .. } | ControlEvent::Transfer { .. } => {}
            }
        }
        None
    }

    /// The successor may have made the line this member's connection, so it must not hear of a leave.
    fn close(&mut self) {
        if let Some(mut wire) = self.wire.take() {
            (wire.endpoint).close_with(Reason::Lost("the player gave up the line".into()));
        }
    }

    fn hang_up(&mut self, now: Nanos) {
        self.close();
        self.redial_at = now + REDIAL_INTERVAL;
    }

    fn live_wire(&self) -> Option<&Wire> {
        let wire = self.wire.as_ref().filter(|wire| wire.is_open);
        wire.filter(|wire| !wire.endpoint.is_silent(PeerId::HOST, SILENCE))
    }

    fn tell(&mut self, follower: &Follower, (view, voter): (&Viewpoint<'_>, &Voter), now: Nanos) {
        let Some(wire) = self.wire.as_mut().filter(|wire| wire.is_open) else {
            return;
        };
        let gist = (view.wants_new_host() || voter.bound_to().is_some()).then_some(Gist {
            is_pledged: voter.bound_to() == Some(self.heir),
            promised: voter.promised(),
            position: view.position,
            version: view.succession.electorate.version,
        });
        if std::mem::replace(&mut wire.told, gist) != gist {
            let stance = Stance {
                promised: voter.promised(),
                position: view.position,
                electorate: view.succession.electorate.clone(),
                mood: match gist {
                    None => Mood::Content,
                    Some(gist) if gist.is_pledged => {
                        Mood::Pledged(Box::new(follower.pledge(wire.call.1, self.place.ticket)))
                    }
                    Some(_) => Mood::Lost,
                },
            };
            wire.stance.say(|serial, out| stance.encode(serial, out));
        }
        (wire.stance).send(&mut wire.endpoint, [PeerId::HOST].into_iter(), now);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.close();
    }
}

pub(super) fn dial(
    main: &mut Endpoint,
    place: Place,
) -> Result<Box<dyn Transport>, TransportError> {
    main.dial_successor(&identity::at(place), place.port)
}

#[derive(Default)]
pub(super) struct Lines {
    lines: Vec<Line>,
    /// Until then, a new host that has been dialled is not given up for another.
    dialling_until: Nanos,
}

impl Lines {
    pub(super) fn reaches(&self, heir: MemberId) -> bool {
        (self.lines.iter()).any(|line| line.heir == heir && line.live_wire().is_some())
    }

    /// Keeps a line to each successor. `main` is the endpoint that carries the match.
    pub(super) fn tend(
        &mut self,
        (follower, view): (&Follower, &Viewpoint<'_>),
        (main, config): (&mut Endpoint, &EndpointConfig),
        now: Nanos,
    ) {
        let place_of = |heir| view.succession.heir(heir).and_then(|it| it.place);
        self.lines
            .retain(|line| place_of(line.heir) == Some(line.place));
        for heir in view
            .succession
            .heirs
            .iter()
            .filter(|it| it.member != view.member)
        {
            let is_new = self.lines.iter().all(|line| line.heir != heir.member);
            self.lines
                .extend(heir.place.filter(|_| is_new).map(|place| Line {
                    heir: heir.member,
                    place,
                    wire: None,
                    redial_at: now,
                    hosted_at: None,
                }));
        }
        for line in &mut self.lines {
            if line.wire.is_none() && line.redial_at <= now {
                line.dial(follower, main, config, now);
            }
        }
    }

    /// Takes what the successors say, and pledges if one asks. Returns whom to follow, if anyone.
    pub(super) fn receive(
        &mut self,
        (view, voter): (&Viewpoint<'_>, &mut Voter),
        (instant, now): (Instant, Nanos),
    ) -> Option<Switch> {
        for line in &mut self.lines {
            let (heir, place) = (line.heir, line.place);
            match line.receive(instant, now) {
                Some(welcome) if voter.bound_to() == Some(heir) => {
                    let welcomed = line.wire.take().map(|wire| (wire.endpoint, welcome));
                    return Some(Switch {
                        heir,
                        place,
                        welcomed,
                    });
                }
                // It answers a pledge that has run out, and so may not suit our frames.
                Some(_) => line.hang_up(now),
                None => {}
            }
        }
        voter.review(|heir| heir == view.member || self.reaches(heir), now);
        let mut lines = self.lines.iter();
        let host = lines.find(|line| line.hosted_at.is_some_and(|at| now - at < NEWS_LIFE));
        let may_follow = view.is_lost && voter.bound_to().is_none() && now >= self.dialling_until;
        if let Some(line) = host.filter(|_| may_follow) {
            self.dialling_until = now + DIAL_TIME;
            return Some(Switch {
                heir: line.heir,
                place: line.place,
                welcomed: None,
            });
        }
        for line in &self.lines {
            if let Some(wire) = line.live_wire() {
                voter.hear((line.heir, wire.call.1), view, now);
            }
        }
        None
    }

    pub(super) fn send(
        &mut self,
        follower: &Follower,
        stand: (&Viewpoint<'_>, &Voter),
        now: Nanos,
    ) {
        (self.lines.iter_mut()).for_each(|line| line.tell(follower, stand, now));
    }

    /// Says that this member has left the match, so that no successor waits for its word.
    pub(super) fn leave(self) {
        let stance = Stance {
            mood: Mood::Leaving,
            ..Stance::default()
        };
        for mut wire in self
            .lines
            .into_iter()
            .filter_map(|mut line| line.wire.take())
        {
            wire.stance.say(|serial, out| stance.encode(serial, out));
            (wire.stance).send(&mut wire.endpoint, [PeerId::HOST].into_iter(), 0);
        }
    }
}
