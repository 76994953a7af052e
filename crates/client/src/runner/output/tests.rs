use krige_core::{Curve, Metrics, Report};

use super::*;

fn wanted(option: &str) -> Wanted {
    Wanted {
        patterns: vec![Pattern::from_option(option).unwrap()],
        required: 1,
        takes_bare_number: true,
        step: Some(Pattern::counter("step")),
    }
}

/// The result, and the progress on the way.
fn read(wanted: &Wanted, output: &str) -> (Result<Metrics, String>, Vec<Report>) {
    let (mut reading, mut progress) = (Reading::new(wanted), Vec::new());
    Lines::default().feed(format!("{output}\n").as_bytes(), |line| progress.extend(reading.read(line)));
    (reading.complete(Metrics::new()), progress)
}

fn metrics(option: &str, output: &str) -> Result<Metrics, String> {
    read(&wanted(option), output).0
}

#[test]
fn the_ways_that_programs_print_a_value_all_read() {
    for output in [
        "loss=0.31",
        "loss: 0.31",
        "done, loss = 3.1e-1.",
        "LOSS = 3.1D-01",
        r#"{"epoch": 3, "loss": 0.31}"#,
        "{'val_loss': 9, 'loss': np.float64(0.31)}",
        "loss: tensor(.31, device='cuda:0')",
        "5/5 - 2s - loss: 0.31 - val_loss: 0.5",
        "[00:01<00:00, 9.1it/s, loss=0.31]",
        "loss=9\nloss=0.31 (loss=0.31)\nval_loss=7 train/loss=7 loss_scale=7 --loss=7 a.loss=7\n42",
        "loss=0.31\nLoss=7\nloss: 0:04:31\nloss: information",
        "loss=1 loss=2\nloss=0.31",
        "loss=tensor([0.31])",
        "loss=tf.Tensor(0.31, shape=())",
        "loss=9\n{'loss': <tf.Tensor: shape=(), dtype=float32, numpy=0.31>}",
        "loss=9\n│   loss   │   0.31   │",
        "loss 100\n0.31",
        "loss=0.31\nno better loss: 5 epochs in a row",
        "loss=9\nloss=3.1e−1",
        "acc=0.5, loss=0.31, 0.2 s",
        "starting\n0.31\n\n",
        "final loss:\n0.31",
        "Result:\n                        0.31",
        "                        0.52\n                        0.31",
        "loss=9\nepoch=2 loss=0.31epoch=2 loss=0.31\n",
        "loss=0.31loss=0.31loss=0.31",
        "rank 0: loss: 0.31rank 1: loss: 0.31",
        "2 loss=0.312 loss=0.31",
        "0.310.31",
        "loss=0.31\n{'loss': [0.9, 0.5, 0.3104]}",
        "loss=0.31\nloss: [0.9, 0.31, 0.4]",
        "loss=0.31\nloss=[0.30 0.32]",
        "loss=0.31\n{'loss': [0.9,\n  0.31]}",
        r#"{"loss": 0.31, "comment": "a \" was loss=0.7 {"}"#,
        "INFO {'note': \"it's loss: 7\", 'loss': 0.31, 'best': {'loss': 0.2}}",
        "{\"loss\": 0.31}\n{\"message\": \"baseline loss=0.7\"}",
        r#"{"level": "info", "message": "loss=0.31"}"#,
        r#"{"metrics": {"loss": 0.31}}"#,
    ] {
        assert_eq!(metrics("loss", output).map(|metrics| metrics["loss"]), Ok(0.31), "{output}");
    }
    assert_eq!(metrics("top-1 (%)", "top-1 (%): -31").unwrap()["top-1 (%)"], -31.0);
    assert_eq!(metrics(r"time=took (\S+)s", "it took 0.31s").unwrap()["time"], 0.31);
}

#[test]
fn a_final_nan_is_not_hidden_by_an_earlier_value() {
    for last in [
        "loss=nan",
        "loss=nanloss=nan",
        "loss=NA",
        "loss= ********",
        "loss: -inf",
        r#"{"loss": NaN}"#,
        r#"{"loss": null}"#,
    ] {
        assert!(!metrics("loss", &format!("loss=0.3\n{last}")).unwrap()["loss"].is_finite());
    }
}

#[test]
fn what_cannot_be_read_is_explained() {
    for (output, expected) in [
        ("train loss: 0.3, val loss: 0.4", "--metric 'loss=REGEX'"),
        ("loss=0,31", "not followed by a number in the line `loss=0,31`"),
        ("loss=1.234,5", "not followed by a number"),
        ("loss: 0:04:31", "not followed by a number"),
        ("loss=2.5\nloss=1,234.5", "not followed by a number"),
        ("loss=1 234.5", "not followed by a number"),
        ("loss=0.9\nloss=", "not followed by a number"),
        ("loss: 0.9 -> 0.31", "not followed by a number"),
        ("train_loss, loss: 0.1, 0.31", "not followed by a number"),
        ("loss=1.#INF", "not followed by a number"),
        ("loss=3.1 x 10^-4", "not followed by a number"),
        ("loss=[1, 2]", "not followed by a number"),
        ("loss=950ms\n3", "not followed by a number"),
        ("loss: 12ms", "not followed by a number"),
        ("loss=0.3loss=0.4", "two different values"),
        ("loss=12msloss=12ms", "not followed by a number"),
        ("loss=0.9\nloss=[0.9, 0.5, 0.3]", "does not end in the last value"),
        ("loss: 0.2…", "not followed by a number"),
        ("loss:\n0.2 train_loss:\n0.1", "not followed by a number"),
        ("Epoch 8/8 ━━━━ 8/8 train_lo…\n                      0.183", "was not reported"),
        ("val_loss=0.3", "was not reported"),
        ("0.3\nbye", "was not reported"),
    ] {
        assert!(metrics("loss", output).unwrap_err().contains(expected), "{output}");
    }
}

#[test]
fn other_values_on_the_line_are_kept_and_steps_make_progress() {
    assert_eq!(metrics("loss", "lr=5\nloss=1 acc=2").unwrap(), [("acc".into(), 2.0), ("loss".into(), 1.0)].into());
    assert_eq!(metrics("loss", r#"{"loss": 1, "note": "acc=2"}"#).unwrap(), [("loss".into(), 1.0)].into());
    let output =
        "step: 3/10 loss=0.5\nStep 7/10 - loss: 0.5\r\nstep=4\nloss=0.4\n{'note': 'step=1', 'step': 8, 'loss': 0.5}";
    let expected = [3.0, 7.0, 8.0].map(|step| Report::new(step, [("loss".into(), 0.5)].into()));
    assert_eq!(read(&wanted("loss"), output).1, expected);
}

#[test]
fn a_step_without_a_value_is_no_progress_and_counters_may_be_dressed_up() {
    let output = "step=1 loss=None\n{\"step\": 2, \"loss\": null}\nStep [3/27] loss=0.5\nstep=12,000 loss=0.5";
    let expected = [3.0, 12_000.0].map(|step| Report::new(step, [("loss".into(), 0.5)].into()));
    assert_eq!(read(&wanted("loss"), output).1, expected);
}

#[test]
fn two_ranks_count_the_same_lines_whether_or_not_they_share_one() {
    let last_step = |output| read(&Wanted { step: None, ..wanted("loss") }, output).1.last().unwrap().step;
    assert_eq!(last_step("loss=0.5loss=0.5\n\nloss=0.4\nloss=0.4"), 4.0);
}

#[test]
fn real_trainers_give_their_own_results_and_curves() {
    let keras = [(1.0, 2.4181), (2.0, 1.0201), (3.0, 0.4803)];
    let keras_training = [(1.0, 6.5214), (2.0, 2.2406), (3.0, 0.8476)];
    let xgboost = [(1.0, 2.09065), (2.0, 1.87833), (3.0, 1.79181), (4.0, 1.74234)];
    for (file, name, step, expected) in [
        ("lightning-rich", "val_loss", None, &[(1.0, 0.09)][..]),
        ("lightning-tqdm", "val_loss", Some("epoch"), &[(1.0, 0.433), (3.0, 0.0901)]),
        ("keras-bar", "val_loss", None, &keras),
        ("keras-bar", "loss", None, &keras_training),
        ("keras-lines", "val_loss", None, &keras),
        ("transformers", "eval_loss", Some("epoch"), &[(1.0, 2.206), (2.0, 2.05), (3.0, 1.98)]),
        ("xgboost", "valid-rmse", None, &xgboost),
        ("torchrun", "val_loss", Some("epoch"), &[(1.0, 1.05), (2.0, 0.55), (3.0, 0.3833)]),
    ] {
        let (result, progress) = read(&Wanted { step: step.map(Pattern::counter), ..wanted(name) }, &sample(file));
        let mut curve = Curve::default();
        curve.record(progress, None);
        assert_eq!(result.unwrap()[name], expected.last().unwrap().1, "{file}");
        assert_eq!(curve.series(name).points(), expected, "{file}");
        assert!(!curve.revises() && !curve.is_closed(), "{file}");
    }
    assert_eq!(metrics("train_loss_epoch", &sample("lightning-rich")).unwrap()["train_loss_epoch"], 0.142);
    assert!(metrics("val_acc", &sample("lightning-rich")).unwrap_err().contains("was not reported"));
    assert!(metrics("l2", &sample("lightgbm")).unwrap_err().contains("two different values"));
    assert_eq!(metrics("valid_1's l2", &sample("lightgbm")).unwrap()["valid_1's l2"], 2.16302);
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../tests/fixtures/output/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
