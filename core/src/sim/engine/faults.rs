//! Begins and ends the faults of a plan.

use std::mem;
use std::ops::ControlFlow::Continue;

use super::{Engine, Flow, Pending, Source};
use crate::Networked;
use crate::distinct::distinct;
use crate::sim::engine::schedule::Planned;
use crate::sim::observer::Change;
use crate::sim::{Fault, FaultKind, Status};
use crate::{Input, NodeId, Time};

impl<M: Networked> Engine<'_, '_, M> {
    pub(super) fn carry_out(&mut self, planned: Planned) -> Flow {
        let plan = self.plan;
        match planned {
            Planned::Start(node) => self.inject(node, Input::Start { new_identity: false }),
            Planned::Arm(index) => self.arm(index),
            Planned::Request(index) => {
                let planned = &plan.requests[index];
                self.request(planned.node, index as u64 + 1, &planned.request)
            }
            Planned::BeginCondition(index) | Planned::BeginNodeFault(index) => {
                self.with_fault(index, Self::begin)
            }
            Planned::End(index) | Planned::EndAtOnce(index) => self.with_fault(index, Self::end),
            Planned::Calm if self.plan.calm => {
                self.armed.clear();
                let now = self.runner.world.now;
                self.runner.world.calm_since = Some(now);
                self.runner.world.late_packets_until =
                    self.runner.world.network.drained_at().max(now);
                self.next_poll = now + self.round;
                self.plan_calm_clients();
                self.change(Change::Calm)
            }
            Planned::Calm => self.finish(),
        }
    }

    /// Acts on the fault with this index: one of the plan's, or the injection of an aimed one.
    fn with_fault(&mut self, index: usize, act: fn(&mut Self, usize, &Fault) -> Flow) -> Flow {
        let plan = self.plan;
        match index.checked_sub(plan.faults.len()) {
            None => act(self, index, &plan.faults[index]),
            Some(injection) => act(self, index, &self.injected[injection].clone()),
        }
    }

    fn begin(&mut self, index: usize, fault: &Fault) -> Flow {
        let kind = fault.kind();
        if !kind.is_condition() {
            return fault.nodes.iter().try_for_each(|&node| self.begin_node_fault(kind, node));
        }
        self.fired[kind as usize] += u64::from(!kind.hits_packets());
        if kind.is_network() {
            self.runner.world.network.begin(index, fault);
        }
        if fault.in_flight {
            let unarrived = self.runner.world.now + Time::micros(1);
            let links = self.drop_in_flight(|a, b| fault.blocks(a, b), unarrived, kind.into());
            links.into_iter().for_each(|(from, to)| self.disconnect(from, to));
        }
        self.change(Change::Fault(index, fault))
    }

    fn end(&mut self, index: usize, fault: &Fault) -> Flow {
        if !fault.kind().is_network() {
            return fault
                .nodes
                .iter()
                .try_for_each(|&node| self.end_node_fault(fault.kind(), node));
        }
        self.runner.world.network.repair(index);
        self.change(Change::Repair(index, fault))
    }

    /// Loses the packets on some links that are due at `from` or later, and lists those links.
    pub(super) fn drop_in_flight(
        &mut self,
        is_on_link: impl Fn(NodeId, NodeId) -> bool,
        from: Time,
        why: &'static str,
    ) -> Vec<(NodeId, NodeId)> {
        let mut links = vec![];
        for Pending { action, source } in self.queue.items_from(from) {
            if let (&Input::Receive { from, .. }, Source::Packet(origin)) = (&action.input, *source)
                && is_on_link(from, action.node)
            {
                *source = Source::Lost;
                links.push((from, action.node));
                self.observers.iter_mut().for_each(|each| each.undelivered(origin, why));
            }
        }
        distinct(links)
    }

    fn change(&mut self, change: Change<'_>) -> Flow {
        let now = self.runner.world.now;
        if !matches!(change, Change::Calm) {
            self.runner.world.disturbed_at = Some(now);
        }
        for observer in &mut *self.observers {
            observer.changed(self.runner.steps, change, &self.runner.model, now);
        }
        self.runner.steps += 1;
        self.outcome.digest.absorb(!now.as_micros());
        self.runner.network_changed();
        self.stop_if_violated()
    }

    /// Begins a fault of one node. One that the node's state makes moot does not count as fired.
    fn begin_node_fault(&mut self, kind: FaultKind, node: NodeId) -> Flow {
        use FaultKind::*;
        let process = &mut self.processes[node];
        process.pauses += u32::from(kind == Pause);
        let input = match (kind, self.runner.world.status[node]) {
            (Join, _) if !process.started => Input::Start { new_identity: false },
            (Crash | Restart | Replace, Status::Running | Status::Paused) => Input::Crash,
            (Restart | Replace, Status::Down) if process.started => {
                self.fired[kind as usize] += 1;
                return Continue(());
            }
            (Leave, Status::Running | Status::Paused) => Input::Leave,
            (Pause, Status::Running) => Input::Pause,
            _ => return Continue(()),
        };
        self.fired[kind as usize] += 1;
        self.runner.world.disturbed_at = Some(self.runner.world.now);
        self.inject(node, input)
    }

    /// Ends a pause, or the time for which a restart keeps a node down.
    fn end_node_fault(&mut self, kind: FaultKind, node: NodeId) -> Flow {
        use FaultKind::*;
        let process = &mut self.processes[node];
        process.pauses -= u32::from(kind == Pause);
        let input = match (kind, self.runner.world.status[node]) {
            (Pause, Status::Paused) if process.pauses == 0 => Input::Resume,
            (Restart | Replace, Status::Down) if process.started => {
                Input::Start { new_identity: kind == Replace }
            }
            _ => return Continue(()),
        };
        let backlog = mem::take(&mut process.backlog);
        self.longest_backlog = self.longest_backlog.max(backlog.len());
        self.runner.world.disturbed_at = Some(self.runner.world.now);
        self.inject(node, input)?;
        // Not through the queue, where it would fall behind what is due at this very instant.
        backlog.into_iter().try_for_each(|slot| self.perform_at_once(slot))
    }
}
