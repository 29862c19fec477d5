//! Tasks and resources that fail.

use crate::project::*;

#[test]
fn like_failures_are_shown_once_and_only_they_run_again() {
    let project = Project::new(
        "parameters: {n: 1..5}
run: |
  echo {{n}} >> $TRAIL
  if (( {{n}} > 3 )) && test ! -e mended; then echo no root near {{n}} >&2; exit 9; fi",
    );
    assert_eq!(project.run(1, &[]).matches("| no root near").count(), 1);
    assert_eq!(project.column("task_exit_code"), ["0", "0", "0", "9", "9"]);
    assert_eq!(project.stats()["failures"][0]["count"], 2);
    assert_eq!(project.call(&["logs", "s.yaml", "--failed", "--stderr"]), "no root near 4\nno root near 5\n");
    project.write("mended", "");
    project.run(0, &[]);
    assert_eq!(project.trail(), ["1", "2", "3", "4", "4", "5", "5"]);
}

#[test]
fn retries_are_counted_and_each_attempt_knows_its_number() {
    let project = Project::new("parameters: {lucky: [3, 4]}\nretries: 2\nrun: test $SWEEPSTAKE_ATTEMPT = {{lucky}}");
    project.run(1, &[]);
    assert_eq!(project.column("task_status"), ["done", "failed"]);
    assert_eq!(project.column("task_attempts"), ["3", "3"]);
    project.run(0, &[]);
}

#[test]
fn a_timeout_and_a_missing_output_are_failures_with_their_causes() {
    let project = Project::new("parameters: {nap: [0, 300]}\ntimeout: 2s\noutputs: [model]\nrun: sleep {{nap}}");
    assert_mentions(&project.run(1, &[]), &["timed out", "model"]);
    assert_eq!(project.column("task_status"), ["failed", "failed"]);
}

#[test]
fn a_sweep_that_only_fails_stops_unless_told_to_keep_going() {
    let project = Project::new("parameters: {n: 1..300}\nrun: exit 1");
    assert_mentions(&project.run(1, &["-j", "2"]), &["--keep-going"]);
    assert!(project.stats()["tasks"]["pending"].as_u64() > Some(200));
    project.run(1, &["--keep-going"]);
    assert_eq!(project.stats()["tasks"]["failed"], 300);
}

#[test]
fn a_request_that_no_resource_can_meet_is_refused_with_the_figures() {
    let project = Project::new("resources: {small: {cores: 2}}\ncores: 48\nrun: 'true'");
    assert_mentions(&project.exits(0, &["plan", "s.yaml"]).stderr, &["48 cores"]);
    assert_mentions(&project.run(2, &[]), &["48 cores"]);
}

#[test]
fn a_broken_resource_is_shut_out_and_fails_no_task() {
    let project = Project::new(
        "resources: {sound: {cores: 2}, broken: {cores: 2, env: {PROGRAM: no-such-program}}}
parameters: {n: 1..40}
run: ${PROGRAM:-sleep} 0.02",
    );
    assert_mentions(&project.run(0, &[]), &["broken is shut out"]);
    assert_eq!(project.column("task_resource"), ["sound"; 40]);
    assert!(project.stats()["resources"]["broken"]["failed"].as_u64() < Some(15));
}

#[test]
fn a_knowledge_base_that_cannot_be_written_stops_nothing() {
    let project = Project::new("run: 'true'");
    project.write("../knowledge", "a file where the folder should be");
    assert_mentions(&project.run(0, &[]), &["knowledge base"]);
}

#[test]
fn a_command_that_removes_its_folder_fails_and_spares_the_earlier_result() {
    let project = Project::new("run: echo kept > {{out}}/file; chmod -R a-w {{out}}");
    project.run(0, &[]);
    let result = project.rows(&[]);
    project.write("s.yaml", "run: rmdir {{out}}; touch {{out}}");
    assert_mentions(&project.run(1, &["--stale", "rerun"]), &["{{out}}"]);
    assert_eq!(results(&result, "file"), ["kept\n"]);
}

#[test]
fn what_a_failure_printed_stays_out_of_the_knowledge_base() {
    let project = Project::new("setup: export TOKEN=swordfish\nrun: echo bad $TOKEN >&2; exit 3");
    project.run(1, &[]);
    let known = project.call(&["knowledge", "export"]);
    assert!(known.contains("exit code 3") && !known.contains("swordfish"), "{known}");
}
