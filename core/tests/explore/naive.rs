//! Random protocols of two nodes, and a search of them with no reduction and no shared code.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use stepwell_core::Rng;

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
    let mut rng = Rng::new(seed, u64::from(input * 8 + value) * 2 + node as u64);
    let choices = 1 + usize::from(rng.one_in(8));
    let rule = |_| Rule {
        next: if rng.one_in(2) { value } else { rng.below(3) as u8 },
        send: rng.one_in(2).then(|| rng.below(2) as u8),
        alarm: rng.one_in(3).then(|| !rng.one_in(3)),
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
    pub(crate) restarts: u32,
    pub(crate) in_flight: usize,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct State {
    pub(crate) values: [u8; 2],
    alarms: [bool; 2],
    down: [bool; 2],
    crashes: [u32; 2],
    /// The messages on their way to each node, sorted.
    inboxes: [Vec<u8>; 2],
}

/// A next state, with the timers and the messages that the step to it served.
type Step = (State, Vec<(usize, Given)>);

impl Model {
    /// With `repeats`, the network is a set from which a delivery takes nothing.
    fn handle(self, state: &State, node: usize, given: Given, repeats: bool) -> Vec<Step> {
        let step = |rule: Rule| {
            let mut next = state.clone();
            next.values[node] = rule.next;
            next.alarms[node] = rule.alarm.unwrap_or(next.alarms[node] && given != Given::Alarm);
            next.inboxes[1 - node].extend(rule.send);
            next.inboxes[1 - node].sort_unstable();
            if repeats {
                next.inboxes[1 - node].dedup();
            }
            let reset = rule.alarm.map(|_| (node, Given::Alarm));
            (next, [(node, given)].into_iter().chain(reset).collect())
        };
        rules(self.seed, node, state.values[node], given).into_iter().map(step).collect()
    }

    /// What is sure to happen in the end, unless something stops it.
    fn pending(self, state: &State) -> Vec<(usize, Given)> {
        let of = |node: usize| {
            let tick = (ticks(self.seed, node) && !state.down[node]).then_some(Given::Tick);
            let messages = state.inboxes[node].iter().map(|&message| Given::Message(message));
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
        let lost = self.pending(state).into_iter().filter(|_| self.lossy);
        let mut next = Vec::from_iter(lost.map(|(node, given)| state.without(node, given)));
        for (node, given) in self.pending(state).into_iter().filter(|_| self.copying) {
            if let Given::Message(message) = given {
                let mut copied = state.clone();
                copied.inboxes[node].push(message);
                copied.inboxes[node].sort_unstable();
                next.push(copied);
            }
        }
        for node in 0..2 {
            let mut changed = state.clone();
            changed.down[node] ^= true;
            if state.down[node] {
                let started = self.handle(&changed, node, Given::Start, self.duplicating);
                next.extend(started.into_iter().map(|step| step.0));
            } else if state.crashes.iter().sum::<u32>() < self.restarts {
                (changed.alarms[node], changed.crashes[node]) = (false, state.crashes[node] + 1);
                next.push(changed);
            }
        }
        next
    }

    fn fits(self, state: &State) -> bool {
        state.inboxes.iter().all(|inbox| inbox.len() <= self.in_flight)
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
        let edges = Vec::from_iter(
            graph.values().map(|steps| Vec::from_iter(steps.iter().filter_map(place))),
        );
        let reach = |from| {
            let (mut reached, mut open) = (vec![false; states.len()], vec![from]);
            while let Some(at) = open.pop() {
                if !std::mem::replace(&mut reached[at], true) {
                    open.extend(&edges[at]);
                }
            }
            reached
        };
        let reach = Vec::from_iter((0..states.len()).map(reach));
        let is_fair = |first: usize| {
            let cycle = BTreeSet::from_iter(
                (0..states.len()).filter(|&at| reach[first][at] && reach[at][first]),
            );
            let steps = || cycle.iter().flat_map(|&at| &graph[states[at]]);
            cycle.first() == Some(&first)
                && self.pending(states[first]).iter().all(|duty| {
                    cycle.iter().any(|&at| !self.pending(states[at]).contains(duty))
                        || steps().any(|step| {
                            step.1.contains(duty)
                                && place(step).is_some_and(|at| cycle.contains(&at))
                        })
                })
        };
        ((0..states.len()).any(is_fair), cut)
    }
}

impl State {
    /// Without one copy of a message.
    fn without(&self, node: usize, given: Given) -> Self {
        let mut rest = self.clone();
        if let Some(at) = self.inboxes[node].iter().position(|&it| Given::Message(it) == given) {
            rest.inboxes[node].remove(at);
        }
        rest
    }
}
