//! The features of real tuning jobs, through the command line.

use serde_json::{Value, json};

use crate::lab::{COUNTED, Lab, ONE_FLOAT, json_lines};

const BRANCHED: &str = "optimizer = { type = 'choice', values = ['sgd', 'adam'] }
    momentum = { type = 'float', low = 0, high = 1, when = { optimizer = 'sgd' } }";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn an_inactive_parameter_is_left_out_of_the_command_and_the_exports() {
    let lab =
        Lab::new("budget = 2\nstart = [{ optimizer = 'adam' }, { optimizer = 'sgd', momentum = 0.25 }]", BRANCHED);
    lab.write("trial.sh", r#"echo "$@" >> ran; echo 1"#);
    lab.run("run s.toml -- sh trial.sh --momentum {momentum} --m={momentum} -v m={momentum} --fast m={momentum} {args} 'a {momentum}'", 0);
    let expected = "--fast --optimizer=adam a \n\
        --momentum 0.25 --m=0.25 -v m=0.25 --fast m=0.25 --optimizer=sgd --momentum=0.25 a 0.25\n";
    assert_eq!(lab.read("ran"), expected);
    assert_eq!(
        (&lab.trials()[0]["params"], &lab.trials()[0]["origin"]),
        (&json!({ "optimizer": "adam" }), &json!("start"))
    );
    let sheet = lab.run("export s --format csv", 0).stdout;
    assert!(
        sheet.contains("\n1,completed,adam,,1.0,,0.") && sheet.contains("\n2,completed,sgd,0.25,1.0,,0."),
        "{sheet}"
    );
}

#[test]
fn constraints_are_explained_kept_and_decide_what_is_best() {
    let lab = Lab::new("constraints = ['x > 2']", ONE_FLOAT);
    lab.run("create s.toml", 2).says("no point of the space was found");
    lab.write_study("budget = 30\ntarget = 0.3\nconstraints = ['x >= 0.1', 'quality >= 0.4']", ONE_FLOAT);
    lab.run("run s.toml -- echo loss={x}", 1).says("`quality` was not reported");
    lab.run("run s.toml -- sh -c 'echo quality={x}; echo {x}'", 0).says("needs each trial to report quality");
    let (trials, best) = (lab.trials(), json_lines(&lab.run("best s --json", 0).stdout).remove(0));
    assert!(trials.len() == 30 && trials.iter().all(|trial| number(&trial["params"]["x"]) >= 0.1));
    assert!(trials.iter().all(|trial| trial["feasible"] == (number(&trial["params"]["x"]) >= 0.4)));
    assert!((0.4..0.42).contains(&number(&best["metrics"]["loss"])));
}

#[test]
fn best_is_the_pareto_front_and_duration_is_built_in() {
    let lab = Lab::new("", "");
    lab.write(
        "s.toml",
        &format!("budget = 12\n[objectives]\nscore = 'maximize'\nduration = 'minimize'\n[params]\n{ONE_FLOAT}"),
    );
    lab.run("run s.toml -j 4 -- sh -c 'sleep $(awk \"BEGIN { print {x} / 4 }\"); echo Duration: 99; echo {x}'", 0);
    let pair = |trial: &Value| (number(&trial["metrics"]["score"]), number(&trial["metrics"]["duration"]));
    let all: Vec<_> = lab.trials().iter().map(pair).collect();
    assert!(all.iter().all(|&(score, seconds)| (score / 4.0 - 0.001..20.0).contains(&seconds)));
    let mut expected: Vec<_> =
        all.iter().filter(|a| !all.iter().any(|b| b != *a && b.0 >= a.0 && b.1 <= a.1)).copied().collect();
    expected.sort_by(|a, b| b.0.total_cmp(&a.0));
    assert_eq!(json_lines(&lab.run("best s --json", 0).stdout).iter().map(pair).collect::<Vec<_>>(), expected);
    assert_eq!(lab.run("best s", 0).stdout.lines().count(), expected.len() + 1);
}

#[test]
fn a_hopeless_trial_is_ended_at_once_and_is_never_the_best() {
    for rule in ["asha", "median"] {
        let start = "start = [{ x = 0.1 }, { x = 0.2 }, { x = 0.15 }, { x = 0.9 }]";
        let lab =
            Lab::new(&format!("budget = 4\n{start}\nstopping = {{ rule = '{rule}', step = 'epoch' }}"), ONE_FLOAT);
        // The last trial would take ten minutes, and claims a fine result as it is ended.
        let slow = "[ $1 = 0.9 ] && { trap 'echo loss=0; exit' TERM; sleep 600 & wait; }";
        lab.write("trial.sh", &format!("echo Epoch 1/3 loss=$1; {slow}; echo epoch=2 loss=$1; echo epoch=3 loss=$1"));
        lab.run("run s.toml -- sh trial.sh {x}", 0);
        let last = lab.trials().remove(3);
        assert_eq!((&last["state"], &last["metrics"]), (&json!("stopped"), &json!({ "loss": 0.9 })), "{rule}");
        assert!(lab.run("best s", 0).stdout.starts_with("best trial 1:"));
    }
}

#[test]
fn by_hand_a_stopped_trial_stays_stopped_whatever_is_told() {
    let lab = Lab::new("stopping = { min_step = 1 }", ONE_FLOAT);
    lab.run("create s.toml", 0);
    lab.run("ask s -n 4", 0);
    let verdicts = ["1 1", "2 2", "3 3", "4 nan"].map(|report| lab.run(&format!("tell s {report} --step 1"), 0).stdout);
    assert_eq!(verdicts, ["continue\n", "continue\n", "stop\n", "stop\n"]);
    lab.run("tell s 3 0", 0).says("stopped");
    lab.run("best s", 1);
}

#[test]
fn with_repeats_a_small_space_is_run_again_and_a_lucky_run_does_not_win() {
    let lab = Lab::new(
        "budget = 30\nsearch = { strategy = 'grid', repeats = true }",
        "x = { type = 'int', low = 1, high = 3 }",
    );
    // The means are 1, 2 and 3, and trial 5 (x = 2) gets the lowest value of all.
    lab.run("run s.toml -- awk 'BEGIN { print {trial_id} == 5 ? 0.2 : {x} + 0.5 * sin({trial_id} * 5) }'", 0);
    let best = json_lines(&lab.run("best s --json", 0).stdout).remove(0);
    let (mean, spread) = (number(&best["estimate"]["loss"]["mean"]), number(&best["estimate"]["loss"]["spread"]));
    assert!(best["params"]["x"] == 1 && (mean - 1.0).abs() < 0.2 && (0.02..0.3).contains(&spread), "{best}");
    assert!(lab.run("status s", 0).stdout.contains("estimated"));
}

#[test]
fn a_target_or_a_time_limit_ends_the_study_until_it_is_raised() {
    let lab = Lab::new("target = 0.2\nstart = [{ x = 0.9 }, { x = 0.1 }]", ONE_FLOAT);
    lab.run(&format!("run s.toml -- {COUNTED}"), 0);
    assert_eq!((lab.trials().len(), lab.why().as_str()), (2, "the target of 0.2 has been reached"));
    lab.write_study("time_limit = '2s'\nstart = [{ x = 0.9 }, { x = 0.1 }]", ONE_FLOAT);
    lab.run("run s.toml -- sh -c 'sleep 0.3; echo {x}'", 0);
    assert!(lab.why().contains("time limit of 2s") && lab.states().iter().all(|state| state != "running"));
}

#[test]
fn each_trial_runs_in_its_own_copy_of_the_case() {
    let lab = Lab::new("budget = 2\nstart = [{ x = 0.25 }, { x = 0.75 }]", ONE_FLOAT);
    lab.shell(
        "mkdir -p case/system; echo 'solver { speed {x}; }' > case/system/control; echo big > mesh; ln -s ../mesh case/mesh
         echo 'cat mesh > used; echo loss=$(tr -dc 0-9. < system/control)' > case/run.sh; chmod +x case/run.sh",
    );
    lab.run("run s.toml -j 2 --dir case/.krige --case case --template case/system/control -- sh run.sh", 0);
    let trials = json_lines(&lab.run("export s --dir case/.krige", 0).stdout);
    assert!(trials.iter().all(|trial| trial["metrics"]["loss"] == trial["params"]["x"]));
    assert_eq!(
        lab.shell("cat case/.krige/trials/*/*/used case/system/control; ls case"),
        "big\nbig\nsolver { speed {x}; }\nmesh\nrun.sh\nsystem\n"
    );
}
