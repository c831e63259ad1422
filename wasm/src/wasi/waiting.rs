//! The clocks, and the system calls that can suspend a guest. Each suspension ends a step.

use std::io::Read;
use std::task::Poll;

use stepwell_core::Time;
use wasmtime::{Caller, Result};

use super::calls::{EAGAIN, EBADF, EINVAL, OK};
use super::memory::{Bytes, charge, enter};
use super::{Host, Wait};

const SECOND: u64 = 1_000_000_000;
/// The wall clock when a run begins: 2025-01-01, 00:00 UTC.
const EPOCH: u64 = 1_735_689_600 * SECOND;
const NONBLOCK: u16 = 4;
/// A guest that asks for the time or for input this often is in a busy wait, which only time can
/// end. So it is suspended for about as long as that many calls really take.
const SPINS: u32 = 1_000;
const SPIN_TIME: Time = Time::millis(1);
/// The most events that one poll may wait for.
const MAX_SUBSCRIPTIONS: u32 = 1_024;

impl Host {
    /// What a clock shows when the node's shows zero.
    pub(super) fn origin(&self, clock: u32) -> Option<u64> {
        match clock {
            0 => Some(EPOCH + self.skew),
            // Go takes a monotonic time of zero for a broken clock. CPU time is this clock too.
            1..=3 => Some(SECOND + self.skew),
            _ => None,
        }
    }

    fn has_input(&self) -> bool {
        !self.shared.lock().stdin.is_empty()
    }

    fn now(&self) -> Time {
        self.shared.lock().now
    }

    /// The node's clock in nanoseconds. No two readings are equal, as on a real machine.
    fn read_clock(&mut self) -> u64 {
        self.clock = (self.clock + 1).max(self.now().as_micros() * 1_000);
        self.clock
    }
}

/// Ends the step. The node decides when the guest goes on, from what it waits for.
async fn suspend(host: &mut Host, wait: Wait) {
    host.shared.lock().wait = wait;
    (host.spins, host.looked_for_input) = (0, false);
    let mut resumed = false;
    std::future::poll_fn(|_| match std::mem::replace(&mut resumed, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

/// Suspends a guest that has nothing to do. That is no endless loop, so its count starts again.
async fn idle(caller: &mut Caller<'_, Host>, wait: Wait) -> Result<()> {
    suspend(caller.data_mut(), wait).await;
    caller.set_fuel(caller.data().limits.instructions)
}

/// Counts a call that may be part of a busy wait. One that never looks for `input` is still an
/// endless loop.
async fn spin(caller: &mut Caller<'_, Host>, input: bool) -> Result<()> {
    let host = caller.data_mut();
    host.spins += 1;
    host.looked_for_input |= input;
    if host.spins < SPINS {
        return Ok(());
    }
    let wait = Wait { input: host.looked_for_input, until: Some(host.now() + SPIN_TIME) };
    if wait.input {
        return idle(caller, wait).await;
    }
    suspend(host, wait).await;
    Ok(())
}

pub(super) async fn sched_yield(mut caller: Caller<'_, Host>) -> Result<u32> {
    charge(&mut caller, 0)?;
    spin(&mut caller, false).await?;
    Ok(OK)
}

pub(super) async fn clock_time_get(
    mut caller: Caller<'_, Host>,
    (clock, _precision, result): (u32, u64, u32),
) -> Result<u32> {
    spin(&mut caller, false).await?;
    let (mut memory, host) = enter(&mut caller, 0)?;
    let Some(origin) = host.origin(clock) else { return Ok(EINVAL) };
    memory.put(result, &(origin + host.read_clock()).to_le_bytes())?;
    Ok(OK)
}

pub(super) async fn fd_read(
    mut caller: Caller<'_, Host>,
    (descriptor, iovecs, count, result): (u32, u32, u32, u32),
) -> Result<u32> {
    charge(&mut caller, 8 * u64::from(count))?;
    let Some(flags) = caller.data().flags(0).filter(|_| descriptor == 0) else { return Ok(EBADF) };
    while !caller.data().has_input() {
        if flags & NONBLOCK != 0 {
            spin(&mut caller, true).await?;
            return Ok(EAGAIN);
        }
        idle(&mut caller, Wait { input: true, until: None }).await?;
    }
    let (mut memory, host) = enter(&mut caller, 0)?;
    let (stdin, mut read) = (&mut host.shared.lock().stdin, 0);
    for index in 0..count {
        let buffer = memory.buffer(iovecs, index)?;
        let length = buffer.len().min(stdin.len());
        stdin.read_exact(&mut buffer[..length])?;
        read += length as u32;
    }
    memory.put(result, &read.to_le_bytes())?;
    Ok(OK)
}

/// One thing that a poll waits for.
struct Subscription {
    user_data: u64,
    kind: u8,
    awaited: Awaited,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    /// These nanoseconds on the node's clock.
    Time(u64),
    Input,
    /// Its event has happened, with this error.
    Nothing(u32),
}

impl Subscription {
    fn read(memory: &mut Bytes<'_>, at: u64, host: &Host, now: u64) -> Result<Self> {
        const ABSOLUTE: u64 = 1;
        let (user_data, kind) = (memory.get(at, 8)?, memory.get(at + 8, 1)? as u8);
        // A clock or a descriptor.
        let id = memory.get(at + 16, 4)? as u32;
        let (timeout, flags) = (memory.get(at + 24, 8)?, memory.get(at + 40, 2)?);
        let awaited = match (kind, host.origin(id), host.flags(id).and(Some(id))) {
            (0, Some(origin), _) if flags & ABSOLUTE != 0 => {
                Awaited::Time(timeout.saturating_sub(origin))
            }
            (0, Some(_), _) => Awaited::Time(now.saturating_add(timeout)),
            (1, _, Some(0)) => Awaited::Input,
            (2, _, Some(1 | 2)) => Awaited::Nothing(OK),
            (1 | 2, ..) => Awaited::Nothing(EBADF),
            _ => Awaited::Nothing(EINVAL),
        };
        Ok(Self { user_data, kind, awaited })
    }

    /// When its timer fires. The simulator counts microseconds, and the guest's clock makes up the
    /// rest, so that a sleep of a second ends at a round time.
    fn deadline(&self) -> Option<Time> {
        let Awaited::Time(nanos) = self.awaited else { return None };
        Some(Time::micros(nanos / 1_000))
    }

    /// Its event, if that has happened.
    fn event(&self, host: &mut Host) -> Option<[u8; 32]> {
        let (error, bytes) = match self.awaited {
            Awaited::Time(nanos) if self.deadline() <= Some(host.now()) => {
                host.clock = host.clock.max(nanos);
                (OK, 0)
            }
            Awaited::Input if host.has_input() => (OK, host.shared.lock().stdin.len()),
            Awaited::Nothing(error) => (error, 1),
            _ => return None,
        };
        let mut event = [0; 32];
        event[..8].copy_from_slice(&self.user_data.to_le_bytes());
        event[8..10].copy_from_slice(&(error as u16).to_le_bytes());
        event[10] = self.kind;
        event[16..24].copy_from_slice(&(bytes as u64).to_le_bytes());
        Some(event)
    }
}

pub(super) async fn poll_oneoff(
    mut caller: Caller<'_, Host>,
    (subscriptions, events, count, result): (u32, u32, u32, u32),
) -> Result<u32> {
    let (mut memory, host) = enter(&mut caller, 50 * u64::from(count.min(MAX_SUBSCRIPTIONS)))?;
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Ok(EINVAL);
    }
    let now = host.read_clock();
    let places = (0..count).map(|index| u64::from(subscriptions) + 48 * u64::from(index));
    let subscriptions = places.map(|at| Subscription::read(&mut memory, at, host, now));
    let subscriptions = subscriptions.collect::<Result<Vec<_>>>()?;
    let wait = Wait {
        input: subscriptions.iter().any(|it| it.awaited == Awaited::Input),
        until: subscriptions.iter().filter_map(Subscription::deadline).min(),
    };
    let happened = |host: &mut Host| {
        Vec::from_iter(subscriptions.iter().filter_map(|subscription| subscription.event(host)))
    };
    let mut ready = happened(host);
    if !ready.is_empty() {
        let finds_no_input = wait.input && !host.has_input();
        spin(&mut caller, finds_no_input).await?;
    }
    while ready.is_empty() {
        idle(&mut caller, wait).await?;
        ready = happened(caller.data_mut());
    }
    let (mut memory, _) = enter(&mut caller, 0)?;
    memory.put(events, ready.as_flattened())?;
    memory.put(result, &(ready.len() as u32).to_le_bytes())?;
    Ok(OK)
}
