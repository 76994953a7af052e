use krige_core::{Domain, Spec};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

fn domain(param: Value) -> Domain {
    let spec = Spec::from_json(&json!({ "objectives": { "y": "minimize" }, "params": { "x": param } }), "s").unwrap();
    assert_eq!(Spec::from_json(&spec.to_json(), "s").unwrap(), spec);
    spec.space.params[0].domain.clone()
}

fn printed(domain: &Domain) -> Vec<String> {
    let mut values: Vec<_> = (0..=1000).map(|i| domain.value(domain.decode(i as f64 / 1000.0)).to_string()).collect();
    values.dedup();
    values
}

#[test]
fn steps_start_at_low_and_never_pass_high() {
    assert_eq!(printed(&domain(json!({ "type": "int", "low": 1, "high": 10, "step": 3 }))), ["1", "4", "7", "10"]);
    assert_eq!(printed(&domain(json!({ "type": "int", "low": 1, "high": 9, "step": 3 }))), ["1", "4", "7"]);
    assert_eq!(printed(&domain(json!({ "type": "float", "low": 0, "high": 1, "step": 0.6 }))), ["0.0", "0.6"]);
    assert_eq!(printed(&domain(json!({ "type": "int", "low": 1, "high": 4, "log": true }))), ["1", "2", "3", "4"]);
}

#[test]
fn decimal_steps_print_as_typed() {
    let tenths = domain(json!({ "type": "float", "low": -0.3, "high": 0.3, "step": 0.1 }));
    assert_eq!(printed(&tenths), ["-0.3", "-0.2", "-0.1", "0.0", "0.1", "0.2", "0.3"]);
    assert_eq!(tenths.coordinate(&json!(3.0 * 0.1)), Some(6.0));
    assert_eq!(tenths.coordinate(&json!(0.25)), None);
}

#[test]
fn equal_bounds_are_a_constant() {
    assert_eq!(printed(&domain(json!({ "type": "float", "low": 3e-4, "high": 3e-4, "log": true }))), ["0.0003"]);
    assert_eq!(printed(&domain(json!({ "type": "int", "low": 6, "high": 6 }))), ["6"]);
}

#[test]
fn choices_keep_their_identity() {
    let values = [json!(true), json!(1), json!("1"), json!(null), json!(1.0), json!([1, { "a": 2 }])];
    let choice = domain(json!({ "type": "choice", "values": values }));
    for value in values {
        assert_eq!(choice.value(choice.coordinate(&value).unwrap()), value);
    }
    assert_eq!(printed(&domain(json!({ "type": "choice", "values": [512, 0.5, 128] }))), ["0.5", "128", "512"]);
}

#[test]
fn no_value_passes_its_bounds_and_every_value_reads_back() {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for case in 0..3000 {
        let low = 10f64.powf(rng.random_range(-12.0..6.0));
        let high = low * (1.0 + 10f64.powf(rng.random_range(-6.0..6.0)));
        let param = match case % 4 {
            0 => json!({ "type": "float", "low": low, "high": high, "log": true }),
            1 => json!({ "type": "float", "low": -low, "high": high }),
            2 => {
                json!({ "type": "float", "low": low, "high": high, "step": (high - low) / rng.random_range(1..50) as f64 })
            }
            _ => json!({ "type": "int", "low": low.ceil(), "high": high.ceil(), "log": true }),
        };
        let domain = domain(param.clone());
        for unit in [-0.1, 0.0, 1e-17, rng.random(), 1.0 - 1e-16, 1.0, 1.1] {
            let coordinate = domain.decode(unit);
            let value = domain.value(coordinate);
            let bounds = param["low"].as_f64()..=param["high"].as_f64();
            assert!(bounds.contains(&value.as_f64()), "{value} from {param}");
            assert_eq!(domain.coordinate(&value), Some(coordinate), "{value} from {param}");
            if domain.levels().is_some() {
                assert_eq!(domain.decode(domain.encode(coordinate)), coordinate);
            }
        }
    }
}
