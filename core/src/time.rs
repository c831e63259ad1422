//! Simulated time.

use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// A span in whole microseconds, or an instant as the span since the start of a run.
///
/// Arithmetic saturates, so [`Time::MAX`] can stand for "never". Files hold it as text, such as
/// `"500ms"` or `"1m 30s"`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// No time, or the start of a run.
    pub const ZERO: Self = Self(0);
    /// Later than any run.
    pub const MAX: Self = Self(u64::MAX);

    /// So many microseconds.
    #[inline]
    pub const fn micros(micros: u64) -> Self {
        Self(micros)
    }

    /// So many milliseconds.
    #[inline]
    pub const fn millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// So many seconds.
    #[inline]
    pub const fn secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// The number of microseconds.
    #[inline]
    pub const fn as_micros(self) -> u64 {
        self.0
    }
}

impl Add for Time {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Time {
    type Output = Self;
    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<u64> for Time {
    type Output = Self;
    #[inline]
    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

impl From<Duration> for Time {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self::secs(duration.as_secs()) + Self(duration.subsec_micros().into())
    }
}

impl From<Time> for Duration {
    #[inline]
    fn from(time: Time) -> Self {
        Self::from_micros(time.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if (1..1_000_000).contains(&self.0) {
            decimal(self.0, 3) + "ms"
        } else {
            decimal(self.0, 6) + "s"
        };
        f.pad(&text)
    }
}

/// `value` over ten to the power of `places`, with no trailing zeros.
pub(crate) fn decimal(value: u64, places: usize) -> String {
    let unit = 10u64.pow(places as u32);
    let mut text = format!("{}.{:0places$}", value / unit, value % unit);
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    text
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = humantime::parse_duration(text)
            .map_err(|error| format!("{text:?} is not a duration such as \"500ms\": {error}"))?;
        if duration.subsec_nanos() % 1_000 != 0 {
            return Err(format!("{text:?} is not a whole number of microseconds"));
        }
        Ok(duration.into())
    }
}

serde_plain::derive_serialize_from_display!(Time);
serde_plain::derive_deserialize_from_fromstr!(
    Time,
    "a duration with its unit, such as \"500ms\" or \"10s\", in whole microseconds"
);

/// Serializes a time as its number of microseconds.
pub(crate) fn as_micros<S: Serializer>(time: &Option<Time>, to: S) -> Result<S::Ok, S::Error> {
    time.map(Time::as_micros).serialize(to)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn prints_in_the_nearest_unit() {
        let times = [Time::ZERO, Time::micros(250), Time::millis(500), Time::millis(10_250)];
        assert_eq!(times.map(|time| time.to_string()), ["0s", "0.25ms", "500ms", "10.25s"]);
    }

    #[test]
    fn reads_back_what_it_prints() {
        let mut rng = Rng::new(1, 0);
        for _ in 0..2_000 {
            let time = Time::micros(rng.next_u64() >> rng.between(24, 63));
            assert_eq!(time.to_string().parse(), Ok(time));
        }
    }

    #[test]
    fn refuses_a_bare_number_and_a_fraction_of_a_microsecond() {
        assert!("10".parse::<Time>().is_err());
        assert!("10ns".parse::<Time>().is_err());
    }
}
