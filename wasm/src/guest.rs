//! A process as a node: its waits become timers, its output messages, and its errors failures.

use std::fmt;

use serde_json::{Value, json};
use stepwell_core::sim::Abort;
use stepwell_core::text::{clip, printable};
use stepwell_core::{Context, Node, NodeId, Time, TimerId};

use crate::failure::{EXIT, Failure, MESSAGE};
use crate::message::{self, Address, Message, node_name};
use crate::process::{Output, Process, Stop};
use crate::{Limits, Program};

/// How many lines of standard error a failure quotes, and how many a step logs.
const QUOTED_LINES: usize = 12;
const LOGGED_LINES: usize = 200;
/// The most characters of a line that are quoted, and that are logged.
const QUOTED_WIDTH: usize = 200;
const LOGGED_WIDTH: usize = 2_000;

/// A guest's timers fire at least this far apart, about as a real system's do. A loop of shorter
/// sleeps would take minutes to simulate a second.
const TIMER_GAP: Time = Time::micros(500);

/// Later than any run ends. A program may sleep for centuries.
const NEVER: Time = Time::secs(7 * 24 * 60 * 60);

/// The `msg_id` of `init`.
pub(crate) const INIT_ID: u64 = 1;

/// The end of a guest's sleep.
#[derive(Clone)]
pub struct Wake;

impl fmt::Debug for Wake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("wake")
    }
}

pub(crate) struct Guest {
    process: Process,
    wants_input: bool,
    timer: Option<(Time, TimerId)>,
    earliest_timer: Time,
}

/// What a guest did in one run, besides sending messages to nodes.
pub(crate) struct Ran {
    /// Each message to a client: the client, and the body.
    pub(crate) answers: Vec<(u64, Value)>,
    pub(crate) stderr: String,
    pub(crate) exit: Option<u32>,
}

/// The body of `init`.
pub(crate) fn init(node: NodeId, nodes: usize) -> Value {
    let all = Vec::from_iter((0..nodes).map(node_name));
    json!({"type": "init", "node_id": node_name(node), "node_ids": all})
}

impl Guest {
    /// A guest that has yet to run, with `init` on its standard input.
    pub(crate) fn new<N: Node>(
        program: &Program,
        limits: Limits,
        init: Value,
        cx: &mut Context<'_, N>,
    ) -> Self {
        let mut process = Process::new(program, limits, cx.rng().fork());
        process.write(&message::request(0, cx.id(), INIT_ID, init));
        Self { process, wants_input: true, timer: None, earliest_timer: Time::ZERO }
    }

    /// Adds a line to its input, and says whether that is what it waits for.
    pub(crate) fn write(&mut self, line: &str) -> bool {
        self.process.write(line);
        self.wants_input
    }

    pub(crate) fn timer_fired(&mut self, now: Time) {
        (self.timer, self.earliest_timer) = (None, now + TIMER_GAP);
    }

    /// Runs it until it waits or exits, and aborts the step if it fails.
    pub(crate) fn run<N>(&mut self, cx: &mut Context<'_, N>, is_routine: fn(&str) -> bool) -> Ran
    where
        N: Node<Message = Message, Timer = Wake>,
    {
        let (stop, Output { stdout, stderr }) = self.process.run(cx.now());
        let stderr = String::from_utf8_lossy(&stderr).into_owned();
        log(&stderr, is_routine);
        let mut ran = Ran { answers: vec![], stderr, exit: None };
        match stop {
            Stop::Waits(wait) => {
                self.wants_input = wait.input;
                self.wake_at(wait.until, cx);
            }
            Stop::Exited(status) => ran.exit = Some(status),
            Stop::Failed(failure) => ran.fail(failure),
            Stop::NoResources => {
                Abort::Unsupported("the system's limit on memory, as a node started").raise()
            }
        }
        for line in stdout.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
            if let Err(why) = route(line, &mut ran, cx) {
                let line = String::from_utf8_lossy(line);
                let (why, line) = (clip(&why, QUOTED_WIDTH), clip(&line, QUOTED_WIDTH));
                let what = format!("wrote a line that is not a message: {why}\n  {line}");
                Failure::new(MESSAGE, what).raise();
            }
        }
        ran
    }

    fn wake_at<N: Node<Timer = Wake>>(&mut self, until: Option<Time>, cx: &mut Context<'_, N>) {
        let until = until.filter(|&at| at < NEVER).map(|at| at.max(self.earliest_timer));
        if self.timer.map(|(at, _)| at) != until {
            self.timer.into_iter().for_each(|(_, timer)| cx.cancel(timer));
            self.timer = until.map(|at| (at, cx.after(at - cx.now(), Wake)));
        }
    }

    /// Why it may be that a message of its own has not come out.
    pub(crate) fn hint(&self) -> &'static str {
        match self.process.has_open_line() {
            true => "its last line of output has no line end",
            false => "a program must flush each line that it writes",
        }
    }
}

impl Ran {
    pub(crate) fn fail_for_exit(&self, status: u32) -> ! {
        self.fail(Failure::new(EXIT, format!("exited with status {status}")))
    }

    /// Aborts the step. A program's last words on standard error often give the cause.
    pub(crate) fn fail(&self, mut failure: Failure) -> ! {
        let lines = Vec::from_iter(self.stderr.lines().filter(|line| !line.trim().is_empty()));
        // Go says why it ends before it lists its goroutines.
        let is_cause =
            |line: &&str| line.starts_with("panic: ") || line.starts_with("fatal error: ");
        let first = lines.iter().position(is_cause);
        let first = first.unwrap_or(lines.len().saturating_sub(QUOTED_LINES));
        for (index, line) in lines[first..].iter().take(QUOTED_LINES).enumerate() {
            failure.what += if index == 0 { "\nOn standard error:\n  " } else { "\n  " };
            failure.what += &shown(line, QUOTED_WIDTH);
        }
        failure.raise()
    }
}

/// Sends a line of standard output on its way, or says why it is no message.
fn route<N>(line: &[u8], ran: &mut Ran, cx: &mut Context<'_, N>) -> Result<(), String>
where
    N: Node<Message = Message>,
{
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    match message::parse(line, cx.nodes())? {
        (Address::Node(node), _) => cx.send(node, Message(line.into())),
        (Address::Client(client), body) => {
            ran.answers.push((client, body.get().parse().map_err(|why| format!("{why}"))?));
        }
        (Address::Service(refusal), _) => Abort::Unsupported(refusal).raise(),
    }
    Ok(())
}

/// Hands standard error to stories, pages and `--log-level`. A sweep listens to none of it.
fn log(stderr: &str, is_routine: fn(&str) -> bool) {
    if !tracing::event_enabled!(tracing::Level::INFO) {
        return;
    }
    for line in stderr.lines().take(LOGGED_LINES) {
        match is_routine(line) {
            true => tracing::debug!("stderr: {}", shown(line, LOGGED_WIDTH)),
            false => tracing::info!("stderr: {}", shown(line, LOGGED_WIDTH)),
        }
    }
    if let more @ 1.. = stderr.lines().skip(LOGGED_LINES).count() {
        tracing::info!("stderr: and {more} more lines");
    }
}

/// A guest's line, as text that is safe for a terminal.
fn shown(line: &str, width: usize) -> String {
    printable(&clip(line, width).replace('\t', "    ")).into_owned()
}
