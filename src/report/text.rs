//! A report as lines for a terminal or a log.

use std::fmt;

use super::contents::{Peer, Report};
use crate::checksum::ABSENT;
use crate::text::Escaped;

impl Report {
    /// When the fault came about, and when the states were taken.
    pub(super) fn timeline(&self) -> String {
        let agreed = match self.verdict().last_agreed() {
            Some(tick) => format!("all last agreed at tick {tick}"),
            None => "no earlier check agreed".to_owned(),
        };
        if self.sides().iter().all(|side| side.dump().is_none()) {
            return agreed;
        }
        format!(
            "{agreed}; the states were dumped at tick {}",
            self.dump_tick()
        )
    }
}

impl Peer {
    pub(super) fn seat(&self) -> String {
        self.player
            .map_or_else(|| "no seat".to_owned(), |player| format!("player {player}"))
    }
}

/// The verdict, the peers, and a line for each difference: `units[412].health: 97 (Ana, Bo) vs 98 (Cy)`.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{}: {}\n{}\n",
            self.game(),
            self.verdict(),
            self.timeline()
        )?;
        for peer in self.peers() {
            let [name, game, tickwire, target, compiler] = [
                &peer.name,
                &peer.game_version,
                &peer.tickwire_version,
                &peer.target,
                &peer.compiler,
            ]
            .map(|text| Escaped(text));
            writeln!(
                f,
                "{}: {name} (version {game}, tickwire {tickwire}, {target}, {compiler})",
                peer.seat()
            )?;
        }
        let diff = match self.diff() {
            Ok(diff) => diff,
            Err(error) => return write!(f, "\nthe states can't be compared: {error}"),
        };
        let [agreeing, odd] = [0, 1].map(|side| self.holders(side));
        for difference in diff.differences() {
            let [left, right] =
                [difference.left(), difference.right()].map(|side| side.unwrap_or(ABSENT));
            write!(
                f,
                "\n{}: {left} ({agreeing}) vs {right} ({odd})",
                difference.path()
            )?;
        }
        diff.remarks()
            .iter()
            .try_for_each(|remark| write!(f, "\n{remark}"))
    }
}
