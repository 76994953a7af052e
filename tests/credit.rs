//! A result goes to the trial, the folder and the study that it belongs to, and says where it came from.

use rustix::process::Signal;

use crate::lab::{Lab, ONE_FLOAT};

#[test]
fn an_imported_winner_is_marked_and_can_be_run_again() {
    let lab = Lab::new("budget = 2\nstart = [{ x = 0.9 }]", ONE_FLOAT);
    lab.write("old.csv", "x,loss\n0.25,0.01\n");
    for line in ["create s.toml", "import s old.csv", "run s.toml --max-trials 1 -- echo loss={x}"] {
        lab.run(line, 0);
    }
    let best = lab.run("best s", 0);
    assert!(best.stdout.starts_with("best trial 1 (imported): loss=0.01"));
    best.says("where the best is loss=0.9 (trial 2)");
    assert!(["status s", "list"].iter().all(|line| lab.run(line, 0).stdout.contains("loss=0.01 (imported)")));
    assert_eq!(lab.run("queue s --best", 0).stdout, "3\n");
    lab.run("queue s --best", 2).says("trial 3 has that point");
    lab.run("run s.toml -- echo loss={x}", 0).says("loss=0.25 (trial 3)");
}

#[test]
fn another_owner_or_command_is_pointed_out_from_any_directory_before_the_budget_changes() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    let run = |user: &str, dir: &str, command: &str| {
        lab.run(&format!("USER={user} run s.toml --connect .krige/connection.json --dir {dir} -- {command}"), 0).stderr
    };
    run("first", "a", "echo loss={x} secret-word");
    let same = run("first", "b", "echo loss={x} secret-word");
    assert!(!same.contains("command") && !same.contains("created by"), "{same}");
    lab.write_study("budget = 2", ONE_FLOAT);
    let other = run("second", "c", "echo {x}");
    let at = |text: &str| other.find(text).unwrap_or_else(|| panic!("no `{text}` in {other}"));
    assert!(at("created by \"first\"").max(at("another command")) < at("a budget of 2"));
    let backup = lab.run("backup s", 0).stdout;
    assert!(backup.contains(r#""owner":"first""#) && !backup.contains("secret-word"));
}

#[test]
fn after_a_restore_a_trial_has_its_own_checkpoint_and_no_other() {
    let lab = Lab::new("budget = 3\nstart = [{ x = 0.1 }, { x = 0.2 }]", ONE_FLOAT);
    let goes_on =
        "cd \"$KRIGE_TRIAL_DIR\"; [ -e kept ] && echo loss=$(cat kept) || { echo $1 > kept; echo first $1; exit 1; }";
    lab.write("trial.sh", goes_on);
    let run = |count: u32| lab.run(&format!("run s.toml --max-trials {count} -- sh trial.sh {{x}}"), 0);
    run(1);
    lab.write("s.jsonl", &lab.run("backup s", 0).stdout);
    run(1);
    for line in ["delete s", "restore s.jsonl", "queue s x=0.7"] {
        lab.run(line, 0);
    }
    run(1);
    assert_eq!(lab.run("logs s 2", 0).stdout, "first 0.7\n");
    lab.write_study("budget = 2\nstart = [{ x = 0.1 }, { x = 0.2 }]", ONE_FLOAT);
    lab.run("retry s", 0);
    run(2);
    assert_eq!(Vec::from_iter(lab.trials().iter().map(|trial| trial["metrics"]["loss"].clone())), [0.1, 0.7]);
}

#[test]
fn a_pre_empted_trial_is_charged_for_all_its_attempts() {
    let lab = Lab::new("", "");
    lab.write("s.toml", &format!("budget = 1\n[objectives]\nduration = 'minimize'\n[params]\n{ONE_FLOAT}"));
    let line = "run s.toml -- sh -c ': {x}; [ -e checkpoint ] || { sleep 1; echo > checkpoint; sleep 60; }'";
    let first = lab.start(line);
    lab.wait_for_lines("checkpoint", 1);
    first.signal(Signal::TERM);
    first.exits(130);
    lab.run(line, 0);
    let trial = lab.trials().remove(0);
    let attempts: f64 = (0..2).map(|index| trial["attempts"][index]["seconds"].as_f64().unwrap()).sum();
    assert!((1.0..=attempts).contains(&trial["metrics"]["duration"].as_f64().unwrap()), "{trial}");
}

#[test]
fn a_study_that_starts_no_trial_says_which_limit_it_has_met() {
    let lab = Lab::new("time_limit = '1ms'", ONE_FLOAT);
    lab.run("run s.toml -- echo {x}", 0).says("the study is finished: the time limit of 1ms has passed");
    lab.run("run s.toml -- echo {x}", 0).says("starts no more: the time limit of 1ms");
    let _coordinator = lab.serve("serve");
    lab.run("work s -- echo {x}", 0).says("finished: the time limit");
}

#[test]
fn the_paths_that_krige_makes_stay_whole_in_any_script() {
    for project in ["my project", "it's $HOME; \"a\" (b)*"] {
        let lab = Lab::new("budget = 1", ONE_FLOAT);
        lab.write("job.sh", "echo 5 > {trial_dir}/template");
        let script = r#"echo 1 > {trial_dir}/bare; echo 2 > "{trial_dir}/double"; echo 3 > '{trial_dir}'/single
            sh -c "echo 4 > {trial_dir}/nested"; sh {trial_dir}/job.sh; echo 6 > "$1/argument"; echo {x} > {result}"#;
        let [dir, script] = [project, script].map(|word| shlex::try_quote(word).unwrap());
        let scratch = tempfile::tempdir().unwrap();
        let links = scratch.path().display();
        lab.run(
            &format!("TMPDIR={links} run s.toml --dir {dir} --template job.sh -- sh -c {script} sh {{trial_dir}}"),
            0,
        );
        let written = lab.shell(&format!("cd {dir}/trials/*/1; cat bare double single nested template argument"));
        assert_eq!(written, "1\n2\n3\n4\n5\n6\n");
        assert_eq!(lab.shell("ls | grep -vc output"), "3\n", "nothing lies beside the project");
    }
}

#[test]
fn a_secret_that_a_trial_prints_stays_on_its_worker_and_logs_stay_out_of_a_report() {
    let lab = Lab::new("budget = 5", ONE_FLOAT);
    lab.run("SERVICE_API_KEY=k3y-0123456789 run s.toml -- sh -c ': {x}; echo last-words $SERVICE_API_KEY; exit 1'", 1);
    let backup = lab.run("backup s", 0).stdout;
    assert!(backup.contains("last-words ***") && !backup.contains("k3y-"));
    assert!(lab.run("logs s 1", 0).stdout.contains("k3y-0123456789"));
    lab.run("report s -o shared.html", 0);
    lab.run("report s -o own.html --logs", 0);
    assert!(!lab.read("shared.html").contains("last-words") && lab.read("own.html").contains("last-words"));
    assert_eq!(lab.shell("stat -c %a own.html"), "600\n");
}
