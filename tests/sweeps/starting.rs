//! Getting a first spec: `init` and `import`.

use crate::project::{Project, assert_mentions, column, read, rows};

#[test]
fn init_writes_a_spec_that_runs_and_never_overwrites_one() {
    let project = Project::new("mine");
    project.call(&["init"]);
    project.call(&["run", "sweep.yaml"]);
    let sizes = column(&rows(&project.call(&["export", "sweep.yaml"])), "bytes");
    assert!(sizes.len() == 9 && sizes.iter().all(|size| size.parse::<u32>().unwrap() > 0));
    assert_mentions(&project.exits(2, &["init", "s.yaml"]).stderr, &["s.yaml already exists"]);
    assert_eq!(read(project.folder.join("s.yaml")), "mine");
}

#[test]
fn an_imported_sweep_gives_the_program_what_the_other_tool_would() {
    let project = Project::new("");
    project.write("note", "echo \"$*\" >> \"$TRAIL\"");
    project.write(
        "w.yaml",
        "method: grid\nproject: p\nparameters:\n  amp: {values: [true, false, auto]}\n  lr: {value: 0.00001}\n\
         command: [sh, note, '${args_no_boolean_flags}']",
    );
    let imported = project.exits(0, &["import", "w.yaml"]);
    assert_mentions(&imported.stderr, &["`project` is left out"]);
    project.write("s.yaml", &imported.stdout);
    project.run(0, &[]);
    assert_eq!(project.trail(), ["--amp --lr=1e-05", "--amp=auto --lr=1e-05", "--lr=1e-05"]);

    project.write("h.yaml", &project.call(&["import", "--hydra", "--", "sh", "note", "-m", "k='a b',[1,2]", "~old"]));
    project.call(&["run", "h.yaml"]);
    assert_mentions(&project.trail().join("\n"), &["k='a b' ~old hydra.run.dir=/", "k=[1,2] ~old hydra.run.dir=/"]);
}

#[test]
fn a_command_without_a_spec_takes_step_keys_as_options() {
    let project = Project::new("run: 'true'");
    let options = ["run", "--pure", "--timeout", "0.2s", "--retries", "1", "--", "sleep", "60"];
    project.exits(1, &options);
    assert_eq!(column(&rows(&project.call(&["export", "sleep.sweep"])), "task_attempts"), ["2"]);
    assert_mentions(&read(project.folder.join("sleep.sweep/spec.json")), &["pure: "]);
    assert_mentions(&project.exits(2, &["plan", "--retries", "x", "--", "true"]).stderr, &["a whole number"]);
    assert_mentions(&project.run(2, &["--timeout", "1h"]), &["in a spec, write `timeout: 1h`"]);
}

#[test]
fn json_of_unknown_use_is_pointed_out_until_the_spec_has_run() {
    let project = Project::new("run: echo --with base.json");
    project.write("base.json", "");
    assert_mentions(&project.run(0, &[]), &["base.json is not watched", "`inputs`"]);
    assert!(!project.exits(0, &["resume", "s.sweep"]).stderr.contains("warning"));
    project.edit("run:", "inputs: [base.json]\nrun:");
    assert!(!project.run(0, &["--stale", "keep"]).contains("warning"));
}

#[test]
fn a_template_may_be_the_program_and_an_output_a_pattern() {
    let project = Project::new(
        "parameters: {v: [a, '?', 'b[1]']}\ntemplates: {job: job.tpl}\nrun: '{{out}}/job'\noutputs: '{{v}}-*.bin'",
    );
    project.write("job.tpl", "#!/bin/sh\ncd {{out}} && touch a-1.bin 'b[1]-2.bin'");
    project.run(1, &[]);
    assert_eq!(project.column("task_status"), ["done", "failed", "done"]);
}

#[test]
fn templates_can_be_run_while_other_tasks_are_starting() {
    let project = Project::new("parameters: {i: 1..400}\ntemplates: {job: job.tpl}\nrun: ['{{out}}/job']");
    project.write("job.tpl", "#!/bin/sh\n");
    project.run(0, &["-j", "16"]);
}
