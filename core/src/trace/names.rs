//! Numbers the names that records hold.

use rustc_hash::FxHashMap;

use crate::logs::{LineId, RecordError};

/// Names in order of appearance, each with the first line that has it.
#[derive(Default)]
pub struct Names {
    numbers: FxHashMap<Box<str>, u16>,
    known: Vec<(Box<str>, LineId)>,
}

impl Names {
    /// The number of a name. A run may name at most `limit` of `what`, such as 4,096 nodes.
    #[inline]
    pub fn intern(
        &mut self,
        name: &str,
        line: LineId,
        (limit, what): (usize, &str),
    ) -> Result<u16, RecordError> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok(number);
        }
        std::hint::cold_path();
        let number = u16::try_from(self.known.len()).ok().filter(|_| self.known.len() < limit);
        let number = number.ok_or_else(|| RecordError::too_many(limit, what))?;
        self.numbers.insert(name.into(), number);
        self.known.push((name.into(), line));
        Ok(number)
    }

    /// The name with this number.
    pub fn name(&self, number: u16) -> &str {
        &self.known[usize::from(number)].0
    }

    /// Each number, with its name and its first line.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u16, &str, LineId)> {
        self.known.iter().enumerate().map(|(number, (name, line))| (number as u16, &**name, *line))
    }

    /// Numbers the names anew, in this order of their old numbers.
    pub fn reorder(&mut self, order: &[u16]) {
        self.known = order.iter().map(|&old| self.known[usize::from(old)].clone()).collect();
        self.numbers = self.iter().map(|(number, name, _)| (name.into(), number)).collect();
    }
}
