//! Finds the record in one line.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2_iter, memmem};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::MAX_NESTING;

const ESCAPE: u8 = 0x1b;
/// How many opening braces of a line are tried as the start of a JSON line.
const MAX_BRACES: usize = 8;

/// Takes records out of lines.
pub(super) struct Marker {
    /// Without its space.
    pub(super) word: memmem::Finder<'static>,
}

#[derive(Deserialize)]
struct JsonLine {
    msg: Option<String>,
}

impl Marker {
    pub(super) fn new(marker: &'static str) -> Self {
        Self { word: memmem::Finder::new(marker.trim_end()) }
    }

    /// The record of a line that has no colour codes and has the marker's word at `word`, if it
    /// can be told at a glance. No JSON string holds a bare quote, so this is a text line.
    #[inline]
    pub(super) fn plain_record<'a>(&self, line: &'a [u8], word: usize) -> Option<&'a [u8]> {
        let rest = &line[word + self.word.needle().len()..];
        rest.starts_with(b" {\"").then(|| rest[1..].trim_ascii_end())
    }

    /// The record of any line.
    pub(super) fn record<'a>(&self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        if memchr(ESCAPE, line).is_some() {
            return self.record(&uncoloured(line)).map(|record| record.into_owned().into());
        }
        let (marker, record) = self.split(line)?;
        match self.message_around(line, marker) {
            // A collector may have wrapped one JSON line in another.
            Some(message) => Some(self.record(message.as_bytes())?.into_owned().into()),
            None => Some(record.into()),
        }
    }

    /// Where the first marker starts, and what follows it.
    pub(super) fn split<'a>(&self, text: &'a [u8]) -> Option<(usize, &'a [u8])> {
        self.word.find_iter(text).find_map(|at| {
            let rest = text[at + self.word.needle().len()..].strip_prefix(b" ")?;
            Some((at, rest.trim_ascii()))
        })
    }

    /// The message of the JSON object that spans byte `at` of `line`, if one does. That is its
    /// `msg` or, since loggers differ on that name, any string with a record if it has none.
    fn message_around(&self, line: &[u8], at: usize) -> Option<String> {
        memchr_iter(b'{', &line[..at]).take(MAX_BRACES).find_map(|start| {
            let mut values = serde_json::Deserializer::from_slice(&line[start..]).into_iter();
            let JsonLine { msg } = values.next()?.ok()?;
            let end = start + values.byte_offset();
            let other = || self.string_with_record(serde_json::from_slice(&line[start..end]).ok()?);
            (end > at).then(|| msg.or_else(other).unwrap_or_default())
        })
    }

    fn string_with_record(&self, value: Value) -> Option<String> {
        match value {
            Value::String(text) => {
                self.split(&uncoloured(text.as_bytes()))?.1.starts_with(b"{").then_some(text)
            }
            Value::Array(values) => values.into_iter().find_map(|it| self.string_with_record(it)),
            Value::Object(fields) => {
                fields.into_values().find_map(|it| self.string_with_record(it))
            }
            _ => None,
        }
    }
}

/// `text` without its escape characters and the control sequences that they begin. Its lines stay.
pub(super) fn uncoloured(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(ESCAPE, text).is_none() {
        return text.into();
    }
    let mut pieces = text.split(|&byte| byte == ESCAPE);
    let mut plain = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let end = match piece {
            [b'[', sequence @ ..] => {
                let last = sequence.iter().position(|byte| !(b' '..=b'?').contains(byte));
                last.filter(|&at| sequence[at].is_ascii_graphic()).map(|at| at + 2)
            }
            [b'(', last, ..] if last.is_ascii_graphic() => Some(2),
            _ => None,
        };
        if end.is_none() {
            // A stray one must neither vanish from a record nor be found again.
            plain.push(0);
        }
        plain.extend_from_slice(&piece[end.unwrap_or(0)..]);
    }
    plain.into()
}

/// Whether `record` is all of a JSON object.
pub(super) fn is_whole(record: &[u8]) -> bool {
    record.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(record).is_ok()
}

/// Whether `record` nests more than [`MAX_NESTING`] deep.
#[inline]
pub(super) fn is_too_deep(record: &[u8]) -> bool {
    if memchr2_iter(b'[', b'{', record).nth(MAX_NESTING).is_none() {
        return false;
    }
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    record.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_NESTING
    })
}
