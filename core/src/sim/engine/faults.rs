//! Carries out the cues of a plan.

use std::mem;
use std::ops::ControlFlow::Continue;

use super::{Engine, Flow};
use crate::sim::engine::script::Cue;
use crate::sim::observer::Change;
use crate::sim::{Checker, FaultKind, Protocol, Status};
use crate::{Input, NodeId, Time};

impl<P: Protocol> Engine<'_, '_, P> {
    pub(super) fn obey(&mut self, cue: Cue) -> Flow {
        let faults = &self.plan.faults;
        match cue {
            Cue::Start(node) => self.inject(node, Input::Start { new_identity: false }),
            Cue::Impose(index) => {
                let fault = &faults[index];
                self.fired[fault.kind as usize] += u64::from(!fault.kind.strikes_packets());
                if fault.kind.is_network() {
                    self.world.network.begin(index, fault);
                }
                self.change(Change::Fault(index, fault))
            }
            Cue::Strike(index) => faults[index]
                .nodes
                .iter()
                .try_for_each(|&node| self.strike(faults[index].kind, node)),
            Cue::End(index) | Cue::EndAtOnce(index) => {
                let fault = &faults[index];
                if !fault.kind.is_network() {
                    return fault.nodes.iter().try_for_each(|&node| self.release(fault.kind, node));
                }
                self.world.network.repair(index);
                self.change(Change::Repair(index, fault))
            }
            Cue::Calm if self.plan.calm => {
                let now = self.world.now;
                self.world.calm_since = Some(now);
                self.world.stragglers_until = self.world.network.drained_at().max(now);
                self.next_poll = now + self.round;
                self.change(Change::Calm)
            }
            Cue::Calm => self.finish(),
        }
    }

    fn change(&mut self, change: Change<'_>) -> Flow {
        let now = self.world.now;
        if !matches!(change, Change::Calm) {
            self.world.disturbed_at = Some(now);
        }
        for observer in &mut *self.observers {
            observer.changed(self.outcome.steps, change, &self.model, now);
        }
        self.outcome.steps += 1;
        self.outcome.digest.absorb(!now.as_micros());
        self.checker.network_changed(&self.model, &self.world, &mut self.findings);
        self.judge()
    }

    /// Begins a fault of one node. One that the node's state makes moot does not count as fired.
    fn strike(&mut self, kind: FaultKind, node: NodeId) -> Flow {
        use FaultKind::*;
        let process = &mut self.processes[node];
        process.pauses += u32::from(kind == Pause);
        let input = match (kind, self.world.status[node]) {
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
        self.world.disturbed_at = Some(self.world.now);
        self.inject(node, input)
    }

    /// Ends a pause, or the time for which a restart keeps a node down.
    fn release(&mut self, kind: FaultKind, node: NodeId) -> Flow {
        use FaultKind::*;
        let process = &mut self.processes[node];
        process.pauses -= u32::from(kind == Pause);
        let input = match (kind, self.world.status[node]) {
            (Pause, Status::Paused) if process.pauses == 0 => Input::Resume,
            (Restart | Replace, Status::Down) if process.started => {
                Input::Start { new_identity: kind == Replace }
            }
            _ => return Continue(()),
        };
        let backlog = mem::take(&mut process.backlog);
        self.longest_backlog = self.longest_backlog.max(backlog.len());
        self.world.disturbed_at = Some(self.world.now);
        self.inject(node, input)?;
        // Not through the queue, where it would fall behind what is due at this very instant.
        backlog.into_iter().try_for_each(|slot| self.drain(Some(slot), Time::ZERO))
    }
}
