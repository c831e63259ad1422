//! One step of the model, and what becomes of its effects.

use std::ops::ControlFlow::Continue;

use super::{Engine, Flow, Pending, Source};
use crate::check::FROZEN_TIME;
use crate::run::{Driver, Runner};
use crate::sim::engine::queue::Slot;
use crate::sim::observer::{Observer, Origin, notify};
use crate::sim::{Status, Step, World};
use crate::{Action, Enabled, Input, Networked, NodeId, Time, panics};

type InputOf<M> = Input<<M as Networked>::Message, <M as Networked>::Timer>;

/// What the simulator does around one step.
struct Stepping<'a, 'o, M: Networked> {
    observers: &'a mut [&'o mut dyn Observer<M>],
    number: usize,
    now: Time,
    source: Source,
}

impl<M: Networked> Driver<M> for Stepping<'_, '_, M> {
    const KNOWS_WORLD: bool = true;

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
        let slot = self.store(node, input);
        self.perform_at_once(slot)
    }

    pub(super) fn store(&mut self, node: NodeId, input: InputOf<M>) -> Slot {
        let action = Action { node, now: Time::ZERO, input };
        self.queue.store(Pending { action, source: Source::Plan })
    }

    /// A panic ends here, so that the rest of a fault, or of a backlog, is still carried out.
    pub(super) fn perform_at_once(&mut self, slot: Slot) -> Flow {
        panics::catch(|| self.drain(Some(slot))).unwrap_or_else(|panic| self.handle_panic(panic))
    }

    /// Performs the action that is `given`, or else the queue's up to the horizon. This is the one
    /// hot loop, and all that a step does is inlined into it.
    #[inline(never)]
    pub(super) fn drain(&mut self, given: Option<Slot>) -> Flow {
        let paused = || self.runner.world.status.contains(&Status::Paused);
        let plain = given.is_none() && !self.drifts && !self.watches_steps() && !paused();
        loop {
            let slot;
            if let Some(given) = given {
                slot = given;
            } else if let Some(next) = self.queue.pop_before(self.horizon) {
                (self.runner.world.now, slot) = next;
            } else {
                return Continue(());
            }
            self.perform(slot, plain)?;
            if given.is_some() {
                return Continue(());
            }
        }
    }

    /// Whether aimed faults, ordered links or final reads need a look at each step.
    fn watches_steps(&self) -> bool {
        !self.armed.is_empty() || self.connections.is_some() || self.calm_clients.is_reading()
    }

    /// Performs a stored action if it is enabled, and holds it if its node is paused. In a `plain`
    /// stretch of a run no node is, no clock drifts and nothing watches steps.
    #[inline(always)]
    fn perform(&mut self, slot: Slot, plain: bool) -> Flow {
        let Pending { action, source } = self.queue.get(slot);
        let (node, source, now) = (action.node, *source, self.runner.world.now);
        let cause = match source {
            Source::Packet(sent) => u64::from(sent.step) << 32 | u64::from(sent.send),
            Source::Timer { id, .. } if !self.processes[node].dropped(id) => !id.0,
            Source::Plan => 1 << 62,
            Source::Timer { .. } | Source::Lost => {
                self.queue.release(slot);
                return Continue(());
            }
        };
        action.now = now;
        if !plain {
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
        if !plain && self.watches_steps() {
            return self.apply_effects_watched(slot, node, source);
        }
        self.apply_effects(slot, node, source)
    }

    /// `apply_effects`, for a step that aimed faults, ordered links or clients watch.
    #[inline(never)]
    fn apply_effects_watched(&mut self, slot: Slot, node: NodeId, source: Source) -> Flow {
        self.calm_clients.note(&self.runner.effects.replies);
        let input = &self.queue.get(slot).action.input;
        let triggered = match input {
            _ if self.armed.is_empty() => vec![],
            Input::Crash | Input::Pause | Input::Resume => vec![],
            _ => {
                let started = matches!(input, Input::Start { .. });
                self.triggered(node, started)
            }
        };
        self.send_in_order(node);
        self.apply_effects(slot, node, source)?;
        if self.connections.is_some() && self.runner.world.status[node] == Status::Down {
            self.disconnect_all(node);
        }
        triggered.into_iter().try_for_each(|fault| self.inject_fault(fault))
    }

    /// Carries out the effects of the step that `node` has just taken.
    #[inline(always)]
    fn apply_effects(&mut self, slot: Slot, node: NodeId, source: Source) -> Flow {
        self.retire(slot, node, source);
        if !(self.runner.effects.timers.is_empty() && self.runner.effects.cancelled.is_empty()) {
            self.set_timers(node);
        }
        if matches!(source, Source::Plan) || self.runner.effects.stopped {
            self.status_changed(node);
        }
        if !self.runner.effects.sends.is_empty() {
            self.send(node);
        }
        self.stop_if_violated()?;
        if self.runner.steps > self.next_inspection || self.queue.peak() > self.queue_mark {
            self.inspect(node)?;
        }
        Continue(())
    }

    /// Passes over an action that is not enabled.
    #[inline(never)]
    fn skip(&mut self, slot: Slot, node: NodeId, source: Source) -> Flow {
        self.idle += 1;
        notify(self.observers, |each| each.rejected(&self.queue.get(slot).action));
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
        let Runner { effects, world, .. } = &mut self.runner;
        let process = &mut self.processes[node];
        reverse(&mut effects.timers);
        while let Some(request) = effects.timers.pop() {
            process.timers = request.id.0 + 1;
            let action = Action { node, now: Time::ZERO, input: Input::Timer(request.timer) };
            let period = if request.repeats { request.delay } else { Time::MAX };
            let source = Source::Timer { id: request.id, period };
            let at = world.after(node, request.delay);
            self.queue.push(at, Pending { action, source });
        }
        effects.cancelled.iter().for_each(|&id| process.cancel(id));
    }

    /// Hands the last step's packets to the network.
    #[inline(always)]
    fn send(&mut self, from: NodeId) {
        let Runner { effects, world, steps, .. } = &mut self.runner;
        let mut origin = Origin { step: *steps as u32 - 1, send: 0 };
        reverse(&mut effects.sends);
        while let Some(&(to, _)) = effects.sends.last() {
            let fate = self.links.send(world, (from, to), origin, self.observers);
            if let (Some((_, message)), None) = (effects.sends.pop(), fate.lost) {
                let input = Input::Receive { from, message };
                let action = Action { node: to, now: Time::ZERO, input };
                let at = world.now + fate.delay;
                let slot = self.queue.push(at, Pending { action, source: Source::Packet(origin) });
                if let Some(later) = fate.copy {
                    self.queue.repeat(slot, at + later);
                }
            }
            origin.send += 1;
        }
        self.note_disturbance();
    }

    /// Tells the checkers if a fault has named one of the last step's packets.
    #[inline(always)]
    pub(super) fn note_disturbance(&mut self) {
        if self.links.disturbed {
            self.links.disturbed = false;
            self.runner.world.disturbed_at = Some(self.runner.world.now);
            self.runner.network_changed();
        }
    }

    /// Drops the timers and the backlog of a node, if it has gone down.
    #[cold]
    fn status_changed(&mut self, node: NodeId) {
        self.processes[node].started = true;
        if self.runner.world.status[node] != Status::Down {
            return;
        }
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

/// Readies a list to be popped in order, which costs less than `drain` for the usual list of one.
#[inline(always)]
fn reverse<T>(items: &mut [T]) {
    if items.len() > 1 {
        items.reverse();
    }
}
