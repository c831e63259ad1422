//! Builds an order of a key's operations with no search, if each value is written once.
//!
//! A write, the appends and cas operations that build on it, and the reads of their values are
//! adjacent in every order. So they form a block, and only the blocks are left to sort (Gibbons and
//! Korach, 1997). The caller checks the result, since a text may be made of appends in several ways.

use rustc_hash::FxHashMap;

use super::machine::{Machine, NEVER, Span};
use super::observed::{Action, Observed};

/// The block of the operations that need no write.
const INITIAL: u32 = u32::MAX;

/// A block, by its first operation, and how many operations have changed the value in it so far.
type Place = (u32, u32);

struct Blocks<'a> {
    machine: &'a Observed<'a>,
    /// The operation that leaves each state, and the state that it needs, if any.
    writers: FxHashMap<u32, (u32, Option<u32>)>,
    /// A trie of the appended texts, from their last bytes, and the append of each of its nodes.
    suffixes: FxHashMap<(u32, u8), u32>,
    appends: FxHashMap<u32, u32>,
    /// For the text of each value that is no string, that value.
    values: FxHashMap<u32, u32>,
    states: FxHashMap<u32, Place>,
    places: Vec<Option<Place>>,
}

/// The indices of the spans, with every required one.
pub(super) fn order(machine: &Observed<'_>, spans: &[Span]) -> Option<Vec<u32>> {
    let mut blocks = Blocks::new(machine, spans)?;
    let required = || (0..).zip(spans).filter(|(_, span)| span.required);
    for (index, span) in required() {
        match machine.actions[span.action as usize] {
            Action::Read(seen) => blocks.places[index as usize] = Some(blocks.place(seen)?),
            Action::Cas(_, to) => _ = blocks.place(to)?,
            Action::Write(_) | Action::Append(_) => {}
        }
    }
    // What nobody saw is a block of its own.
    required().for_each(|(index, _)| _ = blocks.places[index as usize].get_or_insert((index, 0)));

    let placed = || (0..).zip(spans).zip(&blocks.places).filter_map(|(it, at)| Some((it, (*at)?)));
    let mut bounds = FxHashMap::<u32, (u32, u32)>::default();
    for ((_, span), (block, _)) in placed() {
        let (last_start, first_end) = bounds.entry(block).or_insert((0, NEVER));
        *last_start = span.start.max(*last_start);
        *first_end = if span.answered { span.end.min(*first_end) } else { *first_end };
    }
    // A block must precede another if its first end precedes the other's last start. Unless the
    // reverse holds too, it then has the smaller sum of the two.
    let rank = |((index, span), (block, depth)): ((u32, &Span), Place)| {
        let (last_start, first_end) = bounds[&block];
        let sum = (block != INITIAL).then(|| u64::from(last_start) + u64::from(first_end));
        let is_read = matches!(machine.actions[span.action as usize], Action::Read(_));
        (sum, block, depth, is_read, index)
    };
    let mut ranks = Vec::from_iter(placed().map(rank));
    tiny_sort::stable::sort(&mut ranks);
    Some(ranks.into_iter().map(|(.., index)| index).collect())
}

impl<'a> Blocks<'a> {
    /// None if a value is written twice.
    fn new(machine: &'a Observed<'a>, spans: &[Span]) -> Option<Self> {
        let (mut writers, mut appends) = (FxHashMap::default(), FxHashMap::default());
        let mut suffixes = FxHashMap::default();
        for (index, span) in (0..).zip(spans) {
            let is_new = match machine.actions[span.action as usize] {
                Action::Write(value) => writers.insert(value, (index, None)).is_none(),
                Action::Cas(from, to) => writers.insert(to, (index, Some(from))).is_none(),
                Action::Append(text) => {
                    let text = text.bytes().rev().fold(0, |suffix, byte| {
                        let new = suffixes.len() as u32 + 1;
                        *suffixes.entry((suffix, byte)).or_insert(new)
                    });
                    appends.insert(text, index).is_none()
                }
                Action::Read(_) => true,
            };
            is_new.then_some(())?;
        }
        Some(Self {
            machine,
            writers,
            suffixes,
            appends,
            values: machine.texts.iter().map(|(&value, &text)| (text, value)).collect(),
            states: FxHashMap::from_iter([(machine.initial(), (INITIAL, 0))]),
            places: vec![None; spans.len()],
        })
    }

    /// Places the operations that lead to a state, and returns the place of the last.
    fn place(&mut self, mut state: u32) -> Option<Place> {
        let mut chain = vec![];
        let (block, mut depth) = loop {
            if let Some(&place) = self.states.get(&state) {
                break place;
            }
            // Each is taken once, so a cycle ends the walk.
            let (index, from) = self.writers.remove(&state).or_else(|| self.take_append(state))?;
            chain.push((state, index));
            let Some(from) = from else { break (index, 0) };
            state = from;
        };
        for (state, index) in chain.into_iter().rev() {
            depth += 1;
            self.states.insert(state, (block, depth));
            self.places[index as usize] = Some((block, depth));
        }
        Some((block, depth))
    }

    /// The longest append with which a state's text ends, and the state before it.
    fn take_append(&mut self, state: u32) -> Option<(u32, Option<u32>)> {
        let mut suffix = 0;
        let suffixes = self.machine.last_bytes(state).map_while(|(byte, before)| {
            suffix = *self.suffixes.get(&(suffix, byte))?;
            Some((suffix, before))
        });
        let (text, before) = suffixes.filter(|(it, _)| self.appends.contains_key(it)).last()?;
        Some((
            self.appends.remove(&text)?,
            Some(self.values.get(&before).copied().unwrap_or(before)),
        ))
    }
}
