//! `set`, and `stop` from another host.

use rustix::process::Signal;

use crate::project::*;

/// Each task notes where it runs, and waits for the file `go`, or one of its own.
const GATED: &str = "
parameters: {i: 1..6}
policy: {order: listed}
run: echo $SWEEPSTAKE_RESOURCE {{i}} >> $TRAIL; until test -e go -o -e go{{i}}; do sleep 0.02; done
";

fn started(more: &str, running: usize) -> (Project, Background) {
    let project = Project::new(&format!("{GATED}{more}"));
    let run = project.start(&[]);
    until("the slots are full", || project.trail().len() == running);
    (project, run)
}

#[track_caller]
fn set(project: &Project, status: i32, changes: &[&str]) -> Printed {
    project.exits(status, &[&["set", "s.yaml"], changes].concat())
}

fn finish(project: &Project, run: Background) {
    project.write("go", "");
    assert_eq!(run.status(), Some(0));
}

#[test]
fn allowing_replicas_rescues_a_straggler_and_explain_tells_of_it() {
    let project = Project::new(
        "resources: {good: {cores: 2, env: {NAP: '0.05'}}, bad: {cores: 1, env: {NAP: '300'}}}\n\
         parameters: {i: 1..8}\npolicy: {replicas: 0}\npure: true\nrun: sleep $NAP; echo {{i}} >> $TRAIL",
    );
    let run = project.start(&[]);
    until("only the straggler is left", || project.trail().len() == 7);
    assert_mentions(&project.exits(0, &["set", "replicas=1"]).stderr, &["replicas was set to 1 (from 0)"]);
    assert_eq!(run.status(), Some(0));
    let story = project.call(&["explain", "s.yaml"]);
    let (_, after) = story.rsplit_once("replicas was set to 1").unwrap();
    assert_mentions(after, &["a replica of attempt"]);
    assert_mentions(&set(&project, 0, &[]).stdout, &["replicas: 0"]);
}

#[test]
fn slots_grow_at_once_and_shrink_as_tasks_end() {
    let (project, run) = started("resources: {a: {cores: 1}}", 1);
    set(&project, 0, &["slots=3"]);
    until("three run", || project.trail().len() == 3);
    set(&project, 0, &["a.cores=1"]);
    finish(&project, run);
    let figure = |row: &Row, name| row[name].parse::<f64>().unwrap();
    let span =
        |row: &Row| (figure(row, "attempt_start"), figure(row, "attempt_start") + figure(row, "attempt_seconds"));
    let mut spans: Vec<_> = project.rows(&["--attempts"]).iter().map(span).collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    for later in 3..6 {
        assert!(spans[..later].iter().all(|earlier| earlier.1 <= spans[later].0 + 0.002), "{spans:?}");
    }
}

#[test]
fn work_moves_to_an_added_resource_when_the_first_is_drained() {
    let (project, run) = started("resources: {a: {cores: 1}}", 1);
    set(&project, 0, &["add=b: {cores: 2}", "drain=a"]);
    until("both new slots are used", || project.trail().len() == 3);
    finish(&project, run);
    assert_eq!(project.column("task_resource"), ["a", "b", "b", "b", "b", "b"]);
    assert_eq!(project.stats()["resources"]["b"]["done"], 5);
    assert_mentions(&project.call(&["explain", "s.yaml", "--only", "i == 6"]), &["b was added", "started on b"]);
}

#[test]
fn waiting_tasks_go_to_an_added_resource_that_has_less_memory() {
    let (project, run) = started("resources: {a: {cores: 1, memory: 1GiB}}", 1);
    set(&project, 0, &["add=b: {cores: 2, memory: 200MiB}"]);
    until("both new slots are used", || project.trail().len() == 3);
    finish(&project, run);
}

#[test]
fn a_sweep_with_all_resources_drained_waits_for_one_to_be_restored() {
    let (project, run) = started("resources: {a: {cores: 1}}", 1);
    set(&project, 0, &["drain=a"]);
    project.write("go", "");
    until("the first is done", || project.stats()["tasks"]["done"] == 1);
    assert_mentions(&set(&project, 0, &[]).stdout, &["drained"]);
    assert_eq!(project.trail().len(), 1);
    set(&project, 0, &["restore=a"]);
    finish(&project, run);
}

#[test]
fn one_bad_change_stops_them_all_and_says_why() {
    let (project, run) = started("cores: 2\nresources: {a: {cores: 2}, b: {cores: 1}}", 1);
    until("both are up", || !set(&project, 0, &[]).stdout.contains("starting"));
    let before = set(&project, 0, &[]).stdout;
    for (bad, why) in [
        ("replica=1", "did you mean `replicas`"),
        ("waste=lots", "a share from 0% to 100%"),
        ("replicas", "expected a name, `=` and a value"),
        ("timeout=1h", "cannot be changed in a running sweep"),
        ("deadline=2001-01-01 12:00", "which passed"),
        ("slots=2", "several resources (a, b, c)"),
        ("a.slots=0", "`drain=NAME`"),
        ("a.slots=1", "needs 2 cores"),
        ("drain=b,z", "no resource `z`"),
        ("add=a: {cores: 1}", "`a` already"),
        ("add=d: {corse: 1}", "did you mean `cores`"),
    ] {
        assert_mentions(&set(&project, 2, &["replicas=5", "drain=b", "add=c: {cores: 1}", bad]).stderr, &[why]);
    }
    assert_eq!(set(&project, 0, &[]).stdout, before);
    finish(&project, run);
    assert!(!project.call(&["explain", "s.yaml"]).contains("`set`"));
    assert_mentions(&set(&project, 2, &["replicas=1"]).stderr, &["not running"]);
}

#[test]
fn a_request_to_a_run_that_dies_is_not_left_for_the_next() {
    let (project, run) = started("resources: {a: {cores: 1}}", 1);
    set(&project, 0, &[]);
    run.signal(Signal::STOP);
    let mut asking =
        project.command(&["set", "s.yaml", "replicas=7"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let letters = || project.folder.join("s.sweep/journal/000001.mail").read_dir().unwrap().count();
    until("the letter is there", || letters() == 1);
    drop(run);
    assert_eq!((asking.wait().unwrap().code(), letters()), (Some(2), 0));
}

#[test]
fn a_run_that_seems_to_be_on_another_host_can_be_changed_and_stopped() {
    let (project, run) = started("resources: {a: {cores: 1}}", 1);
    // A new file, because the run writes the one that it holds again and again.
    let owner = project.folder.join("s.sweep/journal/000001.owner");
    project.write("elsewhere", &read(&owner).replace("\"host\":\"", "\"host\":\"other-"));
    std::fs::rename(project.folder.join("elsewhere"), owner).unwrap();
    set(&project, 0, &["waste=7%"]);
    assert_mentions(&set(&project, 0, &[]).stdout, &["waste: 7%"]);
    project.call(&["stop", "s.yaml"]);
    assert_eq!(run.status(), Some(143));
}
