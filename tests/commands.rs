//! The commands that a user types.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::lab::{Lab, ONE_FLOAT, json_lines};

#[test]
fn ask_and_tell_drive_a_study_by_hand() {
    let lab = Lab::new("budget = 4", ONE_FLOAT);
    lab.run("create s.toml", 0);
    lab.run("best s", 1).says("no trial of `s` has completed");
    assert_eq!(json_lines(&lab.run("ask s -n 9", 0).stdout).len(), 4);
    lab.run("ask s", 1).says("the whole budget has been handed out");
    assert!(lab.run("status s", 0).stdout.contains("4 running"));

    lab.run("tell s 1 los=1", 2).says("is `los` a typo?");
    lab.run("tell s 1 loss=0,5", 2).says("decimal point");
    lab.run("tell s 9 loss=1", 2).says("no trial 9");
    lab.run("tell t 1 loss=1", 2).says("no study `t`");
    lab.run("tell s 1 loss=0.5 accuracy=0.9", 0);
    lab.run("tell s 1 loss=0.5 accuracy=0.9", 0);
    lab.run("tell s 1 loss=0.1", 2).says("already has another result");
    lab.run("tell s 2 -2.5", 0);
    lab.run("tell s 3 --fail 'the flask broke'", 0);
    lab.run("release s", 0);
    assert_eq!(json_lines(&lab.run("ask s", 0).stdout)[0]["id"], 4);
    lab.run("tell s 4 loss=-inf", 0);

    let trials = lab.trials();
    assert_eq!(lab.states(), ["completed", "completed", "failed", "failed"]);
    assert_eq!(
        (&trials[0]["metrics"], &trials[2]["reason"]),
        (&json!({ "accuracy": 0.9, "loss": 0.5 }), &json!("the flask broke"))
    );
    assert_eq!(json_lines(&lab.run("best s --json", 0).stdout), trials[1..2]);
    assert_eq!(json_lines(&lab.run("list --json", 0).stdout)[0]["state"], "finished");
    assert!(lab.run("list", 0).stdout.contains("loss=-2.5"));
}

#[test]
fn choices_keep_their_identity_through_the_wire_a_restart_and_export() {
    let lab = Lab::new("", "");
    lab.write("s.yaml", "objectives: {loss: minimize}\nsearch: {strategy: grid}\nparams:\n  c: {type: choice, values: [true, 1, '1', null, 1e-4, '=A1']}");
    let coordinator = lab.serve("serve");
    lab.run("create s.yaml", 0);
    lab.run(r#"work s -- sh -c 'echo "$KRIGE_PARAMS" >> seen; echo 1'"#, 0);
    drop(coordinator);
    let expected =
        [json!(true), json!(1), json!("1"), json!(null), json!(0.0001), json!("=A1")].map(|c| json!({ "c": c }));
    assert_eq!(json_lines(&lab.read("seen")), expected);
    assert_eq!(lab.trials().iter().map(|trial| trial["params"].clone()).collect::<Vec<_>>(), expected);
    let csv = lab.run("export s --format csv", 0).stdout;
    let cells: Vec<&str> = csv.lines().map(|line| line.split(',').nth(2).unwrap()).collect();
    assert_eq!(cells, ["c", "true", "1", r#""""1""""#, "null", "0.0001", "'=A1"]);
    assert!(csv.starts_with("id,state,c,loss,reason,duration,origin\n1,completed,true,1.0,,0."));
}

#[test]
fn a_changed_file_is_shown_as_a_difference_and_a_changed_command_is_pointed_out() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    lab.run("run s.toml -- echo {x}", 0);
    lab.write_study("budget = 2", &ONE_FLOAT.replace("high = 1", "high = 3"));
    lab.run("run s.toml -- echo {x}", 2).says("params.x.high: 1.0 -> 3.0");
    lab.write_study("budget = 2", ONE_FLOAT);
    lab.run("run s.toml -- echo loss={x}", 0).says("the command has changed");
    assert_eq!(lab.trials().len(), 2);
}

#[test]
fn bad_input_exits_2_and_creates_nothing() {
    let lab = Lab::new("budgett = 1", ONE_FLOAT);
    lab.run("create s.toml", 2).says("s.toml, line 1: budgett: unknown key; did you mean `budget`?");
    lab.run("create absent.toml", 2).says("absent.toml");
    lab.write("huge.json", &" ".repeat(2 << 20));
    lab.run("create huge.json", 2).says("larger than the limit");
    lab.write_study("", ONE_FLOAT);
    lab.run("run s.toml -- echo {X}", 2).says("did you mean {x}?");
    lab.run("run s.toml", 2);
    lab.run("status s", 2).says("there are no studies in .krige");
    assert_eq!(lab.run("list --json", 0).stdout, "");
    assert!(!lab.path(".krige").exists());
}

#[test]
fn the_directory_is_private_even_if_it_was_there_before() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    std::fs::create_dir(lab.path("shared")).unwrap();
    let _coordinator = lab.serve("KRIGE_DIR=shared serve");
    lab.run("run s.toml --dir shared -- echo {x}", 0);
    lab.run("create s.toml", 0);
    let inside = lab.path("shared").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in inside.chain([lab.path(".krige")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
