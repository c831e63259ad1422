//! A periodic tick that makes up for a pause.

use stepwell_core::Time;

/// Counts the ticks that are due, for a host that catches up on those that a pause missed, as
/// tokio's `interval` does by default. `Context::every` by itself drops them.
///
/// ```
/// use stepwell_core::Time;
///
/// let mut ticks = stepwell_swim::Ticks::new(Time::millis(100), Time::ZERO);
/// assert_eq!([100, 550, 650].map(|now| ticks.due(Time::millis(now))), [1, 4, 1]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Ticks {
    interval: Time,
    last: Time,
}

impl Ticks {
    /// Ticks at this interval, from `now` on.
    pub fn new(interval: impl Into<Time>, now: Time) -> Self {
        Self { interval: interval.into().max(Time::micros(1)), last: now }
    }

    /// How many have come due since the last call.
    pub fn due(&mut self, now: Time) -> u64 {
        let due = (now - self.last).as_micros() / self.interval.as_micros();
        self.last += self.interval * due;
        due
    }
}
