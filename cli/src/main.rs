//! The `stepwell` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    stepwell::App::built_in().main()
}
