//! One node's `out` file, to which CCF's threads race to write.

use std::io::Write;
use std::mem;

use stepwell_core::{NodeId, Rng, Time};

use crate::{FORMAT, Kind, LogFormat, Name, Record, Settings};

/// A thread loses a race only to a step that comes this soon after its own.
const RACE: Time = Time::millis(20);
const INFALLIBLE: &str = "a record is plain data, and is written to memory";

/// A record that has yet to be given its names, and perhaps its sequence.
pub(super) struct Entry {
    pub(super) record: Record<'static>,
    pub(super) source: Option<NodeId>,
    pub(super) target: Option<NodeId>,
    pub(super) chosen: Option<NodeId>,
}

pub(super) struct Log {
    node: NodeId,
    format: LogFormat,
    text: Vec<u8>,
    sequence: u64,
    /// What comes before a message in the lines of the latest step.
    prefix: Vec<u8>,
    stepped_at: Time,
    /// The records of that step which its thread has yet to write.
    late: Vec<Entry>,
}

impl Log {
    /// A log with its `start` record.
    pub(super) fn start(
        node: NodeId,
        format: LogFormat,
        version: u64,
        config: &Settings,
        now: Time,
    ) -> Self {
        let (text, prefix, late) = (vec![], vec![], vec![]);
        let mut log = Self { node, format, text, sequence: 0, prefix, stepped_at: now, late };
        log.stamp(now, 0);
        log.line(|text| text.extend(b"This node is simulated by Stepwell"));
        let names = config.locations.iter().map(|location| Name::from(&*location.name));
        let record = Record {
            kind: Some(Kind::Start),
            version: Some(version),
            expected_locations: Some(names.collect()),
            ..Record::default()
        };
        log.record(record, config);
        log
    }

    /// Takes the records of one step. Now and then its thread stalls partway, and the next step's
    /// records come first: within a retry's sends, or before the write that they follow.
    pub(super) fn append(
        &mut self,
        step: &mut Vec<Entry>,
        config: &Settings,
        now: Time,
        rng: &mut Rng,
    ) {
        let mut late = mem::take(&mut self.late);
        if now - self.stepped_at > RACE {
            self.entries(&mut late, config);
        }
        if late.is_empty() && !step.is_empty() && rng.one_in(8) {
            self.late = step.split_off(rng.index(step.len()));
        }
        self.stamp(now, rng.between(1, 2));
        self.entries(step, config);
        self.entries(&mut late, config);
        // It may stall after it has taken a sequence, and then the lines are out of order too.
        if !self.late.is_empty() && rng.one_in(2) {
            self.late[0].record.sequence = Some(self.next_sequence());
        }
    }

    /// The whole text.
    pub(super) fn end(mut self, config: &Settings) -> String {
        let mut late = mem::take(&mut self.late);
        self.entries(&mut late, config);
        String::from_utf8(self.text).expect("JSON is UTF-8")
    }

    fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence - 1
    }

    fn entries(&mut self, entries: &mut Vec<Entry>, config: &Settings) {
        let name = |location: Option<NodeId>| location.map(|id| Name::from(config.name(id)));
        for Entry { record, source, target, chosen } in entries.drain(..) {
            let (source, target, chosen) = (name(source), name(target), name(chosen));
            self.record(Record { source, target, chosen, ..record }, config);
        }
    }

    fn record<'a>(&mut self, mut record: Record<'a>, config: &'a Settings) {
        record.node = Some(config.name(self.node).into());
        record.sequence = record.sequence.or_else(|| Some(self.next_sequence()));
        self.line(|text| {
            text.extend(FORMAT.marker.as_bytes());
            text.push(b' ');
            serde_json::to_writer(text, &record).expect(INFALLIBLE);
        });
    }

    fn line(&mut self, message: impl FnOnce(&mut Vec<u8>)) {
        self.text.extend(&self.prefix);
        let start = self.text.len();
        message(&mut self.text);
        if self.format == LogFormat::Json {
            let message = self.text.split_off(start);
            serde_json::to_writer(&mut self.text, &String::from_utf8_lossy(&message))
                .expect(INFALLIBLE);
            self.text.push(b'}');
        }
        self.text.push(b'\n');
    }

    /// Sets the time and the thread of the lines to come. Every run begins at the same midnight.
    fn stamp(&mut self, now: Time, thread: u64) {
        let (seconds, micros) = (now.as_micros() / 1_000_000, now.as_micros() % 1_000_000);
        let (day, hour) = (1 + seconds / 86_400, seconds / 3_600 % 24);
        let (minute, second) = (seconds / 60 % 60, seconds % 60);
        let time = format_args!("2026-01-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}Z");
        self.stepped_at = now;
        self.prefix.clear();
        match self.format {
            LogFormat::Text => write!(
                self.prefix,
                "{time} {thread:<3} [info ] de/recovery_decision_protocol.cpp:93 | "
            ),
            LogFormat::Json => write!(
                self.prefix,
                "{{\"h_ts\":\"{time}\",\"thread_id\":\"{thread}\",\"level\":\"info\",\"tag\":\"\",\
                 \"file\":\"CCF/src/node/recovery_decision_protocol.cpp\",\"number\":\"93\",\"msg\":"
            ),
        }
        .expect(INFALLIBLE);
    }
}
