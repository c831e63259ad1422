//! Tells one build of a program from another.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read};
use std::path::Path;

use rustc_hash::FxHasher;

use crate::Error;

/// A hash of the running executable. No version or source hash of ours could cover a user's nodes.
pub(crate) fn identity() -> Result<String, Error> {
    // This is the file that runs, even after another has been installed over it.
    let path = match cfg!(target_os = "linux") {
        true => Ok("/proc/self/exe".into()),
        false => std::env::current_exe(),
    };
    path.and_then(|path| hash(&path)).map_err(|error| {
        Error::Input(format!("a shard reads its own executable to name its build: {error}"))
    })
}

fn hash(path: &Path) -> io::Result<String> {
    let (file, mut hasher, mut block) = (File::open(path)?, FxHasher::default(), vec![]);
    // Whole blocks, so that the hash does not depend on how much each read gives.
    while (&file).take(1 << 16).read_to_end(&mut block)? > 0 {
        hasher.write(&block);
        block.clear();
    }
    Ok(format!("{:016x}", hasher.finish()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_changed_byte_changes_the_hash() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let places = [0, 1, 8, 65_535, 65_536, 131_072, 149_999];
        let changed = |at| {
            let mut bytes = vec![0; 150_000];
            bytes[at] = 1;
            std::fs::write(&file, bytes).unwrap();
            hash(file.path()).unwrap()
        };
        assert_eq!(BTreeSet::from(places.map(changed)).len(), places.len());
        assert_eq!(changed(8), changed(8));
    }
}
