//! Parses the records of the standard format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lives::Entry;
use super::script::NodeScript;
use super::{Logged, NodeLog, Record, Start, VERSION};
use crate::definition::Definition;
use crate::fault::FaultKind;
use crate::logs::{LineId, MAX_NODES, RecordError, parse};
use crate::settings::Settings;
use crate::trace::{Script, Trace};
use crate::{Cluster, Node, NodeId};

/// The records of a run, by node.
pub(crate) struct NodeTrace<'a, N: Node> {
    pub(super) log: NodeLog<N>,
    pub(super) protocol: &'a Definition,
    pub(super) nodes: Vec<Vec<Entry<N::Message>>>,
    /// The first start record that was read, with which all others must agree.
    pub(super) first: Option<(Start, Settings)>,
}

impl<'a, N: Node + 'static> NodeTrace<'a, N> {
    pub(crate) fn new(log: NodeLog<N>, protocol: &'a Definition) -> Self {
        Self { log, protocol, nodes: vec![], first: None }
    }

    pub(super) fn has_common_clock(&self) -> bool {
        self.first.as_ref().is_some_and(|(start, _)| start.common_clock)
    }

    /// Whether a replay may delay messages by more than the protocol claims to survive.
    pub(super) fn hides_delays(&self) -> bool {
        !self.has_common_clock() && !self.admits(FaultKind::Delay)
    }

    /// Whether the protocol claims to survive a connection that breaks between running nodes.
    pub(super) fn loses_packets(&self) -> bool {
        let loses = |kind: &FaultKind| {
            kind.blocks_links() || matches!(kind, FaultKind::Loss | FaultKind::Burst)
        };
        self.protocol.faults.iter().any(loses)
    }

    pub(super) fn admits(&self, fault: FaultKind) -> bool {
        self.protocol.faults.contains(&fault)
    }

    fn read_start(&mut self, node: NodeId, start: &Start) -> Result<(), RecordError> {
        let wrong = |why: String| RecordError::field("input", why);
        if start.format != VERSION {
            let why =
                format!("this log has format {}, and this Stepwell reads {VERSION}", start.format);
            return Err(RecordError::Limit(why));
        }
        if start.nodes > MAX_NODES {
            return Err(RecordError::too_many(MAX_NODES, "nodes"));
        }
        if node >= start.nodes {
            return Err(wrong(format!("there is no node {node} among {}", start.nodes)));
        }
        let settings = N::Settings::deserialize(&start.settings).map(Settings::new);
        let settings = settings.map_err(|error| wrong(format!("`settings`: {error}")))?;
        (self.protocol.validate)(&settings, start.nodes).map_err(|bad| wrong(bad.message))?;
        let (first, ..) = self.first.get_or_insert_with(|| (start.clone(), settings));
        let agreements = [
            ("nodes", first.nodes == start.nodes),
            ("settings", first.settings == start.settings),
            ("common_clock", first.common_clock == start.common_clock),
        ];
        match agreements.iter().find(|(_, agree)| !agree) {
            Some((key, _)) => Err(wrong(format!("`{key}` differs from that of another start"))),
            None => Ok(()),
        }
    }
}

impl<N: Node<Message: Serialize + DeserializeOwned> + 'static> Trace for NodeTrace<'_, N> {
    type Model = Cluster<N>;

    fn read(&mut self, text: &str, line: LineId) -> Result<(), RecordError> {
        let record: Record<N::Message> = parse(text)?;
        if record.node >= MAX_NODES {
            return Err(RecordError::too_many(MAX_NODES, "nodes"));
        }
        match (&record.input, record.sequence) {
            (Logged::Start(start), 0) => self.read_start(record.node, start)?,
            (Logged::Start(_), _) | (_, 0) => {
                let why = "a life's record 0, and no other, is its start";
                return Err(RecordError::field("sequence", why));
            }
            _ => {}
        }
        self.nodes.resize_with(self.nodes.len().max(record.node + 1), Vec::new);
        self.nodes[record.node].push((record, line));
        Ok(())
    }

    fn order(&mut self) -> impl Script<Model = Cluster<N>> {
        let size = self.first.as_ref().map_or(0, |(start, ..)| start.nodes);
        self.nodes.resize_with(self.nodes.len().max(size), Vec::new);
        for entries in &mut self.nodes {
            entries.sort_by_key(|(record, line)| (record.life, record.sequence, *line));
        }
        NodeScript::new(self)
    }
}
