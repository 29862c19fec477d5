//! The shortcuts that make a large sweep quick to read change nothing that is read.

use std::fs;

use crate::project::*;

const NOTE: &str = "s.sweep/cache/agreement.json";

#[test]
fn results_of_another_spec_are_stale_however_often_the_present_one_has_run() {
    let project = Project::new("parameters: {n: [1, 2, 3]}\nrun: echo old {{n}}");
    let statuses = || project.column("task_status");
    project.run(0, &[]);
    let first_note = read(project.folder.join(NOTE));
    project.edit("old", "new");
    assert_eq!(statuses(), ["stale"; 3]);
    project.run(0, &["--stale", "rerun", "--only", "n == 1"]);
    project.run(0, &["--stale", "keep", "--only", "n == 2"]);
    assert_eq!(statuses(), ["done", "done", "stale"]);

    // As a release that keeps no such note would leave it.
    project.write(NOTE, &first_note);
    project.edit("new", "old");
    assert_eq!(statuses(), ["stale", "stale", "done"]);
}

#[test]
fn tasks_that_an_edit_has_moved_keep_their_results_after_the_next_run() {
    let project = Project::new("parameters: {n: [1, 2]}\nrun: echo y={{n}}\nmetrics: {y: 'y=(.*)'}");
    project.run(0, &[]);
    project.edit("[1, 2]", "[3, 2, 1]");
    project.run(0, &[]);
    assert_eq!(project.column("y"), ["3", "2", "1"]);
}

#[test]
fn a_journal_of_many_stretches_gives_each_attempt_once() {
    let project =
        Project::new(&format!("parameters: {{n: 1..60, long: {}}}\nrun: test {{{{n}}}} != 7", "x".repeat(30_000)));
    project.run(1, &["--keep-going"]);
    assert!(fs::metadata(project.folder.join("s.sweep/journal/000001")).unwrap().len() > 1 << 20);
    let mut attempts: Vec<u32> =
        column(&project.rows(&["--attempts"]), "n").iter().map(|n| n.parse().unwrap()).collect();
    attempts.sort_unstable();
    assert_eq!(attempts, Vec::from_iter(1..=60));
    let stats = project.stats();
    assert_eq!([&stats["attempts"], &stats["tasks"]["done"], &stats["task_seconds"]["count"]], [60, 59, 59]);
}
