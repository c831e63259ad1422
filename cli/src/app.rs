//! A command line over a set of protocols.

use std::ffi::OsString;
use std::process::ExitCode;

use anstream::AutoStream;
use stepwell_core::Error;
use stepwell_core::sim::Simulator;
use stepwell_core::text::{printable_lines, unknown};
use stepwell_core::validate::Trace;

use crate::arguments::{self, Command};
use crate::console::{Console, Status};
use crate::report_files::ReportFiles;

/// Every command of Stepwell, for the protocols that it is given.
pub struct App {
    pub(crate) name: &'static str,
    pub(crate) simulators: Vec<Box<dyn Simulator>>,
    pub(crate) validators: Vec<Box<dyn Fn() -> Box<dyn Trace>>>,
}

impl App {
    /// A program of this name, with no protocol yet.
    pub fn new(name: &'static str) -> Self {
        Self { name, simulators: vec![], validators: vec![] }
    }

    /// Adds a protocol to `simulate` and `replay`. The first protocol is the default, and so is
    /// the first subject of each.
    pub fn simulator(mut self, simulator: impl Simulator + 'static) -> Self {
        self.simulators.push(Box::new(simulator));
        self
    }

    /// Adds a protocol to `validate-trace` and `check-schema`, by what makes an empty trace of it,
    /// such as `InSequence::<Record>::default`. The first protocol is the default.
    pub fn validator<T: Trace + 'static>(mut self, new: impl Fn() -> T + 'static) -> Self {
        self.validators.push(Box::new(move || Box::new(new())));
        self
    }

    /// Runs as this process: on its arguments, its standard streams and its signals.
    pub fn main(&self) -> ExitCode {
        let (mut out, mut err) = (anstream::stdout(), anstream::stderr());
        let console = Console::new(&mut out, &mut err, true);
        ExitCode::from(self.enter(std::env::args_os().skip(1).collect(), console) as u8)
    }

    /// Runs on `arguments`, which leave out the program's name, and writes plain text.
    pub fn run(
        &self,
        arguments: impl IntoIterator<Item: Into<OsString>>,
        out: &mut Vec<u8>,
        err: &mut Vec<u8>,
    ) -> Status {
        let (mut out, mut err) = (AutoStream::never(out), AutoStream::never(err));
        let console = Console::new(&mut out, &mut err, false);
        self.enter(arguments.into_iter().map(Into::into).collect(), console)
    }

    fn enter(&self, arguments: Vec<OsString>, mut console: Console<'_>) -> Status {
        let reports = ReportFiles::named_in(&arguments);
        let result = match arguments::parse(self, arguments) {
            Ok((command, matches)) => {
                reports.prepare(&matches).and_then(|()| self.dispatch(command, &mut console))
            }
            Err(usage) if usage.use_stderr() => {
                let _ = reports.clear();
                let _ = write!(console.err, "{}", usage.render().ansi());
                return Status::Error;
            }
            Err(help) => console.print(&help.render().ansi().to_string()).map(|()| Status::Passed),
        };
        result.unwrap_or_else(|error| {
            let _ = writeln!(console.err, "error: {}", printable_lines(&error.to_string()));
            Status::Error
        })
    }

    fn dispatch(&self, command: Command, console: &mut Console<'_>) -> Result<Status, Error> {
        match command {
            Command::ValidateTrace(arguments) => arguments.run(self, console),
            #[cfg(feature = "schema")]
            Command::CheckSchema(arguments) => arguments.run(self, console),
            Command::Simulate(arguments) => arguments.run(self, console),
            Command::Replay(arguments) => arguments.run(self, console),
            Command::Merge(arguments) => arguments.run(self, console),
            #[cfg(feature = "swim-node")]
            Command::SwimNode(arguments) => arguments.run(console),
            Command::Completions(arguments) => arguments.run(self, console),
            Command::Man(arguments) => arguments.run(self, console),
        }
    }

    /// The protocols whose logs it can read.
    pub(crate) fn validated(&self) -> impl Iterator<Item = &'static str> {
        self.validators.iter().map(|new| new().format().protocol)
    }

    /// Hints for logs that hold no record of `protocol`.
    pub(crate) fn other_protocols(&self, protocol: &str) -> impl Iterator<Item = String> {
        let others = self.validated().filter(move |&other| other != protocol);
        others.map(|other| format!("for {other} logs, add --protocol {other}"))
    }

    /// An empty trace of this protocol.
    pub(crate) fn find_validator(&self, protocol: Option<&str>) -> Result<Box<dyn Trace>, Error> {
        let mut traces = self.validators.iter().map(|new| new());
        let found =
            traces.find(|trace| protocol.is_none_or(|name| name == trace.format().protocol));
        found.ok_or_else(|| {
            Error::Input(match protocol {
                Some(name) => unknown("protocol", name, self.validated()),
                None => format!("{} has no protocol that writes logs", self.name),
            })
        })
    }

    pub(crate) fn find_simulator(
        &self,
        protocol: Option<&str>,
        subject: Option<&str>,
    ) -> Result<&dyn Simulator, Error> {
        let all = self.simulators.iter().map(|simulator| (&**simulator, simulator.declaration()));
        let mut all: Vec<_> = all.collect();
        let mut protocols: Vec<_> = all.iter().map(|(_, declared)| declared.protocol).collect();
        let protocol = protocol.or(protocols.first().copied()).unwrap_or_default();
        all.retain(|(_, declared)| declared.protocol == protocol);
        if all.is_empty() {
            protocols.sort_unstable();
            protocols.dedup();
            return Err(Error::Input(unknown("protocol", protocol, protocols)));
        }
        let wanted = subject.unwrap_or(all[0].1.subject);
        let found = all.iter().find(|(_, declared)| declared.subject == wanted);
        found.map(|&(simulator, _)| simulator).ok_or_else(|| {
            let subjects = all.iter().map(|(_, declared)| declared.subject);
            Error::Input(format!("{protocol}: {}", unknown("subject", wanted, subjects)))
        })
    }
}
