//! One directory on a file system that several hosts share, and whose locks do not span them.

use rustix::process::Signal;

use crate::crew::{Crew, lab_with};
use crate::lab::{Lab, ONE_FLOAT};

const SERVE: &str = "serve --listen 127.0.0.1:0";

#[test]
#[ignore = "needs user namespaces"]
fn another_hosts_fresh_claim_is_never_overridden_and_a_clean_exit_frees_it_at_once() {
    let lab = Lab::new("", ONE_FLOAT);
    let owner = lab.start_on("one", SERVE);
    owner.says("serving at");
    let record = lab.read(".krige/connection.json");
    // It listens on its own loopback, so from elsewhere it cannot be reached.
    let create = lab.start_on("two", "create s.toml");
    lab.start_on("three", SERVE).exits(1).says("a coordinator on one owns");
    create.exits(1).says("--listen 0.0.0.0");
    assert_eq!(lab.read(".krige/connection.json"), record);
    owner.signal(Signal::TERM);
    owner.exits(0);
    lab.start_on("two", "create s.toml").exits(0);
    assert!(lab.path(".krige/store.sqlite").exists());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_frozen_owner_is_taken_over_and_does_no_harm_when_it_wakes() {
    let lab = lab_with(900, "12s");
    lab.run("create s.toml", 0);
    let (frozen, mut crew) = (lab.start_on("one", SERVE), Crew::new(&lab));
    frozen.says("serving at");
    lab.shell("cp .krige/connection.json one.json");
    crew.hire(&[], "--connect .krige/connection.json").hire(&[], "--connect .krige/connection.json");
    crew.advance(100);
    frozen.signal(Signal::STOP);
    let [two, three] = ["two", "three"].map(|host| lab.start_on(host, SERVE));
    crew.advance(100);
    // A call that waits at its door as it wakes must not be served.
    let late = lab.start("ask s --connect one.json");
    frozen.signal(Signal::CONT);
    frozen.exits(1).says("another coordinator has taken over");
    late.exits(1);
    assert_eq!([&two, &three].iter().filter(|rival| rival.log().contains("serving at")).count(), 1);
    let export = || crate::lab::json_lines(&lab.run("export s --connect .krige/connection.json", 0).stdout);
    assert_eq!(crew.audit(900, export), 0);
    assert!(!lab.path(".krige/store.sqlite").exists());
}
