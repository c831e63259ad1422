//! Stops a run that has got out of hand.

use std::ops::ControlFlow::{Break, Continue};

use super::{Engine, Flow, Pending, Source};
use crate::Networked;
use crate::check::{FLOOD, FROZEN_TIME};
use crate::sim::outcome::MAX_PENDING;
use crate::sim::{Ending, FaultKind, Limit};
use crate::text::commonest_kinds;
use crate::{Action, Input, NodeId, panics};

/// So many steps take a moment even in the largest run, so a signal is noticed at once.
const INSPECT_EVERY: usize = 4_096;
/// The most packets that are printed to find their kinds, since each may be large.
const LABELS: usize = 5_000;

impl<M: Networked> Engine<'_, '_, M> {
    /// More than any protocol has reason to keep queued, or to do at one instant.
    fn flood(&self) -> usize {
        100_000
            + 1_000 * self.plan.nodes
            + 4 * self.plan.nodes * (self.plan.nodes + self.longest_backlog)
    }

    /// Is called when the steps or the queue pass their marks, after a step of `node`.
    #[cold]
    pub(super) fn inspect(&mut self, node: NodeId) -> Flow {
        if self.queue.peak() > self.queue_mark {
            self.inspect_queue(node)?;
        }
        if self.runner.steps > self.next_inspection {
            self.inspect_steps(node)
        } else {
            Continue(())
        }
    }

    fn inspect_steps(&mut self, node: NodeId) -> Flow {
        let max_steps = self.config.max_steps;
        if self.runner.steps >= max_steps {
            return Break(Ending::Limit(Limit::Steps(max_steps)));
        }
        let (flood, (at, steps)) = (self.flood(), self.same_time_since);
        if at != self.runner.world.now {
            self.same_time_since = (self.runner.world.now, self.runner.steps);
        } else if self.runner.steps - steps > flood {
            let message =
                format!("node {node} does not let time advance: over {flood} steps at one instant");
            return self.abort(FROZEN_TIME, &[node], message);
        }
        self.next_inspection = max_steps.min(self.runner.steps + INSPECT_EVERY);
        self.check_interrupt()
    }

    /// A clause on the commonest kinds of packet that are on their way, if any is.
    pub(super) fn packets_in_flight(&self) -> String {
        let messages = self.queue.items().filter_map(|pending| match &pending.action.input {
            Input::Receive { message, .. } => Some(message),
            _ => None,
        });
        let messages = Vec::from_iter(messages);
        let sample = messages.iter().step_by(messages.len().div_ceil(LABELS).max(1));
        let labels = sample.filter_map(|message| panics::catch(|| M::label(message)).ok());
        match (messages.len(), commonest_kinds(labels)) {
            (0, _) => String::new(),
            (all @ ..=LABELS, kinds) => format!("; of {all} in flight, most are {kinds}"),
            (all, kinds) => format!("; of {all} in flight, most in a sample are {kinds}"),
        }
    }

    fn inspect_queue(&mut self, node: NodeId) -> Flow {
        // A paused node's backlog is the fault's doing, and cancelled timers are only our garbage.
        let held: usize = self.processes.iter().map(|process| process.backlog.len()).sum();
        let live = |pending: &&Pending<Action<_, _>>| match pending.source {
            Source::Timer { id, .. } => !self.processes[pending.action.node].dropped(id),
            _ => true,
        };
        let live = self.queue.items().filter(live).count().saturating_sub(held);
        // So are the packets that a delay keeps on their way for many rounds.
        let delay = self.runner.world.network.drained_at() - self.runner.world.now;
        let rounds = 1 + delay.as_micros() / self.round.as_micros();
        if live as u64 / rounds > self.flood() as u64 {
            let packets = self.packets_in_flight();
            let mut message = format!(
                "{live} timers and packets are pending, and node {node} adds more{packets}"
            );
            if self
                .runner
                .world
                .network
                .active
                .iter()
                .any(|it| it.fault.kind() == FaultKind::Duplicate)
            {
                message += "\nThe fault `duplicate` is in force, and each copy may get an answer of its own.";
            }
            return self.abort(FLOOD, &[node], message);
        }
        if self.queue.peak() > MAX_PENDING {
            return Break(Ending::Limit(Limit::Pending));
        }
        self.queue_mark = MAX_PENDING.min(self.queue.peak() + self.flood());
        Continue(())
    }
}
