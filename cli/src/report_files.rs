//! The files of `--junit` and `--html`. A job replaces only Stepwell's own reports, and removes
//! them before it begins, so that however it ends, an earlier pass does not stand for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use clap_lex::OsStrExt;
use stepwell_core::{Error, files, text};

/// The options that name a report. Each is also the id of its argument.
const OPTIONS: [&str; 2] = ["junit", "html"];
/// How many bytes of a file tell whether it is a report.
const HEAD: u64 = 1024;

/// The reports that a command line names, each with its option.
pub(crate) struct ReportFiles(Vec<(&'static str, PathBuf)>);

impl ReportFiles {
    /// Does not use the grammar, since a mistaken command line is a failed job too.
    pub(crate) fn named_in(arguments: &[OsString]) -> Self {
        let mut named = vec![];
        for (at, argument) in arguments.iter().take_while(|each| *each != "--").enumerate() {
            for option in OPTIONS {
                let path = match argument.strip_prefix(&format!("--{option}")) {
                    Some(rest) if rest.is_empty() => arguments.get(at + 1).map(|next| &**next),
                    rest => rest.and_then(|rest| rest.strip_prefix("=")),
                };
                named.extend(path.map(|path| (option, path.into())));
            }
        }
        Self(named)
    }

    /// Removes each earlier report, even if another of the paths is refused.
    pub(crate) fn clear(&self) -> Result<(), Error> {
        let clear = |path| if holds_report(path)? { files::remove(path) } else { Ok(()) };
        self.0.iter().map(|(_, path)| clear(path)).fold(Ok(()), Result::and)
    }

    /// Clears the way for a job, and refuses a path that its command line has another use for.
    pub(crate) fn prepare(&self, matches: &ArgMatches) -> Result<(), Error> {
        let cleared = self.clear();
        let command = matches.subcommand().map_or(matches, |(_, command)| command);
        for (option, path) in &self.0 {
            let target = files::resolve(path);
            for id in command.ids().map(clap::Id::as_str).filter(|id| id != option) {
                let mut others =
                    command.try_get_many::<PathBuf>(id).into_iter().flatten().flatten();
                if !others.any(|other| files::resolve(other) == target) {
                    continue;
                }
                let shown = text::path(path);
                return Err(Error::Input(match OPTIONS.contains(&id) {
                    true if files::is_stream(path) => continue,
                    true => format!("--{option} and --{id} both name {shown}"),
                    false => {
                        format!("--{option} names {shown}, which the job also reads or writes")
                    }
                }));
            }
        }
        cleared
    }
}

/// Writes a report, unless another file has taken its place while the job ran.
pub(crate) fn write(path: &Path, report: &str) -> Result<(), Error> {
    holds_report(path)?;
    files::write(path, report.as_bytes())
}

/// Whether an earlier report is there. It is an error if a file is there that must be kept.
fn holds_report(path: &Path) -> Result<bool, Error> {
    match files::existing(path, HEAD)? {
        None => Ok(false),
        // `mktemp` makes an empty file, but so does a node that has yet to log.
        Some(head) if head.is_empty() && !is_named_as_log(&files::resolve(path)) => Ok(false),
        Some(head) if is_report(&head) => Ok(true),
        Some(_) => Err(Error::Input(format!(
            "{} is not an earlier report of Stepwell's, so it is not replaced",
            text::path(path)
        ))),
    }
}

fn is_named_as_log(path: &Path) -> bool {
    let end = path.extension().or(path.file_name()).and_then(|end| end.to_str());
    matches!(end, Some("out" | "log" | "jsonl"))
}

/// Whether a file begins as the JUnit XML or the page of any release does.
fn is_report(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head).replace(['\r', '\n'], "");
    let junit = r#"<?xml version="1.0" encoding="UTF-8"?><testsuites name="stepwell" "#;
    let titled =
        |word| head.contains(&format!(r#"<link rel="icon" href="data:,"><title>{word}: "#));
    head.starts_with(junit)
        || head.starts_with("<!doctype html>")
            && ["✓ Passed", "✕ Failed", "? Unfinished"].into_iter().any(titled)
}
