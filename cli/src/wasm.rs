//! `--wasm`: a module and a workload, in place of one of the program's own protocols.

use std::path::{Path, PathBuf};

use stepwell_core::Error;
use stepwell_core::sim::Protocol;
use stepwell_core::text::{self, unknown};

const WORKLOADS: [&str; 4] = ["echo", "broadcast", "lin-kv", "membership"];

pub(crate) fn load(module: &Path, workload: &str) -> Result<Protocol, Error> {
    match WORKLOADS.contains(&workload) {
        true => compile(module, workload),
        false => Err(Error::Input(unknown("workload", workload, WORKLOADS))),
    }
}

/// The protocol of a repro that names a module. `rebuilt` takes that module's place.
pub(crate) fn for_repro(
    repro: &Path,
    protocol: &str,
    named: Option<String>,
    rebuilt: Option<&Path>,
) -> Result<Option<Protocol>, Error> {
    let in_file = |why: String| Error::Input(format!("{}: {why}", text::path(repro)));
    let module = match (named.map(PathBuf::from), rebuilt) {
        (None, None) => return Ok(None),
        (None, Some(_)) => return Err(in_file("it is no repro of a module".to_owned())),
        (Some(_), Some(rebuilt)) => rebuilt.to_owned(),
        (Some(named), None) if named.exists() || !cfg!(feature = "wasm") => named,
        (Some(named), None) => {
            let named = text::path(&named);
            return Err(in_file(format!("its module {named} is not here; name it with --wasm")));
        }
    };
    load(&module, if protocol == "swim" { "membership" } else { protocol }).map(Some)
}

#[cfg(feature = "wasm")]
fn compile(module: &Path, workload: &str) -> Result<Protocol, Error> {
    let program = stepwell_wasm::Program::load(module)?;
    Ok(match workload {
        "echo" => program.echo().into(),
        "broadcast" => program.broadcast().into(),
        "lin-kv" => program.lin_kv().into(),
        _ => program.membership().into(),
    })
}

#[cfg(not(feature = "wasm"))]
fn compile(_: &Path, _: &str) -> Result<Protocol, Error> {
    Err(Error::Input(
        "this build cannot run modules. Use a release archive, or add `--features wasm` to \
         `cargo install` or `cargo build`"
            .to_owned(),
    ))
}
