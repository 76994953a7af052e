//! Reads a spreadsheet's CSV, whatever its separator and wherever its titles are.

use csv::StringRecord;
use krige_core::{Domain, Spec};
use serde_json::Value;

use super::Entry;
use super::header::{self, Column};
use super::numbers::{self, Habit, Reading};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows may stand above the titles.
const LONGEST_PREAMBLE: usize = 50;
const FAILURES: [&str; 7] = ["nan", "inf", "-inf", "infinity", "-infinity", "failed", "fail"];

/// The rows that are not empty, each with its line.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let with_line = |row: StringRecord| {
        // A row's position is that of the empty lines before it.
        let at = row.position().expect("it was read");
        (at.line() + text[at.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count() as u64, row)
    };
    reader
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
        .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        .map(with_line)
}

struct Sheet<'a> {
    spec: &'a Spec,
    separator: u8,
    titles: StringRecord,
    columns: Vec<Column>,
    /// Each column's, and the whole file's.
    habits: Vec<Habit>,
    habit: Habit,
}

pub fn read(text: &str, spec: &Spec) -> Result<Vec<Entry>, String> {
    let candidates = SEPARATORS
        .iter()
        .flat_map(|&separator| rows(text, separator).take(LONGEST_PREAMBLE).map(move |row| (separator, row)));
    let judge = |(separator, (line, titles)): (u8, (u64, StringRecord))| {
        let columns = header::columns(&titles.iter().collect::<Vec<_>>(), spec);
        let known =
            columns.iter().filter(|column| matches!(column, Column::Id | Column::Param(_) | Column::Judged(_))).count();
        ((known, std::cmp::Reverse(line), titles.len()), separator, titles, columns)
    };
    let likeliest = candidates.map(judge).max_by_key(|(rank, ..)| *rank);
    let ((_, std::cmp::Reverse(title_line), _), separator, titles, columns) = likeliest.ok_or("the file is empty")?;
    if let Some(fault) = header::fault(&columns, &titles.iter().collect::<Vec<_>>(), spec) {
        return Err(format!("line {title_line}: {fault}"));
    }
    let body = || rows(text, separator).filter(|(line, row)| *line > title_line && *row != titles);
    let mut sheet = Sheet {
        spec,
        separator,
        titles: titles.clone(),
        habits: vec![Habit::default(); columns.len()],
        habit: Habit::default(),
        columns,
    };
    for (_, row) in body() {
        for ((cell, column), habit) in row.iter().zip(&sheet.columns).zip(&mut sheet.habits) {
            let reading = numbers::read(cell);
            habit.note(reading);
            sheet.habit.note(reading.filter(|_| matches!(column, Column::Param(_) | Column::Judged(_))));
        }
    }
    body().map(|(line, row)| sheet.entry(line, &row).map_err(|problem| format!("line {line}: {problem}"))).collect()
}

impl Sheet<'_> {
    fn entry(&self, line: u64, row: &StringRecord) -> Result<Entry, String> {
        if row.iter().skip(self.columns.len()).any(|cell| !cell.is_empty()) {
            return Err(
                "it has more cells than there are titles; a decimal comma needs quotes, or semicolons between cells"
                    .into(),
            );
        }
        let holds_rows = |cell: &str| {
            cell.lines().skip(1).any(|line| line.split(char::from(self.separator)).count() >= self.columns.len().max(2))
        };
        if row.iter().zip(&self.columns).any(|(cell, column)| *column != Column::Reason && holds_rows(cell)) {
            return Err("a quote is not closed, and takes in the rows after it".into());
        }
        let mut entry = Entry { line, ..Entry::default() };
        for (index, (cell, column)) in
            row.iter().zip(&self.columns).enumerate().filter(|(_, (cell, _))| !cell.is_empty())
        {
            let in_cell = |problem: String| format!("{} = `{cell:.60}` {problem}", &self.titles[index]);
            match column {
                Column::Id => entry.id = cell.trim_end_matches(".0").parse().ok().filter(|&id| id > 0),
                Column::State => entry.state = cell.to_lowercase(),
                Column::Reason => entry.reason = cell.into(),
                Column::Param(param) => {
                    let (name, domain) = (&self.spec.space.params[*param].name, &self.spec.space.params[*param].domain);
                    let (value, slack) = self.value(index, cell, domain).map_err(in_cell)?;
                    entry.params.insert(name.clone(), value);
                    entry.slack.insert(name.clone(), slack);
                }
                Column::Judged(name) => {
                    let failure = FAILURES.iter().any(|word| word.eq_ignore_ascii_case(cell)).then_some(f64::NAN);
                    let read = || self.number(index, cell, None).map(|(value, _)| value);
                    entry.metrics.insert(
                        name.clone(),
                        failure.or(numbers::seconds(cell)).map_or_else(read, Ok).map_err(in_cell)?,
                    );
                }
                Column::Other(name) => {
                    entry.metrics.extend(self.number(index, cell, None).map(|(value, _)| (name.clone(), value)))
                }
                Column::Foreign | Column::Ignored => {}
            }
        }
        // Optuna writes the time taken for every trial, whether or not it has a result.
        if !["", "complete", "completed", "running"].contains(&entry.state.as_str()) {
            entry.metrics.remove(Spec::DURATION);
        }
        Ok(entry)
    }

    fn value(&self, column: usize, cell: &str, domain: &Domain) -> Result<(Value, f64), String> {
        if domain.is_ordered() {
            return self.number(column, cell, Some(domain)).map(|(value, slack)| (value.into(), slack));
        }
        let unescaped = || domain.coordinate_of_word(cell.strip_prefix('\'')?);
        let as_number = || domain.coordinate(&self.number(column, cell, Some(domain)).ok()?.0.into());
        let level = unescaped().or_else(|| domain.coordinate_of_word(cell)).or_else(as_number);
        Ok((level.map_or_else(|| cell.into(), |level| domain.value(level)), 0.0))
    }

    /// With how far it may have been rounded.
    fn number(&self, column: usize, cell: &str, domain: Option<&Domain>) -> Result<(f64, f64), String> {
        let (mark, small, large) = match numbers::read(cell) {
            Some(Reading::Sure { value, slack, .. }) => return Ok((value, slack)),
            Some(Reading::Either { mark, small, large }) => (mark, small, large),
            None if domain.is_some() => return Err("is not a plain number".into()),
            None => {
                return Err("is not a plain number; leave it blank if there is no result yet, or write `failed`".into());
            }
        };
        let fits = |value: f64| domain.is_some_and(|domain| domain.coordinate(&value.into()).is_some());
        let by_domain = (fits(small) != fits(large)).then(|| fits(small));
        // A column that was typed by hand need not follow the others, so those can only confirm a decimal mark.
        let is_usual = mark == if self.separator == b';' { ',' } else { '.' };
        let by_file = self.habit.says_decimal(mark) == Some(true) || (is_usual && self.habit.is_unknown());
        let by_column = self.habits[column].says_decimal(mark).filter(|&is_decimal| is_decimal || !is_usual);
        match by_domain.or(by_column).or((by_file && self.habits[column].is_unknown()).then_some(true)) {
            Some(true) => Ok((small, 0.000_501)),
            Some(false) => Ok((large, 0.501)),
            None => Err(format!("may be {small} or {large}; write it as {cell}0 or as {large}")),
        }
    }
}
