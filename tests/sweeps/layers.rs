//! The modules import each other as the table in docs/architecture.md says, and so in one direction only.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each module with those that it is said to use, from the top of the table down.
fn table() -> Vec<(String, BTreeSet<String>)> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| `(\w+)` \|.*\|(.*)\|$").unwrap();
    let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(String::from).collect();
    row.captures_iter(&page).map(|row| (row[1].into(), names(&row[2]))).collect()
}

/// The other modules that the code of one names, outside its folders and files of tests.
fn imports(module: &str) -> BTreeSet<String> {
    let path = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    let entries = WalkDir::new(Path::new(ROOT).join("src").join(module)).into_iter();
    let files = entries.filter_entry(|entry| entry.path().file_stem().unwrap() != "tests").map(Result::unwrap);
    let mut found = BTreeSet::new();
    for file in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs")) {
        let text = fs::read_to_string(file.path()).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        found.extend(code.flat_map(|line| path.captures_iter(line)).map(|name| name[1].to_owned()));
    }
    found.retain(|name| name != module && name != "facts");
    found
}

#[test]
fn every_module_has_a_row() {
    let library = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    let declared = Regex::new(r"mod (\w+);").unwrap();
    let modules: BTreeSet<String> = declared.captures_iter(&library).map(|name| name[1].into()).collect();
    assert_eq!(modules, table().into_iter().map(|(module, _)| module).collect());
}

#[test]
fn a_module_uses_what_its_row_says_and_only_rows_above_it() {
    let mut above = BTreeSet::new();
    for (module, stated) in table() {
        let used = imports(&module);
        assert!(used.is_subset(&above), "`{module}` uses {:?}, from further down", used.difference(&above));
        // The last row is free to use every other.
        assert!(used == stated || module == "cli", "`{module}` uses {used:?}, and its row says {stated:?}");
        above.insert(module);
    }
}
