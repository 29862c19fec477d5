//! Runs Slurm's commands, out of reach of the variables that would change what they do.

use std::process::{Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, io};

use tokio::io::AsyncWriteExt;

/// Each command takes options from variables with its prefix, and a job that we may be running in sets many.
const PREFIXES: [&str; 8] = ["SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_"];
/// These say where the cluster is, and who we are.
const NEEDED: [&str; 3] = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
/// These name devices of this machine, and Slurm sets them anew in a job that has GPUs.
const DEVICES: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// Longer than the commands go on trying by themselves.
const PATIENCE: Duration = Duration::from_secs(150);

/// Parts of the messages that are about the moment, and not about the request.
const PASSING: [&str; 14] = [
    "timed out",
    "unable to contact",
    "temporarily",
    "try again",
    "zero bytes",
    "communication",
    "connection",
    "standby mode",
    "unexpected message",
    "i/o error",
    "maxsubmit",
    "grpsubmit",
    "nodes are busy",
    "required node not available",
];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("`{0}` is not on the PATH; run this on a machine from which jobs can be submitted")]
    Missing(String),
    #[error("{0}")]
    Said(String),
}

impl Refusal {
    /// Whether the same command may well succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Refusal::Said(words) if PASSING.iter().any(|sign| words.to_lowercase().contains(sign)))
    }
}

fn harmful_variables() -> impl Iterator<Item = String> {
    env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| {
        let is_slurms = PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        (is_slurms && !NEEDED.contains(&name.as_str())) || DEVICES.contains(&name.as_str())
    })
}

/// One of the cluster's. It blocks the first time.
pub fn setting(name: &str) -> Option<&'static str> {
    static ALL: LazyLock<String> = LazyLock::new(|| ask(&["scontrol", "show", "config"], "").unwrap_or_default());
    ALL.lines().find_map(|line| Some(line.strip_prefix(name)?.trim_start().strip_prefix('=')?.trim()))
}

/// The words that run a program in a job that is running, on one node or else on all, with its stdin and stdout.
pub fn step(job: &str, node: Option<&str>, options: &[&str]) -> Vec<String> {
    let mut words = vec!["env".to_owned()];
    words.extend(harmful_variables().flat_map(|name| ["-u".into(), name]));
    words.extend(["srun".into(), format!("--jobid={job}"), "--job-name=sweepstake".into()]);
    // Without `--unbuffered` the stream stalls.
    let always = ["--overlap", "--unbuffered", "--quiet", "--mem=0", "--mpi=none", "--export=ALL"];
    words.extend(always.iter().chain(options).map(|&option| option.into()));
    // A cluster that binds nothing complains of the option.
    words.extend((setting("TaskPlugin") != Some("task/none")).then(|| "--cpu-bind=none".into()));
    match node {
        Some(node) => words.extend(["--nodes=1".into(), "--ntasks=1".into(), format!("--nodelist={node}")]),
        None => words.push("--ntasks-per-node=1".into()),
    }
    words
}

/// Gives what it printed.
pub async fn run<Word: AsRef<str>>(words: &[Word], input: &str) -> Result<String, Refusal> {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    let mut command = tokio::process::Command::new(words[0]);
    harmful_variables().fold(&mut command, |command, name| command.env_remove(name));
    if words[0] == "squeue" {
        command.env("SLURM_TIME_FORMAT", "%s");
    }
    // In a group of its own it is spared a Ctrl-C, which would leave in doubt what it has done.
    command.args(&words[1..]).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let finish = async {
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // One that does not read has its reason on stderr.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(PATIENCE, finish).await;
    tracing::debug!("ran {}", words.join(" "));
    judge(words[0], output.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())))
}

/// Like [`run`], but trouble that may pass is given two more tries.
pub async fn insist<Word: AsRef<str>>(words: &[Word], input: &str) -> Result<String, Refusal> {
    for pause in [0.5, 2.0] {
        match run(words, input).await {
            Err(refusal) if refusal.is_passing() => tokio::time::sleep(Duration::from_secs_f64(pause)).await,
            answer => return answer,
        }
    }
    run(words, input).await
}

/// Like [`insist`], for a caller that may block.
pub fn ask<Word: AsRef<str> + Sync>(words: &[Word], input: &str) -> Result<String, Refusal> {
    let tries = insist(words, input);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    // This thread may be inside a runtime already.
    let answer = std::thread::scope(|scope| scope.spawn(|| runtime().map(|runtime| runtime.block_on(tries))).join());
    answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|error| Refusal::Said(error.to_string()))?
}

fn judge(program: &str, output: io::Result<Output>) -> Result<String, Refusal> {
    match output {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(Refusal::Said(
            super::text::last_lines(&String::from_utf8_lossy(&output.stderr))
                .unwrap_or_else(|| format!("{program} failed ({})", output.status)),
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Refusal::Missing(program.into())),
        Err(error) => Err(Refusal::Said(format!("{program}: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_controller_and_a_full_quota_pass_but_a_bad_request_does_not() {
        let policy = "Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size)";
        for (words, passes) in [
            ("Batch job submission failed: Socket timed out on send/recv operation".into(), true),
            ("Unable to contact slurm controller (connect failure)".into(), true),
            (format!("QOSMaxSubmitJobPerUserLimit; {policy}"), true),
            (format!("QOSMaxWallDurationPerJobLimit; {policy}"), false),
            ("Invalid account or account/partition combination specified".into(), false),
            ("Requested node configuration is not available".into(), false),
        ] {
            assert_eq!(Refusal::Said(words.clone()).is_passing(), passes, "{words}");
        }
    }
}
