//! The nodes of the job that this process is in, as the resources of a run that names none.

use std::env;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Grant, Refusal, command, text};
use crate::resource::{Error, Pool, gpus};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The words that run a program there. None for the node that we are on.
    pub launcher: Vec<String>,
    pub closes_at: Option<Instant>,
}

/// `None` outside a job. `jobs` is `-j`, and counts for each node.
pub fn allocation(jobs: Option<u32>, want_gpus: bool) -> Result<Option<Vec<Pool>>, Error> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    // A sweep that is itself a task has that task's share, not the job.
    let Some(job) = variable("SLURM_JOB_ID").filter(|_| variable("SWEEPSTAKE_TASK").is_none() && jobs != Some(0))
    else {
        return Ok(None);
    };
    let (grant, here, asked_at) = (Grant::here(), variable("SLURMD_NODENAME"), Instant::now());
    let failed = |refusal: Refusal| Error::Allocation { job: job.clone(), why: refusal.to_string() };
    let (closes_at, nodes) = match command::ask(&["squeue", "--noheader", "--jobs", &job, "--format=%A|%L|%N"], "") {
        Ok(listing) => match listing.lines().find_map(|line| line.strip_prefix(&format!("{job}|"))?.split_once('|')) {
            Some((left, list)) => {
                let names = command::ask(&["scontrol", "show", "hostnames", list], "").map_err(failed)?;
                let closes_at = text::seconds(left).map(|left| asked_at + Duration::from_secs_f64(left));
                (closes_at, cores_by_node(names.lines(), here.as_deref(), grant))
            }
            // The variables have outlived their job, as in an old terminal.
            None => return Ok(None),
        },
        Err(Refusal::Said(words)) if words.contains("Invalid job id") => return Ok(None),
        // In a container, say, there is no way to the other nodes, but a job of one node needs none.
        Err(_) if here.is_some() && variable("SLURM_JOB_NUM_NODES").is_none_or(|count| count == "1") => {
            (None, cores_by_node(here.as_deref().into_iter(), here.as_deref(), grant))
        }
        Err(refusal) => return Err(failed(refusal)),
    };
    let is_alone = nodes.iter().all(|(name, _)| Some(name) == here.as_ref());
    let mut hands =
        if want_gpus && !is_alone { gpus_by_node(&job, nodes.len()).map_err(failed)? } else { <_>::default() };
    if let Some(here) = here.clone().filter(|_| want_gpus) {
        hands.insert(here, if grant.gpus > 0 { gpus::find().unwrap_or_default() } else { Vec::new() });
    }
    let pool = |(name, cores): (String, u32)| {
        let gpu_ids = hands.remove(&name).unwrap_or_default();
        let mut capacity = grant.share(cores, gpu_ids.len() as u32);
        capacity.cores = jobs.unwrap_or(cores);
        let launcher = if Some(&name) == here.as_ref() { Vec::new() } else { command::step(&job, Some(&name), &[]) };
        Pool {
            host: name.clone(),
            name,
            capacity,
            gpu_ids,
            node: Some(Node { launcher, closes_at }),
            ..Pool::default()
        }
    };
    Ok(Some(nodes.into_iter().map(pool).collect()))
}

fn cores_by_node<'a>(names: impl Iterator<Item = &'a str>, here: Option<&str>, grant: Grant) -> Vec<(String, u32)> {
    let counts = env::var("SLURM_JOB_CPUS_PER_NODE").ok().and_then(|list| text::counts(&list)).unwrap_or_default();
    // A login to a node joins the job with few of its variables, and a step may be bound to less than the job has.
    let own = env::var_os("SLURM_CPUS_ON_NODE").map_or_else(crate::host::limits::cores, |_| grant.cores);
    let cores = |index: usize, name| if Some(name) == here { own } else { counts.get(index).copied().unwrap_or(own) };
    names.enumerate().map(|(index, name)| (name.to_owned(), cores(index, name))).collect()
}

/// Only a step on a node is told what its GPUs are called there.
fn gpus_by_node(job: &str, nodes: usize) -> Result<FxHashMap<String, Vec<String>>, Refusal> {
    let mut words = command::step(job, None, &[&format!("--nodes={nodes}"), &format!("--ntasks={nodes}")]);
    // Lines that arrive unbuffered from several nodes could be mixed up.
    words.retain(|word| word != "--unbuffered");
    words.extend(["sh", "-c", r#"echo "gpus $SLURMD_NODENAME ${CUDA_VISIBLE_DEVICES-}""#].map(String::from));
    let printed = command::ask(&words, "")?;
    let lines = printed.lines().filter_map(|line| line.strip_prefix("gpus ")?.split_once(' '));
    Ok(lines.map(|(node, ids)| (node.to_owned(), gpus::ids_in(ids))).collect())
}
