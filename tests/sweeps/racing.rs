//! Replicas, on a pool whose attempts never end in time.

use crate::project::*;

fn uneven(nap: &str, rest: &str) -> Project {
    let pools =
        format!("resources: {{quick: {{cores: 3, env: {{NAP: '0.1'}}}}, slow: {{cores: 1, env: {{NAP: '{nap}'}}}}}}");
    Project::new(&format!("{pools}\nparameters: {{n: 1..12}}\n{rest}"))
}

#[test]
fn a_replica_overtakes_a_straggler_and_only_the_winner_is_published() {
    let project = uneven("300", "pure: true\nrun: echo $NAP > {{out}}/nap; sleep $NAP & echo $! >> $TRAIL; wait");
    assert_mentions(&project.run(0, &[]), &["overtaken", "replicas:"]);
    assert_eq!(results(&project.rows(&[]), "nap"), ["0.1\n"; 12]);
    assert!(!project.trail().iter().any(|pid| is_alive(pid)));
    assert_eq!(project.folder.join("s.sweep/work").read_dir().unwrap().count(), 0);

    let attempts = project.rows(&["--attempts"]);
    let beaten = attempts.iter().find(|attempt| attempt["attempt_resource"] == "slow").unwrap();
    assert_eq!(beaten["attempt_outcome"], "lost");
    let story = project.call(&["explain", "s.yaml", "--task", &beaten["task_id"]]);
    assert_mentions(&story, &["started on slow", "a replica of attempt", "won", "lost"]);
}

#[test]
fn a_step_that_is_not_pure_runs_once_and_is_told_what_it_missed() {
    let project = uneven("3", "run: echo {{n}} >> $TRAIL; sleep $NAP");
    assert_mentions(&project.run(0, &[]), &["pure: true"]);
    assert_eq!(project.trail().len(), 12);
}

#[test]
fn policy_can_turn_replicas_off() {
    let project = uneven("1", "pure: true\nrun: sleep $NAP");
    project.run(0, &["--set", "replicas=0"]);
    assert_eq!(project.stats()["replicas"]["launched"], 0);
}

#[test]
fn a_pure_step_that_writes_beside_the_spec_is_named() {
    let project = uneven("2", "pure: true\nrun: (sleep $NAP; echo {{n}}) >> shared.log");
    assert_mentions(&project.run(0, &[]), &["shared.log"]);
}
