//! The logarithms of SWIM and Lifeguard, in integers.

use stepwell_core::Time;

const FRACTION_BITS: u32 = 20;

/// log₂ of a positive number, in fixed point.
fn log2(number: u32) -> u64 {
    let whole = number.ilog2();
    // Squaring a mantissa in [1, 2) doubles its logarithm, which brings up the next bit.
    let mut mantissa = u64::from(number) << (31 - whole);
    (0..FRACTION_BITS).fold(whole.into(), |log, _| {
        mantissa = (mantissa * mantissa) >> 31;
        let bit = mantissa >> 32;
        mantissa >>= bit;
        log << 1 | bit
    })
}

/// `time` times the logarithm of `number` to `base`.
pub(crate) fn times_log(time: Time, number: u32, base: u32) -> Time {
    let micros = u128::from(time.as_micros()) * u128::from(log2(number)) / u128::from(log2(base));
    Time::micros(micros.try_into().unwrap_or(u64::MAX))
}

/// Lifeguard's timeout, which falls from `max` to `min` with the logarithm of `confirmations`,
/// until there are `enough`.
pub(crate) fn suspicion((min, max): (Time, Time), confirmations: u32, enough: u32) -> Time {
    match confirmations {
        _ if confirmations >= enough || min == max => min,
        0 => max,
        _ => max - times_log(max - min, confirmations + 1, enough + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithms_are_right_to_five_digits() {
        for (number, micros) in [(1, 0), (2, 301_030), (32, 1_505_150), (4_096, 3_612_360)] {
            let log = times_log(Time::secs(1), number, 10).as_micros();
            assert!(log.abs_diff(micros) < 10, "{number}: {log}");
        }
    }

    #[test]
    fn a_suspicion_falls_from_its_maximum_to_its_minimum() {
        let timeout = |confirmations| suspicion((Time::secs(4), Time::secs(24)), confirmations, 3);
        assert_eq!([0, 1, 3, 9].map(timeout), [24, 14, 4, 4].map(Time::secs));
    }
}
