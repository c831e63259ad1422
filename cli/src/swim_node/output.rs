//! Carries a node's lines to the console, so that a reader who stalls does not stop the node.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TrySendError};

use stepwell_core::Error;
use stepwell_core::text::count;

use crate::console::Console;

/// How many lines may wait for the console. Past that, all but records are dropped.
const BACKLOG: usize = 4_096;

enum Line {
    Plain(String),
    Warning(String),
    /// With where to say that they have been written.
    Records(String, Sender<()>),
}

/// The node's end.
#[derive(Clone)]
pub(super) struct Output {
    lines: SyncSender<Line>,
    dropped: u64,
}

/// The console's end.
pub(super) struct Printer(Receiver<Line>);

pub(super) fn channel() -> (Output, Printer) {
    let (lines, receiver) = mpsc::sync_channel(BACKLOG);
    (Output { lines, dropped: 0 }, Printer(receiver))
}

impl Output {
    /// Prints a line without waiting for it.
    pub(super) fn print(&mut self, line: &str) -> Result<(), Error> {
        let text = match self.dropped {
            0 => format!("{line}\n"),
            dropped => format!("({} dropped while nobody read)\n{line}\n", count(dropped, "line")),
        };
        self.dropped = match self.lines.try_send(Line::Plain(text)) {
            Ok(()) => 0,
            Err(TrySendError::Full(_)) => self.dropped + 1,
            Err(TrySendError::Disconnected(_)) => return Err(closed()),
        };
        Ok(())
    }

    /// Prints to standard error, and says whether there was room.
    pub(super) fn warn(&self, warning: String) -> bool {
        self.lines.try_send(Line::Warning(warning)).is_ok()
    }

    /// Returns once the records are written, since no packet may get ahead of them.
    pub(super) fn record(&self, records: &str) -> Result<(), Error> {
        let (written, wait) = mpsc::channel();
        self.lines.send(Line::Records(records.to_owned(), written)).map_err(|_| closed())?;
        wait.recv().map_err(|_| closed())
    }
}

fn closed() -> Error {
    Error::io("standard output")(io::ErrorKind::BrokenPipe.into())
}

impl Printer {
    /// Prints until every [`Output`] is gone.
    pub(super) fn run(self, console: &mut Console<'_>) -> Result<(), Error> {
        for line in self.0 {
            match line {
                Line::Plain(text) => console.print(&text)?,
                Line::Warning(text) => _ = writeln!(console.err, "warning: {text}"),
                Line::Records(text, written) => {
                    console.write(&text).map_err(Error::io("standard output"))?;
                    let _ = written.send(());
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_nobody_reads_are_dropped_and_counted() {
        let (mut output, printer) = channel();
        (0..BACKLOG + 2).for_each(|_| output.print("early").unwrap());
        assert_eq!(printer.0.try_iter().count(), BACKLOG);
        output.print("late").unwrap();
        drop(output);
        let (mut out, mut err) = (vec![], vec![]);
        printer.run(&mut Console::new(&mut out, &mut err, false)).unwrap();
        assert_eq!(out, b"(2 lines dropped while nobody read)\nlate\n");
    }

    #[test]
    fn records_that_nobody_can_read_are_an_error() {
        let ((output, printer), (reader, mut closed)) = (channel(), io::pipe().unwrap());
        drop(reader);
        let node = std::thread::spawn(move || output.record("SWIM_TRACE {}\n"));
        assert!(printer.run(&mut Console::new(&mut closed, &mut vec![], false)).is_err());
        assert!(node.join().unwrap().is_err());
    }
}
