//! Probabilities and rates, without floats.

use std::fmt;
use std::str::FromStr;

use crate::time::decimal;

const MILLION: u32 = 1_000_000;

/// A ratio in parts per million. Files hold it as a percentage, such as `"0.5%"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ratio(u32);

impl Ratio {
    /// Never.
    pub const ZERO: Self = Self(0);
    /// Always.
    pub const ONE: Self = Self(MILLION);

    /// So many hundredths.
    pub const fn percent(percent: u32) -> Self {
        Self(percent * 10_000)
    }

    /// So many millionths.
    pub const fn ppm(ppm: u32) -> Self {
        Self(ppm)
    }

    /// `part` over `whole`, rounded down. It is zero if `whole` is.
    pub fn of(part: u64, whole: u64) -> Self {
        let ppm = (u128::from(part) * u128::from(MILLION)).checked_div(whole.into());
        Self(ppm.unwrap_or(0).try_into().unwrap_or(u32::MAX))
    }

    /// The number of millionths.
    #[inline]
    pub const fn as_ppm(self) -> u32 {
        self.0
    }

    /// Is true for this share of all values of `random`.
    #[inline]
    pub const fn covers(self, random: u32) -> bool {
        ((random as u64 * MILLION as u64) >> 32) < self.0 as u64
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&(decimal(self.0.into(), 4) + "%"))
    }
}

impl FromStr for Ratio {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let number = text.trim().strip_suffix('%')?.trim_end();
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let digits = format!("{whole}{fraction:0<4}");
            let plain = digits.bytes().all(|byte| byte.is_ascii_digit());
            (plain && fraction.len() <= 4 && whole.len() + fraction.len() > 0)
                .then(|| digits.parse().ok())?
        };
        parse().map(Self).ok_or_else(|| {
            format!("{text:?} is not a percentage such as \"0.5%\", with at most 4 decimals")
        })
    }
}

serde_plain::derive_serialize_from_display!(Ratio);
serde_plain::derive_deserialize_from_fromstr!(
    Ratio,
    "a percentage in quotes, such as \"5%\", with at most 4 decimals"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_percentages() {
        assert_eq!("5%".parse(), Ok(Ratio::percent(5)));
        assert_eq!(" 0.25 % ".parse(), Ok(Ratio::ppm(2_500)));
        assert_eq!(Ratio::ppm(2_500).to_string(), "0.25%");
        assert_eq!(Ratio::ONE.to_string(), "100%");
        for bad in ["5", "%", ".%", "-1%", "0.00001%", "1,5%", "99999999999%"] {
            assert!(bad.parse::<Ratio>().is_err(), "{bad}");
        }
    }

    #[test]
    fn zero_covers_nothing_and_one_covers_everything() {
        assert!(!Ratio::ZERO.covers(0));
        assert!(Ratio::ONE.covers(u32::MAX));
    }
}
