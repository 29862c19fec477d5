//! Pilot jobs when all goes well, and requests that never could.

use std::fs;

use rustix::process::Signal;

use crate::cluster::{Cluster, GATED, SHORT};
use crate::project::{Project, assert_mentions, results, until};

#[test]
fn a_machine_without_slurm_is_told_so() {
    let mut project = Project::new(&format!("{SHORT}run: 'true'"));
    project.env.push(("PATH".into(), "/nowhere".into()));
    assert_mentions(&project.run(2, &[]), &["`short`", "`sbatch` is not on the PATH"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn tasks_share_a_job_and_get_our_environment_but_not_an_outer_jobs() {
    let run = "echo $MINE $SLURM_JOB_PARTITION $SLURM_CPUS_PER_TASK $SLURM_CPUS_ON_NODE ${CUDA_VISIBLE_DEVICES-none} > {{out}}/seen";
    let mut cluster = Cluster::new(&format!("{SHORT}parameters: {{i: 1..200}}\nrun: {run}"));
    let outer = "MINE=kept SLURM_JOB_ID=999 SLURM_NTASKS=64 SLURM_LABELIO=1 SBATCH_ARRAY_INX=1-3 SBATCH_WAIT=1 \
                 SBATCH_PARTITION=long SQUEUE_PARTITION=long SCANCEL_STATE=suspended CUDA_VISIBLE_DEVICES=3";
    let outer = outer.split(' ').filter_map(|pair| pair.split_once('='));
    cluster.project.env.extend(outer.map(|(name, value)| (name.into(), value.into())));
    let folder = "it's 100%j";
    cluster.project.run(0, &["--dir", folder]);
    assert_eq!(results(&cluster.project.rows(&["--dir", folder]), "seen"), ["kept short 1 1 none\n"; 200]);
    assert_eq!(fs::read_dir(cluster.project.folder.join(folder).join("slurm")).unwrap().count(), 0);
    cluster.project.env.truncate(1);
    cluster.await_only(&[]);
    assert_eq!(cluster.jobs("all").len(), 1);
}

#[test]
#[ignore = "needs root and Slurm"]
fn each_task_gets_one_of_its_jobs_gpus() {
    let resources = "resources: {gpu: {slurm: {partition: long, max: 1, options: ['--comment=a \"b\" #c']}}}";
    let run = format!("echo $CUDA_VISIBLE_DEVICES > {{{{out}}}}/gpu; {GATED}");
    let spec = format!("{resources}\nparameters: {{i: 1..2}}\ngpus: 1\nrun: {run}");
    let cluster = Cluster::with(&spec, &[("SLURM_SANDBOX_GPUS", "1")]);
    let run = cluster.project.start(&[]);
    cluster.await_trail(2);
    assert_eq!(cluster.slurm("squeue", &["--noheader", "--format=%k"]), ["a \"b\" #c"]);
    cluster.open_gate();
    assert_eq!(run.status(), Some(0));
    let mut gpus = results(&cluster.project.rows(&[]), "gpu");
    gpus.sort();
    assert_eq!(gpus, ["0\n", "1\n"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn an_impossible_request_is_refused_before_anything_is_submitted() {
    let cluster = Cluster::new("");
    for (keys, complaint) in [
        ("slurm: {time: 3h}", "allows 10"),
        ("slurm: {partition: shrot}", "no partition `shrot`"),
        ("slurm: {}, cores: 5", "the largest has 4 cores"),
        ("slurm: {}, memory: 5G", "5120 MiB"),
        ("slurm: {options: [--reservation=none]}", "reservation is invalid"),
        ("slurm: {options: [--acount=abc]}", "--acount"),
    ] {
        cluster.project.write("s.yaml", &format!("resources: {{hpc: {{{keys}}}}}\nrun: 'true'"));
        assert_mentions(&cluster.project.run(2, &[]), &["`hpc`", complaint]);
    }
    assert!(cluster.jobs("all").is_empty());
}

#[test]
#[ignore = "needs root and Slurm"]
fn plan_and_resources_show_the_jobs_and_submit_none() {
    let cluster = Cluster::new(&format!("{SHORT}parameters: {{i: 1..8}}\nestimate: 90s\nrun: sleep 90"));
    let plan = cluster.project.call(&["plan", "s.yaml"]);
    assert_mentions(&plan, &["#SBATCH --partition=short", "#SBATCH --cpus-per-task=4", "core-hours"]);
    assert_mentions(&cluster.project.call(&["resources", "s.yaml"]), &["up to 1 Slurm job in partition short"]);
    assert!(cluster.jobs("all").is_empty());
}

#[test]
#[ignore = "needs root and Slurm"]
fn an_interrupt_takes_back_our_jobs_and_nobody_elses() {
    let long = "  long: {slurm: {partition: long, max: 300}}\n";
    let cluster = Cluster::new(&format!("{SHORT}{long}parameters: {{i: 1..20}}\nrun: {GATED}"));
    let other = cluster.fill_short();
    let run = cluster.project.start(&[]);
    cluster.await_trail(1);
    until("a job was waiting", || !cluster.jobs("PD").is_empty());
    let status = cluster.project.call(&["status", "s.yaml"]);
    assert!(status.lines().count() < 40 && status.contains("places)"), "{status}");
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    cluster.await_only(&[other]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_time_limit_below_the_partitions_is_found_whether_it_refuses_a_job_or_holds_it() {
    // The sandbox has no accounting. These stand in for a QOS of 2 minutes, with `DenyOnLimit` and without.
    let is_short = r#"script=$(cat); echo "$script" | grep -q 'time=0:0[12]:00'"#;
    let refuses = r#"|| { echo "sbatch: error: QOSMaxWallDurationPerJobLimit" >&2; exit 1; }"#;
    for over in [refuses, r#"|| set -- "$@" --hold"#] {
        let cluster = Cluster::new("resources: {hpc: {slurm: {max: 1}}}\nestimate: 1s\nrun: 'true'");
        cluster.front("sbatch", &format!(r#"{is_short} {over}; echo "$script" | $real "$@""#));
        cluster.front("squeue", r#"$real "$@" | sed 's/JobHeld[A-Za-z]*/QOSMaxWallDurationPerJobLimit/'"#);
        let said = cluster.project.run(0, &[]);
        assert_eq!(said.contains("over a time limit"), over != refuses, "{said}");
        cluster.await_only(&[]);
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn in_a_federation_jobs_stay_on_this_cluster() {
    let cluster = Cluster::new(&format!("{SHORT}run: 'true'"));
    cluster.front("scontrol", r#"[ "$2" = federation ] && echo "Federation: all" || exec $real "$@""#);
    let federated = r#"
[ "$1" = --test-only ] && exec $real "$@"
echo "$5" >> $TRAIL; echo "$($real "$1" "$2" "$3" "$4");sandbox""#;
    cluster.front("sbatch", federated);
    cluster.project.run(0, &[]);
    assert_eq!(cluster.project.trail(), ["--clusters=sandbox"]);
}
