//! Writes the records of one life of a node.

use std::fmt::Debug;

use stepwell_core::Time;

use super::FORMAT;
use super::record::LogRecord;
use crate::spec::{Cause, Change};

/// Numbers the records of one life of a node, and gives each as a line of a log.
///
/// The first must be a [`Change::Start`]. Hand each line to the operating system before any packet
/// that tells of it.
///
/// ```
/// use stepwell_core::Time;
/// use stepwell_swim::spec::{Change, Declared};
/// use stepwell_swim::trace::Writer;
///
/// let declared = Declared { min_suspicion: Time::secs(4), ..Declared::default() };
/// let start = Change::Start { member: "a", incarnation: Some(0), declared };
/// let mut writer = Writer::new("a", 0);
/// let mut log = writer.change(Time::ZERO, start, None, None).to_owned();
/// log += writer.end(Time::secs(1));
/// assert!(log.ends_with("\"sequence\":1,\"time_us\":1000000,\"kind\":\"end\"}\n"));
/// ```
#[derive(Clone, Debug)]
pub struct Writer {
    node: String,
    life: u64,
    sequence: u64,
    line: Vec<u8>,
}

impl Writer {
    /// A writer for a life of `node`, whose number must be above those of its earlier lives.
    pub fn new(node: impl Into<String>, life: u64) -> Self {
        Self { node: node.into(), life, sequence: 0, line: vec![] }
    }

    /// The line for a change at `now` on the node's clock. `peer` is the node whose packet caused
    /// it.
    pub fn change(
        &mut self,
        now: Time,
        change: Change<&str>,
        peer: Option<&str>,
        cause: Option<Cause>,
    ) -> &str {
        self.line(now, Some(change), peer, cause)
    }

    /// [`change`](Self::change), for an identity whose name is what `{:?}` prints.
    pub(crate) fn change_with_debug_name(
        &mut self,
        now: Time,
        change: Change<impl Debug>,
        peer: Option<&str>,
        cause: Option<Cause>,
    ) -> &str {
        let mut name = String::new();
        let change = change.map(|identity| name = format!("{identity:?}"));
        self.change(now, change.map(|()| &*name), peer, cause)
    }

    /// The line that marks a clean stop.
    pub fn end(&mut self, now: Time) -> &str {
        self.line(now, None, None, None)
    }

    fn line(
        &mut self,
        time: Time,
        change: Option<Change<&str>>,
        peer: Option<&str>,
        cause: Option<Cause>,
    ) -> &str {
        let (node, life, sequence) = (&*self.node, self.life, self.sequence);
        self.sequence += 1;
        self.line.clear();
        self.line.extend(FORMAT.marker.as_bytes());
        LogRecord { node, life, sequence, time, change, peer, cause }.write(&mut self.line);
        self.line.push(b'\n');
        str::from_utf8(&self.line).expect("JSON is UTF-8")
    }
}
