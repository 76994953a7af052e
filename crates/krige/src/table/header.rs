//! Works out what each column of a sheet holds.

use krige_core::{Spec, is_invisible, near_miss};

use super::frameworks::{RAY_BOOKKEEPING, is_at_path, optuna_constraints};

const OPTUNA_CONSTRAINTS: &str = "system_attrs_constraints";

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Id,
    State,
    Reason,
    Param(usize),
    /// One that the study judges by.
    Judged(String),
    /// Kept as a metric if it holds numbers.
    Other(String),
    /// Marked as a parameter or objective, which the study does not have.
    Foreign,
    /// A part of Ray's config that the study does not have. It does no harm if it never varies.
    Setting,
    /// All of Optuna's constraints in one cell, which are these metrics.
    Constraints(Vec<String>),
    /// A constraint of Optuna's that the study does not have.
    UnusedConstraint,
    Ignored,
}

fn fold(name: &str) -> String {
    name.to_lowercase()
        .split(|it: char| it.is_whitespace() || "_-".contains(it))
        .map(|word| word.replace(is_invisible, ""))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

/// The name that `title` means: as it is, or else in another letter case, or else without a unit such as `(°C)`.
fn find<'a>(title: &str, titles: &[&str], names: impl Iterator<Item = &'a str> + Clone) -> Option<(usize, &'a str)> {
    let bare = title.rsplit_once(['(', '[']).filter(|_| title.ends_with([')', ']'])).map(|(name, _)| name);
    // Beside `y`, the title `y (sd)` is something else.
    let bare = bare.filter(|bare| titles.iter().all(|other| fold(other) != fold(bare)));
    let folded = |title: &str| {
        let title = fold(title);
        names.clone().enumerate().find(|(_, name)| fold(name) == title)
    };
    names.clone().enumerate().find(|(_, name)| *name == title).or_else(|| folded(title)).or_else(|| folded(bare?))
}

fn after<'a>(title: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes
        .iter()
        .find_map(|prefix| title.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)))
        .map(|it| it.1)
}

pub fn columns(titles: &[&str], spec: &Spec) -> Vec<Column> {
    let titles: Vec<&str> = titles.iter().map(|title| title.strip_prefix('\'').unwrap_or(title)).collect();
    let (params, judged): (Vec<&str>, Vec<&str>) = (spec.space.names().collect(), spec.judged_metrics().collect());
    let param = |title: &str| find(title, &titles, params.iter().copied()).map(|(index, _)| Column::Param(index));
    let metric =
        |title: &str| find(title, &titles, judged.iter().copied()).map(|(_, name)| Column::Judged(name.into()));
    let other = |title: &str| {
        if (1..=Spec::LONGEST_NAME).contains(&title.len()) { Column::Other(title.into()) } else { Column::Ignored }
    };
    let has = |name: &str| titles.iter().any(|title| title.eq_ignore_ascii_case(name));
    let is_optunas = titles.iter().any(|title| param(title).is_none() && after(title, &["params_"]).is_some())
        && (has("number") || titles.iter().any(|title| metric(title).is_none() && after(title, &["value"]).is_some()));
    let is_rays = titles.iter().any(|title| param(title).is_none() && after(title, &["config/"]).is_some());
    let prefixed = |title: &str| {
        if let Some(path) = after(title, &["config/"]).filter(|_| param(title).is_none()) {
            let nested = || params.iter().position(|name| is_at_path(name, path)).map(Column::Param);
            return param(path).or_else(nested).or(Some(Column::Setting));
        }
        if let Some(name) = after(title, &["params.", "params_"]) {
            // Elsewhere, `params_millions` may be a metric.
            return param(name).or((is_optunas || after(title, &["params."]).is_some()).then_some(Column::Foreign));
        }
        let objective =
            |index: usize| spec.objectives.get(index).map(|objective| Column::Judged(objective.name.clone()));
        match after(title, &["values_", "value_"]).filter(|_| is_optunas) {
            Some(name) => Some(
                metric(name)
                    .or_else(|| objective(name.parse().ok()?))
                    .unwrap_or_else(|| if name.parse::<u8>().is_ok() { Column::Foreign } else { other(name) }),
            ),
            None if is_optunas && title.eq_ignore_ascii_case("value") => objective(0),
            None => after(title, &["metrics.", "user_attrs_"]).map(|name| metric(name).unwrap_or_else(|| other(name))),
        }
    };
    let claimed: Vec<Column> = titles.iter().filter_map(|title| prefixed(title)).collect();
    // What an export says of its trials after their `reason` is none of their metrics.
    let is_export = titles.starts_with(&["id", "state"]);
    let exported =
        titles.iter().position(|&title| is_export && title == "reason").map_or(&[][..], |reason| &titles[reason..]);
    let column = |title: &&str| {
        // Where an export has both `id` and `params.id`, the plain name is not the parameter's.
        let exact = params
            .iter()
            .position(|name| name == title)
            .map(Column::Param)
            .or_else(|| judged.contains(title).then(|| Column::Judged(title.to_string())));
        let named = exact.or_else(|| param(title)).or_else(|| metric(title)).filter(|column| !claimed.contains(column));
        named.or_else(|| prefixed(title)).unwrap_or_else(|| match fold(title).as_str() {
            name if is_rays && RAY_BOOKKEEPING.contains(&name) => Column::Ignored,
            "id" => Column::Id,
            "state" => Column::State,
            "trial" | "trial_id" if !has("id") => Column::Id,
            "status" if !has("state") => Column::State,
            "reason" => Column::Reason,
            "feasible" | "trial.duration" | "trial.origin" => Column::Ignored,
            "duration" | "origin" if exported.contains(title) => Column::Ignored,
            _ if is_optunas => Column::Ignored,
            _ => other(title),
        })
    };
    let mut columns: Vec<Column> = titles.iter().map(column).collect();
    for (index, title) in titles.iter().enumerate().filter(|_| is_optunas) {
        if let Some(rest) = after(title, &[OPTUNA_CONSTRAINTS]) {
            columns[index] = constraint_column(rest.strip_prefix(':'), &columns, spec);
        }
    }
    columns
}

/// Optuna's constraint of that name or number, or all of them. A metric's own column comes first.
fn constraint_column(name: Option<&str>, others: &[Column], spec: &Spec) -> Column {
    let known = optuna_constraints(spec);
    let has_column = |name: &str| others.contains(&Column::Judged(name.into()));
    let Some(name) = name else {
        return match known.iter().all(|name| has_column(name)) {
            true if spec.metric_constraints().next().is_some() => Column::Ignored,
            true => Column::UnusedConstraint,
            false => Column::Constraints(known.into_iter().map(String::from).collect()),
        };
    };
    let by_number = || known.get(name.parse::<usize>().ok()?).copied();
    match find(name, &[], known.iter().copied()).map(|(_, name)| name).or_else(by_number) {
        Some(metric) if !has_column(metric) => Column::Judged(metric.into()),
        metric if has_column(metric.unwrap_or(name)) => Column::Ignored,
        _ => Column::UnusedConstraint,
    }
}

/// Why these cannot be the titles, if they cannot.
pub fn fault(columns: &[Column], titles: &[&str], spec: &Spec) -> Option<String> {
    let is_unique = |column: &&Column| matches!(column, Column::Id | Column::Param(_) | Column::Judged(_));
    let twice =
        columns.iter().enumerate().find(|(index, column)| is_unique(column) && columns[..*index].contains(column));
    if let Some((index, _)) = twice {
        return Some(format!("the column `{}` comes twice; remove or rename one", titles[index]));
    }
    if let Some(index) = columns.iter().position(|column| *column == Column::Foreign) {
        return Some(format!(
            "the study has nothing for the column `{}`; add that to it, or remove the column",
            titles[index]
        ));
    }
    let by_id = columns.contains(&Column::Id);
    let params = spec
        .space
        .params
        .iter()
        .enumerate()
        .filter(|(_, param)| !by_id && param.when.is_empty() && param.domain.levels() != Some(1));
    let params = params.map(|(index, param)| (Column::Param(index), param.name.as_str()));
    let metrics = spec
        .judged_metrics()
        .filter(|&name| !(by_id && name == Spec::DURATION))
        .map(|name| (Column::Judged(name.into()), name));
    let is_listed =
        |name: &str| columns.iter().any(|it| matches!(it, Column::Constraints(all) if all.iter().any(|it| it == name)));
    let (_, missing) = params.chain(metrics).find(|(column, name)| !columns.contains(column) && !is_listed(name))?;
    if let Some(index) = columns.iter().position(|column| *column == Column::UnusedConstraint)
        && spec.metric_constraints().any(|constraint| constraint.metrics.iter().any(|name| name == missing))
    {
        let how = format!("`{}` is read only for a constraint such as `NAME <= 0`, as in Optuna", titles[index]);
        return Some(format!("there is no column `{missing}`; {how}"));
    }
    let hint = near_miss(missing, titles.iter().copied()).map(|title| format!("; is `{title}` a typo?"));
    Some(format!(
        "there is no column `{missing}`{}",
        hint.unwrap_or_else(|| format!("; it has {:.300}", titles.join(", ")))
    ))
}
