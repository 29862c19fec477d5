//! Which files a result is held to: new ones, those outside the spec's folder, and `outputs`.

use std::fs;
use std::path::Path;

use crate::project::*;

const OPTIONAL: &str = "if test -e local.sh; then . ./local.sh; fi\n";

#[test]
fn a_new_file_that_a_script_mentions_makes_its_results_stale() {
    let project = Project::new("parameters: {n: [1, 2]}\nrun: sh job.sh {{n}}");
    project.write("job.sh", OPTIONAL);
    project.run(0, &[]);
    project.write("stranger.sh", "");
    project.run(0, &[]);
    project.write("local.sh", "");
    assert_mentions(&project.run(2, &[]), &["2 results", "local.sh is new"]);
    fs::remove_file(project.folder.join("local.sh")).unwrap();
    project.run(0, &[]);
    project.write("local.sh", "");
    project.run(0, &["--stale", "keep"]);
    project.run(0, &[]);
    project.write("local.sh", "A=1");
    assert_mentions(&project.run(2, &[]), &["local.sh changed"]);
}

#[test]
fn a_file_that_a_later_step_builds_is_no_edit_however_often_it_is_built() {
    let project = Project::new(
        "steps:\n  early: {run: sh job.sh}\n  build: {needs: [early], run: 'echo A=1 > local.sh'}\n  \
         late: {needs: [build], run: sh job.sh}",
    );
    project.write("job.sh", OPTIONAL);
    assert!(!project.run(0, &[]).contains("warning"));
    fs::remove_dir_all(project.folder.join("s.sweep/cache")).unwrap();
    assert_eq!(project.column("task_status"), ["done"; 3]);
    project.edit("A=1", "A=2");
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(project.column("task_status"), ["done"; 3]);
    assert_eq!(project.column("task_attempts"), ["1", "2", "2"]);
}

#[test]
fn a_file_that_appears_while_a_pure_step_runs_is_reported() {
    let project = Project::new("pure: true\npolicy: {replicas: 0}\nrun: sh job.sh");
    project.write("job.sh", &format!("{OPTIONAL}echo >> $TRAIL; until test -e go; do sleep 0.02; done"));
    let run = project.start(&[]);
    until("the task runs", || !project.trail().is_empty());
    project.write("local.sh", "");
    until("it is reported", || read(project.outside("stderr")).contains("local.sh appeared"));
    project.write("go", "");
    assert_eq!(run.status(), Some(0));
    assert_mentions(&project.run(2, &[]), &["local.sh is new"]);
}

#[test]
fn a_script_outside_the_folder_and_the_configuration_that_it_names_are_watched() {
    let project = Project::new("run: sh ../src/job.sh");
    project.write("../src/job.sh", "cat ../conf/a.yaml");
    project.write("../conf/a.yaml", "");
    assert!(!project.run(0, &[]).contains("warning"));
    for path in ["../conf/a.yaml", "../src/job.sh"] {
        project.write(path, "true");
        assert_mentions(&project.run(2, &[]), &[path]);
        project.run(0, &["--stale", "rerun"]);
    }
}

#[test]
fn added_outputs_make_stale_only_the_results_that_lack_them() {
    let project = Project::new("parameters: {f: [a, b]}\noutputs: [log]\nrun: touch {{out}}/log {{out}}/{{f}}.bin");
    project.run(0, &[]);
    // What was there when it ran is the user's to delete.
    fs::remove_file(Path::new(&project.column("task_out")[0]).join("log")).unwrap();
    project.edit("[log]", "[log, '*.bin']");
    project.run(0, &[]);
    project.edit("[log,", "[a.bin, log,");
    assert_mentions(&project.run(2, &[]), &["1 result", "`outputs` now asks for a.bin"]);
    project.run(1, &["--stale", "rerun"]);
    assert_eq!(project.column("task_status"), ["done", "failed"]);
    project.run(0, &["--stale", "keep"]);
    assert_eq!(project.column("task_status"), ["done", "done"]);
}
