//! A guest's memory, as a system call sees it.

use wasmtime::{Caller, Extern, Trap};

use super::Host;

/// What a system call costs, in instructions. Without it, a loop of them would run for minutes.
const CALL_COST: u64 = 100;

/// Addresses are checked. One that is out of bounds traps, as WASI says.
pub(super) struct Bytes<'a>(&'a mut [u8]);

impl Bytes<'_> {
    pub(super) fn slice(&mut self, at: u64, length: u64) -> Result<&mut [u8], Trap> {
        let index = |offset| usize::try_from(offset).map_err(|_| Trap::MemoryOutOfBounds);
        self.0.get_mut(index(at)?..index(at + length)?).ok_or(Trap::MemoryOutOfBounds)
    }

    /// The little-endian integer of `length` bytes.
    pub(super) fn get(&mut self, at: u64, length: usize) -> Result<u64, Trap> {
        let mut bytes = [0; 8];
        bytes[..length].copy_from_slice(self.slice(at, length as u64)?);
        Ok(u64::from_le_bytes(bytes))
    }

    pub(super) fn put(&mut self, at: impl Into<u64>, bytes: &[u8]) -> Result<(), Trap> {
        self.slice(at.into(), bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    /// The buffer that one entry of an array of `iovec`s points at.
    pub(super) fn buffer(&mut self, iovecs: u32, index: u32) -> Result<&mut [u8], Trap> {
        let entry = u64::from(iovecs) + 8 * u64::from(index);
        let (at, length) = (self.get(entry, 4)?, self.get(entry + 4, 4)?);
        self.slice(at, length)
    }
}

/// Charges for a system call that does `work` instructions' worth more than most.
pub(super) fn charge(caller: &mut Caller<'_, Host>, work: u64) -> wasmtime::Result<()> {
    let left = caller.get_fuel()?.checked_sub(CALL_COST + work).ok_or(Trap::OutOfFuel)?;
    caller.set_fuel(left)
}

/// Begins a system call.
pub(super) fn enter<'a>(
    caller: &'a mut Caller<'_, Host>,
    work: u64,
) -> wasmtime::Result<(Bytes<'a>, &'a mut Host)> {
    charge(caller, work)?;
    let known = caller.data().memory;
    let memory = known.or_else(|| caller.get_export("memory").and_then(Extern::into_memory));
    let memory = memory.ok_or(Trap::MemoryOutOfBounds)?;
    let (bytes, host) = memory.data_and_store_mut(caller);
    host.memory = Some(memory);
    Ok((Bytes(bytes), host))
}
