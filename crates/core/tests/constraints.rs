#[path = "../../../tests/support/mutate.rs"]
mod mutate;

use krige_core::{Metrics, Spec};
use rand::SeedableRng;
use serde_json::{Value, json};

fn spec(constraint: &str) -> Result<Spec, String> {
    let params = json!({
        "layers": { "type": "int", "low": 1, "high": 12 },
        "batch-size": { "type": "choice", "values": [16, 32] },
        "model.lr": { "type": "float", "low": 0, "high": 1 },
        "optimizer": { "type": "choice", "values": ["sgd", "adam", null] },
        "amp": { "type": "choice", "values": [true, false] },
        "momentum": { "type": "float", "low": 0, "high": 1, "when": { "optimizer": "sgd" } },
    });
    let document = json!({ "objectives": { "y": "minimize" }, "params": params, "constraints": [constraint] });
    Spec::from_json(&document, "s").map_err(|error| error.to_string())
}

fn is_feasible(spec: &Spec) -> bool {
    let params = json!({ "layers": 3, "batch-size": 32, "model.lr": 0.1, "optimizer": "adam", "amp": true });
    let metrics: Metrics = [("val/acc".into(), 0.9), ("latency ms".into(), 20.0)].into();
    spec.is_feasible(&spec.space.point(params.as_object().unwrap()).unwrap(), &metrics)
}

#[test]
fn constraints_mean_what_they_would_in_python() {
    for (text, expected) in [
        ("layers * batch-size <= 96", true),
        ("layers*batch-size < 96", false),
        ("2 + layers * 2 ** 3 ** 0 == 8", true),
        ("-layers^2 == -9 and 10 - layers - 1 == 6 and 12 / layers / 2 == 2", true),
        ("batch-size % layers == 2", true),
        ("0 < layers < 3", false),
        ("model.lr + 0.2 == 0.3", true),
        ("model.lr >= 1e-1 && model.lr ≤ .1", true),
        ("max(layers, 7, 2) = 7 and abs(log2(batch-size) - 6) == 1", true),
        ("optimizer == 'sgd' or layers > 5 and amp == true", false),
        ("(optimizer != sgd or layers > 5) and amp == True and optimizer != None", true),
        ("0.1 * layers <= 0.3 and 0.1 * layers >= 0.3", true),
        ("0.1 * layers > 0.3", false),
        ("amp + (layers > 2) + (layers > 4) == 2", true),
        ("val/acc >= 0.9 and `latency ms` <= 7 * layers", true),
        ("unreported <= 1", false),
        ("sqrt(1 - layers) <= 5", false),
        // `momentum` is inactive.
        ("momentum > 0.5 and momentum * layers < 0", true),
        ("layers + momentum <= 2", false),
    ] {
        assert_eq!(is_feasible(&spec(text).unwrap()), expected, "{text}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_cause() {
    for (text, cause) in [
        ("layer <= 4", "did you mean `layers`"),
        ("Layers <= 4", "did you mean `layers`"),
        ("batch_size <= 4", "did you mean `batch-size`"),
        ("layers * 4", "needs a comparison"),
        ("layers <= 4,096", "a comma is out of place"),
        ("latency <= 20ms", "with no unit"),
        ("optimizer == 'adma'", "has no such value"),
        ("optimizer * 2 < 3", "is not a number"),
        ("(layers < 3", "is not closed"),
        ("layers <", "ends too soon"),
        ("1 < 2", "names no parameter"),
        (&format!("{}layers < 1", "(".repeat(5000)), "deep"),
        (&format!("{}1 < 2", "layers*".repeat(2000)), "deep"),
    ] {
        let error = spec(text).unwrap_err();
        assert!(error.contains(cause), "{error:.400}");
    }
}

#[test]
fn damaged_text_is_judged_or_refused() {
    let seeds = [
        "layers * batch-size <= 4096",
        "0 < min(-model.lr ** 2, val/acc) < 1e-3 or optimizer == 'sgd'",
        "(amp > 0) + `y` % 2 != momentum",
    ];
    let (mut rng, mut accepted) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), 0);
    for _ in 0..mutate::cases(20_000) {
        if let Ok(spec) = spec(&String::from_utf8_lossy(&mutate::mutate(&seeds, &mut rng))) {
            assert_eq!(is_feasible(&Spec::from_json(&spec.to_json(), "").unwrap()), is_feasible(&spec));
            accepted += 1;
        }
    }
    assert!(accepted > mutate::cases(20_000) / 5);
}

#[test]
fn conditions_nest_in_any_order_and_survive_a_round_trip() {
    let with = |params: Value| Spec::from_json(&json!({ "objectives": { "y": "minimize" }, "params": params }), "s");
    let flag = |when: Value| json!({ "type": "choice", "values": [true, false], "when": when });
    let kind = json!({ "type": "choice", "values": ["a", "b", [1, 2]] });
    let spec = with(
        json!({ "leaf": flag(json!({ "twig": true })), "twig": flag(json!({ "kind": ["a", [1, 2]] })), "kind": kind }),
    )
    .unwrap();
    assert_eq!(Spec::from_json(&spec.to_json(), "").unwrap(), spec);
    let active = |kind: Value, twig: bool| {
        let point = spec.space.point(json!({ "kind": kind, "twig": twig, "leaf": true }).as_object().unwrap()).unwrap();
        spec.space.named(&point).len()
    };
    assert_eq!([active(json!("a"), true), active(json!([1, 2]), false), active(json!("b"), true)], [3, 2, 1]);
    for (params, cause) in [
        (json!({ "a": flag(json!({ "b": true })), "b": flag(json!({ "a": true })) }), "circle"),
        (json!({ "a": flag(json!({ "kinds": "a" })), "kind": kind }), "did you mean `kind`"),
        (json!({ "a": flag(json!({ "kind": "c" })), "kind": kind }), "params.a.when.kind: expected a value"),
    ] {
        assert!(with(params).unwrap_err().to_string().contains(cause));
    }
}
