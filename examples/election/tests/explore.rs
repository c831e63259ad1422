use stepwell_core::explore::Search;

#[test]
fn no_order_gives_a_term_two_leaders() {
    election::election().explore(Search::nodes(3).restarts(1));
}
