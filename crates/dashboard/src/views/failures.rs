//! Failed attempts, grouped by cause.

use std::cmp::Reverse;
use std::collections::HashMap;

use krige_core::Outcome;
use serde_json::{Value, json};

use crate::Snapshot;
use crate::snapshot::{LEFT_OUT, runs};

const MOST_GROUPS: usize = 20;
const MOST_LOGS: usize = 10;

/// Messages that differ only in their numbers, such as a size in bytes, have one cause.
fn without_numbers(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit() || character == '.', "")
}

pub fn grouped(study: &Snapshot) -> Value {
    let mut groups: HashMap<String, (usize, &str, &str, Vec<Value>)> = HashMap::new();
    for trial in study.trials.iter().rev() {
        for attempt in runs(trial).rev() {
            let Some(Outcome::Failed { reason, log_tail }) = &attempt.outcome else { continue };
            // An exit status says little, so a crash goes by the status and its last words.
            let is_exit = reason.contains("exit status");
            let last_line =
                log_tail.trim_end().lines().next_back().filter(|&line| is_exit && line != LEFT_OUT).unwrap_or_default();
            let cause = if is_exit { reason.clone() + &without_numbers(last_line) } else { without_numbers(reason) };
            let (count, .., logs) = groups.entry(cause).or_insert((0, reason, last_line, Vec::new()));
            *count += 1;
            if logs.len() < MOST_LOGS {
                logs.push(json!({ "trial": trial.id, "worker": attempt.worker, "log": log_tail }));
            }
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|&(count, reason, last_line, _)| (Reverse(count), reason, last_line));
    let group = |(count, reason, last_line, logs): &(usize, &str, &str, Vec<Value>)| json!({ "count": count, "reason": reason, "lastLine": format!("{last_line:.300}"), "logs": logs });
    let count: usize = groups.iter().map(|group| group.0).sum();
    json!({ "count": count, "causes": groups.len(), "groups": Value::from_iter(groups.iter().take(MOST_GROUPS).map(group)) })
}
