//! Smoothness and delay against the worst player's ping, as an SVG.

/// Each series's label, colour and dashes, in the order of drawing.
const SERIES: [(&str, &str, &str); 4] = [
    ("GGRS, delay tuned for a 60 ms ping", "#d55e00", "none"),
    ("GGRS, delay raised until 99% smooth", "#e69f00", "7 5"),
    ("tickwire, the far player", "#56b4e9", "2 5"),
    ("tickwire, the other clients", "#0060a8", "none"),
];
const PLOT_WIDTH: f64 = 350.0;
const PLOT_HEIGHT: f64 = 240.0;
const PING_STEP_MS: f64 = 100.0;

/// One ping of the worst player.
pub struct Point {
    pub ping_ms: f64,
    /// The smoothness in percent and the delay in milliseconds, for each of [`SERIES`].
    pub series: [(f64, f64); 4],
}

fn stroke(series: usize) -> String {
    let (_, colour, dashes) = SERIES[series];
    format!(
        r#"fill="none" stroke="{colour}" stroke-dasharray="{dashes}" stroke-width="2.5" stroke-linecap="round""#
    )
}

fn text(x: f64, y: f64, anchor: &str, words: impl std::fmt::Display) -> String {
    format!("<text x=\"{x:.0}\" y=\"{y:.0}\" text-anchor=\"{anchor}\">{words}</text>\n")
}

/// The multiples of `step` from 0 to the first that covers every figure.
fn marks(step: f64, figures: impl Iterator<Item = f64>) -> Vec<f64> {
    let count = (figures.fold(step, f64::max) / step).ceil() as u32;
    (0..=count).map(|mark| f64::from(mark) * step).collect()
}

fn panel(
    left: u32,
    title: &str,
    step: f64,
    points: &[Point],
    pick: fn((f64, f64)) -> f64,
) -> String {
    let pings = marks(PING_STEP_MS, points.iter().map(|point| point.ping_ms));
    let levels = marks(step, points.iter().flat_map(|point| point.series).map(pick));
    let x = |ping: f64| ping / pings[pings.len() - 1] * PLOT_WIDTH;
    let y = |level: f64| (1.0 - level / levels[levels.len() - 1]) * PLOT_HEIGHT;
    let mut svg = format!("<g transform=\"translate({left} 50)\">\n");
    svg += &format!("<text y=\"-20\" font-size=\"15\" font-weight=\"bold\">{title}</text>\n");
    for &level in &levels {
        svg += &format!(
            "<path d=\"M0 {:.1}h{PLOT_WIDTH}\" stroke=\"#ddd\"/>\n",
            y(level)
        );
        svg += &text(-8.0, y(level) + 4.0, "end", level);
    }
    for &ping in &pings {
        svg += &text(x(ping), PLOT_HEIGHT + 20.0, "middle", ping);
    }
    svg += &text(
        PLOT_WIDTH / 2.0,
        PLOT_HEIGHT + 42.0,
        "middle",
        "Ping of the worst of 8 players, ms",
    );
    for series in 0..SERIES.len() {
        let corner = |point: &Point| {
            format!(
                "{:.1},{:.1}",
                x(point.ping_ms),
                y(pick(point.series[series]))
            )
        };
        let corners = Vec::from_iter(points.iter().map(corner)).join(" ");
        svg += &format!("<polyline points=\"{corners}\" {}/>\n", stroke(series));
    }
    svg + "</g>\n"
}

pub fn svg(points: &[Point]) -> String {
    let mut svg = String::from(concat!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="860" height="410" viewBox="0 0 860 410" "##,
        "font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n",
        "<title>Smoothness and input delay against the worst player's ping</title>\n",
        "<rect width=\"860\" height=\"410\" fill=\"#fff\"/>\n",
    ));
    svg += &panel(50, "Frames that run a tick, %", 20.0, points, |it| it.0);
    svg += &panel(480, "Input delay, ms", 100.0, points, |it| it.1);
    for (series, (label, ..)) in SERIES.iter().enumerate() {
        let (x, y) = (
            [480.0, 50.0][series / 2],
            [[365.0, 388.0], [388.0, 365.0]][series / 2][series % 2],
        );
        svg += &format!("<path d=\"M{x} {y}h32\" {}/>\n", stroke(series));
        svg += &text(x + 42.0, y + 4.0, "start", label);
    }
    svg + "</svg>\n"
}
