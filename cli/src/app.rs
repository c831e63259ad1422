//! A command line over a set of protocols.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::ExitCode;

use anstream::AutoStream;
use stepwell_core::Error;
use stepwell_core::logs::Format;
use stepwell_core::sim::Protocol;
use stepwell_core::text::{printable_lines, unknown};

use crate::arguments::{self, Command};
use crate::console::{Console, Status};
use crate::report_files::ReportFiles;

/// Every command of Stepwell, for the protocols that it is given.
pub struct App {
    pub(crate) name: &'static str,
    pub(crate) protocols: Vec<Protocol>,
    /// The protocol whose logs are read by default, unless that is the first which has any.
    pub(crate) default_logs: Option<&'static str>,
}

impl App {
    /// A program of this name, with no protocol yet.
    pub fn new(name: &'static str) -> Self {
        Self { name, protocols: vec![], default_logs: None }
    }

    /// Adds a protocol to every command; to those on logs, if it has a log format. The first
    /// protocol is the default, and so is the first subject of each.
    pub fn simulator(mut self, protocol: impl Into<Protocol>) -> Self {
        self.protocols.push(protocol.into());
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
            Command::CheckHistory(arguments) => arguments.run(console),
            Command::Simulate(arguments) => arguments.run(self, console),
            Command::Explore(arguments) => arguments.run(self, console),
            Command::Replay(arguments) => arguments.run(self, console),
            Command::Merge(arguments) => arguments.run(self, console),
            #[cfg(feature = "swim-node")]
            Command::SwimNode(arguments) => arguments.run(console),
            Command::Completions(arguments) => arguments.run(self, console),
            Command::Man(arguments) => arguments.run(self, console),
        }
    }

    /// The command that runs a repro file, for a shell.
    pub(crate) fn replay_command(&self, path: &str, expect: &[String]) -> Option<String> {
        let expect = expect.iter().flat_map(|rule| ["--expect", rule]);
        shlex::try_join([self.name, "replay", path].into_iter().chain(expect)).ok()
    }

    /// The first subject of each protocol that has a log format, the default first.
    fn with_logs(&self) -> Vec<(&Protocol, Format)> {
        let all = self.protocols.iter().filter_map(|it| Some((it, it.catalog().log_format?)));
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, format)| Some(format.protocol) != self.default_logs);
        let mut seen = BTreeSet::new();
        all.retain(|(_, format)| seen.insert(format.protocol));
        all
    }

    /// The protocols whose logs it can read.
    pub(crate) fn validated(&self) -> impl Iterator<Item = &'static str> {
        self.with_logs().into_iter().map(|(_, format)| format.protocol)
    }

    /// Hints for logs that hold no record of `protocol`.
    pub(crate) fn other_protocols(&self, protocol: &str) -> impl Iterator<Item = String> {
        let others = self.validated().filter(move |&other| other != protocol);
        others.map(|other| format!("for {other} logs, add --protocol {other}"))
    }

    pub(crate) fn find_logs(&self, name: Option<&str>) -> Result<(&Protocol, Format), Error> {
        let named = |(_, format): &(_, Format)| name.is_none_or(|name| name == format.protocol);
        self.with_logs().into_iter().find(named).ok_or_else(|| {
            Error::Input(match name {
                Some(name) => unknown("protocol", name, self.validated()),
                None => format!("{} has no protocol that writes logs", self.name),
            })
        })
    }

    pub(crate) fn find(
        &self,
        name: Option<&str>,
        subject: Option<&str>,
    ) -> Result<&Protocol, Error> {
        let names = || self.protocols.iter().map(|protocol| protocol.catalog().protocol);
        let name = name.or(names().next()).unwrap_or_default();
        let all = Vec::from_iter(self.protocols.iter().filter(|it| it.catalog().protocol == name));
        let Some(first) = all.first() else {
            return Err(Error::Input(unknown("protocol", name, BTreeSet::from_iter(names()))));
        };
        let wanted = subject.unwrap_or(first.catalog().subject);
        let subjects = || all.iter().map(|protocol| protocol.catalog().subject);
        let found = subjects().position(|subject| subject == wanted).map(|at| all[at]);
        found.ok_or_else(|| {
            Error::Input(format!("{name}: {}", unknown("subject", wanted, subjects())))
        })
    }
}
