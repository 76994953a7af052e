//! Coordinators and workers as separate processes.

use std::collections::HashSet;

use rustix::process::Signal;

use crate::lab::{COUNTED, GATED, Lab, ONE_FLOAT, eventually, json_lines};

#[test]
fn four_workers_find_a_known_optimum() {
    let lab = Lab::new(
        "budget = 60",
        "x = { type = 'float', low = -5, high = 10 }\ny = { type = 'float', low = 0, high = 15 }",
    );
    // The workers come first: they wait for the coordinator, and then for the study.
    let worker = "work s -- awk -v x={x} -v y={y} 'BEGIN { print (x - 7) ^ 2 + (x + y - 10) ^ 2 + 1 }'";
    let workers: Vec<_> = (0..4).map(|_| lab.start(worker)).collect();
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    workers.into_iter().for_each(|worker| drop(worker.exits(0)));
    assert_eq!(lab.states(), ["completed"; 60]);
    let best = json_lines(&lab.run("best s --json", 0).stdout).remove(0);
    assert!((1.0..1.05).contains(&best["metrics"]["loss"].as_f64().unwrap()), "{best}");
}

#[test]
fn a_budget_of_10_with_64_workers_runs_10_and_a_rerun_adds_none() {
    let lab = Lab::new("budget = 10", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let workers: Vec<_> = (0..8).map(|_| lab.start(&format!("work s -j 8 -- {COUNTED}"))).collect();
    workers.into_iter().for_each(|worker| drop(worker.exits(0)));
    drop(coordinator);
    lab.run(&format!("run s.toml -j 64 -- {COUNTED}"), 0);
    assert_eq!((lab.read("ran").lines().count(), lab.trials().len()), (10, 10));

    // Workers learn that it is over though nobody serves, and a larger budget goes on from there.
    lab.run(&format!("work s -- {COUNTED}"), 0).says("finished");
    lab.write_study("budget = 13", ONE_FLOAT);
    lab.run(&format!("run s.toml -j 64 -- {COUNTED}"), 0);
    assert_eq!(lab.read("ran").lines().collect::<HashSet<_>>().len(), 13);
}

#[test]
fn four_configurations_with_a_budget_of_five_run_four_and_end() {
    let lab =
        Lab::new("budget = 5", "x = { type = 'int', low = 1, high = 2 }\nc = { type = 'choice', values = ['a', 'b'] }");
    lab.run("run s.toml -j 3 -- sh -c 'echo {x}{c} >> ran; echo {x}'", 0);
    let ran = lab.read("ran");
    let mut ran: Vec<&str> = ran.lines().collect();
    ran.sort();
    assert_eq!(ran, ["1a", "1b", "2a", "2b"]);
    assert!(lab.run("status s", 0).stdout.contains("every point of the space has been tried"));
}

#[test]
fn twenty_simultaneous_asks_get_distinct_points_whoever_owns_the_store() {
    for is_served in [true, false] {
        let lab = Lab::new("seed = 1", "x = { type = 'int', low = 1, high = 30 }");
        let _coordinator = is_served.then(|| lab.serve("serve"));
        lab.run("create s.toml", 0);
        // With results the model chooses, and its favourite point tempts every caller.
        for trial in json_lines(&lab.run("ask s -n 8", 0).stdout) {
            lab.run(&format!("tell s {} {}", trial["id"], trial["params"]["x"]), 0);
        }
        let asks: Vec<_> = (0..20).map(|_| lab.start("ask s")).collect();
        let points: HashSet<String> =
            asks.into_iter().map(|ask| json_lines(&ask.exits(0).stdout)[0]["params"].to_string()).collect();
        assert_eq!((points.len(), lab.trials().len()), (20, 28));
    }
}

#[test]
fn one_seed_and_three_workers_give_three_first_points_and_the_same_three_again() {
    let first_points = || {
        let lab = Lab::new("seed = 7\nbudget = 9", ONE_FLOAT);
        let _coordinator = lab.serve("serve");
        lab.run("create s.toml", 0);
        let workers: Vec<_> = (0..3).map(|_| lab.start("work s --max-trials 1 -- echo {x}")).collect();
        workers.into_iter().for_each(|worker| worker.exits(0).says("limit"));
        lab.trials().iter().map(|trial| trial["params"].to_string()).collect::<HashSet<_>>()
    };
    let points = first_points();
    assert_eq!((points.len(), &points), (3, &first_points()));
}

#[test]
fn a_killed_workers_trial_goes_to_another_under_the_same_id() {
    let lab = Lab::new("budget = 1\nlease = '1s'", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let doomed = lab.start(&format!("work s -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    drop(doomed);
    lab.run(&format!("work s -- {COUNTED}"), 0);
    let trials = lab.trials();
    assert_eq!((lab.read("ran").as_str(), trials.len()), ("1\n1\n", 1));
    assert!(trials[0]["state"] == "completed" && trials[0]["attempts"][0]["lapsed"] == true);
}

#[test]
fn heartbeats_hold_a_slow_trial_even_across_a_frozen_coordinator() {
    let lab = Lab::new("budget = 1\nlease = '2s'", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let worker = lab.start(&format!("work s -j 2 -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    for signal in [Signal::STOP, Signal::CONT] {
        coordinator.signal(signal);
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
    lab.write("go", "");
    worker.exits(0);
    assert_eq!(lab.read("ran"), "1\n");
}

#[test]
fn workers_outlive_killed_coordinators_and_no_trial_runs_twice() {
    let lab = Lab::new("budget = 150", ONE_FLOAT);
    lab.run("create s.toml", 0);
    let workers: Vec<_> =
        (0..3).map(|_| lab.start("work s -j 2 -- sh -c 'sleep 0.02; echo {trial_id} {x} >> ran; echo {x}'")).collect();
    for round in 1..=5 {
        let _coordinator = lab.serve("serve");
        lab.wait_for_lines("ran", 20 * round);
    }
    let _coordinator = lab.serve("serve");
    workers.into_iter().for_each(|worker| drop(worker.exits(0)));
    let stored: HashSet<String> =
        lab.trials().iter().map(|trial| format!("{} {}", trial["id"], trial["metrics"]["loss"])).collect();
    assert_eq!(lab.read("ran").lines().count(), 150);
    assert_eq!(lab.read("ran").lines().map(String::from).collect::<HashSet<_>>(), stored);
}

#[test]
fn a_result_survives_the_death_of_both_coordinator_and_worker() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let uid = json_lines(&lab.run("status s --json", 0).stdout)[0]["uid"].as_str().unwrap().to_owned();
    let worker = lab.start(&format!("work s -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    drop(coordinator);
    lab.write("go", "");
    let is_kept = |entry: std::fs::DirEntry| entry.path().extension().is_some_and(|extension| extension == "tell");
    eventually("the outbox", || {
        lab.path(&format!(".krige/trials/{uid}/outbox")).read_dir().ok()?.flatten().any(is_kept).then_some(())
    });
    drop(worker);
    lab.run(&format!("run s.toml -- {GATED}"), 0).says("delivered");
    assert_eq!((lab.read("ran").as_str(), lab.states()), ("1\n", vec!["completed".to_owned()]));
}

#[test]
fn a_worker_that_wakes_after_the_study_and_its_coordinator_are_gone_leaves() {
    let lab = Lab::new("budget = 1\nlease = '1s'", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let sleeper = lab.start(&format!("work s -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    sleeper.signal(Signal::STOP);
    lab.run(&format!("work s -- {COUNTED}"), 0);
    coordinator.signal(Signal::TERM);
    coordinator.exits(0);
    lab.write("go", "");
    sleeper.signal(Signal::CONT);
    sleeper.exits(0).says("finished");
}

#[test]
fn a_second_run_joins_the_first_and_takes_over_when_it_is_interrupted() {
    let lab = Lab::new("budget = 6", ONE_FLOAT);
    let first = lab.start(&format!("run s.toml -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    let second = lab.start(&format!("run s.toml -- {GATED}"));
    lab.wait_for_lines("ran", 2);
    lab.run("serve", 1).says("already serves");
    first.signal(Signal::INT);
    first.exits(130);
    lab.write("go", "");
    second.exits(0);
    assert_eq!((lab.states(), lab.read("ended").lines().count()), (vec!["completed".to_owned(); 6], 6));
}

#[test]
fn a_pre_empted_trial_is_released_even_if_it_exits_0_with_a_result() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let run = lab
        .start(r#"run s.toml -- sh -c 'trap "echo loss=9; exit 0" TERM; echo >> ran; while :; do sleep 0.02; done'"#);
    lab.wait_for_lines("ran", 1);
    run.signal(Signal::TERM);
    run.exits(130);
    assert_eq!(lab.states(), ["queued"]);
}

#[test]
fn an_idle_worker_leaves_at_its_limit() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("work s --max-idle 200ms -- echo {x}", 1).says("gave up waiting: there is no study `s`");
    lab.run("create s.toml", 0);
    lab.run("ask s", 0);
    lab.run("work s --max-idle 200ms -- echo {x}", 0).says("limit");
}

#[test]
fn a_node_that_breaks_after_a_success_backs_off_and_costs_almost_no_budget() {
    let lab = Lab::new("budget = 40", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let healthy =
        lab.start("work s -- sh -c 'echo >> ran; until [ -e broken ]; do sleep 0.02; done; sleep 0.1; echo {x}'");
    lab.wait_for_lines("ran", 1);
    let bad = lab.start("work s -- sh -c '[ ! -e broken ] && sleep 0.3 && touch broken && echo {x}'");
    healthy.exits(0);
    bad.exits(0).says("queued again, in case this machine is at fault");
    let trials = lab.trials();
    let attempts: usize = trials.iter().map(|trial| trial["attempts"].as_array().unwrap().len()).sum();
    let failed = trials.iter().filter(|trial| trial["state"] == "failed").count();
    assert!(trials.len() == 40 && failed <= 1 && attempts < 55, "{failed} failed, in {attempts} attempts");
}

#[test]
fn a_study_that_breaks_down_everywhere_pauses_and_the_next_run_has_its_budget() {
    let lab = Lab::new("budget = 60", ONE_FLOAT);
    let run = "run s.toml -j 2 -- sh -c '[ {trial_id} -le 20 ] || [ -e mended ] && echo {x}'";
    lab.run(run, 1).says("trials all failed");
    assert!(lab.trials().len() < 40);
    lab.write("mended", "");
    lab.run(run, 0);
    assert_eq!(lab.states(), ["completed"; 60]);
}

#[test]
fn a_run_of_bad_points_does_not_stall_a_lone_worker() {
    let lab = Lab::new("search = { strategy = 'grid' }", "x = { type = 'int', low = 1, high = 40 }");
    lab.run("run s.toml -- sh -c 'echo >> ran; [ {x} -le 10 ] && echo {x}'", 0);
    assert_eq!((lab.read("ran").lines().count(), &lab.states()[10..]), (40, &vec!["failed".to_owned(); 30][..]));
}
