//! Parquet and SQLite, read back. The ignored test needs `python3` with DuckDB.

use std::process::Command;

use parquet::file::reader::{FileReader, SerializedFileReader};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::project::*;

const MIXED: &str = r#"
parameters: {n: [1, 2], version: [1.10, 1.1], id: [007], rate: [1e-3], on: [True], 'a "b".c': [é;x]}
steps:
  fit:
    run: |
      test {{n}} = 1
      echo '{"loss": 0.25, "N": 5, "TASK_ID": "x"}'
  sum: {per: [], run: 'true'}
"#;

fn mixed() -> Project {
    let project = Project::new(MIXED);
    project.run(1, &[]);
    project
}

fn query(project: &Project, sql: &str) -> String {
    Connection::open(project.folder.join("t.db")).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn other_programs_read_the_same_typed_rows_from_every_format() {
    let project = mixed();
    let read_back = |options: &[&str], file: &str| -> Value {
        project.call(&[&["export", "s.yaml", "-o", file], options].concat());
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sweeps/read_back.py");
        let output = Command::new("python3").arg(script).arg(project.folder.join(file)).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let tasks = read_back(&[], "t.parquet");
    let expected = json!(["BIGINT", "VARCHAR", "VARCHAR", "DOUBLE", "BOOLEAN", "VARCHAR", "DOUBLE", "BIGINT"]);
    assert_eq!(json!(tasks["types"].as_array().unwrap()[..8]), expected);
    assert_eq!(
        json!(tasks["rows"][0].as_array().unwrap()[..8]),
        json!([1, "1.10", "007", 0.001, true, "é;x", 0.25, 5])
    );
    for (options, name) in [(&[][..], "tasks"), (&["--attempts"], "attempts")] {
        let lines = project.call(&[&["export", "s.yaml", "--format", "jsonl"], options].concat());
        let cells = |line| serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap().into_values().collect();
        let rows: Value = lines.lines().map(cells).collect::<Vec<Value>>().into();
        assert_eq!(rows.as_array().unwrap().len(), 5);
        for ending in ["parquet", "sqlite"] {
            assert_eq!(read_back(options, &format!("{name}.{ending}"))["rows"], rows, "{name}.{ending}");
        }
    }
}

#[test]
fn parquet_holds_every_row_of_many_groups_in_order_and_may_hold_none() {
    let project = Project::new(&format!("parameters: {{i: 1..40000, pad: [{}]}}\nrun: 'true'", "x".repeat(400)));
    let open = |options: &[&str]| {
        project.call(&[&["export", "s.yaml", "-o", "t.parquet"], options].concat());
        SerializedFileReader::try_from(project.folder.join("t.parquet").as_path()).unwrap()
    };
    let file = open(&[]);
    assert!(file.num_row_groups() > 1);
    let first_cells = file.into_iter().map(|row| row.unwrap().into_columns().remove(0).1.to_string());
    assert!(first_cells.eq((1..=40_000).map(|i| i.to_string())));
    assert_eq!(open(&["--attempts"]).metadata().file_metadata().num_rows(), 0);
}

#[test]
fn sqlite_keeps_types_odd_names_and_names_that_differ_only_in_case() {
    let project = mixed();
    assert_mentions(&project.exits(0, &["export", "s.yaml", "-o", "t.db"]).stderr, &["`N` is `N_2`", "`TASK_ID_2`"]);
    let cells =
        r#"json_array(n, version, id, rate, "on", "a ""b"".c", loss, N_2, TASK_ID_2, length(task_id), task_out)"#;
    let first = query(&project, &format!("SELECT {cells} FROM tasks"));
    assert_eq!(first, r#"[1,"1.10","007",0.001,1,"é;x",0.25,5,"x",32,null]"#);
}

#[test]
fn a_database_keeps_its_other_tables() {
    let project = mixed();
    let database = Connection::open(project.folder.join("t.db")).unwrap();
    database.execute_batch("CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine')").unwrap();
    for options in [&[][..], &["--attempts"], &["--step", "sum"]] {
        project.call(&[&["export", "s.yaml", "-o", "t.db"], options].concat());
    }
    let all = "SELECT json_array(text, (SELECT count(*) FROM tasks), (SELECT count(*) FROM attempts)) FROM notes";
    assert_eq!(query(&project, all), r#"["mine",1,5]"#);
}

#[test]
fn an_export_that_runs_out_of_space_leaves_the_old_file_as_it_was() {
    let project = Project::new("parameters: {i: 1..30000}\nrun: 'true'");
    let contents = || {
        let files = std::fs::read_dir(&project.folder).unwrap().map(|file| file.unwrap().path());
        files.map(|file| (file.clone(), std::fs::read(file).unwrap())).collect::<std::collections::BTreeMap<_, _>>()
    };
    for file in ["t.csv", "t.jsonl", "t.parquet", "t.db"] {
        project.call(&["export", "s.yaml", "-o", file, "--only", "i == 1"]);
        let (before, mut limited) = (contents(), Command::new("sh"));
        limited.args(["-c", r#"trap '' XFSZ; ulimit -f 400; "$0" export s.yaml -o "$1""#]);
        let output =
            limited.args([env!("CARGO_BIN_EXE_sweepstake"), file]).current_dir(&project.folder).output().unwrap();
        assert_mentions(&String::from_utf8_lossy(&output.stderr), &["cannot write", file]);
        assert!(output.status.code() == Some(2) && contents() == before, "{file}");
    }
}

#[test]
fn columns_past_what_sqlite_takes_go_to_more_tables() {
    let project = Project::new("parameters: {i: [7]}\nrun: cp all.json {{out}}/metrics.json");
    let metrics: serde_json::Map<_, _> = (0..4100).map(|n| (format!("m{n}"), n.into())).collect();
    project.write("all.json", &json!(metrics).to_string());
    project.run(0, &[]);
    assert_mentions(&project.exits(0, &["export", "s.yaml", "-o", "t.db"]).stderr, &["tasks_more_1, tasks_more_2"]);
    let sql = "SELECT json_array(i, task_status, m0, m2500, m4099) FROM tasks NATURAL JOIN tasks_more_1 NATURAL JOIN tasks_more_2";
    assert_eq!(query(&project, sql), r#"[7,"done",0,2500,4099]"#);
}

#[test]
fn a_database_needs_a_file_and_no_export_lands_on_the_sweeps_state() {
    let project = mixed();
    assert_mentions(&project.exits(2, &["export", "s.yaml", "--format", "sqlite"]).stderr, &["-o"]);
    for file in ["s.sweep/journal/000001", "s.sweep/sweep.json", "s.sweep", "absent/t.parquet"] {
        project.exits(2, &["export", "s.yaml", "-o", file]);
    }
    assert_eq!(rows(&project.call(&["export", "s.yaml", "-o", "/dev/stdout"])).len(), 5);
}
