//! The `table` key.

use std::sync::Arc;

use super::product::{Axis, Parameter, Product};
use super::table::{Table, is_number};
use super::values::Values;
use super::vocabulary::check_column;
use super::yaml::Node;
use super::{Reading, SpecError};

/// The most columns that are remarked on. More would mostly be about the same rows.
const MAX_DOUBTS: usize = 3;

/// Where the table's rows stand, for errors.
#[derive(Clone, Debug)]
pub struct Rows {
    name: String,
    lines: Arc<[u32]>,
}

impl Rows {
    pub fn place(&self, row: u32) -> String {
        format!("{}:{}", self.name, self.lines[row as usize])
    }
}

/// The table as a product of one axis, with the names of its columns. Those that `-p` replaces are left out.
pub(super) fn read(
    node: &Node,
    replaced: impl Fn(&str) -> bool,
    taken: &[String],
    reading: &mut Reading,
) -> Result<(Product, Vec<String>, Rows), SpecError> {
    let name = node.scalar("the name of a CSV file")?;
    let source = reading.file(node, name)?;
    let table = Table::parse(&source)?;
    let at_header = |message| SpecError::on_line(&source, table.header_line, message);
    if table.is_empty() {
        return Err(at_header("the table has a header but no rows, which leaves no points".into()));
    }
    table.header.iter().try_for_each(|name| check_column(name, taken, at_header))?;
    let names = table.header.clone();
    let (columns, lines) = table.into_columns();
    let rows = Rows { name: name.into(), lines: lines.into() };
    let kept = names.into_iter().zip(columns).filter(|(name, _)| !replaced(name));
    let (names, columns): (Vec<_>, Vec<_>) = kept.map(|(name, cells)| (name, Values::Column(Arc::new(cells)))).unzip();
    if columns.is_empty() {
        return Ok((Product::default(), names, rows));
    }
    let doubts = names.iter().zip(&columns).filter_map(|(name, column)| {
        let (row, doubt) = doubt(column)?;
        Some(format!("{}: `{name}` is `{}`, {doubt}", rows.place(row), column.stored(row)?))
    });
    reading.notes.extend(doubts.take(MAX_DOUBTS));
    let (axis, repeated) = Axis::over(&columns.iter().collect::<Vec<_>>());
    if let Some(row) = repeated {
        let (all, place) = (rows.lines.len(), rows.place(row));
        reading.notes.push(format!(
            "{place} repeats an earlier row; only {} of {all} rows differ, and repeats run once",
            axis.len
        ));
    }
    let parameters = columns.into_iter().zip(0..).map(|(values, slot)| Parameter { slot, axis: 0, values, when: None });
    Ok((Product { axes: vec![axis], parameters: parameters.collect() }, names, rows))
}

/// A row whose cell may not mean what it is taken for. It is used all the same, because it may.
fn doubt(column: &Values) -> Option<(u32, &'static str)> {
    let (rows, last, cell) = (0..column.len(), column.len() - 1, |row| column.stored(row).unwrap_or(""));
    if let Some(row) = rows.clone().find(|&row| has_decimal_comma(cell(row))) {
        return Some((
            row,
            "which is passed on as text; if it is a number, write it with a decimal point and no commas",
        ));
    }
    let is_remark = |row: &u32| cell(*row).starts_with('#');
    if let Some(row) = rows.clone().find(is_remark).filter(|_| !rows.clone().all(|row| is_remark(&row))) {
        return Some((row, "and that row is run like any other; a table has no comments"));
    }
    if ["total", "totals", "grand total"].contains(&cell(last).trim_end_matches(':').to_lowercase().as_str()) {
        return Some((last, "and that row is run like any other; remove it if it only sums up the table"));
    }
    let alone_is_text = |&odd: &u32| {
        let is_text = !cell(odd).is_empty() && !is_number(cell(odd));
        is_text && last >= 2 && rows.clone().all(|row| row == odd || is_number(cell(row)))
    };
    let odd = [0, last].into_iter().find(alone_is_text)?;
    Some((odd, "where all other rows have numbers; remove the row if it holds units or a remark"))
}

fn has_decimal_comma(cell: &str) -> bool {
    cell.ends_with(|letter: char| letter.is_ascii_digit())
        && cell.bytes().filter(|&byte| byte == b',').count() == 1
        && cell.replace('.', "").replace(',', ".").parse::<f64>().is_ok()
}
