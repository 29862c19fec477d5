//! `simulate`.

use serde_json::Value;

use crate::project::{Project, assert_mentions};

const SPEC: &str = "parameters: {n: [1, 2], seed: 1..8}\npure: true\nrun: echo {{n}} >> $TRAIL; sleep 0.0{{n}}\n";

fn simulated(project: &Project, options: &[&str]) -> Value {
    let arguments = [&["simulate", "s.yaml", "--json", "--runs", "1"], options].concat();
    serde_json::from_str(&project.call(&arguments)).unwrap()
}

#[test]
fn a_table_of_times_is_raced_on_described_resources_and_nothing_runs() {
    let project = Project::new(SPEC);
    project.write("t.csv", "n,seconds\n1,100\n2,300\n");
    let even = simulated(&project, &["--times", "t.csv", "--hosts", "2x2", "--alone"]);
    assert_eq!(even["ideal_seconds"], 800.0);

    let hung = simulated(&project, &["--times", "t.csv", "--hosts", "2x2", "--hosts", "2,hang=0"]);
    let seconds = |name: &str| {
        hung["schedulers"].as_array().unwrap().iter().find(|row| row["scheduler"] == name).unwrap()["seconds"].as_f64()
    };
    assert!(seconds("Sweepstake").unwrap() < 1200.0);
    assert_eq!((seconds("work queue"), seconds("with replicas=0")), (None, None));
    assert!(project.trail().is_empty() && !project.folder.join("s.sweep").exists());
}

#[test]
fn times_come_from_earlier_runs_and_their_lack_is_explained() {
    let project = Project::new(SPEC);
    assert_mentions(&project.exits(2, &["simulate", "s.yaml"]).stderr, &["nothing is known", "--times"]);
    project.run(0, &[]);
    let table = project.call(&["simulate", "s.yaml", "--hosts", "200", "-p", "seed=1..20", "--runs", "1"]);
    assert_mentions(&table, &["40 tasks", "200 cores", "from earlier runs", "LATE"]);
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    let project = Project::new(SPEC);
    project.write("t.csv", "n,seconds\n1,100\n2,soon\n");
    assert_mentions(&project.exits(2, &["simulate", "s.yaml", "--times", "t.csv"]).stderr, &["t.csv:3", "`soon`"]);
}
