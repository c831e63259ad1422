//! Writes files so that a reader sees all of one or none of it, and no user's file is lost.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{self, Component, Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::Error;

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Creates or replaces a file atomically, and creates its folder. A link stays, and leads to it.
///
/// A [stream](is_stream) is only written to.
pub fn write(path: &Path, content: &[u8]) -> Result<(), Error> {
    let attempt = || {
        let target = resolve(path);
        // Only a loop of links ends in one, and to open it gives the error.
        if is_stream(&target) || target.is_symlink() {
            return append(&target, content);
        }
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let mut file = temporary(folder)?;
        file.write_all(content)?;
        file.persist(&target).map(drop).map_err(|failed| failed.error)
    };
    attempt().map_err(Error::io(path))
}

fn append(path: &Path, content: &[u8]) -> io::Result<()> {
    // A standard stream that is opened anew has an offset of its own, and overwrites other output.
    let mut stream: Box<dyn Write> = if is_same(path, "/dev/stdout") {
        Box::new(io::stdout())
    } else if is_same(path, "/dev/stderr") {
        Box::new(io::stderr())
    } else {
        Box::new(File::options().append(true).open(path)?)
    };
    match stream.write_all(content).and_then(|()| stream.flush()) {
        // Its reader has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// The first `limit` bytes of the file that [`write()`] would replace, if there is one.
pub fn existing(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Error> {
    if path.to_string_lossy().ends_with(path::is_separator) {
        return Err(Error::io(path)(ErrorKind::IsADirectory.into()));
    }
    let target = resolve(path);
    if !target.exists() || is_stream(&target) {
        return Ok(None);
    }
    let mut start = vec![];
    let read = File::open(target).and_then(|file| file.take(limit).read_to_end(&mut start));
    read.map(|_| Some(start)).map_err(Error::io(path))
}

/// Removes the file that a path leads to, and leaves any link to it.
pub fn remove(path: &Path) -> Result<(), Error> {
    let target = resolve(path);
    // Where its folder forbids that, at least what it says must go.
    let empty = |_: &_| drop(File::create(&target));
    fs::remove_file(&target).inspect_err(empty).map_err(Error::io(path))
}

/// Whether a path leads to a device, a pipe, or a file that this process was given open, as
/// `/dev/stdout` and `/dev/fd/3` do.
pub fn is_stream(path: &Path) -> bool {
    let path = &resolve(path);
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
        || is_descriptor(path)
        || is_same(path, "/dev/stdout")
        || is_same(path, "/dev/stderr")
}

fn is_descriptor(resolved: &Path) -> bool {
    let folder = resolved.parent().unwrap_or(resolved);
    folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
}

#[cfg(unix)]
fn is_same(path: &Path, other: &str) -> bool {
    use std::os::unix::fs::MetadataExt;
    let inode = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    inode(path).is_some_and(|own| Some(own) == inode(Path::new(other)))
}

#[cfg(not(unix))]
fn is_same(_: &Path, _: &str) -> bool {
    false
}

/// The absolute path that a path's links lead to, whether or not a file is there yet.
pub fn resolve(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut links = MAX_LINKS;
    follow(PathBuf::new(), &path, &mut links)
}

fn follow(mut at: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = at.pop(),
            _ => at.push(part),
        }
        // A link under /proc leads to an open file, and not to the name that it shows.
        if *links > 0
            && !at.starts_with("/proc")
            && let Ok(target) = fs::read_link(&at)
        {
            *links -= 1;
            at.pop();
            at = follow(at, &target, links);
        }
    }
    at
}

/// A hidden file to be renamed once it is whole, with the permissions of any new file.
pub(crate) fn temporary(folder: &Path) -> io::Result<NamedTempFile> {
    Builder::new().make_in(folder, |path| File::create_new(path))
}

/// A name with nothing in it that a file system or a shell would act on.
pub(crate) fn safe_name(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    name.chars().take(120).map(safe).collect()
}
