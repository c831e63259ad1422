//! Writes files so that a reader sees all of one or none of it.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

use crate::Error;

/// Creates or replaces a file atomically, and creates its folder.
///
/// A link or a device, such as `/dev/stdout`, is written through and not replaced.
pub fn write(path: &Path, content: &[u8]) -> Result<(), Error> {
    let attempt = || {
        if fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(path, content);
        }
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        let folder = folder.unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = temporary(folder)?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    attempt().map_err(Error::io(path))
}

/// A hidden file to be renamed once it is whole, with the permissions of any new file.
pub(crate) fn temporary(folder: &Path) -> io::Result<NamedTempFile> {
    Builder::new().make_in(folder, |path| fs::File::create_new(path))
}

/// A name with nothing in it that a file system or a shell would act on.
pub(crate) fn safe_name(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    name.chars().take(120).map(safe).collect()
}
