//! Goes through the lines of a log. Each marker in them gives a record or a refusal, unless
//! nothing like a record follows it.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::batch::{Batch, Kind};
use super::marked::{self, Marked};
use super::scanner::Halt;
use super::unread::Unread;
use super::{Format, LineId, MAX_NESTING, MAX_RECORD_BYTES};

/// How far a log has been scanned.
#[derive(Clone)]
pub(super) struct Lines {
    /// The marker, without its space.
    pub(super) word: memmem::Finder<'static>,
    alarm: Option<memmem::Finder<'static>>,
    unread: Unread,
    /// Whether the text is known to be a log.
    pub(super) is_log: bool,
    /// The number of the current line, and how many entries it has given.
    pub(super) line: u64,
    index: u64,
}

impl Lines {
    pub(super) fn new(format: &Format, is_log: bool) -> Self {
        let word = format.marker.trim_end();
        let (unread, alarm) = (Unread::new(word), format.alarm.map(memmem::Finder::new));
        Self { word: memmem::Finder::new(word), alarm, unread, is_log, line: 1, index: 0 }
    }

    /// Scans a last line, which may still grow, and so stays at its start. Gives the line's
    /// number if it ends in half a record.
    pub(super) fn peek(&mut self, text: &[u8], batch: &mut Batch) -> Result<Option<u64>, Halt> {
        let (mut ahead, text) = (self.clone(), &*marked::uncoloured(text));
        let last = memmem::rfind(text, self.word.needle()).unwrap_or(text.len());
        let quoted = self.is_quoted(&text[..last]);
        let marked = text.get(last + self.word.needle().len()..).map(|it| Marked::new(it, quoted));
        let record = marked.as_ref().filter(|it| !it.is_wrapped()).and_then(Marked::record);
        let is_whole = |it| marked::object(it).is_some() && (!quoted || marked::opens(it));
        let half = record.is_some_and(|it| !is_whole(it) && it.len() <= MAX_RECORD_BYTES);
        let half = half && self.find_alarm(text).is_none();
        ahead.scan(if half { &text[..last] } else { text }, batch)?;
        self.is_log = ahead.is_log;
        Ok(half.then_some(self.line))
    }

    /// Scans whole lines, or part of one that stops short of a marker.
    pub(super) fn scan(&mut self, text: &[u8], batch: &mut Batch) -> Result<(), Halt> {
        let text = &*marked::uncoloured(text);
        let mut alarm = self.find_alarm(text);
        let mut word = self.word.find(text);
        if word.is_some() {
            batch.reserve(text.len());
        }
        let mut start = 0;
        while let Some(hit) = word.into_iter().chain(alarm).min() {
            if let Some(last) = memrchr(b'\n', &text[start..hit]) {
                self.skip(text, start, start + last + 1)?;
                start += last + 1;
            }
            let end = memchr(b'\n', &text[hit..]).map_or(text.len(), |at| hit + at + 1);
            if let Some(at) = alarm.filter(|&at| at < end) {
                self.push(Kind::Alarm, text[at..end.min(at + 1024)].trim_ascii_end(), batch);
                alarm = self.find_alarm(&text[end..]).map(|at| end + at);
            } else {
                let after = hit + self.word.needle().len();
                word = self.word.find(&text[after..]).map(|at| after + at);
                // Nearly every record is alone at the end of a text line.
                let plain = text[after..end].strip_prefix(b" ").map(<[u8]>::trim_ascii_end);
                match plain.filter(|record| record.ends_with(b"}") && marked::opens(record)) {
                    Some(record) if word.is_none_or(|at| at >= end) => self.give(record, batch)?,
                    _ => {
                        self.unread.search(text, start..end, self.line)?;
                        self.records(&text[start..end], batch)?;
                    }
                }
            }
            if word.is_some_and(|at| at < end) {
                word = self.word.find(&text[end..]).map(|at| end + at);
            }
            if text[end - 1] == b'\n' {
                (self.line, self.index) = (self.line + 1, 0);
            }
            start = end;
        }
        self.skip(text, start, text.len())?;
        self.unread.passed(text);
        Ok(())
    }

    fn find_alarm(&self, text: &[u8]) -> Option<usize> {
        self.alarm.as_ref()?.find(text)
    }

    /// Passes over lines with no marker.
    fn skip(&mut self, text: &[u8], start: usize, end: usize) -> Result<(), Halt> {
        self.unread.follow(&text[start..end], self.line)?;
        self.unread.search(text, start..end, self.line)?;
        let lines = memchr_iter(b'\n', &text[start..end]).count() as u64;
        if lines > 0 {
            (self.line, self.index) = (self.line + lines, 0);
        }
        Ok(())
    }

    /// Whether a string may have opened on this line, of which `before` has been seen.
    fn is_quoted(&self, before: &[u8]) -> bool {
        self.index > 0 || memchr(b'"', before).is_some()
    }

    /// Gives the records of any line with a marker.
    fn records(&mut self, text: &[u8], batch: &mut Batch) -> Result<(), Halt> {
        let length = self.word.needle().len();
        let is_word = |&at: &usize| !text.get(at + length).is_some_and(u8::is_ascii_alphanumeric);
        let mut starts = Vec::from_iter(self.word.find_iter(text).filter(is_word));
        let Some(&first) = starts.first() else { return Ok(()) };
        starts.push(text.len());
        if starts.len() > 2 {
            // A later marker with no brace after it is part of the text before, such as a name.
            let begins =
                |pair: &&[usize]| pair[0] == first || text[pair[0]..pair[1]].contains(&b'{');
            starts = Vec::from_iter(starts.windows(2).filter(begins).map(|pair| pair[0]));
            starts.push(text.len());
        }

        let quoted = self.is_quoted(&text[..first]);
        let raw = starts.windows(2).map(|pair| &text[pair[0] + length..pair[1]]);
        let mut all = Vec::from_iter(raw.map(|raw| (raw, Marked::new(raw, quoted))));
        // Some collectors keep a message twice, as it came and as they parsed it.
        let is_copy = |(_, marked): &(_, Marked<'_>)| {
            marked.after_string.is_some() && marked.record() == all[0].1.record()
        };
        if all.iter().all(is_copy) {
            all.truncate(1);
        }
        for (number, (raw, marked)) in (1..).zip(&all) {
            if marked.is_wrapped() {
                let form = String::from_utf8_lossy(&raw[..raw.len().min(24)]);
                let word = String::from_utf8_lossy(self.word.needle());
                let why = "is neither plain text nor in a JSON string; export the raw lines";
                let why = format!("the record that begins `{word}{}` {why}", form.trim_end());
                return Err(Halt::Unreadable(self.line, why));
            }
            let Some(record) = marked.record() else { continue };
            // Only the newline shows that no colour code or closing quote is still to come.
            let is_last = number == all.len() && text.ends_with(b"\n");
            if is_last && record.ends_with(b"}") && raw.len() <= MAX_RECORD_BYTES {
                return self.give(record, batch);
            }
            let object = marked::object(record);
            if object.is_none() && raw.len() > MAX_RECORD_BYTES && marked::opens(record) {
                return Err(self.too_long());
            }
            self.give(object.filter(|_| !is_last).unwrap_or(record), batch)?;
            let may_be_record = self.is_log && record == b"{" || marked::opens(record);
            if object.is_none() && may_be_record && !record.ends_with(b"}") {
                self.unread.broke_off(self.line, marked.after_string)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn give(&mut self, record: &[u8], batch: &mut Batch) -> Result<(), Halt> {
        if !self.is_log {
            let near = &record[..record.len().min(1024)];
            self.is_log = marked::opens(record) && marked::object(record).is_some()
                || marked::is_numbered(near);
        }
        if self.is_log && record.len() > MAX_RECORD_BYTES {
            return Err(self.too_long());
        }
        if self.is_log && marked::is_too_deep(record) {
            let limit = format!("a record may nest at most {MAX_NESTING} deep");
            return Err(Halt::Limit(self.line, limit));
        }
        self.push(Kind::Record, record, batch);
        Ok(())
    }

    #[inline]
    fn push(&mut self, kind: Kind, text: &[u8], batch: &mut Batch) {
        if self.is_log || batch.text.len() < MAX_RECORD_BYTES {
            batch.push(LineId::nth(self.line, self.index), kind, text);
        }
        self.index += 1;
    }

    fn too_long(&self) -> Halt {
        Halt::Limit(self.line, format!("a record may be at most {MAX_RECORD_BYTES} bytes long"))
    }
}
