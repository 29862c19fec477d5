//! A sweep folder and a knowledge base of each released format keep opening, whole. Never write them anew.

use std::path::Path;

use crate::project::*;

/// Its runs had replicas, a failure, a retry, a gather, a kept result and a rerun.
fn format_1() -> Project {
    copy_of("tests/format-1")
}

/// Its runs had checkpoints, `set` and `clean`, and its knowledge base has a queue log. One task is still half way.
fn format_1_with_saves() -> Project {
    copy_of("tests/format-1-saves")
}

fn copy_of(sample: &str) -> Project {
    let (project, kept) = (Project::new(""), Path::new(env!("CARGO_MANIFEST_DIR")).join(sample));
    for file in walkdir::WalkDir::new(&kept).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        let copy = project.outside("").join(file.path().strip_prefix(&kept).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
    project
}

#[track_caller]
fn assert_tables_as_written(project: &Project) {
    let table = project.exits(0, &["export", "state"]);
    assert_eq!(table.stdout.replace(project.folder.to_str().unwrap(), "PROJECT"), read(project.outside("tasks.csv")));
    assert_eq!(table.stderr, "");
    assert_eq!(project.call(&["export", "state", "--attempts"]), read(project.outside("attempts.csv")));
    assert_eq!(project.call(&["logs", "state"]), read(project.outside("logs.txt")));
}

#[test]
fn format_1_gives_the_tables_that_it_gave_when_it_was_written() {
    let project = format_1();
    assert_tables_as_written(&project);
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

#[test]
fn format_1_keeps_its_chains_changes_cleaning_and_queue_log() {
    let project = format_1_with_saves();
    assert_tables_as_written(&project);
    assert_mentions(&project.call(&["explain", "state"]), &["here was set to 3 slots", "replicas was set to 0"]);
    assert_eq!(project.call(&["knowledge", "export"]), read(project.outside("knowledge.jsonl")));
}

#[test]
fn format_1_goes_on_from_its_checkpoint_and_runs_again_what_was_cleaned() {
    let project = format_1_with_saves();
    project.edit("1..2", "1..3");
    ["finish-2", "finish-3"].into_iter().for_each(|name| project.write(name, ""));
    project.run(0, &["--dir", "state"]);
    assert_eq!(results(&rows(&project.call(&["export", "state"])), "state"), ["12\n", "123\n", "3\n"]);
}

/// Its command runs `../src/job.sh`, which reads `base.yaml`. Neither was a source file then.
#[test]
fn old_results_stay_done_and_are_held_to_todays_source_files_from_the_next_run() {
    let project = copy_of("tests/format-1-outside");
    let result = column(&project.rows(&["--dir", "state"]), "task_out").remove(0);
    std::fs::rename(Path::new(&result).join("r"), Path::new(&result).join("renamed")).unwrap();
    assert_mentions(&project.run(0, &["--dir", "state"]), &["nothing to do"]);
    project.write("base.yaml", "a: 2");
    assert_mentions(&project.run(2, &["--dir", "state"]), &["2 results", "base.yaml changed"]);
}

#[test]
fn old_results_are_held_to_outputs_that_are_added_with_the_upgrade() {
    let project = copy_of("tests/format-1-outside");
    project.edit("[r]", "[r, model.bin]");
    assert_mentions(&project.run(2, &["--dir", "state"]), &["2 results", "model.bin"]);
}
