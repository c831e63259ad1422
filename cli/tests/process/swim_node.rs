//! Real SWIM nodes on loopback.
#![cfg(all(unix, feature = "swim-node"))]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::net::UdpSocket;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::{Finished, Sandbox};

const FAST: &str = "--set period=200ms --set timeout=100ms --set max_health=2 \
    --set max_suspicion_factor=2 --set reconnect_interval=400ms --set exchange_interval=1s";

/// A process, all of whose lives print to one file.
struct Node {
    child: Child,
    address: String,
    log: PathBuf,
}

/// Waits for a condition and not for a time, so that a busy machine only makes the test slower.
fn until<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    for _ in 0..3_000 {
        match found() {
            Some(found) => return found,
            None => sleep(Duration::from_millis(20)),
        }
    }
    panic!("it never happened that {what}");
}

impl Node {
    fn start(sandbox: &Sandbox, name: &str, arguments: &str) -> Self {
        let log = sandbox.0.path().join(format!("{name}.log"));
        let out = File::options().create(true).append(true).open(&log).unwrap();
        let earlier = out.metadata().unwrap().len() as usize;
        let cluster = sandbox.0.path().file_name().unwrap().display();
        let mut command =
            sandbox.command(&format!("swim-node --cluster {cluster} {FAST} {arguments}"));
        let mut node =
            Self { child: command.stdout(out).spawn().unwrap(), address: String::new(), log };
        node.address = until("it listens", || {
            assert_eq!(node.child.try_wait().unwrap(), None);
            let text = node.output();
            Some(text[earlier..].split_once('\n')?.0.strip_prefix("listening on ")?.to_owned())
        });
        node
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The kind of its last record of each member, in its last life.
    fn view(&self) -> BTreeMap<String, Value> {
        let (text, mut view) = (self.output(), BTreeMap::new());
        let records = text.lines().filter_map(|line| line.strip_prefix("SWIM_TRACE "));
        for record in records.filter_map(|record| record.parse::<Value>().ok()) {
            if let Some(member) = record["member"].as_str() {
                view.insert(member.to_owned(), record["kind"].clone());
            } else if record["kind"] == "start" {
                view.clear();
            }
        }
        view
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Gives a socket that keeps its port from other programs, and answers nothing.
    fn kill(&mut self) -> UdpSocket {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        UdpSocket::bind(&self.address).unwrap()
    }

    fn leave(&mut self, signal: &str) -> UdpSocket {
        self.signal(signal);
        assert!(until("it exits", || self.child.try_wait().unwrap()).success());
        UdpSocket::bind(&self.address).unwrap()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Waits until these nodes hold each other Alive, and no other member live.
fn converge(what: &str, nodes: &[Node]) {
    let agrees = |node: &Node| {
        let mut view = node.view();
        let mut others = nodes.iter().filter(|other| other.address != node.address);
        others.all(|other| view.remove(&other.address).is_some_and(|kind| kind == "alive"))
            && view.values().all(|kind| kind == "dead")
    };
    until(what, || nodes.iter().all(agrees).then_some(()));
}

#[test]
fn five_processes_converge_after_a_kill_a_pause_and_a_restart_and_their_logs_are_valid() {
    let sandbox = Sandbox::new();
    let mut nodes = vec![Node::start(&sandbox, "0", "--bind 127.0.0.1:0")];
    let join = format!("--join {}", nodes[0].address);
    nodes.extend(
        ["1", "2", "3", "4"]
            .map(|name| Node::start(&sandbox, name, &format!("--bind 127.0.0.1:0 {join}"))),
    );
    converge("all join", &nodes);

    let mut ports = vec![nodes[4].kill()];
    nodes[3].signal("STOP");
    converge("the killed and the paused are held Dead", &nodes[..3]);
    nodes[3].signal("CONT");
    converge("the paused comes back", &nodes[..4]);

    let port = nodes[2].kill();
    let dead = || nodes[0].view().remove(&nodes[2].address).filter(|kind| kind == "dead");
    until("the next to restart is held Dead", dead);
    drop(port);
    nodes[2] = Node::start(&sandbox, "2", &format!("--bind {} {join}", nodes[2].address));
    converge("the restarted comes back", &nodes[..4]);

    ports.extend(nodes[..4].iter_mut().map(|node| node.leave("TERM")));
    let validated = sandbox.run("validate-trace --protocol swim --participants 5 --wait-ms 0 .");
    assert_eq!(validated.status, 0, "{}", validated.out);
    assert!(validated.out.contains("5 nodes with 6 starts; 2 had no end"), "{}", validated.out);
    assert!(!validated.out.contains("not exercised"), "{}", validated.out);
    #[cfg(feature = "schema")]
    assert_eq!(sandbox.run("check-schema --protocol swim .").status, 0);
}

#[test]
fn a_node_prints_changes_counts_junk_and_tells_others_that_it_leaves() {
    let sandbox = Sandbox::new();
    let mut seed =
        Node::start(&sandbox, "seed", "--bind 127.0.0.1:0 --generation 7 --trace seed.jsonl");
    let junk = UdpSocket::bind("127.0.0.1:0").unwrap();
    junk.send_to(b"hello", &seed.address).unwrap();
    junk.send_to(&[0; 5_000], &seed.address).unwrap();
    let mut joiner =
        Node::start(&sandbox, "joiner", &format!("--bind 127.0.0.1:0 --join {}", seed.address));
    let identity = format!("{}#7", seed.address);
    let printed = |news: String| until(&news, || joiner.output().contains(&news).then_some(()));
    printed(format!("learns that {identity} is Alive"));

    let _port = seed.leave("INT");
    printed(format!("learns that {identity} is Dead"));
    joiner.leave("TERM");
    let out = seed.output();
    assert!(out.contains(" leaves\n") && !out.contains("SWIM_TRACE"), "{out}");
    assert!(out.ends_with("dropped: 0 bad, 1 oversized, 1 foreign\n"), "{out}");
    assert_eq!(sandbox.run("validate-trace --protocol swim --wait-ms 0 .").status, 0);
}

#[test]
fn sigterm_is_heeded_while_nobody_reads_the_output() {
    for (trace, status) in [("--trace a.log", 0), ("", 2)] {
        let (sandbox, seed) = (Sandbox::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let (_unread, mut full) = UnixStream::pair().unwrap();
        full.set_nonblocking(true).unwrap();
        while full.write(&[0]).is_ok() {}
        full.set_nonblocking(false).unwrap();

        let (join, log) = (seed.local_addr().unwrap(), sandbox.0.path().join("a.log"));
        let address = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command =
            sandbox.command(&format!("swim-node --bind {address} --join {join} {trace}"));
        command.stdout(OwnedFd::from(full.try_clone().unwrap())).stderr(OwnedFd::from(full));
        let mut node = Node { child: command.spawn().unwrap(), address, log };
        // A packet to a port is refused until it is bound, and by then the handlers are in place.
        seed.connect(&node.address).unwrap();
        seed.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
        until("it listens", || match seed.send(b"hello").and_then(|_| seed.recv(&mut [0])) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => None,
            _ => Some(()),
        });

        node.signal("TERM");
        assert_eq!(until("it exits", || node.child.try_wait().unwrap()).code(), Some(status));
        assert!(trace.is_empty() || node.output().ends_with("\"kind\":\"end\"}\n"));
    }
}

#[test]
fn a_node_that_cannot_run_exits_with_2_and_names_the_cause() {
    let (sandbox, taken) = (Sandbox::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let taken = taken.local_addr().unwrap().to_string();
    for (arguments, cause) in [
        (&*taken, "in use"),
        ("127.0.0.1", "not a usable HOST:PORT"),
        ("127.0.0.1:0 --set period", "KEY=VALUE"),
        ("127.0.0.1:0 --set perod=1s", "unknown field `perod`"),
        ("127.0.0.1:0 --set period=1", "a duration"),
        ("127.0.0.1:0 --set period=100ms", "below the period"),
        ("127.0.0.1:0 --set seeds=2", "use --join"),
        ("127.0.0.1:0 --trace no/such.log", "no/such.log"),
    ] {
        let Finished { status, out, err } = sandbox.run(&format!("swim-node --bind {arguments}"));
        assert!(status == 2 && out.is_empty() && err.contains(cause), "{arguments}: {out}{err}");
    }
}
