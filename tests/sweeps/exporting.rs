//! The table.

use serde_json::{Value, json};

use crate::project::*;

#[test]
fn text_that_a_spreadsheet_would_run_is_guarded_unless_verbatim() {
    let project = Project::new("parameters: {v: ['=2*3', '-O2', -4]}\nrun: 'true'");
    let printed = project.exits(0, &["export", "s.yaml"]);
    assert_eq!(column(&rows(&printed.stdout), "v"), ["'=2*3", "'-O2", "-4"]);
    assert_mentions(&printed.stderr, &["--verbatim"]);
    assert_eq!(column(&project.rows(&["--verbatim"]), "v"), ["=2*3", "-O2", "-4"]);
}

#[test]
fn json_lines_are_typed_where_that_loses_nothing() {
    let project =
        Project::new("parameters: {n: [3], version: [1.10, 1.1]}\nrun: |\n  echo '{\"loss\": 0.5, \"n\": 4}'");
    project.run(0, &[]);
    project.call(&["export", "s.yaml", "-o", "table.jsonl"]);
    let lines = read(project.folder.join("table.jsonl"));
    let first: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    let cells = ["n", "version", "loss", "metric_n", "task_exit_code", "task_out"].map(|name| first[name].clone());
    assert_eq!(json!(cells), json!([3, "1.10", 0.5, 4, 0, null]));
}

#[test]
fn a_metric_added_afterwards_is_read_from_the_logs() {
    let project = Project::new("parameters: {n: [1, 2]}\nmetrics: {a: 'a=(\\d)'}\nrun: echo a={{n}}0 b=7");
    project.run(0, &[]);
    project.edit("{a: 'a=(\\d)'}", "{a: 'a=(\\d+)', b: 'b=(\\d)'}");
    assert_eq!((project.column("a"), project.column("b")), (vec!["10".into(), "20".into()], vec!["7".into(); 2]));
    assert_eq!(project.column("task_status"), ["done"; 2]);
}

#[test]
fn a_reader_that_leaves_early_causes_no_error() {
    let project = Project::new("parameters: {n: 1..100000}\nrun: 'true'");
    let piped = std::process::Stdio::piped;
    let mut export = project.command(&["export", "s.yaml"]).stdout(piped()).stderr(piped()).spawn().unwrap();
    drop(export.stdout.take());
    let output = export.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
