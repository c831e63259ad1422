//! One step of the model, and what becomes of its effects.

use std::ops::ControlFlow::Continue;

use super::{Engine, Flow, Pending, Source};
use crate::sim::network::Strike;
use crate::sim::observer::Origin;
use crate::sim::queue::Slot;
use crate::sim::{Checker, Fault, Protocol, Status, Step};
use crate::{Action, Enabled, Input, Model, Networked, NodeId, Time};

type InputOf<M> = Input<<M as Networked>::Message, <M as Networked>::Timer>;

impl<P: Protocol> Engine<'_, '_, P> {
    /// Performs an input of the plan's at once.
    pub(super) fn inject(&mut self, node: NodeId, input: InputOf<P::Model>) -> Flow {
        let action = Action { node, now: Time::ZERO, input };
        let slot = self.queue.store(Pending { action, source: Source::Plan });
        self.perform(slot)
    }

    /// Performs a stored action if it is enabled, and holds it if its node is paused.
    #[inline]
    pub(super) fn perform(&mut self, slot: Slot) -> Flow {
        let Pending { action, source } = self.queue.get(slot);
        let (node, source) = (action.node, *source);
        let status = self.world.status[node];
        if matches!(source, Source::Timer { id, .. } if self.processes[node].dropped(id)) {
            self.queue.release(slot);
            return Continue(());
        }
        if status == Status::Paused && !matches!(action.input, Input::Crash | Input::Resume) {
            self.processes[node].backlog.push(slot);
            return Continue(());
        }
        action.now = self.world.clock(node);
        self.acting = Some(node);
        let enabled = matches!(self.model.enabled(action), Enabled::Yes);
        if enabled {
            self.step(slot, source);
        } else if let Source::Packet(origin) = source {
            let why = if status == Status::Down { "node down" } else { "rejected" };
            self.observers.iter_mut().for_each(|observer| observer.undelivered(origin, why));
        }
        self.acting = None;
        match source {
            Source::Timer { period: Some(period), .. } => {
                self.queue.schedule(slot, self.world.after(node, period));
            }
            _ => self.queue.release(slot),
        }
        if enabled {
            self.route(node)?;
        } else if matches!(source, Source::Timer { period: Some(Time::ZERO), .. }) {
            return self.abort(&[node], format!("node {node} set a timer with a period of zero"));
        }
        self.judge()?;
        if self.outcome.steps > self.next_inspection { self.inspect(node) } else { Continue(()) }
    }

    #[inline]
    fn step(&mut self, slot: Slot, source: Source) {
        let action = &self.queue.get(slot).action;
        let (node, now) = (action.node, self.world.now);
        let (origin, cause) = match source {
            Source::Packet(origin) => {
                self.outcome.packets += 1;
                self.outcome.events += 1;
                (origin, u64::from(origin.step) << 32 | u64::from(origin.send))
            }
            Source::Timer { id, .. } => {
                self.outcome.events += 1;
                (Origin::default(), !id.0)
            }
            Source::Plan => (Origin::default(), 1 << 62),
        };
        for observer in &mut *self.observers {
            observer.stepping(self.outcome.steps, action, origin, &self.model, now);
        }
        self.outcome.steps += 1;
        self.model.step(action, &mut self.effects);
        self.acting = None;

        let effects = &self.effects;
        let shape = (effects.sends.len() as u64) << 40 ^ (effects.events.len() as u64) << 20;
        self.outcome.digest.absorb(now.as_micros() ^ (node as u64) << 48);
        self.outcome.digest.absorb(cause ^ shape);

        if matches!(source, Source::Plan) || effects.stopped {
            let process = &mut self.processes[node];
            self.world.status[node] = match action.input {
                Input::Crash => Status::Down,
                _ if effects.stopped => Status::Down,
                Input::Pause => Status::Paused,
                _ => Status::Running,
            };
            if matches!(action.input, Input::Start { .. }) {
                process.started = true;
            }
        }
        let step = Step { action, effects, model: &self.model, world: &self.world };
        self.observers.iter_mut().for_each(|observer| observer.stepped(&step));
        self.checker.step(&step, &mut self.findings);
    }

    /// Hands the last step's packets to the network, and its timers to the queue.
    #[inline]
    fn route(&mut self, node: NodeId) -> Flow {
        let process = &mut self.processes[node];
        for request in self.effects.timers.drain(..) {
            process.timers = request.id.0 + 1;
            let action = Action { node, now: Time::ZERO, input: Input::Timer(request.timer) };
            let period = request.repeats.then_some(request.delay);
            let source = Source::Timer { id: request.id, period };
            let slot = self.queue.store(Pending { action, source });
            self.queue.schedule(slot, self.world.after(node, request.delay));
        }
        for id in self.effects.cancelled.iter().filter(|id| id.0 < process.timers) {
            let word = (id.0 / 64) as usize;
            if process.cancelled.len() <= word {
                process.cancelled.resize(word + 1, 0);
            }
            process.cancelled[word] |= 1 << (id.0 % 64);
        }
        if self.world.status[node] == Status::Down {
            self.bury(node);
        }
        if !self.effects.sends.is_empty() {
            self.send(node);
        }
        if self.queue.len() > self.queue_mark { self.check_queue(node) } else { Continue(()) }
    }

    #[inline]
    fn send(&mut self, from: NodeId) {
        let (now, faulty) = (self.world.now, self.world.calm_since.is_none());
        let mut disturbed = false;
        for (send, (to, message)) in (0..).zip(self.effects.sends.drain(..)) {
            let struck = |fault: &Fault, strike: Strike| {
                self.fired[fault.kind as usize] += u64::from(fault.kind.strikes_packets());
                disturbed |= fault.packet.is_some();
                self.observers.iter_mut().for_each(|observer| observer.struck(strike));
            };
            let fate = self.world.network.send((from, to), (now, faulty), struck);
            let origin = Origin { step: self.outcome.steps - 1, send };
            self.observers.iter_mut().for_each(|observer| observer.sent(origin, fate));
            if fate.lost.is_some() {
                continue;
            }
            let input = Input::Receive { from, message };
            let action = Action { node: to, now: Time::ZERO, input };
            let source = Source::Packet(origin);
            let slot = self.queue.store(Pending { action, source });
            self.queue.schedule(slot, now + fate.delay);
            if let Some(later) = fate.copy {
                let action = self.queue.get(slot).action.clone();
                let copy = self.queue.store(Pending { action, source });
                self.queue.schedule(copy, now + fate.delay + later);
            }
        }
        if disturbed {
            self.world.disturbed_at = Some(now);
            self.checker.network_changed(&self.model, &self.world, &mut self.findings);
        }
    }

    /// Drops the timers and the backlog of a node that has gone down.
    #[cold]
    fn bury(&mut self, node: NodeId) {
        let process = &mut self.processes[node];
        process.stale_timers = process.timers;
        for slot in process.backlog.drain(..) {
            if let Source::Packet(origin) = self.queue.get(slot).source {
                self.observers.iter_mut().for_each(|each| each.undelivered(origin, "node down"));
            }
            self.queue.release(slot);
        }
    }

    #[cold]
    fn check_queue(&mut self, node: NodeId) -> Flow {
        // A paused node's backlog is the fault's doing, and cancelled timers are only our garbage.
        let held: usize = self.processes.iter().map(|process| process.backlog.len()).sum();
        let live = self.queue.items().filter(|pending| match pending.source {
            Source::Timer { id, .. } => !self.processes[pending.action.node].dropped(id),
            _ => true,
        });
        let live = live.count().saturating_sub(held);
        if live <= self.flood() {
            self.queue_mark = self.queue.len() + self.flood();
            return Continue(());
        }
        self.abort(
            &[node],
            format!("{live} timers and packets are pending, and node {node} adds more"),
        )
    }
}
