//! The functions of WASI preview 1, and those of them that never wait.

use wasmtime::{Caller, Engine, FuncType, Linker, Result, Val, ValType};

use super::memory::{charge, enter};
use super::{Exit, Host, waiting};
use crate::failure::{Failure, OUTPUT};

const MODULE: &str = "wasi_snapshot_preview1";

pub(super) const OK: u32 = 0;
pub(super) const EAGAIN: u32 = 6;
pub(super) const EBADF: u32 = 8;
pub(super) const EINVAL: u32 = 28;
const ENOSYS: u32 = 52;
const ENOTDIR: u32 = 54;
const ENOTSOCK: u32 = 57;
const ESPIPE: u32 = 70;

/// The guest's one argument, its name.
const NAME: &[u8] = b"node\0";
/// The most that a guest may write before it waits, or in one line.
const MAX_BURST_MIB: usize = 8;

/// The calls that always fail: each with its parameters, `i` for 32 bits and `I` for 64, and its
/// error for a standard stream. No other descriptor exists.
const REFUSED: &[(&str, &str, u32)] = &[
    ("fd_advise", "iIIi", ESPIPE),
    ("fd_allocate", "iII", ESPIPE),
    ("fd_datasync", "i", EINVAL),
    ("fd_fdstat_set_rights", "iII", ENOSYS),
    ("fd_filestat_set_size", "iI", EINVAL),
    ("fd_filestat_set_times", "iIIi", ENOSYS),
    ("fd_pread", "iiiIi", ESPIPE),
    ("fd_prestat_dir_name", "iii", EBADF),
    ("fd_prestat_get", "ii", EBADF),
    ("fd_pwrite", "iiiIi", ESPIPE),
    ("fd_readdir", "iiiIi", ENOTDIR),
    ("fd_renumber", "ii", ENOSYS),
    ("fd_seek", "iIii", ESPIPE),
    ("fd_sync", "i", EINVAL),
    ("fd_tell", "ii", ESPIPE),
    ("path_create_directory", "iii", ENOTDIR),
    ("path_filestat_get", "iiiii", ENOTDIR),
    ("path_filestat_set_times", "iiiiIIi", ENOTDIR),
    ("path_link", "iiiiiii", ENOTDIR),
    ("path_open", "iiiiiIIii", ENOTDIR),
    ("path_readlink", "iiiiii", ENOTDIR),
    ("path_remove_directory", "iii", ENOTDIR),
    ("path_rename", "iiiiii", ENOTDIR),
    ("path_symlink", "iiiii", ENOTDIR),
    ("path_unlink_file", "iii", ENOTDIR),
    ("proc_raise", "i", ENOSYS),
    ("sock_accept", "iii", ENOTSOCK),
    ("sock_recv", "iiiiii", ENOTSOCK),
    ("sock_send", "iiiii", ENOTSOCK),
    ("sock_shutdown", "ii", ENOTSOCK),
];

pub(crate) fn linker(engine: &Engine) -> Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    linker
        .func_wrap(MODULE, "args_get", args_get)?
        .func_wrap(MODULE, "args_sizes_get", |caller: Caller<'_, Host>, count, size| {
            sizes(caller, [(count, 1), (size, NAME.len() as u32)])
        })?
        .func_wrap(MODULE, "environ_get", |mut caller: Caller<'_, Host>, _: u32, _: u32| {
            charge(&mut caller, 0).map(|()| OK)
        })?
        .func_wrap(MODULE, "environ_sizes_get", |caller: Caller<'_, Host>, count, size| {
            sizes(caller, [(count, 0), (size, 0)])
        })?
        .func_wrap(MODULE, "clock_res_get", clock_res_get)?
        .func_wrap(MODULE, "fd_close", fd_close)?
        .func_wrap(MODULE, "fd_fdstat_get", fd_fdstat_get)?
        .func_wrap(MODULE, "fd_fdstat_set_flags", fd_fdstat_set_flags)?
        .func_wrap(MODULE, "fd_filestat_get", fd_filestat_get)?
        .func_wrap(MODULE, "fd_write", fd_write)?
        .func_wrap(MODULE, "proc_exit", |status: u32| -> Result<()> { Err(Exit(status).into()) })?
        .func_wrap(MODULE, "random_get", random_get)?
        .func_wrap_async(MODULE, "clock_time_get", |caller, arguments| {
            Box::new(waiting::clock_time_get(caller, arguments))
        })?
        .func_wrap_async(MODULE, "fd_read", |caller, arguments| {
            Box::new(waiting::fd_read(caller, arguments))
        })?
        .func_wrap_async(MODULE, "poll_oneoff", |caller, arguments| {
            Box::new(waiting::poll_oneoff(caller, arguments))
        })?
        .func_wrap_async(MODULE, "sched_yield", |caller, ()| {
            Box::new(waiting::sched_yield(caller))
        })?;
    for &(name, parameters, error) in REFUSED {
        let types =
            parameters.chars().map(|it| if it == 'i' { ValType::I32 } else { ValType::I64 });
        let signature = FuncType::new(engine, types, [ValType::I32]);
        linker.func_new(MODULE, name, signature, move |mut caller, arguments, results| {
            let is_open = caller.data().flags(arguments[0].unwrap_i32() as u32).is_some();
            results[0] = Val::I32(if is_open { error } else { EBADF } as i32);
            charge(&mut caller, 0)
        })?;
    }
    Ok(linker)
}

fn args_get(mut caller: Caller<'_, Host>, pointers: u32, text: u32) -> Result<u32> {
    let (mut memory, _) = enter(&mut caller, 0)?;
    memory.put(pointers, &text.to_le_bytes())?;
    memory.put(text, NAME)?;
    Ok(OK)
}

/// Writes each size at its address.
fn sizes(mut caller: Caller<'_, Host>, sizes: [(u32, u32); 2]) -> Result<u32> {
    let (mut memory, _) = enter(&mut caller, 0)?;
    sizes.into_iter().try_for_each(|(at, size)| memory.put(at, &size.to_le_bytes()))?;
    Ok(OK)
}

fn clock_res_get(mut caller: Caller<'_, Host>, clock: u32, result: u32) -> Result<u32> {
    let (mut memory, host) = enter(&mut caller, 0)?;
    memory.put(result, &1u64.to_le_bytes())?;
    Ok(host.origin(clock).map_or(EINVAL, |_| OK))
}

fn random_get(mut caller: Caller<'_, Host>, at: u32, length: u32) -> Result<u32> {
    let (mut memory, host) = enter(&mut caller, length.into())?;
    for chunk in memory.slice(at.into(), length.into())?.chunks_mut(8) {
        chunk.copy_from_slice(&host.rng.next_u64().to_le_bytes()[..chunk.len()]);
    }
    Ok(OK)
}

fn fd_close(mut caller: Caller<'_, Host>, descriptor: u32) -> Result<u32> {
    let (_, host) = enter(&mut caller, 0)?;
    Ok(host.descriptors.get_mut(descriptor as usize).and_then(Option::take).map_or(EBADF, |_| OK))
}

/// A stream has no file type, as a pipe has none, so a guest buffers as it would under Maelstrom.
fn fd_fdstat_get(mut caller: Caller<'_, Host>, descriptor: u32, result: u32) -> Result<u32> {
    const READ: u64 = 1 << 1;
    const WRITE: u64 = 1 << 6;
    const SET_FLAGS_STAT_AND_POLL: u64 = 1 << 3 | 1 << 21 | 1 << 27;
    let (mut memory, host) = enter(&mut caller, 0)?;
    let Some(flags) = host.flags(descriptor) else { return Ok(EBADF) };
    let rights = SET_FLAGS_STAT_AND_POLL | if descriptor == 0 { READ } else { WRITE };
    let mut stat = [0; 24];
    stat[2..4].copy_from_slice(&flags.to_le_bytes());
    stat[8..16].copy_from_slice(&rights.to_le_bytes());
    memory.put(result, &stat)?;
    Ok(OK)
}

fn fd_fdstat_set_flags(mut caller: Caller<'_, Host>, descriptor: u32, new: u32) -> Result<u32> {
    let (_, host) = enter(&mut caller, 0)?;
    let Some(Some(flags)) = host.descriptors.get_mut(descriptor as usize) else { return Ok(EBADF) };
    *flags = new as u16;
    Ok(OK)
}

fn fd_filestat_get(mut caller: Caller<'_, Host>, descriptor: u32, result: u32) -> Result<u32> {
    let (mut memory, host) = enter(&mut caller, 0)?;
    memory.put(result, &[0; 64])?;
    Ok(host.flags(descriptor).map_or(EBADF, |_| OK))
}

fn fd_write(
    mut caller: Caller<'_, Host>,
    descriptor: u32,
    iovecs: u32,
    count: u32,
    result: u32,
) -> Result<u32> {
    let (mut memory, host) = enter(&mut caller, 8 * u64::from(count))?;
    let mut streams = host.shared.lock();
    let (stream, name) = match (descriptor, host.flags(descriptor)) {
        (1, Some(_)) => (&mut streams.stdout, "output"),
        (2, Some(_)) => (&mut streams.stderr, "error"),
        _ => return Ok(EBADF),
    };
    let (before, most) = (stream.len(), host.limits.output_mib);
    for index in 0..count {
        let buffer = memory.buffer(iovecs, index)?;
        host.written += buffer.len() as u64;
        let what = if stream.len() + buffer.len() > MAX_BURST_MIB << 20 {
            format!("wrote over {MAX_BURST_MIB} MiB to standard {name} in one step or one line")
        } else if host.written > u64::from(most) << 20 {
            format!("wrote over {most} MiB in all (`limits.output_mib`)")
        } else {
            stream.extend_from_slice(buffer);
            continue;
        };
        return Err(Failure::new(OUTPUT, what).into());
    }
    memory.put(result, &((stream.len() - before) as u32).to_le_bytes())?;
    Ok(OK)
}
