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
