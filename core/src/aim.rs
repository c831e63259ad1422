//! When and where an aimed fault is injected, as plain data.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::{self, Debug, Write};

use serde::{Deserialize, Serialize};

use crate::disk::DiskEvent;
use crate::panics;
use crate::text::first_word;
use crate::{Networked, NodeId, Ratio, Time};

/// The most injections of a fault that goes on throughout a run.
pub(crate) const SUSTAINED: u32 = 64;

/// Makes a fault wait for something to happen to a node, and then injects it there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Aim {
    pub(crate) when: Trigger,
    /// How many occurrences it lets pass, and at how many it is then injected.
    pub(crate) skip: u32,
    pub(crate) times: u32,
    /// The chance of an injection at each of those.
    pub(crate) chance: Ratio,
    /// How long after an occurrence it is injected.
    pub(crate) after: Time,
    /// How many other nodes it takes too: those at the next addresses.
    pub(crate) others: usize,
    /// For a crash inside the step, how many of that step's messages leave before it.
    pub(crate) sent: Option<usize>,
}

/// Something that happens to a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trigger {
    /// It passes a fault point.
    Point(String),
    /// It enters a phase.
    Enters(String),
    /// It is in a phase, or else enters it.
    Phase(String),
    /// It reports a kind of event.
    Event(String),
    /// It sends a kind of message.
    Sends(String),
    /// It writes to its disk.
    Write,
    /// It begins a file, or overwrites or cuts off bytes.
    Rewrite,
    /// It answers a client.
    Reply,
}

impl Aim {
    /// One injection, with no delay, at the first occurrence.
    pub(crate) fn new(when: Trigger) -> Self {
        Self {
            when,
            skip: 0,
            times: 1,
            chance: Ratio::ONE,
            after: Time::ZERO,
            others: 0,
            sent: None,
        }
    }

    /// The nodes that an injection at `node` takes, in a cluster of so many.
    pub(crate) fn targets(&self, node: NodeId, nodes: usize) -> Vec<NodeId> {
        (node..=node + self.others).map(|node| node % nodes).collect()
    }
}

impl Trigger {
    #[inline]
    pub(crate) fn needs_phase(&self) -> bool {
        matches!(self, Self::Enters(_) | Self::Phase(_))
    }

    /// Whether it happened in a step with these effects, in which the node `entered` a phase. `labels`
    /// keeps those of the step's messages for the next trigger.
    pub(crate) fn happened<M: Networked>(
        &self,
        effects: &M::Effects,
        entered: Option<&str>,
        labels: &OnceCell<Vec<String>>,
    ) -> bool {
        match self {
            Self::Point(name) => effects.points.contains(&name.as_str()),
            Self::Enters(phase) | Self::Phase(phase) => entered == Some(phase),
            // A panic in printing must not change the run.
            Self::Event(kind) => effects.events.iter().any(|event| {
                panics::catch(|| kind_of_event(event)).is_ok_and(|word| word == *kind)
            }),
            Self::Sends(kind) => {
                let label =
                    |(_, message): &_| panics::catch(|| M::label(message)).unwrap_or_default();
                let labels = || labels.get_or_init(|| effects.sends.iter().map(label).collect());
                let is_kind = |label: &String| first_word(label) == kind;
                !effects.sends.is_empty() && labels().iter().any(is_kind)
            }
            Self::Write => effects.disk.iter().any(DiskEvent::is_change),
            Self::Rewrite => effects.disk.iter().any(DiskEvent::is_rewrite),
            Self::Reply => effects.replies.iter().any(|reply| reply.response.is_some()),
        }
    }

    /// Everything that happened in such a step.
    pub(crate) fn all<M: Networked>(effects: &M::Effects, entered: Option<&str>) -> Vec<Self> {
        let named = |kind: &String| kind.starts_with(char::is_alphabetic);
        let events = effects.events.iter().map(|event| kind_of_event(event));
        let sends =
            effects.sends.iter().map(|(_, message)| first_word(&M::label(message)).to_owned());
        let mut all = Vec::from_iter(effects.points.iter().map(|&name| Self::Point(name.into())));
        all.extend(entered.map(|phase| Self::Enters(phase.to_owned())));
        all.extend(events.filter(named).map(Self::Event));
        all.extend(sends.filter(named).map(Self::Sends));
        let plain = [Self::Write, Self::Rewrite, Self::Reply];
        all.extend(
            plain.into_iter().filter(|it| it.happened::<M>(effects, None, &OnceCell::new())),
        );
        all
    }
}

/// The phase of a node. A panic in finding it must not change the run.
pub(crate) fn phase(model: &impl Networked, node: NodeId) -> Cow<'static, str> {
    panics::catch(|| model.phase(node)).unwrap_or_default()
}

/// The first word of an event. Printing stops there, since an event can be large.
fn kind_of_event(event: &dyn Debug) -> String {
    struct FirstWord(String);
    impl Write for FirstWord {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.contains([' ', '(']) { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut word = FirstWord(String::new());
    _ = write!(word, "{event:?}");
    first_word(&word.0).to_owned()
}

impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.after {
            Time::ZERO => f.write_str("when it "),
            after => write!(f, "{after} after it "),
        }?;
        match &self.when {
            Trigger::Point(name) => write!(f, "passes the point {name}"),
            Trigger::Enters(phase) => write!(f, "becomes {phase}"),
            Trigger::Phase(phase) => write!(f, "is {phase}"),
            Trigger::Event(kind) => write!(f, "reports {kind}"),
            Trigger::Sends(kind) => write!(f, "sends {kind}"),
            Trigger::Write => f.write_str("writes to its disk"),
            Trigger::Rewrite => f.write_str("begins or rewrites a file"),
            Trigger::Reply => f.write_str("answers a client"),
        }?;
        if let Some(sent) = self.sent {
            write!(f, ", with {sent} of that step's messages sent")?;
        }
        if self.chance != Ratio::ONE {
            write!(f, ", with a chance of {}", self.chance)?;
        }
        match (u64::from(self.skip), u64::from(self.times)) {
            (0, 1) => Ok(()),
            (skip, 1) => write!(f, " (occurrence {})", skip + 1),
            (skip, times) => write!(f, " (occurrences {} to {})", skip + 1, skip + times),
        }
    }
}
