//! Deadlines, and `on_finish`.

use rustix::process::Signal;

use crate::project::*;

fn tell() -> String {
    let names = ["OUTCOME", "EXIT_STATUS", "TOTAL", "DONE", "FAILED", "PENDING", "DEADLINE"];
    format!("on_finish=echo {} > told", names.map(|name| format!("$SWEEPSTAKE_{name}")).join(" "))
}

#[test]
fn the_summary_says_whether_the_deadline_was_met_and_a_past_one_stops_nothing() {
    let project = Project::new("parameters: {i: 1..3}\npolicy: {deadline: 1h}\nrun: 'true'");
    assert_mentions(&project.run(0, &["--set", &tell()]), &["deadline was met"]);
    assert_eq!(read(project.folder.join("told")), "done 0 3 3 0 0 met\n");
    project.edit("1..3", "1..4");
    let late = project.run(0, &["--quiet", "--set", "deadline=2001-01-01 12:00", "--set", &tell()]);
    assert_mentions(&late, &["4 of 4 done", "deadline was missed by"]);
    assert_eq!(read(project.folder.join("told")), "done 0 4 4 0 0 missed\n");
}

#[test]
fn plan_and_status_give_the_chance_of_meeting_the_deadline() {
    let project = Project::new("parameters: {i: 1..4}\nestimate: 1h\nrun: sleep 300");
    let plan = |deadline| project.call(&["plan", "s.yaml", "-j", "1", "--set", deadline]);
    assert_mentions(&plan("deadline=1000h"), &["over 99% chance"]);
    assert_mentions(&plan("deadline=10s"), &["under 1% chance"]);
    let _run = project.start(&["-j", "1", "--set", "deadline=1000h"]);
    let status = || String::from_utf8(project.command(&["status", "s.yaml"]).output().unwrap().stdout).unwrap();
    until("status gives the chance", || status().contains("over 99% chance"));
    project.call(&["set", "s.yaml", "deadline=2m"]);
    until("status gives the new chance", || status().contains("under 1% chance"));
}

#[test]
fn on_finish_reads_the_summary_and_finds_the_sweep_at_rest() {
    let program = env!("CARGO_BIN_EXE_sweepstake");
    let project = Project::new(&format!(
        "parameters: {{i: 1..3}}\nrun: test {{{{i}}}} != 2\n\
         policy:\n  on_finish: cat > mail; '{program}' status \"$SWEEPSTAKE_SWEEP\" >> mail; echo chatter"
    ));
    let printed = project.exits(1, &["run", "s.yaml"]);
    assert!(printed.stdout.is_empty() && printed.stderr.contains("chatter"));
    assert_mentions(&read(project.folder.join("mail")), &["s.sweep: 2 of 3 done, 1 failed", "is not running"]);
}

#[test]
fn on_finish_set_during_a_run_hears_of_its_interruption() {
    let project = Project::new("run: echo >> $TRAIL; sleep 300");
    let run = project.start(&[]);
    until("the task runs", || !project.trail().is_empty());
    project.call(&["set", "s.yaml", &tell(), "deadline=1h"]);
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    assert_eq!(read(project.folder.join("told")), "interrupted 130 1 0 0 1 open\n");
}

#[test]
fn on_finish_that_fails_or_hangs_changes_neither_results_nor_exit_status() {
    let project = Project::new("parameters: {i: [1]}\nrun: 'true'");
    assert_mentions(&project.run(0, &["--set", "on_finish=exit 3"]), &["warning: on_finish", "3"]);
    project.edit("[1]", "[1, 2]");
    let run = project.start(&["--set", "on_finish=sleep 300 & echo $! >> $TRAIL; wait"]);
    until("it hangs", || !project.trail().is_empty());
    assert_mentions(&project.run(0, &["--set", "on_finish=echo again >> $TRAIL"]), &["nothing to do"]);
    run.signal(Signal::INT);
    assert_eq!((run.status(), project.trail().len()), (Some(0), 1));
    until("what it started has gone", || !is_alive(&project.trail()[0]));
}
