//! Shows a value on one short line, much as `Debug` would. The text is safe for a terminal.

use std::fmt::{self, Write};

use super::value::{Container, Kind, Value};
use crate::text::{Escaped, cut};

const MAX_PREVIEW_BYTES: usize = 160;
/// Each level takes stack, on top of what a diff has taken to get here.
const MAX_PREVIEW_LEVELS: usize = 32;
/// How much of two long texts is shown before the place where they part.
const LEAD_IN_BYTES: usize = 32;

/// Refuses text past the limit, which ends the walk over a large value.
struct Line {
    text: String,
    levels_left: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = cut(text, MAX_PREVIEW_BYTES - self.text.len());
        self.text.push_str(fitting);
        (fitting.len() == text.len())
            .then_some(())
            .ok_or(fmt::Error)
    }
}

pub(crate) fn preview(value: Value<'_>) -> String {
    let mut line = Line {
        text: String::new(),
        levels_left: MAX_PREVIEW_LEVELS,
    };
    if write_value(&mut line, value).is_err() {
        line.text.push('…');
    }
    line.text
}

fn write_value(line: &mut Line, value: Value<'_>) -> fmt::Result {
    match value {
        Value::Unit => line.write_str("()"),
        Value::None => line.write_str("None"),
        Value::Bool(value) => write!(line, "{value}"),
        Value::Unsigned { value, .. } => write!(line, "{value}"),
        Value::Signed { value, .. } => write!(line, "{value}"),
        Value::F32(value) => write!(line, "{value:?}"),
        Value::F64(value) => write!(line, "{value:?}"),
        Value::Char(value) => write!(line, "{value:?}"),
        Value::Text(text) => write!(line, "{:?}", cut(text, MAX_PREVIEW_BYTES + 4)),
        Value::Container(container) => {
            line.levels_left = line.levels_left.checked_sub(1).ok_or(fmt::Error)?;
            write_container(line, container)?;
            line.levels_left += 1;
            Ok(())
        }
    }
}

fn write_container(line: &mut Line, mut container: Container<'_>) -> fmt::Result {
    let lacks_items = container.truncated || container.is_excerpt();
    if container.is_excerpt() && !container.kind.is_keyed() {
        // Items after a gap would seem to be in the wrong place.
        let spans = container.spans();
        let first = spans.ranges().first().filter(|span| span.start == 0);
        container = container.split_front(first.map_or(0, |span| span.end));
    }
    let (open, close) = match container.kind {
        Kind::Text => {
            write!(line, "{:?}", whole_characters(container.body()))?;
            return Err(fmt::Error);
        }
        Kind::Bytes | Kind::Sequence => ("[", "]"),
        Kind::Some => ("Some(", ")"),
        Kind::Tuple => ("(", ")"),
        Kind::Map => ("{", "}"),
        Kind::Struct => ("{ ", " }"),
        Kind::Variant { name, .. } => {
            write!(line, "{}", Escaped(name))?;
            match container.clone().next().map(|item| item.value) {
                None => ("", ""),
                // A name that ends in a space is a label, as in `unit 412`.
                Some(_) if name.ends_with(' ') => ("", ""),
                Some(Value::Container(inner)) if inner.kind == Kind::Tuple => ("", ""),
                Some(Value::Container(inner)) if inner.kind == Kind::Struct => (" ", ""),
                Some(_) => ("(", ")"),
            }
        }
    };
    line.write_str(open)?;
    for (index, item) in container.enumerate() {
        line.write_str(if index == 0 { "" } else { ", " })?;
        match item.key {
            Some(Value::Text(name)) if container.kind == Kind::Struct => {
                write!(line, "{}: ", Escaped(name))?
            }
            Some(key) => write_value(line, key).and_then(|()| line.write_str(": "))?,
            None => {}
        }
        write_value(line, item.value)?;
    }
    if lacks_items {
        return Err(fmt::Error);
    }
    line.write_str(close)
}

/// Previews of two values that differ, with whatever detail it takes to see that they do.
pub(crate) fn contrast(left: Value<'_>, right: Value<'_>) -> [String; 2] {
    let plain = [left, right].map(preview);
    if plain[0] != plain[1] && !floats_look_alike(left, right) {
        return plain;
    }
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => {
            let common = left
                .bytes()
                .zip(right.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            let start = left.floor_char_boundary(common.saturating_sub(LEAD_IN_BYTES));
            [left, right].map(|text| format!("…{}", preview(Value::Text(&text[start..]))))
        }
        _ if detail(left) == detail(right) => [left, right]
            .map(|value| format!("{} [hash {:016x}]", preview(value), value.fingerprint())),
        _ => [left, right].map(|value| format!("{} [{}]", preview(value), detail(value))),
    }
}

/// The start of a text that may have been cut inside a character at either end.
fn whole_characters(bytes: &[u8]) -> &str {
    let start = &bytes[..bytes.len().min(2 * MAX_PREVIEW_BYTES)];
    let mut texts = start.utf8_chunks().map(|chunk| chunk.valid());
    texts.find(|text| !text.is_empty()).unwrap_or_default()
}

/// Previews of the same piece of two texts, from just before the place where they part.
pub(crate) fn contrast_texts(left: &[u8], right: &[u8]) -> [String; 2] {
    let common = left.iter().zip(right).take_while(|(a, b)| a == b).count();
    let start = common.saturating_sub(LEAD_IN_BYTES);
    [left, right].map(|text| {
        format!(
            "…{}",
            preview(Value::Text(whole_characters(&text[start..])))
        )
    })
}

/// Whether six significant digits, as in most logs and debuggers, would show no difference.
fn floats_look_alike(left: Value<'_>, right: Value<'_>) -> bool {
    let rounded = |value| match value {
        Value::F32(value) => Some(format!("{:.5e}", value + 0.0)),
        Value::F64(value) => Some(format!("{:.5e}", value + 0.0)),
        _ => None,
    };
    rounded(left).is_some_and(|left| Some(left) == rounded(right))
}

fn detail(value: Value<'_>) -> String {
    match value {
        Value::Unit => "unit".into(),
        Value::None => "option".into(),
        Value::Bool(_) => "bool".into(),
        Value::Unsigned { bits, .. } => format!("u{bits}"),
        Value::Signed { bits, .. } => format!("i{bits}"),
        Value::F32(value) => format!("{:#010x}", value.to_bits()),
        Value::F64(value) => format!("{:#018x}", value.to_bits()),
        Value::Char(_) => "char".into(),
        Value::Text(_) => "text".into(),
        Value::Container(container) => match container.kind {
            Kind::Variant { index, .. } => format!("variant {index}"),
            kind => format!("{kind:?}").to_lowercase(),
        },
    }
}
