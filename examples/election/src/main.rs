fn main() -> std::process::ExitCode {
    stepwell::App::new("election").simulator(election::election().logs("ELECTION_TRACE")).main()
}
