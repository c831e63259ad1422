#[test]
fn the_store_holds_to_its_properties() {
    raft_store::raft().test();
}
