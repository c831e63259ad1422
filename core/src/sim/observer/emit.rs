//! Writes the logs of a simulated run.

use std::fs;
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::digest::Digest;
use crate::trace::Logs;
use crate::{Error, files, text};

/// Lists the digests of the logs that were written to its folder, since a log can have any form.
const MANIFEST: &str = ".stepwell-logs";
/// A log with this in its first line needs no entry there.
const MARK: &str = "simulated by Stepwell";

/// Writes `logs` into `folder`, unless it holds logs that would then pass for this run's, or they
/// would replace a file that Stepwell did not write.
pub(crate) fn write(folder: &Path, logs: &Logs) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let path = entry.map_err(Error::io(folder))?.path();
        let alike = |name: &String| Path::new(name).extension() == path.extension();
        let own = path.file_name().and_then(|name| logs.get(name.to_str()?)).is_some();
        let own = own || path.ends_with(MANIFEST);
        if !own && (logs.is_empty() || logs.keys().any(alike)) && path.is_file() {
            let path = text::path(&path);
            return Err(Error::Input(format!(
                "{path} is not of this run: emit logs to an empty folder"
            )));
        }
    }
    claim(folder, logs)?;
    logs.iter().try_for_each(|(name, log)| files::write(&folder.join(name), log.as_bytes()))
}

/// Refuses if a log would replace a user's file, and otherwise enters the logs in the manifest.
fn claim(folder: &Path, logs: &Logs) -> Result<(), Error> {
    let read = |path: &Path| {
        let bytes = files::existing(path, u64::MAX)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    };
    let entry = |log: &str| {
        let marked = log.lines().next().is_some_and(|line| line.contains(MARK));
        (!marked).then(|| Digest::of_text(log).to_string())
    };
    let manifest = folder.join(MANIFEST);
    let listed = read(&manifest)?.unwrap_or_default();
    let listed = FxHashSet::from_iter(listed.lines());
    let mut entries = String::new();
    for (name, log) in logs {
        let path = folder.join(name);
        let old = read(&path)?.filter(|old| old != log).and_then(|old| entry(&old));
        if old.as_ref().is_some_and(|old| !listed.contains(&**old)) {
            return Err(Error::Input(format!(
                "{} is not a log as Stepwell wrote it, so it is not replaced: emit logs to an \
                 empty folder",
                text::path(&path)
            )));
        }
        // The old log stays listed, in case this job is killed before it has replaced it.
        entries.extend(old.into_iter().chain(entry(log)).map(|digest| digest + "\n"));
    }
    if entries.is_empty() { Ok(()) } else { files::write(&manifest, entries.as_bytes()) }
}
