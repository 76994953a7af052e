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
    let lab = Lab::new("budget = 15\nstopping = { min_step = 1 }", ONE_FLOAT);
    let crashes = "[ $1 -gt 3 ] && [ $(($1 % 2)) = 0 ] && exit 1";
    lab.write("trial.sh", &format!("{crashes}; echo step=1 loss=$1; [ $1 -gt 3 ] && sleep 60; echo step=2 loss=$1"));
    lab.run("run s.toml --max-trials 3 -- sh trial.sh {trial_id} {x}", 0);
    lab.run("run s.toml -- sh trial.sh {trial_id} {x}", 0);
    assert_eq!(lab.states()[3..], ["failed", "stopped"].repeat(6));
}
