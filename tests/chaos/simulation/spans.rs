//! Stretches of time on the network's clock.

use std::ops::Range;
use std::time::Duration;

pub type Span = Range<Duration>;

/// The `length` that leads up to `at`.
pub fn before(at: Duration, length: Duration) -> Span {
    at.saturating_sub(length)..at
}

/// When something held, such as an outage or a pause.
#[derive(Debug, Clone, Default)]
pub struct Spans {
    spans: Vec<Span>,
    held_at_last_sample: bool,
}

impl Spans {
    pub fn add(&mut self, span: Span) {
        self.spans.push(span);
    }

    /// It holds from `at` until [`close`](Self::close).
    pub fn open(&mut self, at: Duration) {
        self.add(at..Duration::MAX);
    }

    /// Ends all that would go on beyond `at`.
    pub fn close(&mut self, at: Duration) {
        for span in &mut self.spans {
            span.end = span.end.min(at);
        }
    }

    /// Moves each start back, and each end on, if it lies in one of `others`.
    pub fn widen(&mut self, others: &Self, [earlier, later]: [Duration; 2]) {
        let is_in = |at: Duration| u32::from(others.touches(&(at..at)));
        for Span { start, end } in &mut self.spans {
            *start = start.saturating_sub(earlier * is_in(*start));
            *end = end.saturating_add(later * is_in(*end));
        }
    }

    /// Counts the time between two samples if it held at both.
    pub fn sample(&mut self, at: Duration, holds: bool) {
        match self.spans.last_mut() {
            Some(last) if holds && self.held_at_last_sample => last.end = at,
            _ if holds => self.add(at..at),
            _ => {}
        }
        self.held_at_last_sample = holds;
    }

    pub fn holds(&self) -> bool {
        self.held_at_last_sample
    }

    /// All of `parts`, with the gaps of up to `gap` filled.
    pub fn union(parts: &[&Self], gap: Duration) -> Self {
        let mut spans = Vec::from_iter(parts.iter().flat_map(|it| it.spans.clone()));
        spans.sort_by_key(|span| span.start);
        let mut union = Self::default();
        for span in spans {
            match union.spans.last_mut() {
                Some(last) if span.start <= last.end.saturating_add(gap) => {
                    last.end = last.end.max(span.end);
                }
                _ => union.add(span),
            }
        }
        union
    }

    fn meeting(&self, when: &Span) -> impl Iterator<Item = &Span> {
        let meets = |span: &&Span| span.start <= when.end && when.start <= span.end;
        self.spans.iter().filter(meets)
    }

    pub fn touches(&self, when: &Span) -> bool {
        self.meeting(when).next().is_some()
    }

    pub fn covers(&self, when: &Span) -> bool {
        self.meeting(when)
            .any(|span| span.start <= when.start && when.end <= span.end)
    }

    /// Whether one that reaches into `when` had lasted for `length` by the end of `when`.
    pub fn lasts(&self, length: Duration, when: &Span) -> bool {
        self.meeting(when)
            .any(|span| span.end.min(when.end) - span.start >= length)
    }

    /// How much of `when` lies outside them. They must not overlap.
    pub fn rest_of(&self, when: &Span) -> Duration {
        let inside = self.meeting(when);
        let inside = inside.map(|span| span.end.min(when.end) - span.start.max(when.start));
        when.end - when.start - inside.sum()
    }
}
