//! Studies large enough to be answered for from a digest, and to be imported in several messages.

use crate::lab::{Lab, ONE_FLOAT};

fn sheet(rows: u32, last: &str) -> String {
    let row = |i: u32| format!("{},{}\n", f64::from(i) / f64::from(rows), 1 + (i * 7919) % 1009);
    format!("x,loss\n{}{last}", String::from_iter((1..rows).map(row)))
}

fn filled(settings: &str) -> Lab {
    let lab = Lab::new(settings, ONE_FLOAT);
    lab.write("known.csv", &sheet(2000, ""));
    lab.run("create s.toml", 0);
    lab.run("import s known.csv", 0);
    lab
}

#[test]
fn a_digest_says_what_the_trials_do_and_follows_each_change() {
    for settings in ["", "search = { repeats = true }"] {
        let lab = filled(settings);
        let look = || ["status s --json", "best s --json", "list --json"].map(|line| lab.run(line, 0).stdout);
        for change in ["ask s -n 30", "tell s 2001 0.5", "pause s"] {
            lab.run(change, 0);
            let digested = look();
            std::fs::remove_file(lab.path(".krige/digests")).unwrap();
            assert_eq!(digested, look());
        }
    }
}

#[test]
fn a_digest_is_not_trusted_after_a_crash_a_swapped_store_or_damage() {
    let lab = filled("");
    lab.shell("cp .krige/store.sqlite earlier.sqlite");
    let coordinator = lab.serve("serve");
    lab.run("ask s", 0);
    lab.run("tell s 2000 0.5", 0);
    coordinator.killed();
    assert!(lab.run("best s", 0).stdout.contains("loss=0.5"));
    for damage in ["cp earlier.sqlite .krige/store.sqlite", "truncate --size=-9 .krige/digests"] {
        lab.shell(damage);
        assert!(lab.run("best s", 0).stdout.contains("loss=1.0"));
    }
}

#[test]
fn a_bad_row_after_many_messages_takes_back_the_whole_import() {
    let lab = Lab::new("", ONE_FLOAT);
    lab.run("create s.toml", 0);
    lab.write("known.csv", &sheet(200_000, "two,1\n"));
    let _coordinator = lab.serve("serve");
    lab.run("import s known.csv", 2).says("line 200001");
    assert!(lab.trials().is_empty());
}
