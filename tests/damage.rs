//! Stores that have gone back in time, or hold something that cannot be read.

use crate::lab::{Lab, ONE_FLOAT, eventually};
use crate::postgres::Server;

/// With the studies `s` and `other`, of four trials each, after `sql` has been at the store.
fn damaged_by(sql: &str) -> Lab {
    let lab = Lab::new("budget = 4", ONE_FLOAT);
    lab.shell("cp s.toml other.toml");
    for name in ["s", "other"] {
        lab.run(&format!("run {name}.toml -- echo {{x}}"), 0);
    }
    let store = rusqlite::Connection::open(lab.path(".krige/store.sqlite")).unwrap();
    store.execute_batch(&format!("PRAGMA locking_mode = EXCLUSIVE; {sql}")).unwrap();
    lab
}

const OF_S: &str = "study = (SELECT uid FROM studies WHERE name = 's')";

#[test]
fn a_store_with_gaps_in_its_ids_opens_and_goes_on() {
    let lab = damaged_by(&format!("DELETE FROM trials WHERE id IN (1, 3) AND {OF_S}"));
    assert_eq!(lab.states(), ["lost", "completed", "lost", "completed"]);
    lab.write("s.jsonl", &lab.run("backup s", 0).stdout);
    for line in
        ["status s", "export s --format csv", "report s", "restore s.jsonl --dir copy", "run s.toml -- echo {x}"]
    {
        lab.run(line, 0);
    }
    assert_eq!(lab.states()[3..], ["completed"; 3]);
}

#[test]
fn a_study_whose_settings_cannot_be_read_affects_no_other_and_can_be_mended() {
    let lab = damaged_by("UPDATE studies SET spec = replace(spec, 'minimize', 'shrink') WHERE name = 's'");
    lab.run("best other", 0);
    let list = lab.run("list", 0);
    assert_eq!(list.stdout.lines().count(), 3);
    list.says("study `s` cannot be read from the store: objectives.loss: unknown value `shrink`");
    lab.run("run s.toml -- echo {x}", 1).says("cannot be read");
    lab.run("update s.toml", 0);
    assert_eq!(lab.states(), ["completed"; 4]);
}

#[test]
fn a_study_whose_trials_cannot_be_read_affects_no_other_and_can_be_removed() {
    let lab = damaged_by(&format!("UPDATE trials SET attempts = '[' WHERE id = 2 AND {OF_S}"));
    lab.run("best other", 0);
    lab.run("delete s", 1).says("cannot be read");
    lab.run("delete s --no-backup", 0);
    lab.run("create s.toml", 0).says("created");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn after_a_lagging_replica_is_promoted_every_study_goes_on_from_what_it_has() {
    let (lab, server) = (Lab::new("", ONE_FLOAT), Server::start());
    let coordinator = lab.serve(&format!("serve --store {}", server.url()));
    lab.shell("cp s.toml idle.toml");
    let add_two = || ["s", "idle"].map(|name| lab.run(&format!("run {name}.toml --max-trials 2 -- echo {{x}}"), 0));
    add_two();
    let replica = server.replica();
    add_two();
    server.promote(replica);
    add_two();
    let ids = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM krige.trials GROUP BY study";
    assert_eq!(server.sql(ids), "1 2 3 4\n1 2 3 4");
    eventually("a new term", || (coordinator.log().matches("leading").count() > 1).then_some(()));
}
