//! The grammar of the command line.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{ArgMatches, FromArgMatches, Subcommand};
use stepwell_core::text::{list, printable};

use crate::{App, explore, history, manual, merge, replay, simulate, validate};

const STATUS: &str = "Exit status: 0 passed; 1 the system under test failed, or its trace is \
incomplete; 2 the job could not be done.";

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check that real nodes' logs are a run of the protocol
    ValidateTrace(validate::Arguments),
    /// Check each record of some logs against the JSON Schema
    #[cfg(feature = "schema")]
    CheckSchema(crate::schema::Arguments),
    /// Check that a recorded history of a key-value store is linearizable
    CheckHistory(history::Arguments),
    /// Run a protocol under faults drawn from seeds
    Simulate(simulate::Arguments),
    /// Check every order of events in a small cluster
    Explore(explore::Arguments),
    /// Run a repro file again
    Replay(replay::Arguments),
    /// Join the JSON reports of a sweep's shards
    Merge(merge::Arguments),
    /// Run a SWIM node over UDP
    #[cfg(feature = "swim-node")]
    SwimNode(crate::swim_node::Arguments),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the manual page
    Man(manual::Man),
}

/// The grammar for this program's name and protocols.
pub(crate) fn grammar(app: &App) -> clap::Command {
    let root = Command::augment_subcommands(clap::Command::new(app.name))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Checks distributed protocols step by step, from real logs or from a seed")
        .long_about(None)
        .after_help(STATUS)
        .subcommand_required(true)
        .arg_required_else_help(true);
    root.mut_subcommands(|command| {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let mut after = examples.replace("  stepwell ", &format!("  {} ", app.name));
        if matches!(command.get_name(), "simulate" | "explore") {
            after = format!("{}{after}", protocols(app));
        }
        if matches!(command.get_name(), "validate-trace" | "check-schema") {
            after = format!("Protocols: {}\n\n{after}", list(app.validated()));
        }
        // A program for another protocol has no use for it.
        let foreign = command.get_name() == "swim-node" && !app.validated().any(|it| it == "swim");
        command.after_help(after).hide(foreign)
    })
}

/// What `--protocol`, `--subject`, `--scenario` and `--bug` can name.
fn protocols(app: &App) -> String {
    let mut text = String::new();
    for declared in app.protocols.iter().map(|protocol| protocol.catalog()) {
        let scenarios = ["swarm"].into_iter().chain(declared.scenarios.iter().map(|named| named.0));
        text += &format!("--protocol {} --subject {}\n", declared.protocol, declared.subject);
        text += &format!("  Scenarios: {}\n", list(scenarios));
        for (row, bugs) in declared.bugs.chunks(4).enumerate() {
            text += &format!("  {:11}{}\n", if row == 0 { "Bugs:" } else { "" }, bugs.join(", "));
        }
        text.push('\n');
    }
    text
}

pub(crate) fn parse(
    app: &App,
    mut arguments: Vec<OsString>,
) -> Result<(Command, ArgMatches), clap::Error> {
    let grammar = grammar(app);
    // CCF's harness passes `--participants N LOG...`, and no subcommand.
    let bare = arguments.first().is_some_and(|first| grammar.find_subcommand(first).is_none());
    if bare && arguments.iter().any(|each| each.to_string_lossy().starts_with("--participants")) {
        arguments.insert(0, "validate-trace".into());
    }
    arguments.insert(0, app.name.into());
    let matches = grammar.try_get_matches_from(arguments).map_err(with_printable_arguments)?;
    Ok((Command::from_arg_matches(&matches)?, matches))
}

/// clap quotes an argument as it was given.
fn with_printable_arguments(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(text)) = error.get(kind) {
            error.insert(kind, ContextValue::String(printable(text).into_owned()));
        }
    }
    error
}
