//! Aligned columns of text.

use comfy_table::{Table, presets};

use super::printable;

/// Indented by two spaces, and ending in a newline. An empty `heading` is left out.
pub fn grid<Row: IntoIterator<Item = String>>(heading: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    columns(heading, rows).lines().map(|line| format!("  {line}\n")).collect()
}

/// The same against the margin, with no newline at the end.
pub fn columns<Row: IntoIterator<Item = String>>(heading: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !heading.is_empty() {
        table.add_row(heading);
    }
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|text| printable(&text).into_owned())));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
