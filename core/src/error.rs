//! Why Stepwell could not do a job.

use std::io;
use std::path::PathBuf;

/// A failure of the job itself, as opposed to a verdict on the system under test.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {source}", crate::text::path(path))]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// An argument, or the content of a file, makes no sense.
    #[error("{0}")]
    Input(String),
    /// A stated limit was reached.
    #[error("{0}")]
    Limit(String),
}

impl Error {
    /// Names the file of an I/O error, for use with `map_err`.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}
