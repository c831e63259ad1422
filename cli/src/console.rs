//! The standard streams and the exit status.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::Mutex;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use stepwell_core::Error;
use tracing::level_filters::LevelFilter;

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The system under test passed.
    Passed = 0,
    /// It failed, or its trace is incomplete.
    Failed = 1,
    /// The job could not be done.
    Error = 2,
}

/// Where a command writes. Colour codes are stripped on the way if they are not wanted.
pub(crate) struct Console<'a> {
    out: &'a mut dyn Write,
    pub(crate) err: &'a mut dyn Write,
    /// Whether the command is the whole process, and so may take over its signals and terminal.
    pub(crate) owns_process: bool,
}

impl<'a> Console<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, err: &'a mut dyn Write, owns_process: bool) -> Self {
        Self { out, err, owns_process }
    }

    /// Prints what must not be lost.
    pub(crate) fn write(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush())
    }

    /// Prints a result. A reader that has seen enough, such as `head`, leaves the verdict as it is.
    pub(crate) fn print(&mut self, text: &str) -> Result<(), Error> {
        match self.write(text) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::io("standard output")(error))
            }
            _ => Ok(()),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Logging {
    /// Log to standard error: `info` has faults, `debug` events too, and `trace` every step
    #[arg(long, value_name = "LEVEL", default_value = "off", ignore_case = true, value_parser = levels())]
    log_level: LevelFilter,
}

fn levels() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["off", "error", "warn", "info", "debug", "trace"])
        .try_map(|level| level.parse())
}

impl Logging {
    pub(crate) fn is_on(&self) -> bool {
        self.log_level != LevelFilter::OFF
    }

    /// Only a line for every step is worth holding back. Fewer may be progress, and are due now.
    fn buffer(&self) -> usize {
        if self.log_level == LevelFilter::TRACE { 1 << 16 } else { 0 }
    }

    /// Runs `work` with this thread's `tracing` events going to standard error, with no wall clock.
    pub(crate) fn around<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.is_on() {
            return work();
        }
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(self.log_level)
            .with_writer(Mutex::new(BufWriter::with_capacity(self.buffer(), io::stderr())))
            .with_target(false)
            .log_internal_errors(false)
            .without_time();
        tracing::subscriber::with_default(subscriber.finish(), work)
    }
}
