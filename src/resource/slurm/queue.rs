//! One Slurm entry of the resources: the largest job that it may ask for, from the spec and from the partition.

use std::sync::Arc;

use super::{Refusal, Ticket, command, text};
use crate::facts::{Allocation, Seconds, Share};
use crate::resource::Purpose;
use crate::spec::{PoolSpec, SlurmSpec};

/// For a site that does not say how much memory its nodes have.
const UNKNOWN_MEMORY: u64 = 1 << 40;
const MEMORY_OPTIONS: [&str; 3] = ["mem", "mem-per-cpu", "mem-per-gpu"];

/// The time limits below `seconds` that sites commonly set, shortest first.
pub(super) fn usual_limits(seconds: f64) -> Vec<f64> {
    let hours = [1, 2, 3, 4, 6, 8, 12, 24, 36, 48, 72, 96, 120, 168, 240, 336, 504, 720];
    let minutes = [1, 2, 5, 10, 15, 30].into_iter().chain(hours.map(|hours| 60 * hours));
    minutes.map(|minutes| f64::from(60 * minutes)).take_while(|&limit| limit < seconds).collect()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Queue {
    pub name: String,
    pub spec: SlurmSpec,
    pub partition: String,
    /// The most that one job may ask for.
    pub capacity: Share,
    /// In seconds; infinite where there is no limit.
    pub longest: f64,
    /// What the spec says of each job.
    pub(super) cores: Option<u32>,
    pub(super) memory: Option<u64>,
    pub(super) gpus: Option<u32>,
    pub(super) want_gpus: bool,
    /// Whether a job's memory and GPUs are ours to ask for, rather than the business of `options` or of nobody.
    pub(super) sizes_memory: bool,
    pub(super) sizes_gpus: bool,
}

/// One of an entry's `max` places, which one pilot job after another may fill.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub queue: Arc<Queue>,
    pub index: u32,
    /// The resources no longer have it. It is there only until an earlier run's job has handed over its results.
    pub is_retired: bool,
}

impl Slot {
    pub fn retired(ticket: &Ticket) -> Slot {
        let Ticket { entry: name, index, allocation, partition, scratch, agent, .. } = ticket.clone();
        let spec = SlurmSpec { partition, time: Some(allocation.seconds), scratch, agent, ..SlurmSpec::default() };
        let pool = PoolSpec { name, cores: Some(allocation.share.cores), ..PoolSpec::default() };
        Slot { queue: Arc::new(Queue::assumed(&pool, &spec, false)), index, is_retired: true }
    }

    pub fn is_place_of(&self, ticket: &Ticket) -> bool {
        self.queue.name == ticket.entry && self.index == ticket.index
    }
}

/// One line of `sinfo`: the nodes of a partition that are alike.
struct Nodes<'a> {
    partition: &'a str,
    is_default: bool,
    state: &'a str,
    limit: f64,
    each: Share,
    count: u32,
}

impl Nodes<'_> {
    const QUERY: [&'static str; 5] = ["sinfo", "--noheader", "--all", "--exact", "--format=%P|%a|%l|%B|%c|%m|%G|%D"];

    fn read(line: &str) -> Option<Nodes<'_>> {
        let [name, state, limit, most_cores, cores, memory, gres, count] = line.split('|').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let number = |text: &str| text.trim_end_matches('+').parse::<u32>().ok();
        let cores = number(cores)?.min(number(most_cores).unwrap_or(u32::MAX));
        let memory = number(memory).filter(|mib| *mib > 1).map_or(UNKNOWN_MEMORY, |mib| u64::from(mib) << 20);
        Some(Nodes {
            partition: name.trim_end_matches('*'),
            is_default: name.ends_with('*'),
            state,
            limit: text::seconds(limit).unwrap_or(f64::INFINITY),
            each: Share { cores, gpus: text::gpus(gres), memory },
            count: number(count)?,
        })
    }
}

impl Queue {
    /// From the spec alone.
    pub(super) fn assumed(pool: &PoolSpec, spec: &SlurmSpec, want_gpus: bool) -> Queue {
        let count = |value: &str| value.rsplit(':').next()?.parse().ok();
        let counted = [("gpus", "G"), ("gpus-per-node", ""), ("gpus-per-task", "")];
        let gpus = counted.iter().find_map(|(long, letter)| count(spec.option(long, letter)?));
        let gpus = gpus.or(spec.option("gres", "").map(text::gpus).filter(|gpus| *gpus > 0));
        let memory = spec.option("mem", "").and_then(text::memory).or(pool.memory);
        let from_variable = || std::env::var("SBATCH_PARTITION").ok().filter(|name| !name.contains(','));
        Queue {
            name: pool.name.clone(),
            spec: spec.clone(),
            partition: spec.partition.clone().or_else(from_variable).unwrap_or_default(),
            capacity: Share {
                cores: pool.cores.unwrap_or(1),
                gpus: gpus.or(pool.gpus).unwrap_or(0),
                memory: memory.unwrap_or(UNKNOWN_MEMORY),
            },
            longest: spec.time.map_or(f64::INFINITY, |time| (time / 60.0).floor() * 60.0),
            cores: pool.cores,
            memory,
            gpus: pool.gpus,
            want_gpus,
            sizes_memory: MEMORY_OPTIONS.iter().all(|long| spec.option(long, "").is_none()),
            sizes_gpus: gpus.is_none(),
        }
    }

    /// Asks Slurm what the partition has. An error says why its jobs could never run.
    pub fn find(pool: &PoolSpec, spec: &SlurmSpec, want_gpus: bool, purpose: Purpose) -> Result<Queue, String> {
        let mut queue = Queue::assumed(pool, spec, want_gpus);
        let listing = command::ask(&Nodes::QUERY, "").or_else(|refusal| match &refusal {
            Refusal::Said(words) if words.contains("permission denied") => Ok(String::new()),
            _ => Err(refusal),
        });
        let listing = listing.map_err(|refusal| match refusal {
            Refusal::Missing(_) => command::ask(&["sbatch", "--version"], "").err().unwrap_or(refusal).to_string(),
            said => said.to_string(),
        });
        let takes_any_gpus = want_gpus && queue.sizes_gpus && pool.gpus.is_none();
        let fitted = listing.and_then(|listing| queue.fit(&listing, takes_any_gpus));
        if purpose == Purpose::Running {
            fitted.and_then(|()| queue.try_out())?;
        }
        Ok(queue)
    }

    /// What the spec leaves open is what most of the partition's fitting nodes have.
    fn fit(&mut self, listing: &str, takes_any_gpus: bool) -> Result<(), String> {
        let all: Vec<Nodes> = listing.lines().filter_map(Nodes::read).collect();
        // With `PrivateData`, a site shows no nodes. The spec's figures then stand, if `sbatch` accepts them.
        if all.is_empty() {
            self.sizes_memory &= self.memory.is_some();
            return Ok(());
        }
        let is_ours =
            |nodes: &&Nodes| nodes.partition == self.partition || (self.partition.is_empty() && nodes.is_default);
        let ours: Vec<&Nodes> = all.iter().filter(is_ours).collect();
        let Some(&&Nodes { partition, state, limit, .. }) = ours.first() else {
            let names: indexmap::IndexSet<&str> = all.iter().map(|nodes| nodes.partition).collect();
            let names = crate::spec::listed(&Vec::from_iter(names));
            return Err(match self.partition.as_str() {
                "" => format!("the cluster has no default partition; name one of {names} in `partition`"),
                name => format!("there is no partition `{name}`; the cluster has {names}"),
            });
        };
        if state.starts_with("drain") || state.starts_with("inact") {
            return Err(format!("partition `{partition}` takes no jobs at present (it is {state})"));
        }
        // Slurm would accept such a job, and keep it waiting for ever.
        if self.spec.time.is_some() && self.longest > limit {
            let (time, limit) = (Seconds(self.longest), Seconds(limit));
            return Err(format!("`time` is {time}, and partition `{partition}` allows {limit} at most"));
        }
        let needs = Share { memory: self.memory.unwrap_or(0), ..self.capacity };
        let fitting = ours.iter().filter(|nodes| nodes.each.holds(needs));
        let best = fitting.max_by_key(|nodes| (takes_any_gpus && nodes.each.gpus > 0, nodes.count));
        let Some(&&Nodes { each, .. }) = best else {
            let words = |share: Share| {
                let memory =
                    (1..UNKNOWN_MEMORY).contains(&share.memory).then(|| format!(", {} MiB", share.memory >> 20));
                let many = |count: u32, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
                format!("{}, {}{}", many(share.cores, "core"), many(share.gpus, "GPU"), memory.unwrap_or_default())
            };
            let largest = ours.iter().map(|nodes| nodes.each).max_by_key(|each| (each.cores, each.memory));
            let (needs, largest) = (words(needs), words(largest.unwrap_or_default()));
            return Err(format!("no node of partition `{partition}` has {needs}; the largest has {largest}"));
        };
        (self.partition, self.longest) = (partition.into(), self.longest.min(limit));
        self.sizes_memory &= each.memory != UNKNOWN_MEMORY;
        let (cores, gpus) = (self.cores.unwrap_or(each.cores), if takes_any_gpus { each.gpus } else { needs.gpus });
        let times = |long, count: u32| Some(text::memory(self.spec.option(long, "")?)? * u64::from(count.max(1)));
        let memory = times("mem-per-cpu", cores).or(times("mem-per-gpu", gpus)).or(self.memory);
        self.capacity = Share { cores, gpus, memory: memory.unwrap_or(each.memory).min(each.memory) };
        Ok(())
    }

    /// A site may allow less than the partition has, so a figure that the spec left open is lowered until Slurm agrees.
    fn try_out(&mut self) -> Result<(), String> {
        let test_for = |share: Share, seconds: f64| match command::ask(
            &["sbatch", "--test-only"],
            &self.script(Allocation { share, seconds }, None),
        ) {
            Err(refusal @ Refusal::Missing(_)) => Err(refusal.to_string()),
            Err(refusal) if !refusal.is_passing() => Err(format!("Slurm refuses its jobs: {refusal}")),
            _ => Ok(()),
        };
        if test_for(self.capacity, self.longest).is_ok() {
            return Ok(());
        }
        let test = |share| test_for(share, self.spec.time.unwrap_or(60.0));
        let mut share = Share { cores: self.cores.unwrap_or(1), memory: self.memory.unwrap_or(0), ..self.capacity };
        test(share)?;
        let lower = |most: u64, least: u64| {
            let halves = std::iter::successors(Some(most / 2), |figure| Some(figure / 2));
            [most, most * 9 / 10].into_iter().chain(halves).take_while(move |figure| *figure > least)
        };
        let mut cores = lower(self.capacity.cores.into(), share.cores.into()).map(|cores| cores as u32);
        share.cores = cores.find(|&cores| test(Share { cores, ..share }).is_ok()).unwrap_or(share.cores);
        let mut memories = lower(self.capacity.memory, share.memory.max(64 << 20));
        let memory = memories.find(|&memory| test(Share { memory, ..share }).is_ok());
        let (share, mut times) =
            (Share { memory: memory.unwrap_or(share.memory), ..share }, usual_limits(self.longest));
        times.push(self.longest);
        let allowed = times.partition_point(|&seconds| test_for(share, seconds).is_ok());
        self.longest = times[allowed.saturating_sub(1)];
        self.capacity = Share { memory: memory.unwrap_or(self.capacity.memory), ..share };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Source, load_resources};

    const SITE: &str = "cpu*|up|2-00:00:00|UNLIMITED|48|190000|(null)|100\n\
                        cpu*|up|2-00:00:00|UNLIMITED|128|1000000|(null)|4\n\
                        gpu|up|infinite|30|32|250000|gpu:a100:4(S:0-1)|8\n\
                        old|inact|10:00|UNLIMITED|8|1|(null)|2\n";

    fn fitted(keys: &str) -> Result<Queue, String> {
        let pool = load_resources(&Source::inline("r.yaml", format!("hpc: {{{keys}}}"))).unwrap().remove(0);
        let mut queue = Queue::assumed(&pool, pool.slurm.as_ref().unwrap(), true);
        queue.fit(SITE, queue.sizes_gpus && pool.gpus.is_none()).map(|()| queue)
    }

    #[test]
    fn what_is_left_out_is_what_most_fitting_nodes_have() {
        for (keys, cores, gpus, mib, longest) in [
            ("slurm: {partition: cpu}", 48, 0, 190_000, 172_800.0),
            ("slurm: {partition: cpu, time: 1h}, memory: 500G", 128, 0, 512_000, 3600.0),
            ("slurm: {partition: gpu}", 30, 4, 250_000, f64::INFINITY),
            ("slurm: {partition: gpu, options: ['--gres=gpu:a100:2', --mem-per-cpu=1G]}", 30, 2, 30_720, f64::INFINITY),
        ] {
            let queue = fitted(keys).unwrap();
            assert_eq!((queue.capacity, queue.longest), (Share { cores, gpus, memory: mib << 20 }, longest), "{keys}");
        }
    }

    #[test]
    fn what_no_node_can_give_is_refused_with_the_limit() {
        for (keys, complaint) in [
            ("slurm: {partition: big}", "the cluster has `cpu`, `gpu`, `old`"),
            ("slurm: {partition: cpu, time: 3d}", "allows"),
            ("slurm: {partition: cpu}, cores: 200", "the largest has 128 cores"),
            ("slurm: {partition: cpu}, gpus: 1", "has 1 core, 1 GPU;"),
            ("slurm: {partition: old}", "takes no jobs"),
        ] {
            assert!(fitted(keys).unwrap_err().contains(complaint), "{keys}");
        }
    }
}
