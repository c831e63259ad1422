//! Scans files and pipes, on threads of their own where that is needed or faster.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use super::Format;
use super::batch::Batch;
use super::scanner::{Halt, Scanner};
use crate::Error;

/// How many batches may wait for their consumer.
pub(super) const QUEUE: usize = 8;
/// How many reads the caller's thread does itself, since a short log is not worth a thread.
const READS_IN_LINE: usize = 32;

/// What one read of the source with this number gave.
pub(super) struct Reading {
    pub(super) source: usize,
    pub(super) batch: Batch,
    /// Why there is no more, and the line that is then half-written.
    pub(super) halt: Option<(Halt, Option<u64>)>,
}

fn read(source: usize, scanner: &mut Scanner) -> Reading {
    let mut batch = Batch::default();
    let halt = scanner.scan(&mut batch).err().map(|halt| (halt, scanner.half_written));
    Reading { source, batch, halt }
}

/// Hands `consume` what is new in each file, in order, until it answers `false`.
pub(super) fn read_files(
    files: &mut [(usize, Scanner)],
    mut consume: impl FnMut(Reading) -> Result<bool, Error>,
) -> Result<(), Error> {
    let mut next = 0;
    let mut readings = std::iter::from_fn(move || {
        let (source, scanner) = files.get_mut(next)?;
        let reading = read(*source, scanner);
        next += usize::from(reading.halt.is_some());
        Some(reading)
    });
    let mut reads = 0;
    while reads < READS_IN_LINE {
        let Some(reading) = readings.next() else { return Ok(()) };
        reads += usize::from(reading.halt.is_none());
        if !consume(reading)? {
            return Ok(());
        }
    }
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(QUEUE);
        let scan = move || readings.try_for_each(|reading| sender.send(reading).ok());
        thread::Builder::new().spawn_scoped(scope, scan).map_err(Error::io("a new thread"))?;
        for reading in receiver {
            if !consume(reading)? {
                break;
            }
        }
        Ok(())
    })
}

/// Reads a pipe to its end. Opening or reading one can block, so the thread is never joined.
pub(super) fn read_stream(
    source: usize,
    path: PathBuf,
    format: Format,
    sender: SyncSender<Reading>,
) -> Result<(), Error> {
    let scan = move || {
        let opened: io::Result<Box<dyn Read + Send>> = match path == Path::new("-") {
            true => Ok(Box::new(io::stdin())),
            false => File::open(path).map(|file| Box::new(file) as _),
        };
        let mut scanner = match opened {
            Ok(pipe) => Scanner::new(Blocking(pipe), &format, true),
            Err(error) => {
                let halt = Some((Halt::Failed(error), None));
                return sender.send(Reading { source, batch: Batch::default(), halt }).ok();
            }
        };
        loop {
            let reading = read(source, &mut scanner);
            match reading.halt {
                None if reading.batch.is_empty() => continue,
                None => {}
                Some(_) => return sender.send(reading).ok(),
            }
            sender.send(reading).ok()?;
        }
    };
    thread::Builder::new().spawn(scan).map(drop).map_err(Error::io("a new thread"))
}

/// Waits for a pipe even if it was handed over in non-blocking mode.
struct Blocking<R>(R);

impl<R: Read> Read for Blocking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    thread::sleep(Duration::from_millis(1));
                }
                other => return other,
            }
        }
    }
}
