use election::trace::{Record, Writer};
use stepwell_core::validate::InSequence;

fn main() -> std::process::ExitCode {
    stepwell::App::new("election")
        .simulator(election::election().logs(Writer::default()))
        .validator(InSequence::<Record>::default)
        .main()
}
