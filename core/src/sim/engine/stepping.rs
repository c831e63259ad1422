//! One step of the model, and what becomes of its effects.

use std::ops::ControlFlow::Continue;

use super::{Engine, Flow, Pending, Source};
use crate::check::FROZEN_TIME;
use crate::run::Driver;
use crate::sim::engine::network::{Fate, Hit};
use crate::sim::engine::queue::Slot;
use crate::sim::observer::{Observer, Origin};
use crate::sim::{Fault, Status, Step, World};
use crate::{Action, Enabled, Input, Networked, NodeId, Time};

type InputOf<M> = Input<<M as Networked>::Message, <M as Networked>::Timer>;

/// What the simulator does around one step.
struct Stepping<'a, 'o, M: Networked> {
    observers: &'a mut [&'o mut dyn Observer<M>],
    number: usize,
    now: Time,
    source: Source,
}

impl<M: Networked> Driver<M> for Stepping<'_, '_, M> {
    #[inline(always)]
    fn before_step(&mut self, action: &M::Action, model: &M) {
        let Self { number, now, source, .. } = *self;
        let origin = if let Source::Packet(origin) = source { Some(origin) } else { None };
        notify(self.observers, |each| each.stepping(number, action, origin, model, now));
    }

    #[inline(always)]
    fn after_step(
        &mut self,
        action: &M::Action,
        effects: &M::Effects,
        model: &M,
        world: &mut World,
    ) {
        if matches!(self.source, Source::Plan) || effects.stopped {
            world.status[action.node] = match action.input {
                Input::Crash => Status::Down,
                _ if effects.stopped => Status::Down,
                Input::Pause => Status::Paused,
                _ => Status::Running,
            };
        }
        let number = self.number;
        notify(self.observers, |each| {
            each.stepped(&Step { number, action, effects, model, world })
        });
    }
}

impl<M: Networked> Engine<'_, '_, M> {
    /// Performs an input of the plan's at once.
    pub(super) fn inject(&mut self, node: NodeId, input: InputOf<M>) -> Flow {
        let action = Action { node, now: Time::ZERO, input };
        let slot = self.queue.store(Pending { action, source: Source::Plan });
        self.drain(Some(slot))
    }

    /// Performs the action that is `given`, or else the queue's up to the horizon. This is the one
    /// hot loop, and all that a step does is inlined into it.
    #[inline(never)]
    pub(super) fn drain(&mut self, given: Option<Slot>) -> Flow {
        loop {
            let slot;
            if let Some(given) = given {
                slot = given;
            } else if let Some(next) = self.queue.pop_before(self.horizon) {
                (self.runner.world.now, slot) = next;
            } else {
                return Continue(());
            }
            self.perform(slot)?;
            if given.is_some() {
                return Continue(());
            }
        }
    }

    /// Performs a stored action if it is enabled, and holds it if its node is paused.
    #[inline(always)]
    fn perform(&mut self, slot: Slot) -> Flow {
        let Pending { action, source } = self.queue.get(slot);
        let (node, source, now) = (action.node, *source, self.runner.world.now);
        let cause = match source {
            Source::Packet(sent) => u64::from(sent.step) << 32 | u64::from(sent.send),
            Source::Timer { id, .. } if self.processes[node].dropped(id) => {
                self.queue.release(slot);
                return Continue(());
            }
            Source::Timer { id, .. } => !id.0,
            Source::Plan => 1 << 62,
            Source::Lost => {
                self.queue.release(slot);
                return Continue(());
            }
        };
        if self.runner.world.status[node] == Status::Paused
            && !matches!(action.input, Input::Crash | Input::Resume)
        {
            self.processes[node].backlog.push(slot);
            return Continue(());
        }
        action.now = self.runner.world.clock(node);
        if let Some(connections) = &mut self.connections {
            connections.take(action);
        }
        self.watch.beat(Some(node));
        let mut driver =
            Stepping { observers: self.observers, number: self.runner.steps, now, source };
        if !matches!(self.runner.step(action, &mut driver), Enabled::Yes) {
            return self.skip(slot, node, source);
        }

        let effects = &self.runner.effects;
        let shape = (effects.sends.len() as u64) << 40 ^ (effects.events.len() as u64) << 20;
        self.outcome.digest.absorb(now.as_micros() ^ (node as u64) << 48);
        self.outcome.digest.absorb(cause ^ shape);
        self.outcome.packets += u64::from(matches!(source, Source::Packet(_)));
        self.outcome.events += u64::from(!matches!(source, Source::Plan));
        if self.watches_steps {
            return self.conclude_watched(slot, node, source);
        }
        self.conclude(slot, node, source)
    }

    /// [`conclude`](Self::conclude), for a step that aimed faults, ordered links or clients watch.
    #[inline(never)]
    fn conclude_watched(&mut self, slot: Slot, node: NodeId, source: Source) -> Flow {
        self.calm_clients.note(&self.runner.effects.replies);
        let input = &self.queue.get(slot).action.input;
        let strikes = match input {
            _ if self.armed.is_empty() => vec![],
            Input::Crash | Input::Pause | Input::Resume => vec![],
            _ => {
                let started = matches!(input, Input::Start { .. });
                self.triggered(node, started)
            }
        };
        self.send_in_order(node);
        self.conclude(slot, node, source)?;
        if self.connections.is_some() && self.runner.world.status[node] == Status::Down {
            self.disconnect_all(node);
        }
        strikes.into_iter().try_for_each(|fault| self.strike(fault))
    }

    /// Carries out the effects of the step that `node` has just taken.
    #[inline(always)]
    fn conclude(&mut self, slot: Slot, node: NodeId, source: Source) -> Flow {
        let moved = matches!(source, Source::Plan) || self.runner.effects.stopped;
        if moved {
            self.processes[node].started = true;
        }

        self.retire(slot, node, source);
        if !(self.runner.effects.timers.is_empty() && self.runner.effects.cancelled.is_empty()) {
            self.set_timers(node);
        }
        if moved && self.runner.world.status[node] == Status::Down {
            self.drop_pending(node);
        }
        if !self.runner.effects.sends.is_empty() {
            self.send(node);
        }
        self.judge()?;
        if self.runner.steps > self.next_inspection || self.queue.peak() > self.queue_mark {
            self.inspect(node)?;
        }
        Continue(())
    }

    /// Passes over an action that is not enabled.
    #[inline(never)]
    fn skip(&mut self, slot: Slot, node: NodeId, source: Source) -> Flow {
        self.idle += 1;
        self.retire(slot, node, source);
        match source {
            Source::Packet(origin) => {
                let down = self.runner.world.status[node] == Status::Down;
                let why = if down { "node down" } else { "rejected" };
                notify(self.observers, |each| each.undelivered(origin, why));
                Continue(())
            }
            Source::Timer { period: Time::ZERO, .. } => self.abort(
                FROZEN_TIME,
                &[node],
                format!("node {node} set a timer with a period of zero"),
            ),
            _ => Continue(()),
        }
    }

    /// Frees the slot of an action that is over, unless it is a timer that repeats.
    #[inline(always)]
    fn retire(&mut self, slot: Slot, node: NodeId, source: Source) {
        match source {
            Source::Timer { period, .. } if period != Time::MAX => {
                self.queue.schedule(slot, self.runner.world.after(node, period));
            }
            _ => self.queue.release(slot),
        }
    }

    #[inline(always)]
    fn set_timers(&mut self, node: NodeId) {
        let process = &mut self.processes[node];
        self.runner.effects.timers.reverse();
        while let Some(request) = self.runner.effects.timers.pop() {
            process.timers = request.id.0 + 1;
            let action = Action { node, now: Time::ZERO, input: Input::Timer(request.timer) };
            let period = if request.repeats { request.delay } else { Time::MAX };
            let source = Source::Timer { id: request.id, period };
            let slot = self.queue.store(Pending { action, source });
            self.queue.schedule(slot, self.runner.world.after(node, request.delay));
        }
        self.runner.effects.cancelled.iter().for_each(|&id| process.cancel(id));
    }

    /// Hands the last step's packets to the network.
    #[inline(always)]
    fn send(&mut self, from: NodeId) {
        let now = self.runner.world.now;
        let (mut origin, mut disturbed) =
            (Origin { step: self.runner.steps as u32 - 1, send: 0 }, false);
        // Popping costs less than draining, and most steps send one packet.
        self.runner.effects.sends.reverse();
        while let Some(&(to, _)) = self.runner.effects.sends.last() {
            let fate = self.draw_fate(origin, (from, to), &mut disturbed);
            if let (Some((_, message)), None) = (self.runner.effects.sends.pop(), fate.lost) {
                let action =
                    Action { node: to, now: Time::ZERO, input: Input::Receive { from, message } };
                let slot = self.queue.store(Pending { action, source: Source::Packet(origin) });
                self.queue.schedule(slot, now + fate.delay);
                if let Some(later) = fate.copy {
                    self.repeat(slot, now + fate.delay + later);
                }
            }
            origin.send += 1;
        }
        self.note_disturbance(disturbed);
    }

    /// Draws a packet's fate, and sets `disturbed` if a fault names that very packet.
    #[inline(always)]
    pub(super) fn draw_fate(
        &mut self,
        origin: Origin,
        link: (NodeId, NodeId),
        disturbed: &mut bool,
    ) -> Fate {
        let (now, faulty) = (self.runner.world.now, self.runner.world.calm_since.is_none());
        let tell = |fault: &Fault, hit: Hit| {
            self.fired[fault.kind() as usize] += u64::from(fault.kind().hits_packets());
            *disturbed |= fault.packet().is_some();
            notify(self.observers, |each| each.hit(hit));
        };
        let fate = self.links.send(&mut self.runner.world.network, link, (now, faulty), tell);
        notify(self.observers, |each| each.sent(origin, fate));
        fate
    }

    #[inline(always)]
    pub(super) fn note_disturbance(&mut self, disturbed: bool) {
        if disturbed {
            self.runner.world.disturbed_at = Some(self.runner.world.now);
            self.runner.network_changed();
        }
    }

    #[cold]
    fn repeat(&mut self, slot: Slot, at: Time) {
        let copy = self.queue.get(slot).clone();
        let copy = self.queue.store(copy);
        self.queue.schedule(copy, at);
    }

    /// Drops the timers and the backlog of a node that has gone down.
    #[cold]
    fn drop_pending(&mut self, node: NodeId) {
        let process = &mut self.processes[node];
        process.stale_timers = process.timers;
        for slot in std::mem::take(&mut process.backlog) {
            let Pending { action, source } = self.queue.get(slot);
            if let Some(connections) = &mut self.connections {
                connections.take(action);
            }
            if let Source::Packet(origin) = *source {
                self.observers.iter_mut().for_each(|each| each.undelivered(origin, "node down"));
            }
            self.queue.release(slot);
        }
    }
}

/// Tells the observers, at almost no cost to a sweep, which has none.
#[inline(always)]
fn notify<O>(observers: &mut [O], tell: impl FnMut(&mut O)) {
    if !observers.is_empty() {
        std::hint::cold_path();
        observers.iter_mut().for_each(tell);
    }
}
