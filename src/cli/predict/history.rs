//! The table that `predict` reads, with its columns sorted into their roles.

use anyhow::Result;

use super::Args;
use crate::behaviour::Feature;
use crate::cli::guarded_csv::GuardedCsv;
use crate::expr::suggest;
use crate::report::console::say;
use crate::spec::table::Table;
use crate::spec::{Source, SpecError};
use crate::words;

const MOST_PARAMETERS: usize = 200;
/// No time or memory is outside these, in any unit that people use.
const AMOUNTS: std::ops::RangeInclusive<f64> = 1e-9..=1e15;

/// What is wrong with a cell, and the remedy.
type Complaint = (&'static str, &'static str);

pub struct History {
    source: Source,
    pub table: Table,
    pub parameters: Vec<usize>,
    pub target: usize,
    pub by: Option<usize>,
    pub request: Option<usize>,
    pub seconds: Option<usize>,
    pub submitted: Option<usize>,
    /// The columns that are printed again.
    kept: Vec<usize>,
}

impl History {
    /// `added` are the columns that the prediction adds.
    pub fn read(args: &Args, added: &[&str]) -> Result<History, SpecError> {
        let source = Source::read(&args.file)?;
        let table = Table::parse(&source)?;
        let on_header = |message: String| SpecError::on_line(&source, table.header_line, message);
        let column = |name: &String| find(&source, &table, name);
        let ignored = args.ignore.iter().filter(|name| !name.is_empty()).map(column).collect::<Result<Vec<_>, _>>()?;
        let target = column(&args.target)?;
        let [by, request, seconds, submitted] =
            [&args.by, &args.request, &args.seconds, &args.submitted].map(|name| name.as_ref().map(column).transpose());
        let roles @ [by, request, seconds, submitted] = [by?, request?, seconds?, submitted?];
        if roles.contains(&Some(target)) {
            let options = "--by, --request, --seconds or --submitted";
            return Err(on_header(format!("the target cannot also be the column of {options}")));
        }
        let is_named = |column: &usize| *column == target || ignored.contains(column) || roles.contains(&Some(*column));
        let parameters: Vec<usize> = (0..table.header.len()).filter(|column| !is_named(column)).collect();
        if parameters.len() > MOST_PARAMETERS {
            let message = format!("{} parameters pass the limit of {MOST_PARAMETERS}", parameters.len());
            return Err(on_header(message).help("leave some out with --ignore"));
        }
        let (clashing, kept): (Vec<_>, _) =
            (0..table.header.len()).partition(|&at| added.contains(&&*table.header[at]));
        if let Some(&clash) = clashing.iter().find(|&column| !ignored.contains(column) || *column == target) {
            let message = format!("there is already a column `{}`, which the prediction adds", table.header[clash]);
            return Err(on_header(message).help("rename it, or have it replaced by naming it in --ignore"));
        }
        Ok(History { source, table, parameters, target, by, request, seconds, submitted, kept })
    }

    pub fn column(&self, name: &str) -> Result<usize, SpecError> {
        find(&self.source, &self.table, name)
    }

    pub fn features(&self, row: usize) -> Vec<Feature> {
        let cells = self.parameters.iter().map(|&column| self.table.cell(row, column));
        cells.map(|text| if text.is_empty() { Feature::Absent } else { Feature::of(text) }).collect()
    }

    pub fn amounts(&self, column: Option<usize>) -> Result<Vec<Option<f64>>, SpecError> {
        self.values(column, amount)
    }

    /// By row; nothing in any if there is no such column.
    pub fn values(
        &self,
        column: Option<usize>,
        parse: impl Fn(&str) -> Result<Option<f64>, Complaint>,
    ) -> Result<Vec<Option<f64>>, SpecError> {
        let Some(column) = column else { return Ok(vec![None; self.table.len()]) };
        let value = |row| {
            parse(self.table.cell(row, column)).map_err(|(problem, help)| {
                let message = format!("{} {problem}", self.quote(row, column));
                SpecError::on_line(&self.source, self.table.line(row), message).help(help)
            })
        };
        (0..self.table.len()).map(value).collect()
    }

    /// Prints each row with what `answer` adds to it.
    pub fn print(&self, added: &[&str], verbatim: bool, mut answer: impl FnMut(usize) -> Vec<String>) -> Result<()> {
        let History { table, kept, .. } = self;
        let mut out = GuardedCsv::new(verbatim);
        out.row(kept.iter().map(|&column| table.header[column].as_str()).chain(added.iter().copied()))?;
        for row in 0..table.len() {
            let answers = answer(row);
            out.row(kept.iter().map(|&column| table.cell(row, column)).chain(answers.iter().map(String::as_str)))?;
        }
        Ok(out.finish()?)
    }

    /// Text among a parameter's numbers may be meant, as `auto` is, or may be a number that was not understood.
    pub fn warn_of_strays(&self, column: usize) {
        let table = &self.table;
        let is_number = |text: &str| matches!(Feature::of(text), Feature::Number(_));
        let filled = (0..table.len()).map(|row| (row, table.cell(row, column))).filter(|(_, text)| !text.is_empty());
        let mut strays = filled.clone().filter(|(_, text)| !is_number(text));
        let are_few = 4 * strays.clone().count() <= filled.count();
        if let Some((row, text)) = strays.find(|(_, text)| are_few || is_number(&text.replace(',', "."))) {
            let (line, cell) = (table.line(row), self.quote(row, column));
            let hint = if text.contains(',') { "; write numbers like 1234.5" } else { "" };
            say(format!("warning: line {line}: {cell} is not a number, so it counts as a category{hint}"));
        }
    }

    fn quote(&self, row: usize, column: usize) -> String {
        let table = &self.table;
        let shown: String = table.cell(row, column).chars().take(40).collect();
        format!("`{}` in column `{}`", words::printable(&shown), words::printable(&table.header[column]))
    }
}

/// Letter case is ignored where that leaves no doubt.
fn find(source: &Source, table: &Table, name: &str) -> Result<usize, SpecError> {
    let mut alike = (0..table.header.len()).filter(|&column| table.header[column].eq_ignore_ascii_case(name.trim()));
    table.column(name.trim()).or(alike.next().filter(|_| alike.next().is_none())).ok_or_else(|| {
        let header = || table.header.iter().map(String::as_str);
        let exported = ["task_", "attempt_"].map(|prefix| format!("{prefix}{name}"));
        let nearest = header().find(|known| exported.iter().any(|one| one == known));
        let nearest = nearest.or_else(|| suggest(name, header()));
        SpecError::on_line(source, table.header_line, format!("there is no column `{}`", words::printable(name)))
            .maybe_help(nearest.map(|nearest| format!("did you mean `{}`?", words::printable(nearest))))
    })
}

pub fn amount(text: &str) -> Result<Option<f64>, Complaint> {
    match Feature::of(text) {
        _ if text.is_empty() => Ok(None),
        Feature::Number(number) if number == 0.0 || AMOUNTS.contains(&number) => Ok(Some(number)),
        Feature::Number(number) if number < 0.0 => {
            Err(("is negative", "leave the cell empty if the value is not known"))
        }
        Feature::Number(_) => Err(("is out of range", "amounts from 1e-9 to 1e15 are understood")),
        _ => Err(("is not a number", "write it like 1234.5, with no unit, or leave the cell empty if it is not known")),
    }
}
