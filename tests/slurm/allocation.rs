//! A run inside a batch job.

use crate::cluster::{Cluster, GATED};
use crate::project::{read, results, until};

fn submit(cluster: &Cluster, options: &[&str]) {
    let command = format!("--wrap={} run s.yaml", env!("CARGO_BIN_EXE_sweepstake"));
    let output = format!("--output={}", cluster.project.outside("stderr").display());
    cluster.slurm("sbatch", &[&["--partition=long", "--nodes=2", "--time=5", &output, &command], options].concat());
}

#[test]
#[ignore = "needs root and Slurm"]
fn each_node_runs_as_many_tasks_as_the_job_has_cores_there() {
    let cluster = Cluster::new(&format!("parameters: {{i: 1..12}}\nrun: {GATED}"));
    submit(&cluster, &["--ntasks=5"]);
    cluster.await_trail(5);
    let stderr = read(cluster.project.outside("stderr"));
    assert!(stderr.contains("n3 (4 cores), n4 (1 core)"), "{stderr}");
    assert_eq!(cluster.project.trail(), ["n3", "n3", "n3", "n3", "n4"]);
    cluster.open_gate();
    until("the job had succeeded", || cluster.jobs("COMPLETED").len() == 1);
    assert_eq!(cluster.project.column("task_status"), ["done"; 12]);
    assert!(!read(cluster.project.outside("stderr")).contains("srun:"));
    assert_eq!(cluster.project.call(&["logs", "s.yaml"]).matches("before\nafter\n").count(), 12);
}

#[test]
#[ignore = "needs root and Slurm"]
fn only_the_jobs_gpus_and_memory_are_used() {
    let steps = "{gpu: {gpus: 1, run: 'echo $(hostname) $CUDA_VISIBLE_DEVICES > {{out}}/gpu; GATED'}, \
                 big: {memory: 2G, per: [], run: 'true'}}";
    let spec = format!("parameters: {{i: 1..2}}\nsteps: {}", steps.replace("GATED", GATED));
    let cluster = Cluster::with(&spec, &[("SLURM_SANDBOX_GPUS", "1")]);
    submit(&cluster, &["--gres=gpu:1", "--ntasks-per-node=2", "--mem=1G"]);
    cluster.await_trail(2);
    cluster.open_gate();
    cluster.await_only(&[]);
    let mut gpus = results(&cluster.project.rows(&["--step", "gpu"]), "gpu");
    gpus.sort();
    assert_eq!(gpus, ["n3 0\n", "n4 0\n"]);
    assert!(read(cluster.project.outside("stderr")).contains("the largest resource has 1.0 GiB"));
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_program_that_answers_the_jobs_end_by_exiting_is_neither_done_nor_failed() {
    let run = "trap 'exit {{code}}' TERM; echo >> $TRAIL; sleep 500 & wait";
    let cluster = Cluster::new(&format!("parameters: {{i: 1..4, code: [0, 1]}}\nrun: {run}"));
    for round in 1..=3 {
        submit(&cluster, &["--exclusive"]);
        cluster.await_trail(8 * round);
        cluster.slurm("scancel", &[&cluster.jobs("R")[0]]);
        cluster.await_only(&[]);
        // With no cgroups, Slurm loses sight of the run once the batch shell has gone.
        until("the run had ended", || read(cluster.project.outside("stderr")).contains("interrupted;"));
        assert_eq!(cluster.project.column("task_status"), ["pending"; 8]);
    }
}
