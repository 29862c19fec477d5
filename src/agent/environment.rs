//! The environment of attempts. What all of them share is prepared once.

use std::ffi::{CStr, CString, NulError, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use indexmap::IndexMap;

use crate::protocol::{GPU_VARIABLE, Launch, Settings, THREAD_VARIABLES, UNBUFFERED_VARIABLE};

/// An outer sweep's values of these must not reach an attempt.
const PER_ATTEMPT: [&str; 3] = ["SWEEPSTAKE_TASK", "SWEEPSTAKE_ATTEMPT", "SWEEPSTAKE_CORES"];

/// Programs size their pools of threads by these, so in a Slurm job they tell of the attempt and not of the job.
const SLURM_CORES: [&str; 4] =
    ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE", "SRUN_CPUS_PER_TASK"];
/// `srun` refuses to start if this disagrees with those.
const SLURM_TOTALS: &str = "SLURM_TRES_PER_TASK";

pub struct Environment {
    /// Each is `NAME=value`.
    shared: Result<Vec<CString>, NulError>,
    /// Those that are to equal an attempt's cores, as the user has not set them.
    thread_variables: Vec<&'static str>,
    /// Bash would read a file first, or has functions that can stand in for programs.
    pub shapes_bash: bool,
}

/// The variables of one attempt.
pub struct Variables<'a> {
    shared: &'a [CString],
    own: Vec<CString>,
    /// How many of `own`, from its start, may hide shared ones.
    hiding: usize,
}

fn entry(name: &[u8], value: &[u8]) -> Result<CString, NulError> {
    let mut bytes = Vec::with_capacity(name.len() + value.len() + 2);
    [name, b"=", value].into_iter().for_each(|part| bytes.extend(part));
    CString::new(bytes)
}

/// With its `=`.
fn name_of(entry: &CStr) -> &[u8] {
    entry.to_bytes().split_inclusive(|byte| *byte == b'=').next().unwrap_or_default()
}

impl Environment {
    pub fn new(inherited: impl Iterator<Item = (OsString, OsString)>, settings: &Settings) -> Environment {
        let mut all: IndexMap<Vec<u8>, Vec<u8>> =
            inherited.map(|(name, value)| (name.into_vec(), value.into_vec())).collect();
        let mut counts = Vec::from(THREAD_VARIABLES);
        counts.extend(SLURM_CORES.into_iter().filter(|name| all.shift_remove(name.as_bytes()).is_some()));
        all.shift_remove(SLURM_TOTALS.as_bytes());
        all.insert("PWD".into(), settings.folder.as_os_str().as_bytes().into());
        all.extend(settings.env.iter().map(|(name, value)| (name.as_bytes().into(), value.as_bytes().into())));
        all.insert("SWEEPSTAKE_RESOURCE".into(), settings.resource.as_bytes().into());
        all.entry(UNBUFFERED_VARIABLE.into()).or_insert("1".into());
        all.retain(|name, _| !PER_ATTEMPT.iter().any(|own| own.as_bytes() == name));
        Environment {
            shared: all.iter().map(|(name, value)| entry(name, value)).collect(),
            thread_variables: counts.into_iter().filter(|name| !all.contains_key(name.as_bytes())).collect(),
            shapes_bash: all.keys().any(|name| name == b"BASH_ENV" || name.starts_with(b"BASH_FUNC_")),
        }
    }

    pub fn of(&self, launch: &Launch, gpus: &[String]) -> Result<Variables<'_>, NulError> {
        let mut own = Vec::with_capacity(launch.env.len() + 8);
        let reserved = |name: &str| PER_ATTEMPT.contains(&name) || (name == GPU_VARIABLE && !gpus.is_empty());
        for (name, value) in launch.env.iter().filter(|(name, _)| !reserved(name)) {
            own.push(entry(name.as_bytes(), value.as_bytes())?);
        }
        if !gpus.is_empty() {
            own.push(entry(GPU_VARIABLE.as_bytes(), gpus.join(",").as_bytes())?);
        }
        let hiding = own.len();
        let (task, ordinal, cores) =
            (launch.task.to_string(), launch.ordinal.to_string(), launch.share.cores.to_string());
        let unset = self.thread_variables.iter().filter(|name| launch.env.iter().all(|(set, _)| set != *name));
        for (name, value) in PER_ATTEMPT.iter().zip([&task, &ordinal, &cores]).chain(unset.map(|name| (name, &cores))) {
            own.push(entry(name.as_bytes(), value.as_bytes())?);
        }
        Ok(Variables { shared: self.shared.as_ref().map_err(NulError::clone)?, own, hiding })
    }
}

impl Variables<'_> {
    pub fn entries(&self) -> Vec<&CStr> {
        let hidden = |entry: &CStr| self.own[..self.hiding].iter().any(|own| name_of(own) == name_of(entry));
        let mut entries = Vec::with_capacity(self.shared.len() + self.own.len());
        entries.extend(self.shared.iter().filter(|entry| !hidden(entry)).chain(&self.own).map(CString::as_c_str));
        entries
    }
}

/// The value of `name` among `entries`.
pub fn lookup<'a>(entries: &[&'a CStr], name: &str) -> Option<&'a [u8]> {
    entries.iter().find_map(|entry| entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}
