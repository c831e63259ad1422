//! Writes the logs of a valid run of any length.
//!
//! The last location is slow, so the others gossip among themselves for as long as is needed. Then
//! it speaks, all vote for it, it opens by quorum, and they join.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

/// How each line is dressed.
#[derive(Clone, Copy)]
pub enum Dress {
    /// Only the marker and the record.
    Bare,
    /// CCF's text format.
    Text,
    /// CCF's JSON format.
    Json,
    /// The text format, with this many other lines after each record.
    Noisy(usize),
}

/// What is wrong with the run.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The first node chooses itself, near the end of its log.
    WrongChoice,
    /// The slow node's log lacks its first gossip.
    LostLines,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub records: usize,
    pub locations: usize,
    pub dress: Dress,
    pub fault: Fault,
}

const TIME: &str = "2026-09-30T07:50:00.123456Z";

struct Node {
    name: String,
    file: BufWriter<File>,
    dress: Dress,
    sequence: usize,
    batch: usize,
    version: usize,
    phase: (&'static str, usize),
    /// A record that a slow thread has yet to log.
    held: Option<String>,
    lost: bool,
}

impl Node {
    fn log(&mut self, before: &str, after: &str) -> Result<()> {
        let record = format!("{{{before}\"sequence\":{}{after}}}", self.sequence);
        self.sequence += 1;
        if self.sequence.is_multiple_of(97) {
            self.held = Some(record);
            return Ok(());
        }
        self.write(&record)?;
        self.release()
    }

    fn release(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |record| self.write(&record))
    }

    fn write(&mut self, record: &str) -> Result<()> {
        let head = "1   [info ] de/recovery_decision_protocol.cpp:93 |";
        match self.dress {
            _ if self.lost => Ok(()),
            Dress::Bare => writeln!(self.file, "RDP_TRACE {record}"),
            Dress::Text => writeln!(self.file, "{TIME} {head} RDP_TRACE {record}"),
            Dress::Json => writeln!(
                self.file,
                r#"{{"h_ts":"{TIME}","thread_id":"1","level":"info","tag":"","file":"CCF/src/node/recovery_decision_protocol.cpp","number":"93","msg":{}}}"#,
                serde_json::Value::from(format!("RDP_TRACE {record}"))
            ),
            Dress::Noisy(lines) => {
                writeln!(self.file, "{TIME} {head} RDP_TRACE {record}")?;
                let other = "0   [debug] ../src/consensus/aft/raft.h:1290     | Replicated entry";
                (0..lines).try_for_each(|line| writeln!(self.file, "{TIME} {other} {line}"))
            }
        }
    }

    /// One retry. Each send is a message and its target.
    fn retry(&mut self, sends: &[(&str, usize)]) -> Result<()> {
        for (message, target) in sends {
            let (batch, name, version) = (self.batch, &self.name, self.phase.1);
            let before = format!(
                r#""batch":{batch},"kind":"send","message":"{message}","node":"{name}","pre_version":{version},"#
            );
            let txid = if *message == "gossip" { r#","txid":"2.21""# } else { "" };
            self.log(&before, &format!(r#","target":"{}"{txid}"#, name_of(*target)))?;
        }
        self.batch += 1;
        Ok(())
    }

    fn accept(&mut self, message: &str, source: usize, new: bool, post: Post<'_>) -> Result<()> {
        let pre = if message == "iamopen" { "Joining" } else { self.phase.0 };
        self.version += usize::from(new);
        if post.phase != self.phase.0 {
            self.phase = (post.phase, self.version);
        }
        let Post { phase, chosen, opens } = post;
        let chosen = chosen.map(|name| format!(r#""chosen":"{name}","#)).unwrap_or_default();
        let opens = if opens { r#""open_kind":"Quorum","# } else { "" };
        let restart = if phase == "Joining" { r#""restart":true,"# } else { "" };
        let txid = if message == "gossip" { r#","txid":"2.21""# } else { "" };
        let before = format!(
            r#"{chosen}"kind":"{message}_accepted","node":"{}",{opens}"post":"{phase}","post_timeout":"Gossiping","pre":"{pre}","pre_timeout":"Gossiping",{restart}"#,
            self.name
        );
        let after = format!(r#","source":"{}"{txid},"version":{}"#, name_of(source), self.version);
        self.log(&before, &after)
    }
}

#[derive(Clone, Copy)]
struct Post<'a> {
    phase: &'static str,
    chosen: Option<&'a str>,
    opens: bool,
}

fn post<'a>(phase: &'static str) -> Post<'a> {
    Post { phase, chosen: None, opens: false }
}

fn name_of(location: usize) -> String {
    format!("node-{location:03}")
}

/// Writes a log for each location into `folder`.
pub fn write(folder: &Path, Shape { records, locations, dress, fault }: Shape) -> Result<()> {
    let names: Vec<String> = (0..locations).map(name_of).collect();
    let mut nodes = vec![];
    for name in &names {
        let file = BufWriter::new(File::create(folder.join(format!("{name}.out")))?);
        let (name, phase) = (name.clone(), ("Gossiping", 20));
        let before = format!(
            r#""expected_locations":{},"kind":"start","node":"{name}","#,
            serde_json::Value::from(names.clone())
        );
        let mut node = Node {
            name,
            file,
            dress,
            sequence: 0,
            batch: 0,
            version: 20,
            phase,
            held: None,
            lost: false,
        };
        node.log(&before, r#","version":20"#)?;
        nodes.push(node);
    }
    let slow = locations - 1;
    let gossip: Vec<_> = (0..locations).map(|to| ("gossip", to)).collect();
    for round in 0..records.div_ceil(2 * slow * locations) {
        nodes[..slow].iter_mut().try_for_each(|node| node.retry(&gossip))?;
        for node in &mut nodes {
            (0..slow)
                .try_for_each(|from| node.accept("gossip", from, round == 0, post("Gossiping")))?;
        }
    }

    nodes[slow].lost = fault == Fault::LostLines;
    nodes[slow].retry(&gossip)?;
    nodes[slow].lost = false;
    for (id, node) in nodes.iter_mut().enumerate() {
        let chosen = if id == 0 && fault == Fault::WrongChoice { 0 } else { slow };
        node.accept("gossip", slow, true, Post { chosen: Some(&names[chosen]), ..post("Voting") })?;
        node.retry(&[&[("vote", slow)], &gossip[..]].concat())?;
    }
    for voter in 0..locations {
        let phase = if voter < locations / 2 { "Voting" } else { "Opening" };
        nodes[slow].accept(
            "vote",
            voter,
            true,
            Post { opens: voter == locations / 2, ..post(phase) },
        )?;
    }
    nodes[slow].retry(&(0..slow).map(|to| ("iamopen", to)).collect::<Vec<_>>())?;
    for node in &mut nodes[..slow] {
        node.accept("iamopen", slow, true, Post { chosen: Some(&names[slow]), ..post("Joining") })?;
    }
    nodes.iter_mut().try_for_each(|node| node.release().and_then(|()| node.file.flush()))
}
