//! Notices records in the text that is skipped, so that they are refused and not lost.

use std::ops::Range;

use memchr::memmem::{self, Finder};
use memchr::{memchr_iter, memchr2, memrchr};

use super::decode::GZIP;
use super::marked::{ESCAPE, SEQUENCE, is_number_field};

/// How far apart the two parts of a marker may be, in bytes.
const NEAR: usize = 4 << 10;
/// How many lines after a record breaks off its rest is looked for.
const NEAR_LINES: u64 = 64;

const SPLIT: &str = "a record is split over several lines, as a container runtime does to long \
                     ones; join them, as `kubectl logs` and `docker logs` do";
const NUMBERS: &str = "a record is written as an array of bytes, as `journalctl -o json` does to \
                       a line with colour codes; use `-o cat`";
const WIDE: &str = "a record is in UTF-16 with no byte order mark; convert the log to UTF-8";
const COMPRESSED: &str = "gzip data follows text; give each log as a path of its own";

/// The line of a record that is not read, and the form that it is in.
pub(super) type UnreadForm = (u64, &'static str);

/// A record that broke off, as it does if its node is killed.
#[derive(Clone)]
struct Broken {
    line: u64,
    /// Whether it stood in a string, as its rest then must.
    quoted: bool,
    /// How many braces have opened since, and not closed.
    depth: usize,
}

impl Broken {
    /// Whether `text`, which follows it, closes it.
    fn is_closed_by(&mut self, text: &[u8]) -> bool {
        let (mut in_string, mut escaped) = (false, false);
        text.iter().any(|byte| {
            match byte {
                b'\n' => (in_string, escaped) = (false, false),
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = self.quoted && !in_string,
                _ if in_string != self.quoted => {}
                b'{' => self.depth += 1,
                b'}' if self.depth == 0 => return true,
                b'}' => self.depth -= 1,
                _ => {}
            }
            false
        })
    }
}

/// Looks through one log's skipped text, in order.
#[derive(Clone)]
pub(super) struct Unread {
    word: &'static [u8],
    /// How each form that is looked for begins, and its name.
    forms: [(Finder<'static>, &'static str); 4],
    /// The end of the text before that which is being scanned.
    earlier: Vec<u8>,
    broken: Option<Broken>,
}

impl Unread {
    pub(super) fn new(word: &'static str) -> Self {
        let number = format!("{},", word.bytes().next().unwrap_or_default());
        let wide =
            Vec::from_iter(word.bytes().chain(*b" ").flat_map(|byte| [byte, 0]).chain(*b"{"));
        let forms =
            [(SEQUENCE, SPLIT), (number.as_bytes(), NUMBERS), (&wide, WIDE), (GZIP, COMPRESSED)];
        let forms = forms.map(|(start, form)| (Finder::new(start).into_owned(), form));
        Self { word: word.as_bytes(), forms, earlier: vec![], broken: None }
    }

    /// Notes that a record breaks off on `line`. If it stood in a string, `after` follows that.
    pub(super) fn broke_off(&mut self, line: u64, after: Option<&[u8]>) -> Result<(), UnreadForm> {
        self.broken = Some(Broken { line, quoted: after.is_some(), depth: 0 });
        self.follow(after.unwrap_or_default(), line)
    }

    /// Looks for the rest of a broken record in `text`, which has no marker and starts on `line`.
    pub(super) fn follow(&mut self, text: &[u8], line: u64) -> Result<(), UnreadForm> {
        let Some(broken) = &mut self.broken else { return Ok(()) };
        let near = (broken.line + NEAR_LINES).saturating_sub(line) as usize;
        let mut lines = text.split_inclusive(|&byte| byte == b'\n').take(near);
        if lines.any(|text| broken.is_closed_by(text)) {
            return Err((broken.line, SPLIT));
        }
        Ok(())
    }

    /// Looks for a record with no readable marker in the `part` of `text` that starts on `line`.
    pub(super) fn search(
        &self,
        text: &[u8],
        part: Range<usize>,
        line: u64,
    ) -> Result<(), UnreadForm> {
        // The last two forms have control characters, so one pass rules out both.
        let is_text = memchr2(0, GZIP[0], &text[part.clone()]).is_none();
        for (finder, form) in &self.forms[..if is_text { 2 } else { 4 }] {
            let mut hits = finder.find_iter(&text[part.clone()]).map(|at| part.start + at);
            let found = hits.find(|&at| match *form {
                SPLIT => is_number_field(text, at) && self.follows_split_marker(&text[..at]),
                NUMBERS => self.spells_marker(&text[at..]),
                COMPRESSED => line > 1 && at == 0 || text[..at].ends_with(b"\n"),
                _ => true,
            });
            if let Some(at) = found {
                return Err((
                    line + memchr_iter(b'\n', &text[part.start..at]).count() as u64,
                    form,
                ));
            }
        }
        Ok(())
    }

    /// Notes that all of `text` has been scanned.
    pub(super) fn passed(&mut self, text: &[u8]) {
        self.earlier = self.near(text);
    }

    /// The last bytes of the log, up to the end of `text`.
    fn near(&self, text: &[u8]) -> Vec<u8> {
        let text = &text[text.len().saturating_sub(NEAR)..];
        [&self.earlier[(self.earlier.len() + text.len()).saturating_sub(NEAR)..], text].concat()
    }

    /// Whether the last object to open in `text` has the end of the marker before it, and an
    /// earlier line or string ends with the start.
    fn follows_split_marker(&self, text: &[u8]) -> bool {
        let near = self.near(text);
        let Some(brace) = memrchr(b'{', &near) else { return false };
        let before = near[..brace].trim_ascii_end();
        let ends: &[u8] = if near.get(brace + 1) == Some(&b'\\') { b"\"" } else { b"\r\n" };
        let is_split = |(start, end): (&[u8], &[u8])| {
            let is_last = |at: usize| {
                let next = near[at + start.len()..].iter().find(|byte| !b" \\".contains(byte));
                next.is_some_and(|next| ends.contains(next))
            };
            before.ends_with(end) && memmem::find_iter(before, start).any(is_last)
        };
        let is_whole = near[..brace].strip_suffix(b" ").is_some_and(|it| it.ends_with(self.word));
        !is_whole && (1..=self.word.len()).map(|at| self.word.split_at(at)).any(is_split)
    }

    /// Whether `text` starts with the marker's bytes and a space or a colour code, as a list of numbers.
    fn spells_marker(&self, text: &[u8]) -> bool {
        let mut numbers = text[..text.len().min(NEAR)].split(|&byte| byte == b',');
        let mut next = || str::from_utf8(numbers.next()?.trim_ascii()).ok()?.parse().ok();
        self.word.iter().all(|&byte| next() == Some(byte)) && matches!(next(), Some(b' ' | ESCAPE))
    }
}
