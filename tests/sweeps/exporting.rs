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
fn a_journal_that_is_read_by_several_threads_gives_each_row_once_and_in_order() {
    // The padding makes the journal long.
    let project = Project::new(&format!(
        "parameters: {{i: 1..300, pad: [{}]}}\nmetrics: {{m: '(.+)'}}\nrun: echo {{{{i}}}}",
        "x".repeat(5000)
    ));
    project.run(0, &[]);
    let numbers: Vec<u32> = (1..=300).collect();
    let parsed = |cells: Vec<String>| cells.iter().map(|cell| cell.parse().unwrap()).collect::<Vec<u32>>();
    let mut attempts = parsed(column(&project.rows(&["--attempts"]), "i"));
    attempts.sort_unstable();
    assert_eq!([parsed(project.column("m")), attempts], [numbers.clone(), numbers]);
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

#[test]
fn the_sweeps_own_files_are_not_written_over() {
    let project = Project::new("table: points.csv\nrun: sh job.sh # then: export -o table.csv");
    project.write("points.csv", "n\n1\n");
    project.write("job.sh", ". ./lib.sh");
    project.write("lib.sh", "true");
    project.run(0, &[]);
    for (name, status) in [("points.csv", 2), ("lib.sh", 2), ("table.csv", 0), ("table.csv", 0)] {
        project.exits(status, &["export", "s.yaml", "-o", name]);
    }
    assert_eq!(read(project.folder.join("lib.sh")), "true");
}

#[test]
fn a_metric_that_matches_nothing_is_pointed_out() {
    let project = Project::new("metrics: {loss: 'loss=(.*)'}\nrun: echo loss=1 >&2");
    assert_mentions(&project.run(0, &[]), &["`loss` matched nothing"]);
}
