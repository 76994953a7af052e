//! Studies that change while they run.

use serde_json::json;

use crate::lab::{COUNTED, GATED, Lab, ONE_FLOAT, eventually, json_lines};

#[test]
fn history_outlasts_narrowing_widening_and_a_new_parameter_and_still_informs_the_model() {
    let kinds = "kind = { type = 'choice', values = ['a', 'b', 'c'] }";
    let lab = Lab::new(
        "budget = 30\nseed = 1",
        &format!("{kinds}\nn = {{ type = 'int', low = 0, high = 100 }}\n{ONE_FLOAT}"),
    );
    let run = "run s.toml -- awk -v n={n} -v x={x} 'BEGIN { print (x - 0.8) ^ 2 + (n / 100 - 0.3) ^ 2 }'";
    lab.run(run, 0);
    let before = lab.trials();
    let params = "kind = { type = 'choice', values = ['d', 'b'] }\nn = { type = 'int', low = 35, high = 200, step = 5 }
        x = { type = 'float', low = 0.6, high = 2 }\ndepth = { type = 'int', low = 1, high = 3 }";
    lab.write_study("budget = 33\nseed = 1", params);
    lab.run(run, 2).says("`krige update`");
    lab.run("update s.toml", 2).says("--was depth=");
    assert_eq!(lab.trials(), before);
    lab.run("update s.toml --was depth=2", 0).says("params.x.low: 0.0 -> 0.6");
    lab.run(run, 0);
    let after = lab.trials();
    for (mut old, new) in before.into_iter().zip(&after) {
        old["params"]["depth"] = json!(2);
        assert_eq!(&old, new);
    }
    for trial in &after[30..] {
        let (x, n) = (trial["params"]["x"].as_f64().unwrap(), trial["params"]["n"].as_i64().unwrap());
        assert!(trial["origin"] == "ei" && x >= 0.6 && n >= 35 && trial["params"]["kind"] != "a", "{trial}");
    }
    // Three trials could not find this by themselves.
    assert!(after[30..].iter().any(|trial| trial["metrics"]["loss"].as_f64().unwrap() < 0.02));
    lab.write("s.jsonl", &lab.run("backup s", 0).stdout);
    lab.run("restore s.jsonl --dir other", 0);
    assert_eq!(json_lines(&lab.run("export s --dir other", 0).stdout), after);
}

#[test]
fn an_update_spares_running_trials_and_drops_queued_ones_that_no_longer_fit() {
    let lab = Lab::new("start = [{ x = 0.1 }, { x = 0.2 }, { x = 0.3 }]", ONE_FLOAT);
    lab.run("create s.toml", 0);
    lab.run("ask s -n 3", 0);
    lab.run("release s 1", 0);
    lab.write_study("constraints = ['x > 0.5', 'cost < 1']", ONE_FLOAT);
    lab.run("update s.toml", 0);
    lab.run("tell s 2 loss=1", 0);
    lab.run("release s 3", 0);
    assert_eq!(lab.states(), ["lost", "completed", "lost"]);
    lab.run("best s", 1).says("has kept the constraints");
    assert!(json_lines(&lab.run("ask s", 0).stdout)[0]["params"]["x"].as_f64().unwrap() > 0.5);
    lab.run("tell s 4 loss=1", 2).says("`cost`");
}

#[test]
fn a_worker_follows_an_update_unless_its_command_would_ignore_it() {
    let lab = Lab::new("budget = 40", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let fixed = lab.start(&format!("work s -- {GATED}"));
    let general =
        lab.start("work s -- sh -c 'echo {args} >> ran; until [ -e go ]; do sleep 0.02; done; sleep 0.05; echo 1'");
    lab.wait_for_lines("ran", 2);
    lab.write_study("budget = 40", &format!("{ONE_FLOAT}\nn = {{ type = 'int', low = 1, high = 9 }}"));
    lab.run("update s.toml --was n=1", 0);
    lab.write("go", "");
    fixed.exits(1).says("a new parameter, `n`");
    general.exits(0);
    assert_eq!((lab.read("ran").matches("--n=").count(), lab.states()), (38, vec!["completed".to_owned(); 40]));
}

#[test]
fn workers_wait_out_a_pause_even_across_a_restart() {
    let lab = Lab::new("budget = 3", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let first = lab.start(&format!("work s -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    lab.run("pause s", 0);
    lab.write("go", "");
    eventually("the running trial's result", || (lab.states() == ["completed"]).then_some(()));
    drop(coordinator);
    let _coordinator = lab.serve("serve");
    let second = lab.start(&format!("work s -- {COUNTED}"));
    second.says("the study is paused");
    lab.run("ask s", 1).says("paused on request");
    assert_eq!(lab.states(), ["completed"]);
    lab.run("resume s", 0);
    first.exits(0);
    second.exits(0);
    assert_eq!(lab.states(), ["completed"; 3]);
}

#[test]
fn deleting_ends_the_workers_frees_the_name_and_can_be_undone() {
    let lab = Lab::new("lease = '1s'", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    lab.run(&format!("work s --max-trials 2 -- {COUNTED}"), 0);
    let worker = lab.start(&format!("work s -- {GATED}"));
    lab.wait_for_lines("ran", 3);
    let said = lab.run("delete s", 0).stderr;
    worker.exits(2).says("it was deleted");
    drop(coordinator);
    lab.run("status s", 2);
    lab.run("create s.toml", 0);
    assert!(lab.trials().is_empty());
    lab.run("delete s --no-backup", 0);
    lab.run(said.split('`').nth(3).unwrap().trim_start_matches("krige "), 0);
    assert_eq!(lab.states(), ["completed", "completed", "running"]);
}
