//! A report as one web page that needs no script and no network.

use std::fmt::{self, Write};

use super::contents::Report;
use crate::checksum::{ABSENT, Diff, Row, outline};
use crate::text::Escaped;

const STYLE: &str = include_str!("page.css");
/// How many differences the list at the top links to.
const MAX_LINKS: usize = 12;

impl Report {
    /// One self-contained web page with the two states side by side.
    ///
    /// They are opened up where they differ and folded elsewhere, so the page stays small however
    /// large they are.
    pub fn to_html(&self) -> String {
        HtmlPage(self).to_string()
    }
}

/// Displays anything as text, in an element or in a quoted attribute.
struct Text<T>(T);

impl<T: fmt::Display> fmt::Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.0.to_string())
            .to_string()
            .chars()
            .try_for_each(|c| match c {
                '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
                _ => f.write_char(c),
            })
    }
}

struct HtmlPage<'a>(&'a Report);

impl fmt::Display for HtmlPage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (game, tick) = (Text(self.0.game()), self.0.verdict().tick());
        writeln!(
            f,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{game}: desync at tick {tick}</title>\n<style>\n{STYLE}</style>\n\
             <h1>{game}: desync at tick {tick}</h1>"
        )?;
        writeln!(f, "<p class=\"sentence\">{}.</p>", Text(self.0.verdict()))?;
        writeln!(f, "<p class=\"sentence\">{}.</p>", Text(self.0.timeline()))?;
        self.peers(f)?;
        match self.0.dumps() {
            Ok([left, right]) => {
                let (diff, rows) = outline(&left, &right);
                links(f, &diff)?;
                self.states(f, &diff, &rows)?;
            }
            Err(error) => writeln!(
                f,
                "<p class=\"remark\">The states can't be compared: {}.</p>",
                Text(error)
            )?,
        }
        writeln!(f, "</html>")
    }
}

impl HtmlPage<'_> {
    fn peers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open = if self.0.peers().len() <= MAX_LINKS {
            " open"
        } else {
            ""
        };
        writeln!(
            f,
            "<details{open}><summary><h2>Peers</h2></summary><table>\n\
             <tr><th>Seat<th>Name<th>State<th>Game<th>tickwire<th>Target<th>Compiler"
        )?;
        for peer in self.0.peers() {
            let holds = |side: usize| {
                peer.player
                    .is_some_and(|player| self.0.sides()[side].players().contains(&player))
            };
            write!(
                f,
                "<tr><td>{}<td><bdi>{}</bdi>",
                peer.seat(),
                Text(&peer.name)
            )?;
            f.write_str(match (holds(0), holds(1)) {
                (true, _) => "<td><span class=\"left\">left</span>",
                (_, true) => "<td><span class=\"right\">right</span>",
                _ => "<td>",
            })?;
            for text in [
                &peer.game_version,
                &peer.tickwire_version,
                &peer.target,
                &peer.compiler,
            ] {
                write!(f, "<td>{}", Text(text))?;
            }
            writeln!(f)?;
        }
        writeln!(f, "</table></details>")
    }

    fn states(&self, f: &mut fmt::Formatter<'_>, diff: &Diff, rows: &[Row]) -> fmt::Result {
        let [left, right] = [0, 1].map(|side| Text(self.0.holders(side)));
        writeln!(
            f,
            "<h2>The states at tick {}</h2>\n<div class=\"states\">",
            self.0.dump_tick()
        )?;
        writeln!(
            f,
            "<div class=\"row head\"><span>Field</span><span>{left}</span><span>{right}</span></div>"
        )?;
        let mut depth = 0;
        for row in rows {
            write_row(f, row, depth, diff)?;
            match row {
                Row::Open(_) => depth += 1,
                Row::Close => depth -= 1,
                _ => {}
            }
        }
        writeln!(f, "</div>")
    }
}

fn links(f: &mut fmt::Formatter<'_>, diff: &Diff) -> fmt::Result {
    let listed = diff.differences();
    writeln!(
        f,
        "<h2>Differences: {}</h2>\n<ul>",
        listed.len() as u64 + diff.unlisted()
    )?;
    for (index, difference) in listed.iter().enumerate().take(MAX_LINKS) {
        writeln!(f, "<li><a href=\"#d{index}\">{}</a>", Text(difference))?;
    }
    if listed.len() > MAX_LINKS {
        writeln!(
            f,
            "<li><a href=\"#d{MAX_LINKS}\">and {} more below</a>",
            listed.len() - MAX_LINKS
        )?;
    }
    writeln!(f, "</ul>")?;
    let mut remarks = diff.remarks().into_iter();
    remarks.try_for_each(|remark| writeln!(f, "<p class=\"remark sentence\">{}.</p>", Text(remark)))
}

fn write_row(f: &mut fmt::Formatter<'_>, row: &Row, depth: usize, diff: &Diff) -> fmt::Result {
    let indent = format_args!("style=\"--depth:{depth}\"");
    let mut note = |text| writeln!(f, "<div class=\"note\" {indent}>{text}</div>");
    match row {
        Row::Folded(count) => note(format_args!("⋯ {count} equal")),
        Row::Unlisted(count) => note(format_args!(
            "⋯ {count} not shown, with more differences among them"
        )),
        Row::Truncated => note(format_args!("⋯ a dump reached its size limit here")),
        Row::Excerpted => note(format_args!("⋯ the rest was left out of the report")),
        Row::Open(label) => writeln!(
            f,
            "<details open><summary {indent}>{}</summary>",
            Text(label)
        ),
        Row::Close => writeln!(f, "</details>"),
        Row::Equal { label, value } => {
            let (label, value) = (Text(label), Text(value));
            writeln!(
                f,
                "<div class=\"row\" {indent}><span>{label}</span><span>{value}</span><span>{value}</span></div>"
            )
        }
        Row::Differs { label, index } => {
            let difference = &diff.differences()[*index];
            write!(f, "<div class=\"row differs\" id=\"d{index}\" {indent}>")?;
            write!(
                f,
                "<span title=\"{}\">{}</span>",
                Text(difference.path()),
                Text(label)
            )?;
            for (class, value) in [("left", difference.left()), ("right", difference.right())] {
                match value {
                    Some(value) => write!(f, "<span class=\"{class}\">{}</span>", Text(value))?,
                    None => write!(f, "<span class=\"{class}\"><i>{ABSENT}</i></span>")?,
                }
            }
            writeln!(f, "</div>")
        }
    }
}
