//! The results, as a table or as JSON.

use std::fmt::Write;

use serde::Serialize;

/// What a row's ratio has to be, or our own figure if the target is set before there is a ratio.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

/// One figure of ours, beside a peer's if there is one.
#[derive(Serialize)]
pub struct Row {
    pub name: &'static str,
    measure: String,
    unit: &'static str,
    ours: f64,
    peer: Option<String>,
    theirs: Option<f64>,
    ratio: Option<f64>,
    target: Option<Target>,
    target_is_ratio: bool,
    pub met: Option<bool>,
}

impl Row {
    pub fn new(measure: impl Into<String>, unit: &'static str, ours: f64) -> Self {
        Self {
            name: "",
            measure: measure.into(),
            unit,
            ours,
            peer: None,
            theirs: None,
            ratio: None,
            target: None,
            target_is_ratio: false,
            met: None,
        }
    }

    /// Adds a peer's figure, for scale only.
    pub fn beside(mut self, peer: impl Into<String>, theirs: f64) -> Self {
        (self.peer, self.theirs) = (Some(peer.into()), Some(theirs));
        self
    }

    /// Adds a peer's figure, and the ratio of ours to it.
    pub fn against(mut self, peer: impl Into<String>, theirs: f64) -> Self {
        self.ratio = Some(self.ours / theirs);
        self.beside(peer, theirs)
    }

    pub fn target(mut self, target: Target) -> Self {
        let figure = self.ratio.unwrap_or(self.ours);
        self.target = Some(target);
        self.target_is_ratio = self.ratio.is_some();
        self.met = Some(match target {
            Target::AtMost(limit) => figure <= limit,
            Target::AtLeast(limit) => figure >= limit,
        });
        self
    }

    fn cells(&self) -> [String; 8] {
        let amount = |figure| format!("{} {}", rounded(figure), self.unit);
        let unit = if self.target_is_ratio { "" } else { self.unit };
        [
            self.name.into(),
            self.measure.clone(),
            amount(self.ours),
            self.theirs.map(amount).unwrap_or_default(),
            self.ratio.map(rounded).unwrap_or_default(),
            self.target.map_or(String::new(), |target| match target {
                Target::AtMost(limit) => format!("<= {limit} {unit}"),
                Target::AtLeast(limit) => format!(">= {limit} {unit}"),
            }),
            self.met
                .map_or("", |met| if met { "met" } else { "MISSED" })
                .into(),
            self.peer.clone().unwrap_or_default(),
        ]
    }
}

/// At least three significant digits.
fn rounded(figure: f64) -> String {
    let decimals = if figure.fract() == 0.0 {
        0.0
    } else {
        2.0 - figure.abs().log10().floor()
    };
    format!("{figure:.*}", decimals.clamp(0.0, 6.0) as usize)
}

pub fn table(rows: &[Row]) -> String {
    let heading = [
        "Name",
        "Measure",
        "tickwire",
        "Peer",
        "Ratio",
        "Target",
        "",
        "Peer and its settings",
    ];
    let mut lines = vec![heading.map(String::from)];
    lines.extend(rows.iter().map(Row::cells));
    let mut text = String::new();
    for cells in &lines {
        for (column, cell) in cells.iter().enumerate() {
            let width = lines
                .iter()
                .map(|cells| cells[column].chars().count())
                .max();
            write!(text, "{cell:0$}  ", width.unwrap_or(0)).unwrap();
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    text
}

pub fn mean(figures: impl IntoIterator<Item = f64>) -> f64 {
    let figures = Vec::from_iter(figures);
    figures.iter().sum::<f64>() / figures.len() as f64
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn p95(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() * 95 / 100]
}

/// The median of each figure over some rounds. Taking turns makes other load fall on all alike.
pub fn medians<const N: usize>(rounds: usize, mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    let rounds = Vec::from_iter((0..rounds).map(|_| round()));
    std::array::from_fn(|index| median(rounds.iter().map(|round| round[index])))
}
