//! A member's last frames, from which a successor puts together the longest log.

use crate::lockstep::frame::Frame;
use crate::lockstep::log::{Log, Run, read_number};
use crate::lockstep::state::{FrameOutcome, MatchState};
use crate::wire::{Malformed, Reader, Writer};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Offer {
    first: u64,
    records: Vec<u8>,
    /// The frames from here on are drafts that it filled in, which the host may have sealed otherwise.
    firm_end: u64,
}

impl Offer {
    pub(crate) fn new(frames: Run<'_>, firm_end: u64) -> Self {
        Self {
            first: frames.first,
            records: frames.records.to_vec(),
            firm_end,
        }
    }

    pub(crate) fn first(&self) -> u64 {
        self.first
    }

    pub(crate) fn firm_end(&self) -> u64 {
        self.firm_end
    }

    fn run(&self) -> Run<'_> {
        Run {
            first: self.first,
            records: &self.records,
        }
    }

    /// Adds the frames before `end` that `log` lacks, if they touch it and agree with it.
    fn extend(&self, log: &mut Log, end: u64) {
        let mut fits = true;
        // What came before a damaged record is as good as any.
        let _ = self.run().for_each(|number, frame| {
            fits &= number < end && log.get(number).is_none_or(|own| own == frame);
            if fits && number == log.end() {
                log.push(frame);
            }
            Ok(())
        });
    }

    /// The longest log that the successor's `own` frames and the `others` make, and the state after it.
    /// `state` is the successor's, somewhere in its own frames.
    pub(crate) fn gather(
        own: &Self,
        others: &[&Self],
        (mut state, outcome): (MatchState, &mut FrameOutcome),
    ) -> (Log, MatchState) {
        let mut log = Log::new(own.first, 1024);
        let mut offers = [&[own], others].concat();
        offers[1..].sort_by_key(|offer| offer.first);
        for offer in &offers {
            offer.extend(&mut log, offer.firm_end);
        }
        for offer in &offers {
            offer.extend(&mut log, u64::MAX);
        }
        // Only a member who lies can offer a frame that doesn't run, or one that ends the match.
        let mut runs = |state: &mut MatchState, bytes| {
            let frame = Frame::open(bytes)?;
            state.apply(&frame, outcome)?;
            Ok::<_, Malformed>(!frame.ends_match()?)
        };
        let (mut trial, mut end) = (state.clone(), state.frame);
        while log
            .get(end)
            .is_some_and(|it| runs(&mut trial, it) == Ok(true))
        {
            end += 1;
        }
        while let Some(frame) = log.get(state.frame).filter(|_| state.frame < end) {
            let _ = runs(&mut state, frame);
        }
        log.truncate(end);
        if log.end() != end {
            log.restart(end);
        }
        (log, state)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.run().encode(out);
        out.put_varint(self.firm_end);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self::new(Run::decode(reader)?, read_number(reader)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::PlayerId;
    use crate::lockstep::config::MatchConfig;
    use crate::lockstep::control::Control;
    use crate::lockstep::frame::FrameWriter;
    use crate::wire::written;

    /// A frame for each letter, which says who was asked for a dump. `!` is one that can't run.
    fn frame(letter: u8) -> Vec<u8> {
        let mut writer = FrameWriter::default();
        match letter {
            b'!' => writer.input(PlayerId(0), None),
            _ => writer.control(&Control::Dump(PlayerId(letter.into()))),
        }
        written(|out| writer.finish(true, false, out))
    }

    /// Capital letters are firm.
    fn offer(first: u64, letters: &str) -> Offer {
        let mut log = Log::new(first, 8);
        (letters.bytes()).for_each(|letter| log.push(&frame(letter.to_ascii_uppercase())));
        let firm = letters.bytes().filter(|it| !it.is_ascii_lowercase());
        Offer::new(log.run(first..log.end()), first + firm.count() as u64)
    }

    fn gathered(own: &str, others: &[(u64, &str)]) -> String {
        let settings = MatchConfig::new(2).settings(0, None).unwrap();
        let others = Vec::from_iter(others.iter().map(|it| offer(it.0, it.1)));
        let start = (
            MatchState::new(&settings),
            &mut FrameOutcome::new(&settings),
        );
        let (log, state) = Offer::gather(&offer(0, own), &Vec::from_iter(&others), start);
        assert_eq!(state.frame, log.end());
        let letter = |number| (b'A'..=b'Z').find(|&it| log.get(number) == Some(&frame(it)));
        (0..log.end()).filter_map(letter).map(char::from).collect()
    }

    #[test]
    fn the_longest_log_that_touches_wins() {
        assert_eq!(gathered("AB", &[(4, "EF"), (2, "CD"), (7, "H")]), "ABCDEF");
    }

    #[test]
    fn a_filled_in_draft_counts_unless_it_was_sealed_otherwise() {
        assert_eq!(gathered("AB", &[(1, "Bcd")]), "ABCD");
        assert_eq!(gathered("AB", &[(1, "Bxyz"), (2, "C")]), "ABC");
        assert_eq!(gathered("Axy", &[(1, "BCd")]), "ABCD");
    }

    #[test]
    fn the_log_ends_before_a_frame_that_does_not_run() {
        assert_eq!(gathered("A", &[(1, "B!D")]), "AB");
    }
}
