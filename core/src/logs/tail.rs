//! Reads a file that may grow, or be truncated and written again.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Take};
use std::path::PathBuf;

/// How many of the last bytes read must still be in place for a file to be the same one.
const FINGERPRINT: usize = 512;

/// Reads as far as the file went when it was opened, and then fails once with
/// [`ErrorKind::WouldBlock`]. The next read opens it again. It fails with [`ErrorKind::NotFound`]
/// once the file is truncated, replaced or removed.
///
/// The file is closed in between, so that any number of logs can be followed.
pub(super) struct Tail {
    path: PathBuf,
    open: Option<Take<File>>,
    offset: u64,
    last: Vec<u8>,
}

impl Tail {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, open: None, offset: 0, last: vec![] }
    }

    /// The unread part of the file, unless the part already read has changed.
    fn reopen(&self) -> io::Result<Take<File>> {
        let mut file = File::open(&self.path)?;
        let length = file.metadata()?.len();
        let mut last = Vec::with_capacity(self.last.len());
        file.seek(SeekFrom::Start(self.offset - self.last.len() as u64))?;
        (&mut file).take(self.last.len() as u64).read_to_end(&mut last)?;
        if last != self.last {
            return Err(ErrorKind::NotFound.into());
        }
        Ok(file.take(length.saturating_sub(self.offset)))
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.open {
            Some(file) => file,
            None => self.open.insert(self.reopen()?),
        };
        if file.limit() == 0 {
            self.open = None;
            return Err(ErrorKind::WouldBlock.into());
        }
        let read = file.read(buffer)?;
        if read == 0 {
            return Err(ErrorKind::NotFound.into());
        }
        self.offset += read as u64;
        self.last.extend_from_slice(&buffer[read.saturating_sub(FINGERPRINT)..read]);
        self.last.drain(..self.last.len().saturating_sub(FINGERPRINT));
        Ok(read)
    }
}
