//! Finds the files that a user's paths stand for.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use crate::Error;
use crate::text::printable;

/// A path as it is shown to a user.
pub(super) fn name(path: &Path) -> String {
    if path == Path::new("-") {
        "<stdin>".into()
    } else {
        printable(&path.to_string_lossy()).into()
    }
}

/// Whether this is the name of a log, even after it was rotated: `a.log`, `out.1`, `a.log-2026.gz`.
fn has_log_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz");
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
    name == "out" || [".out", ".log", ".jsonl"].iter().any(|end| name.ends_with(end))
}

/// What all the names of one file have in common. An inode may be used again, at another time.
#[cfg(unix)]
type Id = (u64, u64, Option<std::time::SystemTime>);
#[cfg(not(unix))]
type Id = PathBuf;

#[cfg(unix)]
fn id(_: &Path, metadata: &Metadata) -> Id {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino(), metadata.created().ok())
}

#[cfg(not(unix))]
fn id(path: &Path, _: &Metadata) -> Id {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// A file or a pipe that has appeared.
pub(super) struct Found {
    pub(super) path: PathBuf,
    /// Standard input has none.
    id: Option<Id>,
    /// Whether the user gave it by name, and not by its directory.
    pub(super) named: bool,
    /// Whether it can be read only once, as a pipe can.
    pub(super) stream: bool,
}

impl Found {
    fn new(path: PathBuf, metadata: &Metadata, named: bool) -> Self {
        Self { id: Some(id(&path, metadata)), path, named, stream: !metadata.is_file() }
    }

    /// Whether it counts as a log even if it holds no record.
    pub(super) fn is_log(&self) -> bool {
        self.named || has_log_name(&self.path)
    }
}

/// A path that a user gave, which may appear late.
struct Given {
    path: PathBuf,
    exists: bool,
    /// The files that have been under it, if it is a directory.
    files: Option<FxHashSet<Option<Id>>>,
}

#[derive(Default)]
pub(super) struct Paths {
    given: Vec<Given>,
    /// The paths that are being read.
    followed: BTreeSet<PathBuf>,
    /// The names that files were given while they were being read.
    renamed: BTreeSet<PathBuf>,
    logs: FxHashSet<Option<Id>>,
    /// The links under directories that lead nowhere.
    pub(super) dangling: Vec<PathBuf>,
}

impl Paths {
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let given = |path: &PathBuf| Given { path: path.clone(), exists: false, files: None };
        Self { given: paths.iter().map(given).collect(), ..Self::default() }
    }

    /// The files that are not being read yet, under any of their names.
    pub(super) fn discover(&mut self) -> Result<Vec<Found>, Error> {
        let mut found = vec![];
        self.dangling.clear();
        for Given { path, exists, files } in &mut self.given {
            match fs::metadata(&path) {
                _ if path == Path::new("-") => {
                    found.push(Found { path: path.clone(), id: None, named: true, stream: true });
                }
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(Error::io(name(path))(error)),
                Ok(metadata) if metadata.is_dir() => {
                    let under = files_under(path, &mut self.dangling)?;
                    files.get_or_insert_default().extend(under.iter().map(|it| it.id.to_owned()));
                    found.extend(under);
                }
                Ok(metadata) => found.push(Found::new(path.clone(), &metadata, true)),
            }
            *exists = true;
        }
        let renamed =
            |path: &PathBuf| Some(Found::new(path.clone(), &path.metadata().ok()?, false));
        found.extend(self.renamed.iter().filter_map(renamed));
        // Of a file's names, the one that is being read counts, and then one that the user gave.
        tiny_sort::stable::sort_by_key(&mut found, |it| {
            (!self.followed.contains(&it.path), !it.named, !it.is_log())
        });
        let mut ids = FxHashSet::default();
        found.retain(|it| ids.insert(it.id.to_owned()) && self.followed.insert(it.path.clone()));
        if let Some(pipe) = found.iter().find(|it| it.stream && !it.named) {
            let why = "a pipe is read only if it is given by name";
            return Err(Error::Input(format!("{}: {why}", name(&pipe.path))));
        }
        Ok(found)
    }

    /// Notes that a file counts as a log.
    pub(super) fn admit(&mut self, log: &Found) {
        self.logs.insert(log.id.to_owned());
    }

    /// Notes that a file is no longer at its path, so that both are looked for again.
    pub(super) fn release(&mut self, file: &Found) {
        self.followed.remove(&file.path);
        let folder = file.path.parent().filter(|folder| *folder != Path::new(""));
        let beside = fs::read_dir(folder.unwrap_or(Path::new("."))).into_iter().flatten().flatten();
        let beside = beside.map(|entry| file.path.with_file_name(entry.file_name()));
        let is_same =
            |path: &PathBuf| path.metadata().is_ok_and(|it| Some(id(path, &it)) == file.id);
        self.renamed.extend(beside.filter(is_same));
    }

    /// Whether another log could still appear.
    pub(super) fn may_grow(&self) -> bool {
        self.given.iter().any(|given| !given.exists || given.files.is_some())
    }

    /// The first path that should give a log, and has not.
    pub(super) fn absent(&self) -> Option<Error> {
        let given = self.given.iter().find_map(|given| match &given.files {
            None if !given.exists => Some((&given.path, "no such file or directory")),
            Some(files) if files.is_disjoint(&self.logs) => {
                Some((&given.path, "no logs in this directory"))
            }
            _ => None,
        });
        let is_log = |link: &&PathBuf| {
            has_log_name(link) || fs::read_link(link).is_ok_and(|target| has_log_name(&target))
        };
        let link = self.dangling.iter().find(is_log).map(|link| (link, "this link leads nowhere"));
        link.or(given).map(|(path, why)| Error::Input(format!("{}: {why}", name(path))))
    }
}

fn files_under(directory: &Path, dangling: &mut Vec<PathBuf>) -> Result<Vec<Found>, Error> {
    let mut files = vec![];
    for entry in WalkDir::new(directory).follow_links(true).sort_by_file_name() {
        match entry.map(|entry| entry.into_path()) {
            Ok(path) => {
                let is_read = |it: &Metadata| it.is_file() || is_pipe(it) && has_log_name(&path);
                // Running nodes remove files.
                if let Some(metadata) = path.metadata().ok().filter(is_read) {
                    files.push(Found::new(path, &metadata, false));
                }
            }
            // What a loop leads to has been found already.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                let error = error.into_io_error().unwrap_or_else(|| io::Error::other("a loop"));
                if path.is_symlink() && !path.exists() {
                    dangling.push(path);
                } else if error.kind() != ErrorKind::NotFound {
                    return Err(Error::io(name(&path))(error));
                }
            }
        }
    }
    Ok(files)
}

#[cfg(unix)]
fn is_pipe(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_pipe(_: &Metadata) -> bool {
    false
}
