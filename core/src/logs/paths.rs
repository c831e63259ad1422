//! Finds the logs that a user's paths stand for.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Error;

/// The logs under a directory. Its other files may hold a marker too, as a node's binary does.
const PATTERNS: &str = "out, *.out, *.log or *.jsonl";

fn is_log(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "out")
        || path.extension().is_some_and(|end| end == "out" || end == "log" || end == "jsonl")
}

/// A log that has appeared.
pub(super) struct Found {
    pub(super) path: PathBuf,
    /// Whether the user gave it by name, and not by its directory.
    pub(super) named: bool,
    /// Whether it can be read only once, as a pipe can.
    pub(super) stream: bool,
}

enum Status {
    Missing,
    EmptyDirectory,
    Directory,
    File,
}

/// The paths that a user gave, any of which may appear late.
pub(super) struct Paths {
    given: Vec<(PathBuf, Status)>,
    /// Every spelling of each log found, so that none is read twice.
    seen: BTreeSet<PathBuf>,
}

impl Paths {
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let given = paths.iter().map(|path| (path.clone(), Status::Missing)).collect();
        Self { given, seen: BTreeSet::new() }
    }

    /// The logs that have appeared since the last call.
    pub(super) fn discover(&mut self) -> Result<Vec<Found>, Error> {
        let mut found = vec![];
        for (path, status) in &mut self.given {
            if let Status::File = status {
                continue;
            }
            let kind = match fs::metadata(&path) {
                _ if path == Path::new("-") => None,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                other => Some(other.map_err(Error::io(&path))?.file_type()),
            };
            if !kind.is_some_and(|kind| kind.is_dir()) {
                let stream = !kind.is_some_and(|kind| kind.is_file());
                found.push(Found { path: path.clone(), named: true, stream });
                *status = Status::File;
                continue;
            }
            let logs = logs_under(path)?;
            if !logs.is_empty() {
                *status = Status::Directory;
            } else if let Status::Missing = status {
                *status = Status::EmptyDirectory;
            }
            found.extend(logs.into_iter().map(|path| Found { path, named: false, stream: false }));
        }
        // A file that is also under a directory given counts as given by name.
        found.sort_by_key(|log| !log.named);
        found.retain(|log| {
            let real = || fs::canonicalize(&log.path).ok().filter(|real| *real != log.path);
            self.seen.insert(log.path.clone()) && real().is_none_or(|real| self.seen.insert(real))
        });
        Ok(found)
    }

    /// Whether another log could still appear.
    pub(super) fn may_grow(&self) -> bool {
        self.given.iter().any(|(_, status)| !matches!(status, Status::File))
    }

    /// The first path that has given no log.
    pub(super) fn absent(&self) -> Option<Error> {
        self.given.iter().find_map(|(path, status)| {
            let why = match status {
                Status::Missing => "no such file or directory".to_owned(),
                Status::EmptyDirectory => format!("no logs in this directory (named {PATTERNS})"),
                Status::Directory | Status::File => return None,
            };
            Some(Error::Input(format!("{}: {why}", path.display())))
        })
    }
}

fn logs_under(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut logs = vec![];
    for entry in WalkDir::new(directory).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_log(entry.path()) => {
                logs.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                // Loops and dangling links hide no log, and running nodes remove files.
                let serious = error.into_io_error().filter(|io| io.kind() != ErrorKind::NotFound);
                serious.map_or(Ok(()), |source| Err(Error::Io { path, source }))?;
            }
        }
    }
    Ok(logs)
}
