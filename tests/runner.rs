//! Any program as a trial.

use rustix::process::Signal;
use serde_json::json;

use crate::lab::{Lab, ONE_FLOAT, eventually};

fn is_alive(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

#[test]
fn a_script_with_a_typo_stops_the_run_and_the_next_run_has_the_whole_budget() {
    for (budget, jobs) in [(3, 1), (20, 1), (20, 8)] {
        let lab = Lab::new(&format!("budget = {budget}"), ONE_FLOAT);
        lab.write("train.sh", "ehco loss=$1");
        let run = format!("run s.toml -j {jobs} -- sh train.sh {{x}}");
        for _ in 0..2 {
            lab.run(&run, 1).says("ehco");
        }
        assert!(lab.run("logs s 1", 0).stdout.contains("ehco"));
        lab.write("train.sh", "echo loss=$1");
        lab.run(&run, 0);
        assert_eq!(lab.states(), vec!["completed"; budget]);
    }
}

#[test]
fn a_command_that_cannot_start_costs_nothing() {
    let lab = Lab::new("budget = 5", ONE_FLOAT);
    lab.run("run s.toml -j 2 -- ./absent {x}", 1).says("cannot run `./absent`");
    assert!(lab.states().iter().all(|state| state == "queued"));
}

#[test]
fn each_way_to_fail_is_recorded_with_its_reason() {
    let lab = Lab::new("budget = 8\ntimeout = '2s'", ONE_FLOAT);
    let script = "echo said $1; case $1 in 2) echo loss=1; exit 3;; 3) sleep 60;; 4) echo los=1;; 5) echo loss=nan;;
        6) echo loss=1 loss=2;; 7) kill -9 $$;; 8) echo loss=1e308;; *) echo loss=1;; esac";
    lab.write("train.sh", script);
    lab.run("run s.toml -- sh train.sh {trial_id}", 0);
    let trials = lab.trials();
    let reasons =
        ["exit status: 3", "timed out after 2s", "was not reported", "loss is NaN", "two different values", "SIGKILL"];
    for (trial, reason) in trials[1..].iter().zip(reasons) {
        assert!(trial["state"] == "failed" && trial["reason"].as_str().unwrap().contains(reason), "{trial}");
        assert!(
            trial["attempts"][0]["outcome"]["log_tail"].as_str().unwrap().starts_with(&format!("said {}", trial["id"]))
        );
    }
    assert_eq!(trials[7]["metrics"]["loss"], 1e308);
}

#[test]
fn values_reach_the_program_as_typed_and_the_token_does_not() {
    let params = "n = { type = 'int', low = 6, high = 6 }\nf = { type = 'float', low = 0.3, high = 0.3 }
        t = { type = 'choice', values = ['a b; $(touch pwned)'] }";
    let lab = Lab::new("", params);
    lab.write("case.in", "n={n} {unrelated}");
    lab.write(
        "train.sh",
        r#"printf '%s\n' "$@" "$(cat "$KRIGE_TRIAL_DIR/case.in")" "token=$KRIGE_TOKEN" > seen; echo 1"#,
    );
    lab.run("KRIGE_TOKEN=secret run s.toml --template case.in -- sh -c 'sh train.sh {args}'", 0);
    assert_eq!(lab.read("seen"), "--n=6\n--f=0.3\n--t=a b; $(touch pwned)\nn=6 {unrelated}\ntoken=\n");
    assert!(!lab.path("pwned").exists());
}

#[test]
fn the_result_file_comes_before_stdout_and_progress_is_kept() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    lab.write(
        "train.sh",
        r#"printf 'step=1 loss=9\rstep=2 \033[32mloss=8\033[0m\ntook 3 s'; echo '{"loss": 2, "size": 5}' > "$1""#,
    );
    lab.run(r"run s.toml --metric 'time=took (\d+)' -- sh train.sh {result}", 0).says("lines like: step=1 loss=9");
    let trial = lab.trials().remove(0);
    assert_eq!(trial["metrics"], json!({ "loss": 2.0, "size": 5.0, "time": 3.0 }));
    assert_eq!(
        trial["progress"],
        json!([{ "step": 1.0, "metrics": { "loss": 9.0 } }, { "step": 2.0, "metrics": { "loss": 8.0 } }])
    );
}

/// A child, a daemon in a session of its own, and that one's child. All ignore the polite signals.
const BROOD: &str = r#"trap '' TERM INT HUP
sleep 600 & echo $! >> pids
(setsid sh -c 'sleep 600 & echo $! >> pids; echo $$ >> pids; wait' &)
until [ "$(wc -l < pids)" -ge 3 ]; do sleep 0.01; done
"#;

#[test]
fn a_trial_ends_with_its_process_and_takes_every_descendant_along() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    lab.write("trial.sh", &format!("{BROOD}echo 1"));
    lab.run("run s.toml -- sh trial.sh", 0);
    assert_eq!(lab.read("pids").lines().map(is_alive).collect::<Vec<_>>(), [false; 3]);
}

#[test]
fn no_descendant_outlives_a_killed_or_stopped_worker() {
    for signal in [Signal::KILL, Signal::TERM, Signal::USR1] {
        let lab = Lab::new("budget = 1", ONE_FLOAT);
        lab.write("trial.sh", &format!("{BROOD}echo $$ >> pids; wait"));
        let worker = lab.start("run s.toml --grace 100ms -- sh trial.sh");
        lab.wait_for_lines("pids", 4);
        assert!(lab.read("pids").lines().all(is_alive));
        worker.signal(signal);
        eventually("the descendants to die", || (!lab.read("pids").lines().any(is_alive)).then_some(()));
        lab.run("status s", 0);
    }
}

#[test]
fn a_trial_that_a_scheduler_signals_before_its_worker_is_released() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let worker = lab.start("run s.toml -- sh -c 'echo $$ $PPID > pids; exec sleep 600'");
    lab.wait_for_lines("pids", 1);
    lab.shell("kill $(cat pids); sleep 0.5");
    worker.signal(Signal::TERM);
    worker.exits(130);
    assert_eq!(lab.states(), ["queued"]);
}

#[test]
fn what_a_tee_still_holds_is_read() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    lab.run("run s.toml -- sh -c '(sleep 0.05; echo loss=7) &'", 0);
    assert_eq!(lab.trials()[0]["metrics"]["loss"], 7.0);
}

#[test]
fn a_trial_that_ignores_its_signal_is_killed_after_the_grace_period() {
    let lab = Lab::new("budget = 1\ntimeout = '500ms'", ONE_FLOAT);
    lab.run(r#"run s.toml --grace 100ms -- sh -c 'trap "" TERM; sleep 600'"#, 1).says("timed out");
}

#[test]
fn slots_share_out_the_gpus() {
    let lab = Lab::new("budget = 2", ONE_FLOAT);
    let command = "--gpus-per-trial 2 -- sh -c 'echo $CUDA_VISIBLE_DEVICES > gpus{trial_id}; echo {x}'";
    lab.run(&format!("CUDA_VISIBLE_DEVICES=4,5,6,7 run s.toml -j 3 {command}"), 2).says("need more than the 4");
    lab.run(&format!("CUDA_VISIBLE_DEVICES=4,5,6,7 run s.toml -j 2 {command}"), 0);
    assert_eq!(lab.read("gpus1") + &lab.read("gpus2"), "4,5\n6,7\n");
}

#[test]
fn a_flood_of_output_leaves_a_capped_log_with_both_ends_and_a_small_worker() {
    let lab = Lab::new("budget = 2", ONE_FLOAT);
    let flood = "echo first; head -c 500M /dev/zero; echo; seq -f 'step=%.0f loss=3' 1000000; yes 'a line of chatter' | head -c 100M >&2";
    lab.write(
        "trial.sh",
        &format!("if [ $KRIGE_TRIAL_ID = 1 ]; then {flood}; sleep 0.2; echo loss=1; else echo >> ran; sleep 600; fi"),
    );
    let worker = lab.start("run s.toml -- sh trial.sh");
    lab.wait_for_lines("ran", 1);
    let peak: u64 =
        lab.shell(&format!("awk '/VmHWM/ {{ print $2 }}' /proc/{}/status", worker.id())).trim().parse().unwrap();
    assert!(peak < 64 << 10, "{peak} KiB");
    let log = lab.run("logs s 1", 0).stdout;
    assert!(log.len() < 17 << 20 && log.starts_with("first\n") && log.ends_with("loss=1\n"));
}

#[test]
fn a_typo_on_resuming_costs_no_budget_either() {
    for jobs in [1, 8] {
        let lab = Lab::new("budget = 40", ONE_FLOAT);
        lab.run("run s.toml --max-trials 1 -- echo {x}", 0);
        for _ in 0..2 {
            lab.run(&format!("run s.toml -j {jobs} -- sh trian.sh {{x}}"), 1).says("trian.sh");
        }
        lab.run("run s.toml -- echo {x}", 0);
        assert_eq!(lab.states(), ["completed"; 40]);
    }
}

#[test]
fn a_result_in_the_wrong_place_is_pointed_out() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    lab.run("run s.toml -- sh -c 'echo loss={x} >&2'", 1).says("went to stderr");
    lab.run(r#"run s.toml -- sh -c 'echo {\"lose\": {x}} > {result}'"#, 1).says("the result file has no such key");
}

#[test]
fn a_closed_terminal_or_a_second_ctrl_c_ends_the_trials() {
    for (signal, times) in [(Signal::HUP, 1), (Signal::INT, 2)] {
        let lab = Lab::new("budget = 1", ONE_FLOAT);
        let run = lab.start(r#"run s.toml --grace 1h -- sh -c 'trap "" INT; sleep 600 & echo $! > pid; wait'"#);
        lab.wait_for_lines("pid", 1);
        for _ in 0..times {
            run.signal(signal);
            run.says("stopping");
        }
        run.exits(130);
        eventually("the descendant to die", || (!is_alive(&lab.read("pid"))).then_some(()));
        assert_eq!(lab.states(), ["queued"]);
    }
}
