use std::path::Path;

use krige_core::{Direction, Spec, StudyFile};
use serde_json::json;

fn read(file: &str, text: &str) -> Result<Spec, String> {
    StudyFile::read(Path::new(file), text).map(|file| file.spec).map_err(|error| error.to_string())
}

const TOML: &str = r#"budget = 20
[objectives]
y = "maximize"
[params]
lr = { type = "float", low = 1e-4, high = 1, log = true }
n = { type = "choice", values = ["no", "on"] }
"#;

const YAML: &str = "budget: 20
objectives:
  y: maximize
params:
  lr:
    type: float
    low: 1e-4
    high: 1
    log: true
  n: {type: choice, values: [no, on]}
";

const JSON: &str = r#"{"budget": 20,
"objectives": {"y": "maximize"},
"params": {
  "lr": {"type": "float", "low": 0.0001, "high": 1, "log": true},
  "n": {"type": "choice", "values": ["no", "on"]}}}"#;

#[test]
fn every_format_gives_the_same_spec_named_after_its_file() {
    let spec = read("dir/net.toml", TOML).unwrap();
    assert_eq!((spec.name.as_str(), spec.budget), ("net", Some(20)));
    assert_eq!(spec.objectives[0].direction, Direction::Maximize);
    assert_eq!(read("net.yaml", YAML).unwrap(), spec);
    assert_eq!(read("net.JSON", JSON).unwrap(), spec);
    assert_eq!(Spec::from_json(&spec.to_json(), "other").unwrap(), spec);
}

#[test]
fn yaml_exponents_are_numbers_among_choices_too() {
    let spec = read("s.yml", "objectives: {y: minimize}\nparams: {lr: {type: choice, values: [1e-3, 1e-4]}}").unwrap();
    assert_eq!(spec.to_json()["params"]["lr"]["values"], json!([0.0001, 0.001]));
}

#[test]
fn files_as_people_save_them_read_alike() {
    let typed = TOML.replace("budget = 20", "Budget = 2e1").replace("maximize", "Maximize").replace("1e-4", "'1e-4'");
    let saved = format!("\u{feff}{}", typed.replace('\n', "\r\n"));
    assert_eq!(read("s.toml", &saved).unwrap(), read("s.toml", TOML).unwrap());
    assert_eq!(read("s.json", &format!("\u{feff}{JSON}")).unwrap(), read("s.toml", TOML).unwrap());
}

#[test]
fn an_unknown_key_is_refused_with_its_file_line_and_fix() {
    for (file, text, line) in [("s.toml", TOML, 5), ("s.yaml", YAML, 8), ("s.json", JSON, 4)] {
        let error = read(file, &text.replace("high", "hihg")).unwrap_err();
        assert_eq!(error, format!("{file}, line {line}: params.lr.hihg: unknown key; did you mean `high`?"));
    }
}

#[test]
fn bad_values_are_refused_with_the_cause() {
    for (from, to, expected) in [
        ("maximize", "maximise", "line 3: objectives.y: unknown value `maximise`; did you mean `maximize`?"),
        ("low = 1e-4", "low = 0", "line 5: params.lr.low: must be above 0 when log = true"),
        ("low = 1e-4", "low = 2", "line 5: params.lr.high: is below low = 2"),
        ("low = 1e-4", "low = '0,1'", "params.lr.low: expected a finite number"),
        ("high = 1,", "", "line 5: params.lr: `high` is missing"),
        ("\"float\"", "\"int\"", "params.lr.low: expected a whole number"),
        ("\"on\"", "\"no\"", "line 6: params.n.values: lists \"no\" twice"),
        ("budget = 20", "budget = 0", "line 1: budget: must be from 1"),
        ("budget = 20", "timeout = 20", "line 1: timeout: expected a duration with its unit"),
        ("budget = 20", "budget = ", "line 1: "),
        ("budget = 20", "search = { strategy = 'grid' }", "a grid needs a `budget`"),
    ] {
        let error = read("s.toml", &TOML.replace(from, to)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn differences_name_each_changed_key_and_ignore_order() {
    let old = read("s.toml", TOML).unwrap();
    let new = read("s.toml", &TOML.replace("high = 1,", "high = 2,").replace("budget = 20", "")).unwrap();
    assert_eq!(old.differences(&new), ["budget: 20 -> (not set)", "params.lr.high: 1.0 -> 2.0"]);
    let mut reordered = old.clone();
    reordered.space.params.reverse();
    assert!(old.differences(&reordered).is_empty());
}

#[test]
fn what_could_be_misread_is_not() {
    let spec = read("s.toml", &format!("timeout = '30M'\n{TOML}")).unwrap();
    assert_eq!(spec.timeout, Some(std::time::Duration::from_secs(1800)));
    assert!(read("s.json", &JSON.replace(r#""n":"#, r#""lr":"#)).unwrap_err().starts_with("s.json, line 5: duplicate"));
    assert!(read("s.yaml", &YAML.replace("[no, on]", "[(1,2), (3,4)]")).unwrap_err().contains("has a tuple"));
    assert!(read("s.toml", &TOML.replace("lr =", "model.lr =")).unwrap_err().contains("quote a name with dots"));
}

#[test]
fn search_settings_survive_storage_and_meaningless_ones_are_refused() {
    let with = |search: &str| read("s.toml", &format!("search = {{ {search} }}\n{TOML}"));
    for search in [
        "strategy = 'ucb', beta = 'Srinivas', model = 'student-t', hyperparameters = 'ml', initial_trials = 9",
        "strategy = 'ucb', beta = 0, lie = 'worst', kernel = 'grammar', hyperparameters = { noise = 0 }",
        "refit_every = 5, hyperparameters = { lengthscale = { lr = 0.1, n = 2 }, variance = 3 }",
    ] {
        let spec = with(search).unwrap();
        assert_eq!(Spec::from_json(&spec.to_json(), "").unwrap(), spec);
    }
    for (search, cause) in [
        ("beta = 2", "only applies to strategy = \"ucb\""),
        ("strategy = 'ucb', beta = -1", "from 0 to a million"),
        ("strategy = 'mean', lie = 'believer'", "one point over and over"),
        ("strategy = 'thompson', lie = 'best'", "scores points"),
        ("strategy = 'sobol', refit_every = 3", "has no model"),
        ("kernel = 'additive', hyperparameters = { variance = 1 }", "fix only `noise`"),
        ("hyperparameters = { lengthscale = { lr = 0.1 } }", "`n` is missing"),
        ("hyperparameters = {}", "fixes nothing"),
        ("initial_trials = 0", "from 1"),
    ] {
        assert!(with(search).unwrap_err().contains(cause), "{search}: {:?}", with(search));
    }
    let choices =
        "params = { n = { type = 'choice', values = ['a', 'b'] } }\nobjectives = { y = 'minimize', z = 'minimize' }";
    for (search, cause) in
        [("kernel = 'cylindrical'", "there are none"), ("strategy = 'entropy'", "several objectives")]
    {
        assert!(read("s.toml", &format!("search.{search}\n{choices}")).unwrap_err().contains(cause));
    }
}

#[test]
fn an_invisible_character_is_named() {
    let toml = "[objectives]\nloss = 'minimize'\n[params]\nx = { type = 'int', low = 0, high = 5 }";
    let yaml = "objectives:\n  loss: minimize\nparams:\n  x:\n    type: int\n    low: 0\n    high: 5";
    for (file, text, expected) in [
        ("s.toml", toml.replace("loss =", "loss\u{a0}="), "after `loss`: U+00A0, a no-break space"),
        ("s.toml", toml.replace("minimize", "mini\u{ad}mize"), "after `mini`: U+00AD"),
        ("s.yaml", yaml.replace("low", "low\u{200b}"), "U+200B"),
        ("s.yaml", yaml.replace("  loss", "\u{a0}\u{a0}loss"), "U+00A0"),
        ("s.json", "{\u{2003}}".into(), "U+2003"),
    ] {
        let error = read(file, &text).unwrap_err();
        assert!(error.contains(expected) && error.matches("invisible").count() == 1, "{error}");
    }
}
