//! One pass through the events of a key, which keeps a bounded number of prefixes.

use super::frontier::{Frontier, Prefix, Slots, Used};
use super::machine::{Kind, Machine, Span};
use super::search::{Change, FIRST_WIDTH, Outcome};
use crate::run::still_working;

/// How many times its width a pass may try at one response.
const EXPANSION: usize = 8;

/// The unanswered operations of one action that have started.
struct Pool {
    action: u32,
    kind: Kind,
    started: u32,
    ended: u32,
}

pub(super) struct Pass<'a, M: Machine, const WORDS: usize> {
    machine: &'a M,
    width: usize,
    reuse: bool,
    position: u32,
    /// The answered operations that are open, by slot.
    slots: Vec<Span>,
    free: Vec<usize>,
    reads: Slots<WORDS>,
    writes: Slots<WORDS>,
    /// The overwrites and updates.
    always_possible: Slots<WORDS>,
    /// The operations that a prefix can cease to owe without spending them.
    flexible: Slots<WORDS>,
    pools: Vec<Pool>,
    prefixes: Vec<Prefix<M::State, WORDS>>,
    /// At a response: the prefixes that may yet place its operation, and those that are past it.
    before: Frontier<M::State, WORDS>,
    after: Frontier<M::State, WORDS>,
    lossy: bool,
    steps: u64,
}

impl<'a, M: Machine, const WORDS: usize> Pass<'a, M, WORDS> {
    pub(super) fn new(machine: &'a M, width: usize, reuse: bool) -> Self {
        let none = Slots::NONE;
        let state = machine.initial();
        let empty = Prefix { state, owed: none, spent: none, used: Used::default(), early: 0 };
        let frontier = || Frontier::new(width * EXPANSION, width / FIRST_WIDTH);
        Self {
            machine,
            width,
            reuse,
            position: 0,
            slots: Vec::new(),
            free: Vec::new(),
            reads: none,
            writes: none,
            always_possible: none,
            flexible: none,
            pools: Vec::new(),
            prefixes: vec![empty],
            before: frontier(),
            after: frontier(),
            lossy: false,
            steps: width as u64,
        }
    }

    pub(super) fn run(mut self, spans: &[Span], changes: &[Change], steps: &mut u64) -> Outcome {
        let mut slot_of = vec![0_u16; spans.len()];
        let mut outcome = Outcome::Ordered;
        for &change in changes {
            let (Change::Start(index) | Change::End(index)) = change;
            let (span, slot) = (&spans[index as usize], &mut slot_of[index as usize]);
            match (change, span.answered) {
                (Change::Start(_), true) => *slot = self.invoke(span) as u16,
                (Change::End(_), true) => self.respond(usize::from(*slot), *steps),
                (Change::Start(_), false) => self.pool(span).started += 1,
                (Change::End(_), false) => self.retire(span),
            }
            let lossy = self.lossy || self.before.lossy || self.after.lossy;
            // A pass that reuses operations is only good for a proof.
            if self.cost() > *steps || self.prefixes.is_empty() || (lossy && self.reuse) {
                let proved = !lossy && self.cost() <= *steps;
                outcome = if proved { Outcome::Stuck(span.end) } else { Outcome::Unknown };
                break;
            }
        }
        *steps = steps.saturating_sub(self.cost());
        outcome
    }

    fn cost(&self) -> u64 {
        self.steps + self.before.comparisons + self.after.comparisons
    }

    fn pool(&mut self, &Span { action, kind, .. }: &Span) -> &mut Pool {
        let found = self.pools.binary_search_by_key(&action, |pool| pool.action);
        let at = found.unwrap_or_else(|at| {
            self.pools.insert(at, Pool { action, kind, started: 0, ended: 0 });
            at
        });
        &mut self.pools[at]
    }

    /// Forgets an action once none of its unanswered operations can matter.
    fn retire(&mut self, span: &Span) {
        let (action, pool) = (span.action, self.pool(span));
        pool.ended += 1;
        if pool.ended == pool.started {
            self.pools.retain(|pool| pool.action != action);
            self.prefixes.iter_mut().for_each(|prefix| prefix.used.set(action, 0));
        }
    }

    fn invoke(&mut self, span: &Span) -> usize {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(*span);
            self.slots.len() - 1
        });
        self.slots[slot] = *span;
        let is_read = span.kind == Kind::Read;
        if is_read { &mut self.reads } else { &mut self.writes }.add(slot);
        if matches!(span.kind, Kind::Overwrite | Kind::Update) {
            self.always_possible.add(slot);
        }
        if span.kind != Kind::Other {
            self.flexible.add(slot);
        }
        self.steps += self.prefixes.len() as u64;
        for prefix in &mut self.prefixes {
            let done = is_read && self.machine.step(&prefix.state, span.action).is_some();
            if span.required && !done {
                prefix.owed.add(slot);
            }
        }
        slot
    }

    /// Extends each prefix, in every useful way, until it no longer owes the operation in `slot`.
    fn respond(&mut self, slot: usize, budget: u64) {
        self.position = self.slots[slot].end;
        let is_read = self.reads.has(slot);
        let alone = self.slots.len() - self.free.len() == 1 && self.pools.is_empty();
        if let ([prefix], true) = (&mut self.prefixes[..], alone)
            && prefix.owed.has(slot)
        {
            // The usual case when there are many keys, and one with nothing to choose.
            prefix.owed.remove(slot);
            match self.machine.step(&prefix.state, self.slots[slot].action) {
                Some(state) => prefix.state = state,
                None => self.prefixes.clear(),
            }
        } else if !is_read || self.prefixes.iter().any(|prefix| prefix.owed.has(slot)) {
            let mut prefixes = std::mem::take(&mut self.prefixes);
            for prefix in prefixes.drain(..) {
                self.offer(prefix, slot);
            }
            self.extend_all(slot, budget);
            self.before.drain(drop);
            self.after.drain(|prefix| prefixes.push(prefix));
            prefixes.sort_by_key(Prefix::rank);
            self.lossy |= prefixes.len() > self.width;
            prefixes.truncate(self.width);
            self.prefixes = prefixes;
        }
        for set in
            [&mut self.reads, &mut self.writes, &mut self.always_possible, &mut self.flexible]
        {
            set.remove(slot);
        }
        self.free.push(slot);
    }

    /// Extends the prefixes that may yet place the operation in `ending`, the shortest first.
    fn extend_all(&mut self, ending: usize, budget: u64) {
        // Reused operations could make ever longer chains, with ever larger states.
        let longest =
            self.slots.len() + self.pools.iter().map(|it| it.started as usize).sum::<usize>();
        let mut next = 0;
        for _ in 0..=longest {
            let shorter = self.before.len();
            while next < shorter && self.cost() <= budget {
                if let Some(prefix) = self.before.get(next).cloned() {
                    still_working();
                    self.extend(&prefix, ending);
                }
                next += 1;
            }
            if self.before.len() == shorter {
                return;
            }
        }
        self.lossy = true;
    }

    /// Files a prefix by whether it is past the operation in `ending`, may yet place it, or both.
    fn offer(&mut self, mut prefix: Prefix<M::State, WORDS>, ending: usize) {
        let owed = prefix.owed.has(ending);
        if owed || self.writes.without(prefix.spent).has(ending) {
            if self.before.len() < self.width * EXPANSION {
                self.before.insert(prefix.clone(), self.flexible);
            } else {
                self.lossy = true;
            }
        }
        if !owed {
            prefix.spent.remove(ending);
            self.machine.forget(&mut prefix.state, self.position + 1);
            self.after.insert(prefix, self.flexible);
        }
    }

    /// Offers each prefix that is one operation longer.
    fn extend(&mut self, prefix: &Prefix<M::State, WORDS>, ending: usize) {
        let available = self.writes.without(prefix.spent);
        for slot in available.iter() {
            let Span { action, kind, end, .. } = self.slots[slot];
            let owed = prefix.owed.has(slot);
            self.steps += WORDS.div_ceil(8) as u64;
            let Some(state) = self.machine.step(&prefix.state, action) else { continue };
            // An operation that nothing will observe is placed only when it must be.
            let must = owed && (slot == ending || kind == Kind::Other);
            if !must && self.machine.is_unobserved(&state, self.position) {
                continue;
            }
            // Of two interchangeable operations, the one that ends first goes first.
            let goes_first = |other: usize| {
                let span = &self.slots[other];
                span.action == action && span.end < end && prefix.owed.has(other) == owed
            };
            if available.iter().any(goes_first) {
                continue;
            }
            let mut longer = self.moved(prefix, state, kind);
            longer.owed.remove(slot);
            longer.spent.add(slot);
            if kind == Kind::Other {
                longer.early = longer.early.saturating_add(end - self.position);
            }
            self.offer(longer, ending);
        }
        // An unanswered operation can wait until something is open that depends on the state.
        if prefix.owed.within(self.reads) == Slots::NONE
            && available.iter().all(|slot| self.slots[slot].kind == Kind::Overwrite)
        {
            return;
        }
        for index in 0..self.pools.len() {
            let Pool { action, started, kind, .. } = self.pools[index];
            self.steps += 1;
            let Some(state) = self.machine.step(&prefix.state, action) else { continue };
            // Chains of unanswered operations are many and seldom needed, so the first pass
            // follows one only when it has no other way on.
            if self.width == FIRST_WIDTH
                && self.after.len() > 0
                && kind != Kind::Update
                && !self.is_wanted(prefix, &state)
            {
                self.lossy = true;
                continue;
            }
            let used = prefix.used.of(action);
            if used == started || self.machine.is_unobserved(&state, self.position) {
                continue;
            }
            let mut longer = self.moved(prefix, state, kind);
            if !self.reuse {
                longer.used.set(action, used + 1);
            }
            self.offer(longer, ending);
        }
    }

    /// Whether an open operation that depends on the state could follow `state`.
    fn is_wanted(&self, prefix: &Prefix<M::State, WORDS>, state: &M::State) -> bool {
        prefix.owed.iter().map(|slot| &self.slots[slot]).any(|span| {
            span.kind != Kind::Overwrite && self.machine.step(state, span.action).is_some()
        })
    }

    /// A prefix in a new state, with the operations placed that cost nothing to place there.
    fn moved(
        &mut self,
        prefix: &Prefix<M::State, WORDS>,
        state: M::State,
        by: Kind,
    ) -> Prefix<M::State, WORDS> {
        let mut owed = prefix.owed;
        if by == Kind::Overwrite {
            // These could have come just before, unseen. They can also still come later.
            owed = owed.without(self.always_possible);
        }
        for read in owed.within(self.reads).iter() {
            self.steps += 1;
            if self.machine.step(&state, self.slots[read].action).is_some() {
                owed.remove(read);
            }
        }
        Prefix { state, owed, spent: prefix.spent, used: prefix.used.clone(), early: prefix.early }
    }
}
