//! The batch script of a pilot.

use std::path::{Path, PathBuf};

use super::{Papers, Queue};
use crate::facts::{Allocation, Share};
use crate::resource::{own_program, shell_quoted};

/// Defaults that sites tell their users to put in the environment.
const INHERITED: [(&str, &str); 3] = [("SBATCH_ACCOUNT", "account"), ("SBATCH_QOS", "qos"), ("SBATCH_WCKEY", "wckey")];
const YEAR: f64 = 365.0 * 86400.0;

impl Queue {
    /// What is really asked for: whole minutes, and no more than the entry allows.
    pub fn request(&self, Allocation { share, seconds }: Allocation) -> Allocation {
        let (most, cores) = (self.capacity, share.cores.clamp(1, self.capacity.cores));
        let part_of_stated = self.memory.map_or(0, |memory| memory / u64::from(most.cores) * u64::from(cores));
        let memory = if share.memory > 0 { share.memory.min(most.memory) } else { part_of_stated };
        // Tasks may use a GPU without declaring it.
        let gpus = if share.gpus > 0 { share.gpus } else { self.gpus.unwrap_or(0) };
        let gpus = if self.sizes_gpus { gpus.min(most.gpus) } else { most.gpus };
        let seconds = ((seconds / 60.0).ceil().max(1.0) * 60.0).min(self.longest).min(YEAR);
        Allocation { share: Share { cores, gpus, memory: if self.sizes_memory { memory } else { 0 } }, seconds }
    }

    /// Without `papers` it is only to be shown or tested.
    pub fn script(&self, allocation: Allocation, papers: Option<(&Papers, &Path)>) -> String {
        let Allocation { share, seconds } = self.request(allocation);
        let minutes = (seconds / 60.0) as u64;
        let mut options = vec![
            format!("--time={}:{:02}:00", minutes / 60, minutes % 60),
            "--nodes=1".into(),
            "--ntasks=1".into(),
            format!("--cpus-per-task={}", share.cores),
        ];
        options.splice(..0, (!self.partition.is_empty()).then(|| format!("--partition={}", self.partition)));
        options.extend((share.memory > 0).then(|| format!("--mem={}M", share.memory.div_ceil(1 << 20))));
        let asks_gpus = self.sizes_gpus && share.gpus > 0;
        // A second `--gres` would replace the first.
        let gpu_option = if self.spec.option("gres", "").is_some() { "--gpus-per-node=" } else { "--gres=gpu:" };
        options.extend(asks_gpus.then(|| format!("{gpu_option}{}", share.gpus)));
        // After a failure Slurm would run the job again under the same id, with none of its attempts.
        options.extend(["--no-requeue".into(), "--export=ALL".into()]);
        for (variable, option) in INHERITED {
            let value = std::env::var(variable).ok().filter(|value| !value.is_empty() && !value.contains('\n'));
            options.extend(value.map(|value| format!("--{option}={value}")));
        }
        let mut script = "#!/bin/sh".to_owned();
        for word in options.iter().chain(&self.spec.options) {
            script += if word.starts_with('-') { "\n#SBATCH " } else { " " };
            script += &directive_quoted(word);
        }
        let (papers, folder) =
            papers.map_or(("TICKET".into(), Path::new("")), |(papers, folder)| (papers.ticket(), folder));
        let command = self.agent_command(folder, "pilot", &papers);
        format!("{script}\nexec {}\n", command.iter().map(|word| shell_quoted(word)).collect::<Vec<_>>().join(" "))
    }

    /// `folder` is the spec's.
    pub(super) fn agent_command(&self, folder: &Path, role: &str, ticket: &Path) -> [String; 5] {
        let program: PathBuf = self.spec.agent.as_ref().map_or_else(lasting_program, |path| folder.join(path));
        let (text, scratch) = (|path: &Path| path.display().to_string(), self.spec.scratch.as_deref());
        [text(&program), "agent".into(), role.into(), text(ticket), scratch.unwrap_or("/tmp").into()]
    }
}

/// The path by which this program was started, even if an upgrade has since replaced the file.
fn lasting_program() -> PathBuf {
    static PATH: std::sync::LazyLock<PathBuf> = std::sync::LazyLock::new(own_program);
    PATH.clone()
}

fn directive_quoted(word: &str) -> String {
    if word.is_empty() || word.contains([' ', '#', '"', '\'', '\\']) {
        format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
    } else {
        word.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Source, load_resources};

    fn script(keys: &str, share: Share, seconds: f64) -> String {
        let pool = load_resources(&Source::inline("r.yaml", format!("hpc: {{{keys}}}"))).unwrap().remove(0);
        Queue::assumed(&pool, pool.slurm.as_ref().unwrap(), true).script(Allocation { share, seconds }, None)
    }

    #[test]
    fn a_job_stays_within_the_entry_and_takes_its_part_of_stated_memory() {
        let keys = "slurm: {time: 90m}, cores: 8, memory: 8G, gpus: 2";
        let small = script(keys, Share { cores: 2, gpus: 1, memory: 0 }, 61.0);
        let large = script(keys, Share { cores: 99, gpus: 9, memory: 1 << 50 }, f64::INFINITY);
        for (script, lines) in [
            (small, ["--time=0:02:00", "--cpus-per-task=2", "--mem=2048M", "--gres=gpu:1"]),
            (large, ["--time=1:30:00", "--cpus-per-task=8", "--mem=8192M", "--gres=gpu:2"]),
        ] {
            assert!(lines.iter().all(|line| script.contains(&format!("#SBATCH {line}\n"))), "{script}");
        }
    }

    #[test]
    fn memory_and_gpus_in_the_options_are_not_asked_for_again() {
        let keys = "slurm: {options: [--mem-per-cpu=2G, -G, 'a100:1']}";
        let script = script(keys, Share { cores: 1, gpus: 1, memory: 1 << 30 }, 60.0);
        assert!(script.contains("#SBATCH -G a100:1\n") && !script.contains("--mem=") && !script.contains("--gres"));
    }
}
