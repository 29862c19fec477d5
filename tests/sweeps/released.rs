//! A sweep folder and a knowledge base of each released format keep opening, whole. Never write them anew.

use std::path::Path;

use crate::project::*;

/// Its runs had replicas, a failure, a retry, a gather, a kept result and a rerun.
fn format_1() -> Project {
    let (project, kept) = (Project::new(""), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1"));
    for file in walkdir::WalkDir::new(&kept).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        let copy = project.outside("").join(file.path().strip_prefix(&kept).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
    project
}

#[test]
fn format_1_gives_the_tables_that_it_gave_when_it_was_written() {
    let project = format_1();
    let table = project.exits(0, &["export", "state"]);
    assert_eq!(table.stdout.replace(project.folder.to_str().unwrap(), "PROJECT"), read(project.outside("tasks.csv")));
    assert_eq!(table.stderr, "");
    assert_eq!(project.call(&["export", "state", "--attempts"]), read(project.outside("attempts.csv")));
    assert_eq!(project.call(&["logs", "state"]), read(project.outside("logs.txt")));
    assert_mentions(&project.call(&["explain", "state", "--step", "solve"]), &["a replica of attempt", "was kept"]);
}

#[test]
fn format_1_resumes_with_nothing_stale_and_runs_only_what_failed() {
    let project = format_1();
    let before = project.call(&["export", "state", "--attempts"]).lines().count();
    project.write("mended", "");
    project.run(0, &["--dir", "state", "--on", "quick"]);
    assert_eq!(project.call(&["export", "state", "--attempts"]).lines().count(), before + 1);
}

#[test]
fn the_knowledge_base_of_format_1_is_read_and_recalled() {
    let project = format_1();
    assert_eq!(project.call(&["knowledge", "export"]), read(project.outside("knowledge.jsonl")));
    assert!(!project.call(&["plan", "s.yaml", "--dir", "another"]).contains("unknown"));
}
