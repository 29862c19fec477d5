//! Aligned columns of text.

use comfy_table::{Table, presets};

use super::printable;

/// Indented by two spaces, and ending in a newline. An empty `heading` is left out.
pub fn grid<Row: IntoIterator<Item = String>>(heading: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !heading.is_empty() {
        table.add_row(heading);
    }
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|text| printable(&text).into_owned())));
    table.lines().map(|line| format!(" {}\n", line.trim_end())).collect()
}
