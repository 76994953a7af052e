//! Validates a whole spec.

use std::time::Duration;

use serde_json::Value;

use super::node::{Node, Result};
use super::{Objective, SearchOptions, Spec, Stopping, StoppingRule, Strategy, Use, params, sweep};
use crate::{Constraint, Param, Point};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const MOST_OBJECTIVES: usize = 4;
const MOST_CONSTRAINTS: usize = 200;
/// Each has a model of its own.
const MOST_METRIC_CONSTRAINTS: usize = 20;
const MOST_START_POINTS: usize = 10_000;
const OBJECTIVE_EXAMPLE: &str = r#"loss = "minimize""#;

impl Spec {
    /// In bytes, for a study, a parameter or a metric.
    pub const LONGEST_NAME: usize = 128;

    /// Validates a document in the shape of a study file or a W&B sweep. `default_name` serves if it gives no `name`.
    pub fn from_json(document: &Value, default_name: &str) -> Result<Self> {
        if sweep::is_sweep(document) {
            return sweep::spec(document, default_name);
        }
        let root = Node::root(document);
        let keys = [
            "name",
            "budget",
            "seed",
            "timeout",
            "lease",
            "time_limit",
            "compute_limit",
            "cost",
            "target",
            "objectives",
            "params",
            "constraints",
            "start",
            "search",
            "stopping",
        ];
        let table = root.table(&keys, "one with `objectives` and `params`")?;

        let name = table.optional("name", Node::text)?.unwrap_or(default_name);
        check_name(name, table.get("name").unwrap_or(&root))?;
        let budget = table.optional("budget", Node::trials)?;
        let seed = table.optional("seed", |node| {
            let whole = || node.integer().ok()?.try_into().ok();
            node.value.as_u64().or_else(whole).ok_or_else(|| node.expected("a whole number from 0 up"))
        })?;
        let lease = table.optional("lease", |node| {
            let lease = node.duration()?;
            node.require(lease >= Duration::from_millis(100), "must be at least 100ms")?;
            Ok(lease)
        })?;
        let mut spec = Self {
            name: name.to_owned(),
            budget,
            seed,
            timeout: table.optional("timeout", Node::duration)?,
            lease: lease.unwrap_or(DEFAULT_LEASE),
            objectives: objectives(table.required("objectives", &format!("[objectives] {OBJECTIVE_EXAMPLE}"))?)?,
            space: params::space(table.required("params", &format!("[params] {}", params::EXAMPLE))?)?,
            search: SearchOptions::default(),
            time_limit: table.optional("time_limit", Node::duration)?,
            compute_limit: table.optional("compute_limit", Node::duration)?,
            cost: table.optional("cost", metric_name)?.map(String::from),
            target: table.optional("target", Node::number)?,
            stopping: table.optional("stopping", stopping)?,
            constraints: Vec::new(),
            start: Vec::new(),
        };
        spec.search = table.optional("search", |node| SearchOptions::read(node, &spec))?.unwrap_or_default();
        spec.constraints = table.optional("constraints", |node| constraints(node, &spec))?.unwrap_or_default();
        spec.start = table.optional("start", |node| start_points(node, &spec))?.unwrap_or_default();
        if let Some(node) = table.get("target") {
            node.require(spec.objectives.len() == 1, "needs a single objective; remove it")?;
        }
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

fn metric_name<'a>(node: &Node<'a>) -> Result<&'a str> {
    check_name(node.text()?, node).and(node.text())
}

fn objectives(node: &Node) -> Result<Vec<Objective>> {
    let entries = node.entries(OBJECTIVE_EXAMPLE)?;
    node.require(!entries.is_empty(), &format!("needs an objective, such as {OBJECTIVE_EXAMPLE}"))?;
    let too_many = format!("has more than {MOST_OBJECTIVES}; turn some into constraints");
    node.require(entries.len() <= MOST_OBJECTIVES, &too_many)?;
    let objective = |(name, node): &(&str, Node)| {
        check_name(name, node)?;
        if !node.value.is_object() {
            return Ok(Objective { name: name.to_string(), direction: node.keyword()?, uses: Use::Last });
        }
        let example = r#"{ goal = "minimize", use = "best" }"#;
        let table = node.table(&["goal", "use"], example)?;
        let uses = table.optional("use", Node::keyword)?.unwrap_or_default();
        node.require(uses == Use::Last || *name != Spec::DURATION, "is only known at a trial's end; remove `use`")?;
        Ok(Objective { name: name.to_string(), direction: table.required("goal", example)?.keyword()?, uses })
    };
    entries.iter().map(objective).collect()
}

fn stopping(node: &Node) -> Result<Stopping> {
    let table = node.table(&["rule", "step", "min_step", "max_step", "reduction"], r#"step = "epoch""#)?;
    let step = table.optional("step", metric_name)?;
    let min_step = table
        .optional("min_step", |node| node.require(node.number()? >= 0.0, "cannot be negative").and(node.number()))?;
    let max_step = table.optional("max_step", |node| {
        let problem = if min_step.is_some() { "must be above `min_step`" } else { "must be above 0" };
        node.require(node.number()? > min_step.unwrap_or(0.0), problem).and(node.number())
    })?;
    let implied = table.get("reduction").map(|_| StoppingRule::Asha);
    let named_rule = table.optional("rule", Node::keyword)?.or(implied);
    let reduction = table.optional("reduction", |node| {
        node.require(named_rule == Some(StoppingRule::Asha), "only applies to asha; remove it")?;
        node.require(node.number()? > 1.0, "must be above 1").and(node.number())
    })?;
    Ok(Stopping {
        reduction: reduction.unwrap_or(Stopping::USUAL_REDUCTION),
        named_rule,
        step: step.unwrap_or(Stopping::USUAL_STEP).to_owned(),
        min_step,
        max_step,
    })
}

fn constraints(node: &Node, spec: &Spec) -> Result<Vec<Constraint>> {
    let objectives: Vec<&str> = spec.objectives.iter().map(|objective| objective.name.as_str()).collect();
    let constraint = |item: &Node| {
        let text = item.value.as_str().ok_or_else(|| item.expected(r#"text such as "layers * width <= 4096""#))?;
        Constraint::parse(text, &spec.space, &objectives)
            .map_err(|cause| item.error(format!("in `{text:.200}`, {cause}")))
    };
    let constraints = node.items(MOST_CONSTRAINTS)?.iter().map(constraint).collect::<Result<Vec<_>>>()?;
    let on_metrics = constraints.iter().filter(|constraint| !constraint.metrics.is_empty()).count();
    node.require(
        on_metrics <= MOST_METRIC_CONSTRAINTS,
        &format!("has more than {MOST_METRIC_CONSTRAINTS} on metrics"),
    )?;
    Ok(constraints)
}

/// A parameter that one leaves out takes the middle of its range, or its first choice.
fn start_points(node: &Node, spec: &Spec) -> Result<Vec<Point>> {
    let point = |(item, number): (&Node, usize)| {
        let mut params = item.value.as_object().ok_or_else(|| item.expected("a table such as { lr = 0.001 }"))?.clone();
        for Param { name, domain, .. } in &spec.space.params {
            params
                .entry(name)
                .or_insert_with(|| domain.value(domain.decode(if domain.is_ordered() { 0.5 } else { 0.0 })));
        }
        let point = spec.space.point(&params).map_err(|cause| item.error(format!("point {number}: {cause}")))?;
        match spec.broken_rule(&point) {
            Some(rule) => Err(item.error(format!("point {number} breaks the constraint `{}`", rule.text))),
            None => Ok(point),
        }
    };
    node.items(MOST_START_POINTS)?.iter().zip(1..).map(point).collect()
}
