//! Finds the record that follows a marker.
//!
//! It reads forwards only. So the JSON around a record need not be whole, short or on one line.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memchr2_iter, memmem};
use serde::de::IgnoredAny;

use super::MAX_NESTING;

pub(super) const ESCAPE: u8 = 0x1b;
/// The most strings that a record is taken out of, one inside another.
const MAX_WRAPPERS: usize = 8;
/// That of a character beyond the basic plane, in JSON.
const LONGEST_ESCAPE: usize = 12;
/// Records are numbered by this field, so it shows one that is in a form that cannot be read.
pub(super) const SEQUENCE: &[u8] = b"sequence";

/// What follows a marker, out of any JSON strings that it stood in.
pub(super) struct Marked<'a> {
    raw: &'a [u8],
    text: Cow<'a, [u8]>,
    /// What follows the outermost string, if it stood in one.
    pub(super) after_string: Option<&'a [u8]>,
}

impl<'a> Marked<'a> {
    /// `raw` runs from a marker's word to the next, or to the end of the line. `quoted` is whether
    /// that line has a quote before it.
    pub(super) fn new(raw: &'a [u8], quoted: bool) -> Self {
        let mut marked = Self { raw, text: raw.into(), after_string: None };
        for _ in 0..MAX_WRAPPERS {
            let Some((text, end)) = rest_of_string(&marked.text, quoted) else { break };
            let line = uncoloured(text.lines().next().unwrap_or_default().as_bytes());
            let shortened = (line.len() < text.len()).then(|| line.into_owned());
            marked.text = shortened.unwrap_or_else(|| text.into_bytes()).into();
            marked.after_string.get_or_insert_with(|| &raw[end..]);
        }
        marked
    }

    /// The record, which may be malformed. In a string, which may be a logger's template or a
    /// command line, it must at least begin like one.
    pub(super) fn record(&self) -> Option<&[u8]> {
        let record = self.text.strip_prefix(b" ")?.trim_ascii();
        (self.after_string.is_none() || record == b"{" || opens(record)).then_some(record)
    }

    /// Whether the fields of a record follow, but in a form that is not read.
    pub(super) fn is_wrapped(&self) -> bool {
        let is_json = |record: &[u8]| {
            let key = || memmem::find(record, b"\"sequence\"");
            opens(record) || key().is_some_and(|at| !record[..at].ends_with(b"\""))
        };
        let near = &self.raw[..self.raw.len().min(1024)];
        !self.record().is_some_and(is_json) && is_numbered(near)
    }
}

/// The first record after `marker` in one line of a log. It may be malformed.
pub fn record_in(line: &str, marker: &str) -> Option<String> {
    let line = uncoloured(line.as_bytes());
    let end = memmem::find(&line, marker.as_bytes())? + marker.trim_end().len();
    let marked = Marked::new(&line[end..], line[..end].contains(&b'"'));
    let record = marked.record()?;
    Some(String::from_utf8_lossy(object(record).unwrap_or(record)).into_owned())
}

/// If `text` starts inside a JSON string: the rest of that string, and where it ends.
fn rest_of_string(text: &[u8], quoted: bool) -> Option<(String, usize)> {
    let at = memchr2(b'"', b'\\', text)?;
    let closes = |next: &u8| b",}]);".contains(next) || next.is_ascii_whitespace();
    if text[at] == b'"' && !(quoted && text.get(at + 1).is_none_or(closes)) {
        return None;
    }
    with_only_quotes_escaped(text).or_else(|| with_any_escapes(text, at))
}

/// The usual string of a logger that writes JSON, such as CCF's. serde_json is slow at so many
/// escapes.
fn with_only_quotes_escaped(text: &[u8]) -> Option<(String, usize)> {
    let (mut plain, mut length, mut is_escaped) = (vec![0; text.len()], 0, false);
    for (at, &byte) in text.iter().enumerate() {
        if is_escaped != (byte == b'"') || byte < b' ' {
            plain.truncate(length);
            return Some((String::from_utf8(plain).ok().filter(|_| byte == b'"')?, at + 1));
        }
        // A backslash is overwritten, since a branch on it could not be predicted.
        is_escaped = byte == b'\\';
        (plain[length], length) = (byte, length + usize::from(!is_escaped));
    }
    None
}

/// The string may go on past the next marker, or break off, even within an escape. `at` is the
/// first quote or backslash.
fn with_any_escapes(text: &[u8], mut at: usize) -> Option<(String, usize)> {
    let open = text.trim_ascii_end().len();
    while at + 1 < open && text[at] == b'\\' {
        at = memchr2(b'"', b'\\', &text[at + 2..]).map_or(open, |next| at + 2 + next);
    }
    let decode = |end| serde_json::from_slice(&[b"\"", &text[..end], b"\""].concat()).ok();
    let cut = if text.get(at) == Some(&b'"') { 0 } else { LONGEST_ESCAPE };
    let string = (at.saturating_sub(cut)..=at).rev().find_map(decode)?;
    Some((string, text.len().min(at + 1)))
}

/// Whether `record` begins as a JSON object with a field does.
#[inline]
pub(super) fn opens(record: &[u8]) -> bool {
    let key =
        record.strip_prefix(b"{").and_then(|rest| rest.trim_ascii_start().strip_prefix(b"\""));
    key.is_some_and(|key| key.first().is_none_or(|first| !b"\",}".contains(first)))
}

/// The JSON object that `record` begins with, if that is whole.
pub(super) fn object(record: &[u8]) -> Option<&[u8]> {
    let mut values = serde_json::Deserializer::from_slice(record).into_iter::<IgnoredAny>();
    (record.starts_with(b"{") && values.next()?.is_ok()).then(|| &record[..values.byte_offset()])
}

/// Whether `text` has a [`SEQUENCE`] field with a number, however that is quoted.
pub(super) fn is_numbered(text: &[u8]) -> bool {
    memmem::find_iter(text, SEQUENCE).any(|at| is_number_field(text, at))
}

/// The same, for the [`SEQUENCE`] at `at`.
pub(super) fn is_number_field(text: &[u8], at: usize) -> bool {
    let rest = &text[at + SEQUENCE.len()..];
    !text[..at].ends_with(b" ")
        && rest.first().is_some_and(u8::is_ascii_punctuation)
        && rest.iter().take(12).any(u8::is_ascii_digit)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn the_quick_way_out_of_a_string_agrees_with_the_general_one() {
        let pieces: [&[u8]; 9] =
            [b"a", b"\\\"", b"\\\"", b"\"", b"\\", b"\\n", b" ", b"\t", b"\xc3"];
        let (mut rng, mut quick) = (Rng::new(1, 0), 0);
        for _ in 0..20_000 {
            let text = Vec::from_iter((0..rng.index(7)).map(|_| rng.pick(&pieces))).concat();
            if let Some(string) = with_only_quotes_escaped(&text) {
                let first = memchr2(b'"', b'\\', &text).unwrap();
                assert_eq!(Some(string), with_any_escapes(&text, first), "{text:?}");
                quick += 1;
            }
        }
        assert!(quick > 1_000, "{quick}");
    }
}
