//! Finds a table's separator and its header from the first rows.

use csv::StringRecord;

/// Enough rows to see past any title.
const SAMPLE: usize = 100;
/// The separator of a table with one column: a byte that no text holds.
const NO_SEPARATOR: u8 = 0;

pub(super) struct Layout {
    pub separator: u8,
    /// The header's first byte.
    pub header: usize,
}

pub(super) fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// Where a record's text begins. The reader's own position lies before the empty lines that it skipped.
pub(super) fn start_of(record: &StringRecord, text: &str) -> usize {
    let position = record.position().map_or(0, |position| position.byte() as usize);
    text.len() - text[position..].trim_start_matches(['\r', '\n']).len()
}

/// `None` when there is nothing but blank rows.
pub(super) fn find(text: &str) -> Option<Layout> {
    // The last of equals wins. Commas come first because they are the likeliest to stand inside cells.
    let several = [b',', b';', b'\t'].into_iter().filter_map(|separator| {
        let rows = sample(text, separator);
        let title = title_length(&rows);
        let table = &rows[title..];
        let header = table.first().filter(|header| header.cells > 1)?;
        let fitting = table.iter().filter(|row| row.cells > 1 && row.width <= header.cells).count();
        // One column whose cells hold commas looks like a title above a poor table.
        let convincing = title == 0 || (header.numbers < header.filled && 2 * fitting > table.len());
        convincing.then_some((fitting, Layout { separator, header: header.start }))
    });
    several.max_by_key(|(fitting, _)| *fitting).map(|(_, layout)| layout).or_else(|| {
        let rows = sample(text, NO_SEPARATOR);
        Some(Layout { separator: NO_SEPARATOR, header: rows.get(title_length(&rows))?.start })
    })
}

/// The outline of a row that is not blank.
struct Outline {
    start: usize,
    cells: usize,
    /// The cells up to the last filled one.
    width: usize,
    filled: usize,
    numbers: usize,
    /// Whether some cell could not well be a column's name.
    prose: bool,
    /// Whether it is marked as no part of the table: a comment, or Excel's `sep=`.
    remark: bool,
    after_blank: bool,
}

fn sample(text: &str, separator: u8) -> Vec<Outline> {
    let mut rows: Vec<Outline> = Vec::new();
    let mut after_blank = false;
    for record in reader(text, separator).records().map_while(Result::ok) {
        let filled = || record.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty());
        let Some((last, _)) = filled().last() else {
            after_blank = true;
            continue;
        };
        let start = start_of(&record, text);
        rows.push(Outline {
            start,
            cells: record.len(),
            width: last + 1,
            filled: filled().count(),
            numbers: filled().filter(|(_, cell)| is_number(cell)).count(),
            prose: filled().any(|(_, cell)| cell.contains([' ', ':', '#']) || cell.starts_with(char::is_numeric)),
            remark: ["# ", "sep="].iter().any(|mark| text[start..].starts_with(mark)),
            after_blank: std::mem::take(&mut after_blank) || text[..start].ends_with("\n\n"),
        });
        if rows.len() == SAMPLE {
            break;
        }
    }
    rows
}

/// With a decimal point or a decimal comma.
pub fn is_number(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit()) && cell.replace(',', ".").parse::<f64>().is_ok()
}

/// How many rows stand above the header.
fn title_length(rows: &[Outline]) -> usize {
    let width = rows.iter().map(|row| row.width).max().unwrap_or(0);
    let lone = |row: &&Outline| row.filled == 1 && (row.width < width || row.remark);
    let lone_cells = rows.iter().take_while(lone).count();
    if lone_cells == 0 && has_split_title(rows, width) {
        return 1;
    }
    // Where every row is followed by a blank one, as when Python writes CSV on Windows, a blank sets off nothing.
    if rows.len() > 2 && rows[1..].iter().all(|row| row.after_blank) {
        return lone_cells;
    }
    // Any other title is known by the blank row that sets it off from a row of names.
    let Some(below) = rows.iter().skip(1).position(|row| row.after_blank).map(|at| at + 1) else { return lone_cells };
    let (above, header) = (&rows[..below], &rows[below]);
    let is_header = header.width == width && header.numbers == 0 && rows.get(below + 1).is_some();
    let is_title = above.iter().all(|row| row.width < width) && above[0].cells != header.cells
        || above.iter().all(|row| row.filled < header.filled)
        || (below == 1 && above[0].prose && !header.prose && (width == 1 || rows[2..].iter().all(|r| r.numbers > 0)));
    if is_header && is_title { below.max(lone_cells) } else { lone_cells }
}

/// A title that holds the separator, right above a wider row of names and rows with numbers.
fn has_split_title(rows: &[Outline], width: usize) -> bool {
    let [title, header, values @ ..] = rows else { return false };
    let is_header = header.filled == width && header.numbers == 0;
    title.prose && title.cells < width && is_header && !values.is_empty() && values.iter().all(|row| row.numbers > 0)
}
