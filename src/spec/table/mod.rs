//! Tables as people save them: commas, semicolons or tabs, padding, blank rows and a title above the header.

mod cells;
mod layout;

use std::borrow::Cow;

pub use cells::Cells;
use csv::StringRecord;
pub(super) use layout::is_number;

use super::{Source, SpecError};

pub const MAX_COLUMNS: usize = 2000;
const MAX_CELLS: usize = 200_000_000;

/// Rows of text under distinct names. Cells are trimmed and otherwise as typed.
#[derive(Clone, Debug)]
pub struct Table {
    pub header: Vec<String>,
    pub header_line: usize,
    columns: Vec<Cells>,
    lines: Vec<u32>,
}

impl Table {
    /// A header with no rows under it is an empty table.
    pub fn parse(source: &Source) -> Result<Table, SpecError> {
        let text = source.text.trim_start_matches('\u{feff}');
        let layout = layout::find(text).ok_or_else(|| SpecError::new(format!("{} is empty", source.name)))?;
        let header_line = 1 + text[..layout.header].matches('\n').count();
        let text = &text[layout.header..];
        let mut table = Table { header: vec![], header_line, columns: vec![], lines: vec![] };
        let (mut reader, mut record) = (layout::reader(text, layout.separator), StringRecord::new());
        let (mut line, mut counted) = (header_line, 0);
        // For each cell of a row, whether its column has a name.
        let mut named = Vec::new();
        while reader.read_record(&mut record).map_err(|error| SpecError::on_line(source, line, error.to_string()))? {
            let start = layout::start_of(&record, text);
            line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count();
            counted = start;
            let written = &text[start..reader.position().byte() as usize];
            let outcome = check_quotes(&record, written).and_then(|()| match named.is_empty() {
                true => table.name_columns(&record).map(|flags| named = flags),
                false => table.push(&record, &named, line),
            });
            outcome.map_err(|(message, help)| SpecError::on_line(source, line, message).help(help))?;
        }
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|known| known == name)
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.columns[column].get(row)
    }

    /// The line of the file on which a row starts, counted from 1.
    pub fn line(&self, row: usize) -> usize {
        self.lines[row] as usize
    }

    /// The cells of each column, and the line of each row.
    pub fn into_columns(self) -> (Vec<Cells>, Vec<u32>) {
        (self.columns, self.lines)
    }

    fn name_columns(&mut self, record: &StringRecord) -> Result<Vec<bool>, Fault> {
        for name in record.iter().map(tidy).filter(|name| !name.is_empty()) {
            if self.column(&name).is_some() {
                return Err((format!("two columns are named `{name}`"), "rename or remove one of them"));
            }
            if self.header.len() == MAX_COLUMNS {
                return Err((format!("this passes the limit of {MAX_COLUMNS} columns"), "each row is one point"));
            }
            self.header.push(name.into());
            self.columns.push(Cells::default());
        }
        if self.header.iter().all(|name| is_number(name)) {
            return Err(("the table starts with values, not names".into(), "add a first row that names the columns"));
        }
        Ok(record.iter().map(|name| !tidy(name).is_empty()).collect())
    }

    fn push(&mut self, record: &StringRecord, named: &[bool], line: usize) -> Result<(), Fault> {
        let is_named = |at: usize| named.get(at) == Some(&true);
        let filled = || record.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty());
        // pandas and R number the rows in a first column without a name.
        let is_row_number = |at: usize, cell: &str| at == 0 && cell.trim().parse::<u32>().is_ok();
        match filled().find(|(at, cell)| !is_named(*at) && !is_row_number(*at, cell)) {
            Some((at, _)) if at < named.len() => {
                return Err((
                    format!("column {} has values but no name", at + 1),
                    "name it in the header, or remove it",
                ));
            }
            Some(_) => {
                let message = format!("this row has {} cells, but the header has {}", record.len(), named.len());
                return Err((message, "quote a value that holds the separator, and write decimals with a point"));
            }
            // A table that was pasted from Markdown ends in a fence.
            None if filled().all(|(_, cell)| cell.trim() == "```") => return Ok(()),
            None => {}
        }
        if (self.len() + 1) * self.columns.len() > MAX_CELLS {
            return Err((format!("this passes the limit of {MAX_CELLS} cells"), "split the table"));
        }
        // Spreadsheets may leave out the empty cells that end a row.
        let cells = || (0..named.len()).filter(|&at| named[at]).map(|at| tidy(record.get(at).unwrap_or("")));
        // Joined files repeat their header. In a single column, that could as well be a value.
        if self.header.len() == 1 || !cells().eq(self.header.iter().map(String::as_str)) {
            self.columns.iter_mut().zip(cells()).for_each(|(column, cell)| column.push(&cell));
            self.lines.push(line as u32);
        }
        Ok(())
    }
}

/// What is wrong with a row, and the remedy.
type Fault = (String, &'static str);

/// The text within a cell's padding, if it starts with a quote there: the CSV reader takes such a quote for a letter.
fn padded_quote(cell: &str) -> Option<&str> {
    cell.strip_prefix(char::is_whitespace)?.trim().strip_prefix('"')
}

fn tidy(cell: &str) -> Cow<'_, str> {
    match padded_quote(cell).and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.trim().replace("\"\"", "\"").into(),
        None => cell.trim().into(),
    }
}

/// The CSV reader never objects to a quote: it would split a cell in two, or swallow the rest of the file.
fn check_quotes(record: &StringRecord, written: &str) -> Result<(), Fault> {
    let quotes = written.bytes().filter(|&byte| byte == b'"').count();
    if quotes % 2 == 1 && written.trim_end().contains('\n') {
        Err(("a quote in this row is never closed".into(), "close it; a quote inside a quoted cell is written twice"))
    } else if quotes > 0 && record.iter().filter_map(padded_quote).any(|rest| !rest.contains('"')) {
        Err(("a quoted cell that holds the separator is padded".into(), "remove the space before its opening quote"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Table, SpecError> {
        Table::parse(&Source::inline("t.csv", text))
    }

    fn rows(text: &str) -> Vec<String> {
        let table = parse(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let rows = (0..table.len())
            .map(|row| table.columns.iter().map(|column| column.get(row)).collect::<Vec<_>>().join("|"));
        [table.header.join("|")].into_iter().chain(rows).collect()
    }

    #[test]
    fn the_way_of_saving_changes_nothing() {
        for saved in [
            "name,id\nZoë,007\nb c,1.50\n",
            "\u{feff}name,id\r\nZoë,007\r\nb c,1.50\r\n",
            "name;id\nZoë;007\nb c;1.50",
            "sep=;\nname;id\nZoë;007\nb c;1.50",
            "name\tid\nZoë\t007\nb c\t1.50\n",
            "\n\nname, id\n\nZoë, 007\n\n b c , \"1.50\"\n,\n",
            "\"name\",\"id\",\n\"Zoë\",\"007\",\n\"b c\",\"1.50\",\n",
            ",name,id\n,Zoë,007\n,b c,1.50\n",
            ",name,id\n0,Zoë,007\n1,b c,1.50\n",
            "Runs for March,\n,\nname,id\nZoë,007\nb c,1.50\n",
            "Runs, for March\nby us\nname;id\nZoë;007\nb c;1.50\n",
            "Exported on,2026-03-01\n\nname,id\nZoë,007\nb c,1.50\n",
            "```csv\nname,id\nZoë,007\nb c,1.50\n```\n",
            "name,id\nZoë,007\nname,id\nb c,1.50\n",
        ] {
            assert_eq!(rows(saved), ["name|id", "Zoë|007", "b c|1.50"], "{saved:?}");
        }
    }

    #[test]
    fn separators_inside_cells_stay_there() {
        assert_eq!(rows("a;b\n0,5;1,5\n"), ["a|b", "0,5|1,5"]);
        assert_eq!(rows("a,b\nx;y,2\n"), ["a|b", "x;y|2"]);
        assert_eq!(rows("a,b\n\"x,\ny\",2\n"), ["a|b", "x,\ny|2"]);
        assert_eq!(rows("x\n0,5\n1,5\n"), ["x", "0,5", "1,5"]);
        assert_eq!(rows("command\na; b\nc\nd\n"), ["command", "a; b", "c", "d"]);
    }

    #[test]
    fn a_single_column_may_have_a_title_or_a_gap() {
        assert_eq!(rows("Runs for March\n\nx\na\nb\n"), ["x", "a", "b"]);
        assert_eq!(rows("sep=,\n# Source: us\nx\na\nb\n"), ["x", "a", "b"]);
        assert_eq!(rows("x\n\na\nb\n"), ["x", "a", "b"]);
    }

    #[test]
    fn a_header_is_told_from_a_title() {
        assert_eq!(rows("sample id\n\ns1\n\ns2\n"), ["sample id", "s1", "s2"]);
        assert_eq!(rows("my name,k\n\na,b\nc,d\ne,3\n"), ["my name|k", "a|b", "c|d", "e|3"]);
        assert_eq!(rows("Our runs, March\na,b,c\n1,2,3\n"), ["a|b|c", "1|2|3"]);
    }

    #[test]
    fn a_short_row_ends_in_empty_cells() {
        assert_eq!(rows("a,b,c\n1,2\n3,,4\n"), ["a|b|c", "1|2|", "3||4"]);
    }

    #[test]
    fn rows_know_their_lines() {
        let table = parse("Title\n\na,b\n\n\"1\n1\",2\n\n3,4\n").unwrap();
        assert_eq!((table.header_line, table.line(0), table.line(1)), (3, 5, 8));
    }

    #[test]
    fn what_cannot_be_read_safely_is_named() {
        for (text, words) in [
            (" \n\n", ["t.csv", "empty"]),
            ("a,b\n1,2\n0,5,3\n", ["t.csv:3", "3 cells"]),
            ("a,a\n1,2\n", ["t.csv:1", "`a`"]),
            ("1,2\n3,4\n", ["t.csv:1", "not names"]),
            (",a,b\nx,1,2\n", ["t.csv:2", "no name"]),
            ("a,b\n1,\"x\n2,y\n", ["t.csv:2", "never closed"]),
            ("a,b,c\n1, \"x, y\"\n", ["t.csv:2", "remove the space"]),
        ] {
            let report = parse(text).unwrap_err().to_string();
            assert!(words.iter().all(|word| report.contains(word)), "{report}");
        }
    }
}
