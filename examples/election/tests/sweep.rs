use stepwell_core::sim::Test;

#[test]
fn no_term_has_two_leaders() {
    Test::new(&election::election()).seeds(0..10_000).run();
}
