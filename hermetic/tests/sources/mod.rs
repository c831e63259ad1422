//! Each way in which code draws entropy.

use std::collections::HashSet;

type Draw = fn() -> u64;

pub(crate) const SOURCES: &[(&str, Draw)] = &[
    ("HashSet", || {
        let order = HashSet::<u64>::from_iter(0..64).into_iter();
        order.fold(0, |digest, item| digest.wrapping_mul(67).wrapping_add(item))
    }),
    ("rand 0.8 thread_rng", || rand08::RngCore::next_u64(&mut rand08::thread_rng())),
    ("rand 0.8 OsRng", || rand08::RngCore::next_u64(&mut rand08::rngs::OsRng)),
    ("rand 0.8 from_entropy", || {
        use rand08::{RngCore, SeedableRng};
        rand08::rngs::StdRng::from_entropy().next_u64()
    }),
    ("rand 0.9 rng", rand09::random),
    ("rand 0.9 OsRng", || rand09::TryRngCore::try_next_u64(&mut rand09::rngs::OsRng).unwrap()),
    ("rand 0.9 from_os_rng", || {
        use rand09::{RngCore, SeedableRng};
        rand09::rngs::StdRng::from_os_rng().next_u64()
    }),
    ("rand 0.10 rng", rand10::random),
    ("rand 0.10 SysRng", || rand10::TryRng::try_next_u64(&mut rand10::rngs::SysRng).unwrap()),
    ("rand 0.10 make_rng", || {
        rand10::Rng::next_u64(&mut rand10::make_rng::<rand10::rngs::StdRng>())
    }),
];
