//! Random protocols of two nodes, and a search of them with no reduction and no shared code.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// What a node is handed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Given {
    Start,
    /// A timer that repeats.
    Tick,
    /// A timer that fires once.
    Alarm,
    Message(u8),
}

/// On an ordered link, in place of a message: the notice that the connection broke.
pub(crate) const NOTICE: u8 = 2;

/// What it does then.
pub(crate) struct Rule {
    pub(crate) next: u8,
    /// A message for the other node.
    pub(crate) send: Option<u8>,
    /// Whether it sets its alarm anew, or cancels it.
    pub(crate) alarm: Option<bool>,
}

/// The rules among which a node chooses, in the protocol of this seed.
pub(crate) fn rules(seed: u64, node: usize, value: u8, given: Given) -> Vec<Rule> {
    let input = match given {
        Given::Start => 0,
        Given::Tick => 1,
        Given::Alarm => 2,
        Given::Message(message) => 3 + message,
    };
    // A small generator, since ChaCha would take most of a debug build's time.
    let mut state = seed << 8 | u64::from(input * 8 + value) << 1 | node as u64;
    let mut below = |bound: u64| {
        state = (state ^ state >> 29).wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        ((state >> 33) % bound) as u8
    };
    let choices = 1 + usize::from(below(8) == 0);
    let rule = |_| Rule {
        next: if below(2) == 0 { value } else { below(3) },
        send: (below(2) == 0).then(|| below(2)),
        alarm: (below(3) == 0).then(|| below(3) != 0),
    };
    (0..choices).map(rule).collect()
}

pub(crate) fn ticks(seed: u64, node: usize) -> bool {
    seed >> node & 1 == 1
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub(crate) seed: u64,
    pub(crate) lossy: bool,
    /// Whether the network is a set, from which a delivery takes nothing.
    pub(crate) duplicating: bool,
    /// Whether, in place of that, a fault can add a copy of a message.
    pub(crate) copying: bool,
    /// Whether links are ordered. If they are lossy too, the connection can break once.
    pub(crate) ordered: bool,
    /// Whether a node can crash before it sends a step's message.
    pub(crate) crashes_inside: bool,
    pub(crate) restarts: u32,
    pub(crate) in_flight: usize,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct State {
    pub(crate) values: [u8; 2],
    alarms: [bool; 2],
    down: [bool; 2],
    crashes: [u32; 2],
    /// The messages on their way to each node, sorted unless links are ordered.
    inboxes: [Vec<u8>; 2],
    connected: bool,
    has_broken: bool,
}

/// A next state, with the timers and the messages that the step to it served.
type Step = (State, Vec<(usize, Given)>);

impl Model {
    /// With `repeats`, the network is a set from which a delivery takes nothing.
    fn handle(self, state: &State, node: usize, given: Given, repeats: bool) -> Vec<Step> {
        let mut steps = vec![];
        for rule in rules(self.seed, node, state.values[node], given) {
            let mut next = state.clone();
            next.values[node] = rule.next;
            next.alarms[node] = rule.alarm.unwrap_or(next.alarms[node] && given != Given::Alarm);
            if self.crashes_inside && rule.send.is_some() {
                steps.extend(self.crash(&next, node).map(|crashed| (crashed, vec![])));
            }
            rule.send.into_iter().for_each(|message| self.send(&mut next, node, message, repeats));
            let reset = rule.alarm.map(|_| (node, Given::Alarm));
            steps.push((next, [(node, given)].into_iter().chain(reset).collect()));
        }
        steps
    }

    fn send(self, state: &mut State, from: usize, message: u8, repeats: bool) {
        if state.inboxes[from].contains(&NOTICE) {
            return;
        } else if self.ordered && state.down[1 - from] {
            return state.break_connection(from);
        }
        state.connected = self.ordered;
        let inbox = &mut state.inboxes[1 - from];
        inbox.push(message);
        if !self.ordered {
            inbox.sort_unstable();
        }
        if repeats {
            inbox.dedup();
        }
    }

    fn crash(self, state: &State, node: usize) -> Option<State> {
        let mut next =
            (state.crashes[0] + state.crashes[1] < self.restarts).then(|| state.clone())?;
        (next.down[node], next.alarms[node]) = (true, false);
        next.crashes[node] += 1;
        if next.connected {
            next.inboxes[node].retain(|&message| message == NOTICE);
            next.break_connection(node);
        }
        Some(next)
    }

    /// What is sure to happen in the end, unless something stops it.
    fn pending(self, state: &State) -> Vec<(usize, Given)> {
        let of = |node: usize| {
            let tick = (ticks(self.seed, node) && !state.down[node]).then_some(Given::Tick);
            let messages = state.inboxes[node].iter().map(|&message| Given::Message(message));
            let messages = messages.take(if self.ordered { 1 } else { usize::MAX });
            let all =
                tick.into_iter().chain(state.alarms[node].then_some(Given::Alarm)).chain(messages);
            all.map(move |given| (node, given))
        };
        of(0).chain(of(1)).collect()
    }

    fn steps(self, state: &State, repeats: bool) -> Vec<Step> {
        let mut steps = vec![];
        for (node, given) in self.pending(state) {
            let before = if repeats { state.clone() } else { state.without(node, given) };
            match state.down[node] {
                true => steps.push((before, vec![(node, given)])),
                false => steps.extend(self.handle(&before, node, given, repeats)),
            }
        }
        steps
    }

    fn faults(self, state: &State) -> Vec<State> {
        let lost = self.pending(state).into_iter().filter(|_| self.lossy && !self.ordered);
        let mut next = Vec::from_iter(lost.map(|(node, given)| state.without(node, given)));
        for (node, given) in self.pending(state).into_iter().filter(|_| self.copying) {
            if let Given::Message(message) = given {
                let mut copied = state.clone();
                copied.inboxes[node].push(message);
                copied.inboxes[node].sort_unstable();
                next.push(copied);
            }
        }
        if self.ordered && self.lossy && !state.has_broken && !state.down[0] {
            let mut broken = State { has_broken: true, ..state.clone() };
            broken.break_connection(0);
            next.push(broken);
        }
        for node in 0..2 {
            let mut changed = state.clone();
            if state.down[node] {
                changed.down[node] = false;
                let started = self.handle(&changed, node, Given::Start, self.duplicating);
                next.extend(started.into_iter().map(|step| step.0));
                continue;
            }
            next.extend(self.crash(state, node));
            // The messages before a notice may have been lost in the break.
            if let Some(at) = state.inboxes[node].iter().position(|&it| it == NOTICE) {
                changed.inboxes[node].drain(..=at);
                let told = self.handle(&changed, node, Given::Message(NOTICE), false);
                next.extend(told.into_iter().map(|step| step.0));
            }
        }
        next
    }

    fn fits(self, state: &State) -> bool {
        state
            .inboxes
            .iter()
            .all(|inbox| inbox.iter().filter(|&&it| it != NOTICE).count() <= self.in_flight)
    }

    /// Every state with its distance from the start, and whether the bound cut any off.
    pub(crate) fn reachable(self) -> (BTreeMap<State, usize>, bool) {
        let start = |state: &State, node| self.handle(state, node, Given::Start, self.duplicating);
        let started = start(&State::default(), 0).into_iter().flat_map(|step| start(&step.0, 1));
        let mut queue = VecDeque::from_iter(started.map(|step| (step.0, 0)));
        let (mut seen, mut cut) = (BTreeMap::new(), false);
        while let Some((state, distance)) = queue.pop_front() {
            cut |= !self.fits(&state);
            if self.fits(&state) && !seen.contains_key(&state) {
                let steps = self.steps(&state, self.duplicating).into_iter().map(|step| step.0);
                queue.extend(steps.chain(self.faults(&state)).map(|next| (next, distance + 1)));
                seen.insert(state, distance);
            }
        }
        (seen, cut)
    }

    /// Whether, once faults stop in one of `states`, a fair run can keep away from `goal` for ever.
    /// Also says whether the bound cut any run off.
    pub(crate) fn starves(self, states: Vec<State>, goal: fn([u8; 2]) -> bool) -> (bool, bool) {
        let (mut graph, mut open, mut cut) = (BTreeMap::new(), states, false);
        while let Some(state) = open.pop() {
            cut |= !self.fits(&state);
            if self.fits(&state) && !graph.contains_key(&state) {
                let steps = self.steps(&state, false);
                open.extend(steps.iter().map(|step| step.0.clone()));
                graph.insert(state, steps);
            }
        }
        graph.retain(|state, _| !goal(state.values));
        let states = Vec::from_iter(graph.keys());
        let place = |step: &Step| states.binary_search(&&step.0).ok();
        // Those that a state reaches along some edges, among the states in no earlier component.
        let reach = |from: usize, edges: &[Vec<usize>], taken: &[bool]| {
            let (mut reached, mut open) = (BTreeSet::new(), vec![from]);
            while let Some(at) = open.pop() {
                if !taken[at] && reached.insert(at) {
                    open.extend(&edges[at]);
                }
            }
            reached
        };
        let mut steps = Vec::from_iter(graph.values().cloned());
        // A step counts only if every outcome of its draw stays among the states that reach each other.
        let cycles = loop {
            let ends = |steps: &Vec<Step>| Vec::from_iter(steps.iter().filter_map(place));
            let edges = Vec::from_iter(steps.iter().map(ends));
            let mut back = vec![vec![]; states.len()];
            for (from, edges) in edges.iter().enumerate() {
                edges.iter().for_each(|&to| back[to].push(from));
            }
            let (mut taken, mut cycles) = (vec![false; states.len()], vec![]);
            let before = steps.iter().flatten().count();
            for first in 0..states.len() {
                let cycle = &reach(first, &edges, &taken) & &reach(first, &back, &taken);
                for &at in &cycle {
                    taken[at] = true;
                    let leaves = |step: &&Step| place(step).is_none_or(|to| !cycle.contains(&to));
                    let out = Vec::from_iter(steps[at].iter().filter(leaves).map(|it| it.1[0]));
                    steps[at].retain(|step| !out.contains(&step.1[0]));
                }
                cycles.push(cycle);
            }
            if steps.iter().flatten().count() == before {
                break cycles;
            }
        };
        let is_fair = |cycle: &BTreeSet<usize>| {
            cycle.first().is_some_and(|&first| {
                self.pending(states[first]).iter().all(|duty| {
                    cycle.iter().any(|&at| !self.pending(states[at]).contains(duty))
                        || cycle.iter().flat_map(|&at| &steps[at]).any(|step| step.1.contains(duty))
                })
            })
        };
        (cycles.iter().any(is_fair), cut)
    }
}

impl State {
    /// The other node needs only one notice while it is down.
    fn break_connection(&mut self, node: usize) {
        self.connected = true;
        self.inboxes[node].push(NOTICE);
        if !(self.down[1 - node] && self.inboxes[1 - node].contains(&NOTICE)) {
            self.inboxes[1 - node].push(NOTICE);
        }
    }

    /// Without one copy of a message.
    fn without(&self, node: usize, given: Given) -> Self {
        let mut rest = self.clone();
        if let Some(at) = self.inboxes[node].iter().position(|&it| Given::Message(it) == given) {
            rest.inboxes[node].remove(at);
        }
        rest
    }
}
