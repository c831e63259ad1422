//! Restarts, kills, and logs that are missing, mixed or cut short.

use super::{log, replay, run, verdict};

const IDLE: &str = "start; end";

fn of(logs: &[&str]) -> String {
    verdict(&replay(logs.iter().copied(), None))
}

#[test]
fn a_restart_under_the_same_identity_outranks_its_earlier_life() {
    let a = "start; raise 1 peer=b; start; raise 2 heard=1 peer=b; end";
    let b = "start; suspect a 0; alive a 1; alive a 2; end";
    assert_eq!(run(&[a, b]), "valid");

    // Lives are ordered by their numbers, wherever their lines are.
    let a = log("a", a);
    let reversed = a.lines().rev().collect::<Vec<_>>().join("\n");
    let (first, second) = a.split_at(a.find(r#"{"incarnation":1"#).unwrap() - "SWIM_TRACE ".len());
    assert_eq!(of(&[&reversed, &log("b", b)]), "valid");
    assert_eq!(of(&[second, &log("b", b), first]), "valid");
}

#[test]
fn a_restart_begins_with_an_empty_view_and_a_new_clock() {
    assert_eq!(run(&["start; suspect b 0 @50; start; alive b 0 @1", IDLE]), "valid");
    let a = "start; suspect b 0; start; dead b 0 timer=true @9";
    assert_eq!(run(&[a, IDLE]), "invalid justified-death 0:4");
}

#[test]
fn what_a_log_with_no_end_may_lack_makes_the_run_incomplete() {
    let a = "start; alive b 1 peer=b; end";
    assert_eq!(run(&[a, "start"]), "incomplete justified-incarnation 0:2");
    assert_eq!(run(&[a, IDLE]), "invalid justified-incarnation 0:2");
    // No record of c could raise b's incarnation.
    assert_eq!(run(&[a, IDLE, "start"]), "invalid justified-incarnation 0:2");
}

#[test]
fn the_logs_of_only_some_nodes_are_never_valid() {
    assert_eq!(run(&["start; alive c 0; end", IDLE]), "incomplete scenario 0:2");
    assert_eq!(run(&["start; alive b 0 peer=c; end", IDLE]), "incomplete scenario 0:2");
    assert_eq!(run(&["start; alive b2 0; end", IDLE]), "incomplete scenario 0:2");
    let fault = "start; suspect a 0; alive a 0";
    assert_eq!(run(&["start; alive c 0", fault]), "invalid monotonic-view 1:3");
}

#[test]
fn the_number_of_participants_is_checked() {
    let logs = [log("a", "start; alive ghost 0; end"), log("b", IDLE)];
    let with = |participants| verdict(&replay(logs.iter().map(String::as_str), Some(participants)));
    assert_eq!(with(1), "invalid scenario 1:1");
    assert_eq!(with(2), "invalid justified-incarnation 0:2");
    assert_eq!(with(3), "incomplete scenario");
}

#[test]
fn a_life_is_numbered_from_its_start_to_its_end() {
    for (a, expected) in [
        ("start; leave sequence=2", "incomplete sequence 0:2"),
        ("leave sequence=5", "incomplete sequence 0:1"),
        ("start; leave; end sequence=1", "invalid sequence 0:3"),
        ("start; end; start life=1", "invalid sequence 0:3"),
        ("leave", "invalid start 0:1"),
        ("start; start life=1 sequence=1", "invalid start 0:2"),
        ("start; end; leave", "invalid end 0:3"),
        ("start @5; leave @4", "invalid clock 0:2"),
        ("start; suspect a 0; raise 1", "invalid identity 0:2"),
        ("start identity=b", "invalid identity 1:1"),
    ] {
        assert_eq!(run(&[a, IDLE]), expected, "{a}");
    }
}

#[test]
fn nothing_after_a_gap_is_held_against_a_node() {
    let a = "start; alive b 0; dead b 0 timer=true sequence=3 @9; start; raise 4 heard=3";
    assert_eq!(run(&[a, IDLE]), "incomplete sequence 0:3");
}

#[test]
fn a_life_may_break_off_at_any_byte_of_a_record() {
    let (a, b) = (log("a", "start; alive b 0; start; alive b 0; end"), log("b", IDLE));
    let lines: Vec<_> = a.split_inclusive('\n').collect();
    for length in "SWIM_TRACE ".len()..lines[1].len() {
        let (torn, whole) = (&lines[1][..length], length + 1 == lines[1].len());
        for next in ["\n".to_owned(), lines[2..].concat(), format!("\n{}", lines[2..].concat())] {
            let validated = replay([&*format!("{}{torn}{next}", lines[0]), &b], None);
            assert_eq!(verdict(&validated), "valid", "{torn}{next}");
            assert_eq!(validated.warnings.is_empty(), whole, "{torn}{next}");
        }
    }
}

#[test]
fn the_next_life_may_begin_with_other_words_on_the_line_of_a_torn_record() {
    let (a, b) = (log("a", "start; alive b 0; start; end"), log("b", IDLE));
    let lines: Vec<_> = a.split_inclusive('\n').collect();
    for length in "SWIM_TRACE {".len()..lines[1].len() {
        let a = [lines[0], &lines[1][..length], "listening on a\n", lines[2], lines[3]].concat();
        assert_eq!(of(&[&a, &b]), "valid", "{a}");
    }
}

#[test]
fn a_kill_excuses_one_torn_record_and_no_more() {
    let b = log("b", "start");
    let tear = |script, whole: usize, length| {
        let a = log("a", script);
        let torn = a.lines().skip(whole).map(|line| &line[..(line.len() - 1).min(length)]);
        of(&[&String::from_iter(a.lines().take(whole).chain(torn).flat_map(|it| [it, "\n"])), &b])
    };
    assert_eq!(tear("start; dead b 0", 1, 999), "valid");
    assert_eq!(tear("start; dead b 0; end", 1, 999), "invalid record 0:2");
    assert_eq!(tear("start; end; dead b 0", 2, 999), "invalid record 0:3");
    // A life may also be killed in its start record.
    assert_eq!(tear("start; end; start", 2, 999), "valid");
    assert_eq!(tear("start; dead b 0; end", 0, 12), "invalid record 0:1");
}

#[test]
fn a_suspicion_counts_from_the_first_time_that_it_is_logged() {
    let a = "start; suspect b 0 @2; suspect b 0 @5; dead b 0 timer=true @7";
    assert_eq!(run(&[a, IDLE]), "valid");
    assert_eq!(run(&[&a.replace("@2", "@4"), IDLE]), "invalid justified-death 0:4");
}

#[test]
fn a_timer_may_repeat_a_verdict_that_was_heard() {
    let c = "start; suspect b 0; dead b 0 timer=true @4; end";
    let a = "start; suspect b 0; dead b 0 peer=c @3; dead b 0 timer=true @4; end";
    assert_eq!(run(&[a, IDLE, c]), "valid");
}

#[test]
fn a_whole_record_counts_once_although_the_next_life_shares_its_line() {
    let a = log("a", "start; suspect b 0; alive b 0; start")
        .replace("}\nSWIM_TRACE {\"format", "}SWIM_TRACE {\"format");
    assert_eq!(a.lines().count(), 3);
    assert_eq!(of(&[&a, &log("b", IDLE)]), "invalid monotonic-view 0:3");
}

#[test]
fn a_record_that_breaks_off_in_the_middle_of_a_life_is_invalid() {
    let a = log("a", "start; leave; end")
        .replace(r#""leave","life":1,"node":"a","sequence":1,"time_us":0}"#, "");
    assert_eq!(of(&[&a]), "invalid record 0:2");
    assert_eq!(of(&["SWIM_TRACE {\n"]), "incomplete record 0:1");
}

#[test]
fn a_whole_record_counts_whatever_follows_it() {
    let a = log("a", "start; suspect b 0; alive b 0");
    for words in [" thread=main", "#033[0m", " span={", " span={id}", "}"] {
        let a = format!("{}{words}", a.trim_end());
        assert_eq!(of(&[&a, &log("b", IDLE)]), "invalid monotonic-view 0:3", "{words}");
    }
}
