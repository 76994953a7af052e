//! Reads a spreadsheet's CSV, whatever its separator and wherever its titles are.

use std::io::{BufReader, Read};
use std::sync::{Arc, OnceLock};

use csv::StringRecord;
use krige_client::Spool;
use krige_core::{Domain, Given, Spec, is_invisible};
use serde_json::Value;

use super::Entries;
use super::entry::{Entry, Wanted, is_failure, is_missing};
use super::frameworks::listed_numbers;
use super::header::{self, Column};
use super::numbers::{self, Habit, Reading};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows may stand above the titles.
const LONGEST_PREAMBLE: usize = 50;
const MOST_NUMBERS_IN_TITLES: usize = 20;
const NOT_FINITE: [&str; 5] = ["nan", "inf", "-inf", "infinity", "-infinity"];

struct Row {
    line: u64,
    record: StringRecord,
}

impl Row {
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.record
            .iter()
            .map(|cell| cell.trim_matches(|it: char| it.is_whitespace() || (!it.is_ascii() && is_invisible(it))))
    }
}

/// The rows that are not empty.
fn rows(text: &Spool, separator: u8) -> impl Iterator<Item = Result<Row, String>> + use<> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    let (records, text) = (reader.from_reader(text.clone()).into_records(), text.clone());
    let with_line = move |record: StringRecord| {
        // A row's position is that of the empty lines before it.
        let at = record.position().expect("it was read");
        let empty =
            BufReader::with_capacity(16, text.from(at.byte())).bytes().take_while(|byte| matches!(byte, Ok(b'\n')));
        Row { line: at.line() + empty.count() as u64, record }
    };
    let rows = records.map(move |record| record.map(&with_line).map_err(|error| error.to_string()));
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells().all(str::is_empty)))
}

pub struct Sheet {
    text: Spool,
    spec: Arc<Spec>,
    separator: u8,
    titles: Row,
    columns: Vec<Column>,
    /// For each further column, the first line on which it was found to have no number.
    first_text: Vec<OnceLock<u64>>,
    /// Each column's, and the whole file's. Finding them takes a pass, which few files need.
    habits: OnceLock<(Vec<Habit>, Habit)>,
}

impl Sheet {
    pub fn open(text: Spool, spec: Arc<Spec>) -> Result<Self, String> {
        let first_rows = |separator| {
            rows(&text, separator).map_while(Result::ok).take(LONGEST_PREAMBLE).map(move |row| (separator, row))
        };
        let is_telling = |column: &&Column| matches!(column, Column::Id | Column::Param(_) | Column::Judged(_));
        let judge = |(separator, titles): (u8, Row)| {
            let columns = header::columns(&Vec::from_iter(titles.cells()), &spec);
            (
                (columns.iter().filter(is_telling).count(), std::cmp::Reverse(titles.line), columns.len()),
                separator,
                titles,
                columns,
            )
        };
        // Comparing each cell with each name is slow in a wide sheet, so rows of numbers are passed over.
        let may_be_titles = |(_, row): &(u8, Row)| {
            row.cells().filter(|cell| numbers::read(cell).is_some()).count() < MOST_NUMBERS_IN_TITLES
        };
        let (likely, unlikely): (Vec<_>, Vec<_>) = SEPARATORS.into_iter().flat_map(first_rows).partition(may_be_titles);
        let candidates = likely.into_iter().chain(unlikely.into_iter().take(1));
        let (_, separator, titles, columns) =
            candidates.map(judge).max_by_key(|(rank, ..)| *rank).ok_or("the file is empty")?;
        if let Some(fault) = header::fault(&columns, &Vec::from_iter(titles.cells()), &spec) {
            return Err(format!("line {}: {fault}", titles.line));
        }
        let first_text = vec![OnceLock::new(); columns.len()];
        let sheet = Self { text, spec, separator, titles, first_text, columns, habits: OnceLock::new() };
        sheet.check_settings().and(Ok(sheet))
    }

    /// Results that differ in something which the study knows nothing of cannot be compared.
    fn check_settings(&self) -> Result<(), String> {
        let settings: Vec<usize> = (0..self.columns.len()).filter(|&it| self.columns[it] == Column::Setting).collect();
        let mut body = rows(&self.text, self.separator).map_while(Result::ok).filter(|row| self.is_body(row));
        let Some(first) = (!settings.is_empty()).then(|| body.next()).flatten() else { return Ok(()) };
        let varying = |row: Row| settings.iter().find(|&&it| row.record.get(it) != first.record.get(it));
        match body.find_map(varying).map(|&column| self.titles.record[column].trim()) {
            Some(title) => Err(format!(
                "the column `{title}` varies, but the study has no such parameter; add it, or remove the column"
            )),
            None => Ok(()),
        }
    }

    /// What was read but not kept.
    pub fn notes(&self) -> Vec<String> {
        let note = |((title, column), first_text): ((&str, &Column), &OnceLock<u64>)| match (column, first_text.get()) {
            (Column::UnusedConstraint, _) => Some(format!(
                "the study has no constraint for the column `{title}`, so rows that broke it in Optuna can be best"
            )),
            (_, line) => {
                Some(format!("the column `{title}` has text, first on line {}; only its numbers are kept", line?))
            }
        };
        self.titles.cells().zip(&self.columns).zip(&self.first_text).filter_map(note).collect()
    }

    /// The titles may come again, as where two files were joined.
    fn is_body(&self, row: &Row) -> bool {
        row.line > self.titles.line && !row.cells().eq(self.titles.cells())
    }

    fn habits(&self) -> &(Vec<Habit>, Habit) {
        self.habits.get_or_init(|| {
            let (mut each, mut all) = (vec![Habit::default(); self.columns.len()], Habit::default());
            for row in rows(&self.text, self.separator).map_while(Result::ok).filter(|row| self.is_body(row)) {
                for ((cell, column), habit) in row.cells().zip(&self.columns).zip(&mut each) {
                    let reading = numbers::read(cell);
                    habit.note(reading);
                    all.note(reading.filter(|_| matches!(column, Column::Param(_) | Column::Judged(_))));
                }
            }
            (each, all)
        })
    }

    pub fn entries(self: Arc<Self>, wanted: Wanted) -> Entries {
        let [id, state] =
            [Column::Id, Column::State].map(|kind| self.columns.iter().rposition(|column| *column == kind));
        Box::new(rows(&self.text, self.separator).filter_map(move |row| {
            let Ok(row) = row else { return row.err().map(Err) };
            let cell = |column: Option<usize>| column.and_then(|it| row.record.get(it)).unwrap_or_default().trim();
            let (id, state) =
                (cell(id).trim_end_matches(".0").parse().ok().filter(|&id| id > 0), cell(state).to_lowercase());
            (self.is_body(&row) && wanted(id, &state)).then(|| {
                let (params, slack) = (Given::nothing(&self.spec.space), vec![0.0; self.spec.space.params.len()]);
                let entry = Entry { line: row.line, id, state, params, slack, ..Entry::default() };
                self.filled(entry, &row).map_err(|problem| format!("line {}: {problem}", row.line))
            })
        }))
    }

    fn filled(&self, mut entry: Entry, row: &Row) -> Result<Entry, String> {
        if row.cells().skip(self.columns.len()).any(|cell| !cell.is_empty()) {
            return Err(
                "it has more cells than there are titles; a decimal comma needs quotes, or semicolons between cells"
                    .into(),
            );
        }
        let holds_rows = |cell: &str| {
            cell.lines().skip(1).any(|line| line.split(char::from(self.separator)).count() >= self.columns.len().max(2))
        };
        if row.record.as_slice().contains('\n')
            && row.cells().zip(&self.columns).any(|(cell, column)| *column != Column::Reason && holds_rows(cell))
        {
            return Err("a quote is not closed, and takes in the rows after it".into());
        }
        for (index, (cell, column)) in
            row.cells().zip(&self.columns).enumerate().filter(|(_, (cell, _))| !cell.is_empty())
        {
            let in_cell = |problem: String| format!("{} = `{cell:.60}` {problem}", self.titles.record[index].trim());
            match column {
                Column::Reason => entry.reason = cell.into(),
                Column::Param(param) => {
                    let domain = &self.spec.space.params[*param].domain;
                    if !is_missing(cell) || domain.coordinate_of_word(cell).is_some() {
                        let (value, slack) = self.value(index, cell, domain).map_err(in_cell)?;
                        entry.params.values[*param] = Some(value);
                        entry.slack[*param] = slack;
                    }
                }
                Column::Judged(_) | Column::Constraints(_) if is_missing(cell) => entry.has_gap = true,
                Column::Judged(name) => {
                    let has_failed = is_failure(cell) || NOT_FINITE.iter().any(|word| word.eq_ignore_ascii_case(cell));
                    let read = || self.number(index, cell, None).map(|(value, _)| value);
                    let value = has_failed.then_some(f64::NAN).or(numbers::seconds(cell)).map_or_else(read, Ok);
                    entry.metrics.insert(name.clone(), value.map_err(in_cell)?);
                }
                Column::Constraints(names) => {
                    let values = listed_numbers(cell).filter(|values| values.len() == names.len());
                    let mismatch = || in_cell(format!("is not one number for each of {}", names.join(", ")));
                    entry.metrics.extend(names.iter().cloned().zip(values.ok_or_else(mismatch)?));
                }
                Column::Other(name) => match self.number(index, cell, None) {
                    Ok((value, _)) => drop(entry.metrics.insert(name.clone(), value)),
                    Err(_) if is_missing(cell) => {}
                    Err(_) => drop(self.first_text[index].set(row.line)),
                },
                Column::Id | Column::State | Column::Foreign | Column::Ignored => {}
                Column::Setting | Column::UnusedConstraint => {}
            }
        }
        // Optuna writes the time taken for every trial, whether or not it has a result.
        if is_failure(&entry.state) || entry.state == "waiting" {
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
        // A choice that the space lacks reads as it would in an export.
        let foreign = || serde_json::from_str(cell).unwrap_or_else(|_| cell.strip_prefix('\'').unwrap_or(cell).into());
        Ok((level.map_or_else(foreign, |level| domain.value(level)), 0.0))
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
        let by_habit = || {
            let (own, all) = (self.habits().0[column], self.habits().1);
            // A column that was typed by hand need not follow the others, so those can only confirm a decimal mark.
            let is_usual = mark == if self.separator == b';' { ',' } else { '.' };
            let by_file = all.says_decimal(mark) == Some(true) || (is_usual && all.is_unknown());
            own.says_decimal(mark)
                .filter(|&is_decimal| is_decimal || !is_usual)
                .or((by_file && own.is_unknown()).then_some(true))
        };
        match (fits(small) != fits(large)).then(|| fits(small)).or_else(by_habit) {
            Some(true) => Ok((small, 0.000_501)),
            Some(false) => Ok((large, 0.501)),
            None => Err(format!("may be {small} or {large}; write it as {cell}0 or as {large}")),
        }
    }
}
