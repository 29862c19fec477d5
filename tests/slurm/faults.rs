//! Jobs that are cut off or never start, a controller that stumbles, and a coordinator that is killed.

use std::fs;

use crate::cluster::{Cluster, GATED, SHORT};
use crate::project::{assert_mentions, read, results, until};

fn gated(tasks: u32) -> String {
    format!("{SHORT}parameters: {{i: 1..{tasks}}}\nrun: {GATED}")
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_dead_nodes_tasks_run_again_as_soon_as_slurm_says_so() {
    let cluster = Cluster::new(&gated(2));
    let run = cluster.project.start(&[]);
    cluster.await_trail(2);
    cluster.act("kill-node", &cluster.project.trail()[0]);
    cluster.open_gate();
    assert_eq!(run.status(), Some(0));
    assert_eq!(cluster.project.trail(), ["n1", "n1", "n2", "n2"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn what_a_cancelled_job_cuts_off_is_neither_failed_nor_done() {
    let run = format!("trap 'exit {{{{code}}}}' TERM; {GATED} > {{{{out}}}}/end");
    let cluster = Cluster::new(&format!("{SHORT}parameters: {{code: [0, 1]}}\nrun: {run}"));
    let run = cluster.project.start(&[]);
    cluster.await_trail(2);
    cluster.slurm("scancel", &[&cluster.jobs("R")[0]]);
    cluster.await_trail(4);
    cluster.open_gate();
    assert_eq!(run.status(), Some(0));
    assert_eq!(results(&cluster.project.rows(&[]), "end"), ["after\n"; 2]);
    assert!(!read(cluster.project.outside("stderr")).contains("failed:"));
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_task_that_meets_the_time_limit_uses_no_retry() {
    let cluster = Cluster::with(&gated(1), &[("SLURM_SANDBOX_FAKETIME", "1")]);
    let run = cluster.project.start(&[]);
    cluster.await_trail(1);
    cluster.act("skip", "400");
    cluster.await_trail(2);
    cluster.open_gate();
    assert_eq!((run.status(), cluster.jobs("TIMEOUT").len()), (Some(0), 1));
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_task_longer_than_any_job_goes_on_from_its_checkpoints() {
    let spec = r#"
checkpoint: {signal: USR1, grace: 5s}
run: |
  n=$(cat {{checkpoint}}/n 2> /dev/null || echo 0)
  trap 'echo $((n + 1)) > {{checkpoint}}/n; exit' USR1
  echo $n $SLURM_JOB_ID >> $TRAIL
  while [ $n -lt 2 ]; do sleep 0.1; done
"#;
    let cluster = Cluster::new(&(SHORT.replace("5m", "1m") + spec));
    let run = cluster.project.start(&[]);
    (1..=3).for_each(|attempts| cluster.await_trail(attempts));
    assert_eq!(run.status(), Some(0));
    let trail = cluster.project.trail();
    let (counts, jobs): (Vec<_>, Vec<_>) = trail.iter().filter_map(|line| line.split_once(' ')).unzip();
    assert!(counts == ["0", "1", "2"] && jobs[0] != jobs[1] && jobs[1] != jobs[2], "{trail:?}");
}

#[test]
#[ignore = "needs root and Slurm"]
fn the_next_run_adopts_a_waiting_job_and_then_its_running_attempts() {
    let cluster = Cluster::new(&gated(2));
    let (other, stderr) = (cluster.fill_short(), cluster.project.outside("stderr"));
    let run = cluster.project.start(&[]);
    until("a job was waiting", || cluster.jobs("PD").len() == 1);
    drop(run);
    let run = cluster.project.start(&[]);
    until("it was adopted", || read(&stderr).contains("taking over 1 Slurm job"));
    cluster.slurm("scancel", &[&other]);
    cluster.await_trail(2);
    drop(run);
    let run = cluster.project.start(&[]);
    until("both were seen running", || cluster.project.call(&["status", "s.yaml"]).contains("2 of "));
    cluster.open_gate();
    assert_eq!((run.status(), cluster.project.trail().len(), cluster.jobs("all").len()), (Some(0), 2, 2));
    let page = cluster.project.call(&["report", "s.yaml"]);
    assert_eq!((page.matches("\ndone, ").count(), page.contains("saved or cut off")), (2, false));
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_job_with_no_coordinator_finishes_its_tasks_leaves_their_results_and_ends() {
    let cluster = Cluster::new(&gated(2));
    let run = cluster.project.start(&[]);
    cluster.await_trail(2);
    drop(run);
    cluster.open_gate();
    until("the job ended by itself", || cluster.jobs("COMPLETED").len() == 1);
    cluster.project.run(0, &[]);
    assert_eq!(cluster.project.trail().len(), 2);
    assert_eq!(cluster.project.call(&["logs", "s.yaml", "--only", "i == 1"]), "before\nafter\n");
    assert_eq!(fs::read_dir(cluster.project.folder.join("s.sweep/slurm")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs root and Slurm"]
fn jobs_that_have_lost_their_place_still_hand_over_their_results() {
    for (old, new) in [("max: 2", "max: 1"), (SHORT.replace("max: 1", "max: 2").as_str(), "")] {
        let cluster = Cluster::new(&gated(8).replace("max: 1", "max: 2"));
        let run = cluster.project.start(&[]);
        cluster.await_trail(8);
        drop(run);
        cluster.project.edit(old, new);
        let run = cluster.project.start(&[]);
        until("they were adopted", || read(cluster.project.outside("stderr")).contains("taking over 2 Slurm jobs"));
        cluster.open_gate();
        assert_eq!((run.status(), cluster.project.trail().len()), (Some(0), 8));
        cluster.await_only(&[]);
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_job_with_no_coordinator_has_its_tasks_save_before_its_end() {
    let spec = r#"
checkpoint: {grace: 5s}
run: |
  trap 'echo saved > {{checkpoint}}/state; exit' USR1
  echo >> $TRAIL
  until cp {{checkpoint}}/state {{out}}; do sleep 0.2; done
"#;
    let cluster = Cluster::new(&(SHORT.replace("5m", "1m") + spec));
    let run = cluster.project.start(&[]);
    cluster.await_trail(1);
    drop(run);
    let slurm = cluster.project.folder.join("s.sweep/slurm");
    let is_bequest = |file: fs::DirEntry| file.file_name().to_string_lossy().ends_with(".left");
    until("it had saved", || slurm.read_dir().unwrap().flatten().any(is_bequest));
    cluster.slurm("scancel", &[&cluster.jobs("R")[0]]);
    cluster.await_only(&[]);
    cluster.project.edit(&SHORT.replace("5m", "1m"), "");
    cluster.project.run(0, &[]);
    assert_eq!(results(&cluster.project.rows(&[]), "state"), ["saved\n"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn stop_ends_the_jobs_of_a_killed_run() {
    let cluster = Cluster::new(&gated(40).replace("max: 1", "max: 3"));
    let run = cluster.project.start(&[]);
    cluster.await_trail(8);
    until("a job was waiting", || !cluster.jobs("PD").is_empty());
    drop(run);
    cluster.project.call(&["stop", "s.yaml"]);
    cluster.await_only(&[]);
    assert!(cluster.jobs("COMPLETED").len() < 3, "the waiting job was left to start");
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_submission_is_tried_again_only_if_it_was_really_lost() {
    let cluster = Cluster::new(&format!("{SHORT}run: 'true'"));
    // The first request never arrives, and the answer to the second is lost.
    let flaky = r#"
[ "$1" = --test-only ] && exec $real "$@"
echo >> $TRAIL
[ "$(wc -l < $TRAIL)" = 1 ] || $real "$@" > /dev/null
echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1"#;
    cluster.front("sbatch", flaky);
    assert_mentions(&cluster.project.run(0, &[]), &["Socket timed out"]);
    assert_eq!((cluster.project.trail().len(), cluster.jobs("all").len()), (2, 1));
}

#[test]
#[ignore = "needs root and Slurm"]
fn jobs_that_keep_failing_stop_being_submitted() {
    let cluster = Cluster::new(&format!("{}run: 'true'", SHORT.replace("cores: 4", "agent: /nowhere/sweepstake")));
    assert_mentions(&cluster.project.run(2, &[]), &["no more jobs", "/nowhere/sweepstake: not found"]);
    assert_eq!(cluster.jobs("all").len(), 3);
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_job_that_slurm_has_written_off_ends_its_tasks_before_they_run_again() {
    let run = r#"flock -n $TRAIL.lock sh -c 'echo began >> $TRAIL; until [ -e $TRAIL.gate ]; do sleep 0.05; done'"#;
    let cluster = Cluster::new(&format!("{SHORT}run: {run} || echo twice >> $TRAIL"));
    let run = cluster.project.start(&[]);
    cluster.await_trail(1);
    // The controller cannot tell a node whose `slurmd` has died to end the job.
    let job = cluster.jobs("R").remove(0);
    cluster.front("squeue", &format!(r#"$real "$@" | sed 's/^{job}|RUNNING/{job}|NODE_FAIL/'"#));
    cluster.await_trail(2);
    cluster.open_gate();
    assert_eq!(run.status(), Some(0));
    assert_eq!(cluster.project.trail(), ["began"; 2]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_site_that_hides_its_nodes_is_used_as_the_spec_says() {
    let cluster = Cluster::new("resources: {hidden: {slurm: {time: 5m}}}\nrun: 'true'");
    cluster.front("sinfo", "echo 'slurm_load_node: Access/permission denied' >&2; exit 1");
    cluster.project.run(0, &[]);
}
