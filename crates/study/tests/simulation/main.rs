//! Runs the state machine in virtual time, between a network, a store and workers that all misbehave.
//!
//! `SCHEDULES=100000 cargo test --release -p krige-study --test simulation -- --nocapture` runs more of them.

mod coordinator;
mod promises;
mod worker;
mod world;

use std::panic::catch_unwind;

use world::{Faults, Tally, World};

fn run(seed: u64, faults: Faults) -> Tally {
    catch_unwind(|| World::new(seed, faults).run()).unwrap_or_else(|_| panic!("seed {seed}, {faults:?}"))
}

fn schedules() -> u64 {
    std::env::var("SCHEDULES").map_or(2000, |count| count.parse().unwrap())
}

#[test]
fn any_schedule_keeps_the_promises() {
    let mut total = Tally::default();
    for seed in 0..schedules() {
        for (event, count) in run(seed, Faults::Random) {
            *total.entry(event).or_default() += count;
        }
    }
    println!("{} schedules: {total:#?}", schedules());
    // A simulation in which nothing goes wrong would pass too.
    for event in [
        "dropped",
        "repeated",
        "late",
        "crash",
        "freeze",
        "store failure",
        "lapse",
        "lost",
        "late win",
        "pause",
        "stop",
    ] {
        assert!(total.get(event).is_some_and(|&count| count >= 20), "too few of: {event}");
    }
}

#[test]
fn whichever_store_call_fails_the_promises_hold() {
    let mut runs = 0;
    for seed in 0..schedules() / 100 {
        for call in 0..run(seed, Faults::StoreCall { call: u64::MAX, writes_anyway: false })["store call"] {
            for writes_anyway in [false, true] {
                assert_eq!(run(seed, Faults::StoreCall { call, writes_anyway })["store failure"], 1);
                runs += 1;
            }
        }
    }
    println!("{runs} schedules with one chosen store call failing");
}
