fn main() -> std::process::ExitCode {
    stepwell::App::new("raft-store").simulator(raft_store::raft()).main()
}
