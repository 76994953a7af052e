//! Learning curves of real processes: through a crash, and as real programs print them.

use serde_json::Value;

use crate::lab::{Lab, ONE_FLOAT, eventually};

fn steps(trial: &Value) -> Vec<f64> {
    trial["progress"].as_array().unwrap().iter().map(|report| report["step"].as_f64().unwrap()).collect()
}

#[test]
fn a_worker_sends_its_curve_again_to_a_coordinator_that_has_lost_it() {
    let lab = Lab::new("budget = 1\nlease = '1s'\nstopping = {}", ONE_FLOAT);
    let first = lab.serve("serve");
    lab.run("create s.toml", 0);
    lab.write(
        "trial.sh",
        "echo step=1 loss=3; echo step=2 loss=2; until [ -e go ]; do sleep 0.02; done; echo step=3 loss=1",
    );
    let worker = lab.start("work s -- sh trial.sh {x}");
    let curve = || lab.trials().first().map(steps).filter(|steps| !steps.is_empty());
    eventually("progress", || curve().filter(|steps| steps.len() == 2));
    first.killed();
    // As if the kill had come before the progress was stored.
    let store = rusqlite::Connection::open(lab.path(".krige/store.sqlite")).unwrap();
    store.execute_batch("PRAGMA locking_mode = EXCLUSIVE; UPDATE trials SET progress = '[]'").unwrap();
    drop(store);
    let _second = lab.serve("serve");
    assert_eq!(eventually("the curve again", curve), [1.0, 2.0]);
    lab.write("go", "");
    worker.exits(0);
    assert_eq!(curve().unwrap(), [1.0, 2.0, 3.0]);
}

#[test]
fn progress_that_nobody_can_send_again_survives_a_kill() {
    let lab = Lab::new("stopping = {}", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    for line in ["create s.toml", "ask s", "tell s 1 loss=3 --step 1", "tell s 1 acc=0.5 --step 1"] {
        lab.run(line, 0);
    }
    let is_stored =
        || lab.shell("cat .krige/store.sqlite* | grep -ac '\"acc\":0.5,\"loss\":3.0' || true").trim() != "0";
    eventually("a commit", || is_stored().then_some(()));
    // A reply comes only after the commit that is under way.
    lab.run("status s", 0);
    coordinator.killed();
    assert_eq!(
        lab.trials()[0]["progress"],
        serde_json::json!([{ "step": 1.0, "metrics": { "acc": 0.5, "loss": 3.0 } }])
    );
}

#[test]
fn the_leader_completes_however_its_program_prints() {
    let by_batch =
        "for e in 1 2 3 4; do echo epoch=$e loss=$((9 + $1)); sleep 0.05; echo epoch=$e loss=$(($1 - e)); done";
    let bar = r"for e in 1 2 3 4; do printf '\rEpoch %s: 0%%| loss=%s\r' $e $(($1 - 9 * e + 9)); sleep 0.05
        printf 'Epoch %s: 100%%| loss=%s' $e $(($1 - 9 * e)); done";
    let folds = "for f in 30 20 10; do for e in 1 2 3; do echo epoch=$e loss=$(($1 + f - e)); sleep 0.02; done; done";
    for script in [by_batch, bar, folds] {
        let settings = "budget = 5\nstart = [{ x = 4 }, { x = 3 }, { x = 2 }, { x = 1 }, { x = 99 }]";
        let stopping = "stopping = { step = 'epoch', min_step = 1 }";
        let lab = Lab::new(&format!("{settings}\n{stopping}"), "x = { type = 'int', low = 1, high = 99 }");
        // The hopeless one is slow enough to be judged.
        lab.write("trial.sh", &format!("[ $1 = 99 ] && sleep() {{ command sleep 0.5; }}\n{script}"));
        lab.run("run s.toml -- sh trial.sh {x}", 0);
        assert_eq!(lab.states(), ["completed", "completed", "completed", "completed", "stopped"], "{script}");
    }
}

#[test]
fn a_worker_whose_trials_are_stopped_early_is_not_taken_for_a_broken_one() {
    let lab = Lab::new("budget = 15\nstopping = { rule = 'asha', min_step = 1 }", ONE_FLOAT);
    let crashes = "[ $1 -gt 3 ] && [ $(($1 % 2)) = 0 ] && exit 1";
    lab.write("trial.sh", &format!("{crashes}; echo step=1 loss=$1; [ $1 -gt 3 ] && sleep 60; echo step=2 loss=$1"));
    lab.run("run s.toml --max-trials 3 -- sh trial.sh {trial_id} {x}", 0);
    lab.run("run s.toml -- sh trial.sh {trial_id} {x}", 0);
    assert_eq!(lab.states()[3..], ["failed", "stopped"].repeat(6));
}

#[test]
fn a_run_keeps_its_compute_limit_and_says_why_each_trial_stopped() {
    let lab = Lab::new("compute_limit = '200s'\ncost = 'gpu'\nseed = 1\nstopping = { step = 'epoch' }", ONE_FLOAT);
    lab.write(
        "trial.sh",
        r#"for e in $(seq 10); do awk "BEGIN { print \"epoch=$e gpu=$e loss=\" ($1 - 0.7) ^ 2 + 1 / $e }"; sleep 0.03; done"#,
    );
    lab.run("run s.toml -j 2 -- sh trial.sh {x}", 0);
    let trials = lab.trials();
    let spent: f64 = trials.iter().map(|trial| trial["metrics"]["gpu"].as_f64().unwrap()).sum();
    assert!((190.0..=200.0).contains(&spent), "{spent}");
    assert!(lab.run("status s", 0).stdout.contains(&format!("3m {}s spent", spent - 180.0)));

    let stopped = Vec::from_iter(trials.iter().filter(|trial| trial["state"] == "stopped"));
    assert!(stopped.len() >= 3);
    for trial in stopped {
        assert!(trial["reason"].as_str().unwrap().starts_with("stopped by the rule `auto` at epoch"));
        assert!(trial["duration"].as_f64().unwrap() > 0.0);
    }
    let sheet = lab.run("export s --format csv", 0).stdout;
    lab.write("all.csv", &sheet);
    assert!(sheet.starts_with("id,state,x,loss,epoch,gpu,reason,duration,origin\n"), "{sheet}");
    lab.run("tell s all.csv", 0);
    assert_eq!(lab.trials(), trials);
}

#[test]
fn the_best_step_is_found_without_a_counter() {
    let lab = Lab::new("", ONE_FLOAT);
    let objectives = "objectives = { loss = { goal = 'minimize', use = 'best' } }";
    lab.write("s.toml", &format!("budget = 1\n{objectives}\nparams = {{ x = {{ type = 'int', low = 0, high = 9 }} }}"));
    lab.write("trial.sh", "echo loss=3; echo loss=1; echo loss=2");
    lab.run("run s.toml -- sh trial.sh {x}", 0);
    assert_eq!(lab.trials()[0]["metrics"]["loss"], 1.0);
}
