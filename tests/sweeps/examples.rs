//! Every spec in `sweeps/` runs as it is.

use std::path::Path;

use crate::project::*;

#[test]
fn every_example_finishes_and_reports_a_metric() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("sweeps").read_dir().unwrap();
    let specs: Vec<_> = examples.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    assert!(specs.len() >= 10);
    for spec in specs {
        let (project, spec) = (Project::new(""), spec.to_str().unwrap().to_owned());
        project.call(&["run", &spec, "--dir", "example.sweep"]);
        let table = rows(&project.call(&["export", "example.sweep"]));
        assert!(table.iter().all(|row| row["task_status"] == "done"), "{spec}");

        let planned = project.call(&["plan", &spec, "--list"]);
        let is_metric = |name: &String| !name.starts_with("task_") && !planned.contains(&format!("\"{name}\":\""));
        let last = table.last().unwrap();
        assert!(last.iter().any(|(name, value)| is_metric(name) && !value.is_empty()), "{spec}: {last:?}");
    }
}

#[test]
fn the_spec_that_init_writes_runs() {
    let project = Project::new("");
    project.call(&["init", "first.yaml"]);
    project.call(&["run", "first.yaml"]);
    assert_mentions(&project.call(&["status", "first.yaml"]), &["complete"]);
}
