//! Several coordinators on one PostgreSQL database.

use rustix::process::Signal;

use crate::crew::{Crew, lab_with};
use crate::lab::{GATED, Lab, ONE_FLOAT, Process, json_lines};
use crate::operations::get;
use crate::postgres::{PASSWORD, Server};

fn serve(lab: &Lab, server: &Server, dir: &str, role: &str) -> Process {
    let coordinator = lab.start(&format!("KRIGE_STORE={} serve --dir {dir}", server.url()));
    coordinator.says(role);
    coordinator
}

#[test]
#[ignore = "needs PostgreSQL"]
fn workers_that_knew_only_the_first_leader_follow_each_successor() {
    let (lab, server) = (lab_with(800, "12s"), Server::start());
    let (first, mut crew) = (serve(&lab, &server, ".krige", "leading"), Crew::new(&lab));
    lab.run("create s.toml", 0);
    let connection = lab.connection();
    crew.hire(&[], "").hire(&[], &format!("KRIGE_ADDRESS={} KRIGE_TOKEN={}", connection.address, connection.token));
    crew.advance(20);
    let second = serve(&lab, &server, "two", "standing by");
    crew.advance(150);
    assert!(!first.killed().contains(PASSWORD));
    second.says("leading");
    let third = serve(&lab, &server, "three", "standing by");
    crew.advance(150);
    second.signal(Signal::TERM);
    second.exits(0);
    third.says("leading");
    assert_eq!(crew.audit(800, || json_lines(&lab.run("export s --dir three", 0).stdout)), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_leader_that_wakes_after_its_successor_stands_by() {
    let (lab, server) = (lab_with(800, "12s"), Server::start());
    let (first, second) = (serve(&lab, &server, ".krige", "leading"), serve(&lab, &server, ".krige", "standing by"));
    let (address, mut crew) = (lab.connection().address, Crew::new(&lab));
    lab.run("create s.toml", 0);
    crew.hire(&[], "").hire(&[], "").advance(100);
    first.signal(Signal::STOP);
    second.says("leading");
    crew.advance(100);
    // This request is waiting as it wakes, before it can have heard from the database.
    let probe = std::thread::spawn(move || get(&address, "/readyz", ""));
    std::thread::sleep(std::time::Duration::from_millis(200));
    first.signal(Signal::CONT);
    assert!(probe.join().unwrap().starts_with("HTTP/1.0 503"));
    first.says("standing by");
    assert_eq!(crew.audit(800, || lab.trials()), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_crashes_briefly_or_for_long_loses_nothing() {
    let (lab, server) = (lab_with(800, "12s"), Server::start());
    server.sql("ALTER SYSTEM SET synchronous_commit = off");
    server.sql("SELECT pg_reload_conf()");
    let _coordinators = (serve(&lab, &server, ".krige", "leading"), serve(&lab, &server, ".krige", "standing by"));
    let mut crew = Crew::new(&lab);
    lab.run("create s.toml", 0);
    crew.hire(&[], "").hire(&[], "").advance(100);
    server.crash();
    server.resume();
    crew.advance(100);
    server.crash();
    lab.run("status s", 1).says("has lost its store");
    server.resume();
    assert_eq!(crew.audit(800, || lab.trials()), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_directory_of_a_database_never_starts_a_store_of_its_own() {
    let (lab, server) = (Lab::new("budget = 1", ONE_FLOAT), Server::start());
    lab.run(&format!("serve --store {}", server.url().replace(PASSWORD, "guess")), 1)
        .says("password authentication failed");
    drop(serve(&lab, &server, ".krige", "leading"));
    lab.run("serve", 2).says("last served from PostgreSQL");
    lab.run("create s.toml", 1).says("cannot reach");
    let _coordinator = serve(&lab, &server, ".krige", "leading");
    lab.write("go", "");
    lab.run(&format!("run s.toml -- {GATED}"), 0);
    assert!(!lab.path(".krige/store.sqlite").exists() && server.sql("SELECT state FROM krige.trials") == "completed");
}

/// Two network namespaces, and a cable between them.
struct Network<'a>(&'a Lab, [String; 2]);

impl Drop for Network<'_> {
    fn drop(&mut self) {
        self.0.shell(&format!("ip netns del {}; ip netns del {}", self.1[0], self.1[1]));
    }
}

#[test]
#[ignore = "needs root, iproute2 and PostgreSQL"]
fn a_partition_cuts_off_the_leader_with_some_workers_and_nothing_is_lost() {
    let lab = lab_with(1500, "3s");
    let network = Network(&lab, ["a", "b"].map(|side| format!("krige-{side}-{}", std::process::id())));
    let [a, b] = &network.1;
    lab.shell(&format!(
        "ip netns add {a}; ip netns add {b}; ip -n {a} link add cable type veth peer cable netns {b}
         ip -n {a} addr add 10.0.0.1/24 dev cable; ip -n {b} addr add 10.0.0.2/24 dev cable
         for side in {a} {b}; do ip -n $side link set lo up; ip -n $side link set cable up; done; sleep 1.5"
    ));
    let [in_a, in_b] = [a, b].map(|side| ["ip", "netns", "exec", side]);
    let server = Server::start_under(&in_a, "10.0.0.1");
    let serve =
        |side: &[&str], options: &str| lab.start_under(side, &format!("serve --store {} {options}", server.url()));
    let leader = serve(&in_b, "--dir b --listen 10.0.0.2:7470");
    leader.says("leading");
    let standby = serve(&in_a, "--dir a --listen 10.0.0.1:7470");
    standby.says("with TLS");
    lab.start_under(&in_a, "create s.toml --dir a").exits(0);
    let mut crew = Crew::new(&lab);
    crew.hire(&in_a, "--dir a").hire(&in_b, "--dir b").advance(100);
    // Packets now vanish without an error on either side.
    lab.shell(&format!("for side in {a} {b}; do tc -n $side qdisc add dev cable root pfifo limit 0; done"));
    standby.says("leading");
    crew.advance(300);
    lab.shell(&format!("for side in {a} {b}; do tc -n $side qdisc del dev cable root; done"));
    leader.says("standing by");
    let repeats = crew.audit(1500, || json_lines(&lab.start_under(&in_b, "export s --dir b").exits(0).stdout));
    assert!(repeats <= 2, "only the cut-off worker's trials may run twice");
}
