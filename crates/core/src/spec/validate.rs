//! Validates a whole spec.

use std::time::Duration;

use serde_json::Value;

use super::node::{Node, Result};
use super::{Lie, Objective, SearchOptions, Spec, Strategy, params};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const MOST_TRIALS: i64 = 1_000_000_000;
const OBJECTIVE_EXAMPLE: &str = r#"loss = "minimize""#;

impl Spec {
    /// In bytes, for a study, a parameter or a metric.
    pub const LONGEST_NAME: usize = 128;

    /// Validates a document in the shape of a study file. `default_name` serves if it gives no `name`.
    pub fn from_json(document: &Value, default_name: &str) -> Result<Self> {
        let root = Node::root(document);
        let keys = ["name", "budget", "seed", "timeout", "lease", "objectives", "params", "search"];
        let table = root.table(&keys, "one with `objectives` and `params`")?;

        let name = table.optional("name", Node::text)?.unwrap_or(default_name);
        check_name(name, table.get("name").unwrap_or(&root))?;
        let budget = table.optional("budget", |node| {
            let budget = node.integer()?;
            node.require((1..=MOST_TRIALS).contains(&budget), &format!("must be from 1 to {MOST_TRIALS} trials"))?;
            Ok(budget as u32)
        })?;
        let seed = table.optional("seed", |node| {
            let whole = || node.integer().ok()?.try_into().ok();
            node.value.as_u64().or_else(whole).ok_or_else(|| node.expected("a whole number from 0 up"))
        })?;
        let lease = table.optional("lease", |node| {
            let lease = node.duration()?;
            node.require(lease >= Duration::from_millis(100), "must be at least 100ms")?;
            Ok(lease)
        })?;
        let spec = Self {
            name: name.to_owned(),
            budget,
            seed,
            timeout: table.optional("timeout", Node::duration)?,
            lease: lease.unwrap_or(DEFAULT_LEASE),
            objectives: objectives(table.required("objectives", &format!("[objectives] {OBJECTIVE_EXAMPLE}"))?)?,
            space: params::space(table.required("params", &format!("[params] {}", params::EXAMPLE))?)?,
            search: table.optional("search", search)?.unwrap_or_default(),
        };
        let has_range = spec.space.params.iter().any(|param| param.domain.levels().is_none());
        if let Some(node) = table.get("search").filter(|_| spec.search.strategy == Strategy::Grid) {
            node.require(!has_range || budget.is_some(), "a grid needs a `budget`, or a `step` on every float")?;
        }
        Ok(spec)
    }
}

pub fn check_name(name: &str, node: &Node) -> Result<()> {
    let is_plain = !name.is_empty() && name.len() <= Spec::LONGEST_NAME && !name.contains(char::is_control);
    node.require(is_plain, &format!("a name needs from 1 to {} bytes, and no control characters", Spec::LONGEST_NAME))
}

fn objectives(node: &Node) -> Result<Vec<Objective>> {
    let entries = node.entries(OBJECTIVE_EXAMPLE)?;
    node.require(!entries.is_empty(), &format!("needs an objective, such as {OBJECTIVE_EXAMPLE}"))?;
    node.require(entries.len() == 1, "this version optimises one objective; report the others as plain metrics")?;
    let objective = |(name, node): &(&str, Node)| {
        check_name(name, node)?;
        Ok(Objective { name: name.to_string(), direction: node.keyword()? })
    };
    entries.iter().map(objective).collect()
}

fn search(node: &Node) -> Result<SearchOptions> {
    let table = node.table(&["strategy", "lie", "kernel"], r#"strategy = "auto""#)?;
    let options = SearchOptions {
        strategy: table.optional("strategy", Node::keyword)?.unwrap_or_default(),
        lie: table.optional("lie", Node::keyword)?.unwrap_or_default(),
        kernel: table.optional("kernel", Node::keyword)?.unwrap_or_default(),
    };
    if let Some(lie) = table.get("lie").filter(|_| options.lie != Lie::Auto) {
        let uses_lies = matches!(options.strategy, Strategy::Auto | Strategy::Ei);
        lie.require(uses_lies, r#"only applies to strategy = "ei" or "auto"; remove it"#)?;
    }
    Ok(options)
}
