//! Whole studies moving between stores, and stores that earlier versions wrote.

use crate::lab::{GATED, Lab, ONE_FLOAT};
use crate::postgres::{Server, succeed};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/format-1");
/// A study with trials in every state, as each fixture holds it.
const BACKUP: &str = include_str!("fixtures/format-1/backup.jsonl");

/// Later versions may add keys, but must keep every one of these.
fn assert_holds(found: &serde_json::Value, expected: &serde_json::Value) {
    use serde_json::Value::{Array, Object};
    match (found, expected) {
        (Object(found), Object(expected)) => expected.iter().for_each(|(key, value)| assert_holds(&found[key], value)),
        (Array(found), Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, expected)| assert_holds(found, expected));
        }
        _ => assert_eq!(found, expected),
    }
}

fn assert_whole_and_usable(lab: &Lab) {
    let lines = |text: &str| crate::lab::json_lines(text).into();
    assert_holds(&lines(&lab.run("backup s", 0).stdout), &lines(BACKUP));
    lab.run("release s", 0);
    lab.run("work s -- echo {x}", 0);
    assert_eq!(lab.states().iter().filter(|state| ["queued", "running"].contains(&state.as_str())).count(), 0);
}

#[test]
fn a_store_of_format_1_opens() {
    let lab = Lab::new("", "");
    lab.shell(&format!("mkdir .krige; cp {FIXTURES}/store.sqlite .krige"));
    let _coordinator = lab.serve("serve");
    assert_whole_and_usable(&lab);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_format_1_opens() {
    let (lab, server) = (Lab::new("", ""), Server::start());
    succeed(server.psql().stdin(std::fs::File::open(format!("{FIXTURES}/postgres.sql")).unwrap()));
    let _coordinator = lab.serve(&format!("serve --store {}", server.url()));
    assert_whole_and_usable(&lab);
}

#[test]
fn a_backup_of_format_1_is_restored_even_as_windows_saves_it() {
    let lab = Lab::new("", "");
    lab.write("s.jsonl", &format!("\u{feff}{}\r\n", BACKUP.replace('\n', "\r\n")));
    lab.run("restore s.jsonl", 0);
    let _coordinator = lab.serve("serve");
    assert_whole_and_usable(&lab);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_study_moves_to_postgresql_and_back_in_one_pipe_each_way() {
    let (lab, server, krige) = (Lab::new("", ""), Server::start(), env!("CARGO_BIN_EXE_krige"));
    lab.run(&format!("restore {FIXTURES}/backup.jsonl --dir old"), 0);
    let _coordinator = lab.serve(&format!("serve --store {}", server.url()));
    lab.shell(&format!("{krige} backup s --dir old | {krige} restore; {krige} backup s | {krige} restore --dir new"));
    assert_eq!(lab.run("backup s --dir new", 0).stdout, lab.run("backup s --dir old", 0).stdout);
    assert_eq!(server.sql("SELECT count(*) FROM krige.trials"), (BACKUP.lines().count() - 1).to_string());
}

#[test]
fn a_damaged_backup_restores_nothing_and_a_good_one_overwrites_nothing() {
    let lab = Lab::new("", ONE_FLOAT);
    let lines: Vec<&str> = BACKUP.split_inclusive('\n').collect();
    for (text, cause) in [
        (String::new(), "the backup is empty"),
        (lines[..4].concat(), "but has 3"),
        (BACKUP[..BACKUP.len() - 20].to_owned(), "cut short"),
        (lines[1..].concat(), "line 1: this is not a file that `krige backup` wrote"),
        ([lines[0], lines[2]].concat(), "line 2: trial 2 stands where trial 1 should"),
        (BACKUP.replace(r#""krige_backup":1"#, r#""krige_backup":9"#), "upgrade krige"),
        (BACKUP.replace(r#""uid":""#, r#""uid":"../"#), "uid is malformed"),
    ] {
        lab.write("bad.jsonl", &text);
        lab.run("restore bad.jsonl", 2).says(cause);
    }
    assert_eq!(lab.run("list --json", 0).stdout, "");
    lab.run("create s.toml", 0);
    lab.run(&format!("restore {FIXTURES}/backup.jsonl"), 2).says("has a study `s` already");
    assert!(lab.trials().is_empty());
}

#[test]
fn a_worker_waits_for_its_study_to_be_moved_and_delivers_there() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let old = lab.serve("serve --dir old");
    lab.run("create s.toml --dir old", 0);
    lab.shell("cp old/connection.json c.json");
    let worker = lab.start(&format!("work s --connect c.json -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    drop(old);
    let _new = lab.serve("serve");
    lab.shell("cp .krige/connection.json c.json; touch go");
    worker.says("there is no study");
    lab.write("s.jsonl", &lab.run("backup s --dir old", 0).stdout);
    lab.run("restore s.jsonl", 0);
    worker.exits(0);
    assert_eq!((lab.read("ran").as_str(), lab.states()), ("1\n", vec!["completed".to_owned()]));
}
