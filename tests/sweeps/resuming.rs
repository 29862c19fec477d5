//! Running again after an edit, a move or damage.

use std::fs;

use crate::project::*;

#[test]
fn tasks_are_known_by_their_values_not_their_places() {
    let project = Project::new("parameters: {a: [1, 2], b: [x]}\nrun: echo {{a}}{{b}} >> $TRAIL");
    project.run(0, &[]);
    project.edit("a: [1, 2], b: [x]", "b: [x], a: [3, 2]");
    project.run(0, &[]);
    project.edit("[3, 2]", "[2, 1, 3]");
    assert_mentions(&project.run(0, &[]), &["nothing to do"]);
    assert_eq!(project.trail(), ["1x", "2x", "3x"]);
}

#[test]
fn a_changed_command_is_named_and_its_old_results_are_kept_aside() {
    let project = Project::new("parameters: {n: [1, 2]}\nrun: echo old > {{out}}/word");
    project.run(0, &[]);
    project.edit("old", "new");
    assert_mentions(&project.run(2, &[]), &["2 results", "command", "--stale"]);
    assert_eq!(project.column("task_status"), ["stale", "stale"]);
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(results(&project.rows(&[]), "word"), ["new\n", "new\n"]);
    let superseded = project.folder.join("s.sweep/superseded").read_dir().unwrap();
    assert_eq!(superseded.map(|old| read(old.unwrap().path().join("word"))).collect::<Vec<_>>(), ["old\n", "old\n"]);
}

#[test]
fn keep_is_remembered_for_that_edit_and_no_later_one() {
    let project = Project::new("run: sh job.sh");
    project.write("job.sh", ". ./lib.sh; echo ran >> $TRAIL");
    project.write("lib.sh", "A=1");
    project.run(0, &[]);
    project.write("lib.sh", "A=2");
    assert_mentions(&project.run(2, &[]), &["lib.sh"]);
    project.run(0, &["--stale", "keep"]);
    project.run(0, &[]);
    project.write("lib.sh", "A=3");
    assert_mentions(&project.exits(2, &["resume", "s.sweep"]).stderr, &["lib.sh"]);
    assert_eq!(project.trail(), ["ran"]);
}

#[test]
fn a_rerun_that_fails_is_not_asked_about_again() {
    let project = Project::new("run: test ! -e broken -a first");
    project.run(0, &[]);
    project.edit("first", "second");
    project.write("broken", "");
    project.run(1, &["--stale", "rerun"]);
    assert_eq!(project.column("task_status"), ["failed"]);
    fs::remove_file(project.folder.join("broken")).unwrap();
    project.run(0, &[]);
}

#[test]
fn an_edited_input_touches_only_its_own_task() {
    let project = Project::new("parameters: {f: [a, b]}\ninputs: ['{{f}}.txt']\nrun: cat {{f}}.txt >> $TRAIL");
    project.write("a.txt", "a1\n");
    assert_mentions(&project.run(2, &[]), &["b.txt"]);
    project.write("b.txt", "b1\n");
    project.run(0, &[]);
    project.write("b.txt", "b2\n");
    assert_mentions(&project.run(2, &[]), &["1 result", "b.txt"]);
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(project.trail(), ["a1", "b1", "b2"]);
}

#[test]
fn a_removed_result_folder_is_noticed() {
    let project = Project::new("parameters: {n: [1, 2]}\nrun: echo {{n}} > {{out}}/n");
    project.run(0, &[]);
    fs::remove_dir_all(&project.column("task_out")[1]).unwrap();
    assert_mentions(&project.run(2, &[]), &["1 result", "folder is gone"]);
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(results(&project.rows(&[]), "n"), ["1\n", "2\n"]);
}

#[test]
fn an_edit_during_a_run_is_reported_and_marks_what_ran_before_it() {
    let project = Project::new("parameters: {n: [1, 2]}\npolicy: {order: listed}\nrun: sh job.sh {{n}}");
    project.write("job.sh", "echo began >> $TRAIL; until test -e go; do sleep 0.02; done; exit\n");
    let run = project.start(&["-j", "1"]);
    until("the first task runs", || !project.trail().is_empty());
    project.write("next.sh", "true\n");
    fs::rename(project.folder.join("next.sh"), project.folder.join("job.sh")).unwrap();
    until("the edit is reported", || read(project.outside("stderr")).contains("job.sh changed"));
    project.write("go", "");
    assert_eq!(run.status(), Some(0));
    assert_eq!(project.column("task_status"), ["stale", "done"]);
}

#[test]
fn resume_uses_the_recorded_spec_and_options_even_after_a_move() {
    let mut project = Project::new("run: test -e ready && echo {{n}} > {{out}}/n");
    project.run(1, &["-p", "n=4,5"]);
    let moved = project.folder.with_file_name("moved");
    fs::rename(&project.folder, &moved).unwrap();
    project.folder = moved;
    project.write("s.yaml", "not a spec");
    project.write("ready", "");
    project.call(&["resume", "s.sweep"]);
    assert_eq!(results(&rows(&project.call(&["export", "s.sweep"])), "n"), ["4\n", "5\n"]);
}

#[test]
fn a_folder_is_read_without_the_files_that_its_spec_named() {
    let project = Project::new("table: points.csv\nrun: 'true'");
    project.write("points.csv", "n\n1\n2\n");
    project.run(0, &[]);
    fs::remove_file(project.folder.join("points.csv")).unwrap();
    assert_eq!(column(&rows(&project.call(&["export", "s.sweep"])), "task_status"), ["done", "done"]);
}

#[test]
fn damage_in_the_journal_is_reported_and_costs_only_the_tasks_recorded_there() {
    let project = Project::new("parameters: {n: 1..40}\nrun: echo {{n}} >> $TRAIL");
    project.run(0, &[]);
    let segment = project.folder.join("s.sweep/journal/000001");
    let mut bytes = fs::read(&segment).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 400].fill(0xEE);
    fs::write(&segment, bytes).unwrap();
    assert_mentions(&project.run(0, &[]), &["damaged"]);
    assert!((41..=46).contains(&project.trail().len()), "{:?}", project.trail());
    assert_eq!(project.stats()["tasks"]["done"], 40);
}

#[test]
fn rerun_answers_for_one_edit_and_can_be_taken_back() {
    let project = Project::new("run: echo one");
    project.run(0, &[]);
    project.edit("echo one", "'false'");
    project.run(1, &["--stale", "rerun"]);
    project.edit("'false'", "echo two");
    project.run(2, &[]);
    project.edit("echo two", "'false'");
    assert_mentions(&project.run(0, &["--stale", "keep"]), &["1 result"]);
    assert_eq!(project.call(&["logs", "s.yaml"]), "one\n");
}

#[test]
fn a_result_made_while_its_input_was_changed_is_stale_even_when_that_is_undone() {
    let project = Project::new("inputs: [a, b]\nrun: echo >> $TRAIL; until test -e go; do sleep 0.02; done; cat b");
    project.write("a", "");
    project.write("b", "as recorded");
    let run = project.start(&[]);
    until("the task runs", || !project.trail().is_empty());
    project.write("b", "what it read");
    until("the edit is reported", || read(project.outside("stderr")).contains("b changed"));
    project.write("go", "");
    assert_eq!(run.status(), Some(0));
    project.write("b", "as recorded");
    assert_mentions(&project.run(2, &[]), &["changed while it ran"]);
}

#[test]
fn a_sweep_folder_that_moves_alone_still_knows_its_spec() {
    let project = Project::new("run: sh job.sh");
    project.write("job.sh", "test -e ready");
    project.run(1, &[]);
    project.write("archive/notes", "");
    fs::rename(project.folder.join("s.sweep"), project.folder.join("archive/s.sweep")).unwrap();
    project.write("ready", "");
    project.call(&["resume", "archive/s.sweep"]);
}

#[test]
fn the_lost_end_of_an_earlier_run_is_reported() {
    let project = Project::new("parameters: {n: 1..9}\nrun: 'true'");
    project.run(0, &[]);
    project.run(0, &["-p", "n=1..10"]);
    let segment = fs::File::options().write(true).open(project.folder.join("s.sweep/journal/000001")).unwrap();
    segment.set_len(segment.metadata().unwrap().len() / 2).unwrap();
    assert_mentions(&project.exits(0, &["status", "s.yaml"]).stderr, &["000001 is damaged"]);
}
