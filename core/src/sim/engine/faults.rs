//! Begins and ends the faults of a plan.

use std::mem;
use std::ops::ControlFlow::Continue;

use super::{Engine, Flow};
use crate::Networked;
use crate::sim::engine::schedule::Planned;
use crate::sim::observer::Change;
use crate::sim::{FaultKind, Status};
use crate::{Input, NodeId, Time};

impl<M: Networked> Engine<'_, '_, M> {
    pub(super) fn carry_out(&mut self, planned: Planned) -> Flow {
        let faults = &self.plan.faults;
        match planned {
            Planned::Start(node) => self.inject(node, Input::Start { new_identity: false }),
            Planned::BeginCondition(index) => {
                let fault = &faults[index];
                self.fired[fault.kind() as usize] += u64::from(!fault.kind().hits_packets());
                if fault.kind().is_network() {
                    self.runner.world.network.begin(index, fault);
                }
                self.change(Change::Fault(index, fault))
            }
            Planned::BeginNodeFault(index) => faults[index]
                .nodes
                .iter()
                .try_for_each(|&node| self.begin_node_fault(faults[index].kind(), node)),
            Planned::End(index) | Planned::EndAtOnce(index) => {
                let fault = &faults[index];
                if !fault.kind().is_network() {
                    return fault
                        .nodes
                        .iter()
                        .try_for_each(|&node| self.end_node_fault(fault.kind(), node));
                }
                self.runner.world.network.repair(index);
                self.change(Change::Repair(index, fault))
            }
            Planned::Calm if self.plan.calm => {
                let now = self.runner.world.now;
                self.runner.world.calm_since = Some(now);
                self.runner.world.late_packets_until =
                    self.runner.world.network.drained_at().max(now);
                self.next_poll = now + self.round;
                self.change(Change::Calm)
            }
            Planned::Calm => self.finish(),
        }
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
        self.judge()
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
        backlog.into_iter().try_for_each(|slot| self.drain(Some(slot), Time::ZERO))
    }
}
