//! Limits on the size of files and the number of descriptors.

use crate::host::Host;
use crate::pipeline;
use crate::project::*;
use crate::rig::*;

#[test]
fn a_journal_that_cannot_grow_stops_the_run_and_loses_nothing() {
    let mut random = random();
    for _ in 0..rounds().div_ceil(4) {
        let (project, limit) = (pipeline::calm(), format!("--fsize={}", random.usize(1500..3000)));
        println!("{limit}");
        let said = project.exits_under(&["prlimit", &limit], 1, &["run", "s.yaml"]).stderr;
        assert_mentions(&said, &["error: cannot write", "File too large", "resume"]);
        assert_eq!(project.processes().len(), 0);
        let accepted = pipeline::accepted(&project);
        project.run(0, &[]);
        pipeline::assert_kept(&accepted, &pipeline::assert_complete(&project));
        pipeline::assert_won_once(&project);
    }
}

#[test]
fn nothing_leaves_for_a_host_that_the_journal_does_not_have() {
    let long = "x".repeat(3000);
    let project =
        Project::new(&format!("parameters: {{n: 1..2}}\nderive: {{a: \"'{long}'\", b: a, c: a}}\nrun: echo >> $TRAIL"));
    let host = Host::new(&project, "far", "cores: 1");
    std::fs::write(host.home.join("login"), "ulimit -f unlimited").unwrap();
    let said = project.exits_under(&["prlimit", "--fsize=8000:"], 1, &["run", "s.yaml"]).stderr;
    assert_mentions(&said, &["journal", "File too large"]);
    assert_eq!(project.trail().len(), 0);
}

#[test]
fn a_task_whose_only_output_is_lost_is_not_done() {
    let project = Project::new("run: seq 100000");
    let said = project.exits_under(&["prlimit", "--fsize=200000"], 1, &["run", "s.yaml"]).stderr;
    assert_mentions(&said, &["logs are being lost", "File too large"]);
    project.run(0, &[]);
    assert_eq!(project.call(&["logs", "s.yaml"]).lines().count(), 100_000);
}

#[test]
fn with_few_descriptors_a_run_is_slower_or_refused_but_never_wrong() {
    let spec = r#"
parameters: {n: 1..40}
run: |
  if test {{n}} -gt 20; then sleep 0.03; fi; echo '{"m": {{n}}}' > {{out}}/metrics.json"#;
    let mut limits = random().choose_multiple(8..120, rounds() / 3);
    limits.extend([12, 64]);
    for limit in limits {
        let (project, nofile) = (Project::new(spec), format!("--nofile={limit}"));
        let output = project.command_under(&["prlimit", &nofile], &["run", "s.yaml", "-j", "20"]).output().unwrap();
        let said = format!("{nofile}: {}", String::from_utf8_lossy(&output.stderr));
        if output.status.code() == Some(2) && limit < 64 {
            assert_mentions(&said, &["ulimit -n"]);
            continue;
        }
        assert!(output.status.success(), "{said}");
        assert_eq!(project.column("m"), (1..=40).map(|n| n.to_string()).collect::<Vec<_>>(), "{said}");
        assert_eq!(project.outcomes(), ["won"; 40], "{said}");
    }
}

#[test]
fn a_low_soft_limit_on_descriptors_is_raised_for_many_resources() {
    let pools: String = (0..12).map(|pool| format!("  p{pool}: {{cores: 1}}\n")).collect();
    let project = Project::new(&format!("parameters: {{n: 1..24}}\nrun: sleep 0.02\nresources:\n{pools}"));
    let said = project.exits_under(&["prlimit", "--nofile=24:"], 0, &["run", "s.yaml"]).stderr;
    assert!(!said.contains("warning"), "{said}");
}
