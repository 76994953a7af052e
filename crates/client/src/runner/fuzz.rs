//! Damaged output, templates and result files must end in a result or a message.

#[path = "../../../../tests/support/mutate.rs"]
mod mutate;

use std::path::Path;

use krige_core::{Metrics, Spec};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::mutate::{cases, mutate};
use super::output::{Lines, Pattern, Reading, Wanted};
use super::placeholders::{Template, Values};
use super::result_file;

#[test]
fn output_reads_the_same_however_it_is_cut() {
    let seeds = [
        "epoch 3 step=3/10 loss=0.25 acc: 0.9\nloss = 1.5e-3\n",
        "{'loss': tensor(0.5), 'step': 2}\r\x1b[1;32m{\"Loss\": [0.1], \"é\": NaN}\x1b[0m\n",
        "loss=0.5epoch=1 loss=0.5\r\n{\"a\": \"é\\\" loss=1\", 'b': {'loss': [0.9, 0.5]}}\n━ loss:\n                      0.5\n",
        "LOSS: 0:04:31 loss=1D+02 loss=1 234\n-7\n",
    ];
    let patterns = vec![Pattern::named("loss"), Pattern::from_option(r"acc=acc: (\S*)").unwrap()];
    let wanted = Wanted { patterns, required: 1, takes_bare_number: true, step: Some(Pattern::counter("step")) };
    let (mut rng, mut results) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..cases(20_000) {
        let output = [mutate(&seeds, &mut rng), b"\n".to_vec()].concat();
        let read = |size: usize| {
            let (mut lines, mut reading) = (Lines::default(), Reading::new(&wanted));
            output.chunks(size).for_each(|chunk| lines.feed(chunk, |line| drop(reading.read(line))));
            reading.complete(Metrics::new())
        };
        let (whole, cut) = (read(output.len()), read(rng.random_range(1..9)));
        assert_eq!(format!("{whole:?}"), format!("{cut:?}"));
        if let Ok(metrics) = whole {
            assert!(metrics.contains_key("loss") && Spec::check_metric_limits(&metrics).is_ok());
            results += 1;
        }
    }
    assert!(results > cases(20_000) / 4);
}

#[test]
fn a_template_fills_or_is_refused() {
    let seeds = ["--lr={lr} {args} ${lr} {{lr}} {é}", "{ \"a\": {json} } {trial_dir}/{trial_id} {flags}{overrides}"];
    let params = serde_json::json!({ "lr": 0.1, "é": "a 'b' {lr}" }).as_object().unwrap().clone();
    let values =
        Values { params: &params, trial_id: 1, trial_dir: Path::new("d"), result: Path::new("r"), port: 1.into() };
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..cases(20_000) {
        let text = String::from_utf8_lossy(&mutate(&seeds, &mut rng)).into_owned();
        match Template::parse(&text, &["lr", "é"]) {
            Ok(template) => assert!(template.fill(&values).unwrap() == text || text.contains('{')),
            Err(error) => assert!(error.message.contains("did you mean")),
        }
    }
}

#[test]
fn a_result_file_reads_or_is_explained() {
    let seeds = [r#"{"loss": 0.5, "f1": NaN, "curve": [-Infinity], "tag": "x\", NaN"}"#, "\u{feff}0.5\n"];
    let (file, mut rng) = (tempfile::NamedTempFile::new().unwrap(), ChaCha8Rng::seed_from_u64(3));
    for _ in 0..cases(20_000) / 10 {
        std::fs::write(&file, mutate(&seeds, &mut rng)).unwrap();
        match result_file::read(file.path(), &["loss"]) {
            Ok(metrics) => Spec::check_metric_limits(&metrics).unwrap(),
            Err(reason) => assert!(reason.contains("file"), "{reason}"),
        }
    }
}
