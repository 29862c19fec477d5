//! Resources with their figures settled, as far as that needs no network.

use std::sync::Arc;

use super::{Cluster, Error, Node, Queue, Sighting, Slot, gpus};
use crate::facts::Share;
use crate::host::limits;
use crate::spec::{PoolSpec, RemoteSpec, Route};

/// For a host that has never been reached.
const GUESS: Share = Share { cores: 1, gpus: 0, memory: 1 << 40 };

/// One place that runs attempts: a share of this machine, one host, or one Slurm job at a time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    pub name: String,
    pub host: String,
    /// For a host, what the spec leaves open is settled by [`super::Arrival::Up`].
    pub capacity: Share,
    pub gpu_ids: Vec<String>,
    pub env: Vec<(String, String)>,
    pub attributes: Vec<(String, String)>,
    pub reserve: bool,
    /// Set for a host.
    pub reach: Option<Reach>,
    /// Set for a place that pilot jobs fill.
    pub slot: Option<Slot>,
    /// Set for a node of the Slurm job that this process is in.
    pub node: Option<Node>,
}

impl Pool {
    /// The entry of the spec that it comes from: `lab` for `lab/node1`.
    pub fn entry(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// Without what its entry says of attempts.
    pub fn of_slot(slot: Slot) -> Pool {
        let (queue, number) = (&slot.queue, slot.index + 1);
        Pool {
            name: if queue.spec.max == 1 { queue.name.clone() } else { format!("{}/{number}", queue.name) },
            host: format!("{}:{}", Cluster::name(), queue.partition),
            capacity: queue.capacity,
            slot: Some(slot),
            ..Pool::default()
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A request that Slurm would never grant is an error.
    Running,
    /// What Slurm does not tell is guessed.
    Looking,
}

/// How to get to a host, and what the spec says of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    /// Its route names this one host.
    pub remote: RemoteSpec,
    pub cores: Option<u32>,
    pub memory: Option<u64>,
    pub gpus: Option<u32>,
    pub want_gpus: bool,
}

/// One pool for each share of this machine, each host and each Slurm job. With no specs there is one, `local`.
///
/// `jobs` is `-j`. Looking for GPUs can take a second, so it is done only for `want_gpus` or a pool that asks for some.
pub fn pools(specs: Option<&[PoolSpec]>, jobs: Option<u32>, want_gpus: bool) -> Result<Vec<Pool>, Error> {
    pools_for(Purpose::Running, specs, jobs, want_gpus)
}

pub fn pools_for(
    purpose: Purpose,
    specs: Option<&[PoolSpec]>,
    jobs: Option<u32>,
    want_gpus: bool,
) -> Result<Vec<Pool>, Error> {
    let whole_machine = [unsized_pool("local")];
    let specs = specs.unwrap_or(&whole_machine);
    match jobs {
        Some(0) => return Err(Error::NoSlots),
        Some(_) if specs.len() > 1 => {
            return Err(Error::AmbiguousJobs(specs.iter().map(|spec| spec.name.clone()).collect()));
        }
        _ => {}
    }
    let here: Vec<PoolSpec> =
        specs.iter().filter(|spec| spec.remote.is_none() && spec.slurm.is_none()).cloned().collect();
    let mut hands = gpus::deal(&here, want_gpus && !here.is_empty(), gpus::find)?.into_iter();
    let host = crate::host::name();
    let (all_cores, all_memory) = (limits::cores(), limits::Memory::find().allowed());
    let mut pools = Vec::new();
    for spec in specs {
        let (name, env, attributes) = (spec.name.clone(), spec.env.clone(), spec.attributes.clone());
        let (pool, cores) =
            (Pool { name, env, attributes, reserve: spec.reserve, ..Pool::default() }, jobs.or(spec.cores));
        if let Some(remote) = &spec.remote {
            let reach = Reach { remote: remote.clone(), cores, memory: spec.memory, gpus: spec.gpus, want_gpus };
            pools.extend(hosts(&pool, &reach));
        } else if let Some(slurm) = &spec.slurm {
            let queue = Queue::find(&PoolSpec { cores, ..spec.clone() }, slurm, want_gpus, purpose);
            pools.extend(slots(&pool, queue.map_err(|why| Error::Slurm { resource: spec.name.clone(), why })?));
        } else {
            let gpu_ids = hands.next().unwrap_or_default();
            let (cores, memory) = (cores.unwrap_or(all_cores), spec.memory.unwrap_or(all_memory));
            let capacity = Share { cores, gpus: gpu_ids.len() as u32, memory };
            pools.push(Pool { host: host.clone(), capacity, gpu_ids, ..pool });
        }
    }
    Ok(pools)
}

fn slots(group: &Pool, queue: Queue) -> impl Iterator<Item = Pool> {
    let queue = Arc::new(queue);
    (0..queue.spec.max).map(move |index| Pool {
        env: group.env.clone(),
        attributes: group.attributes.clone(),
        reserve: group.reserve,
        ..Pool::of_slot(Slot { queue: queue.clone(), index, is_retired: false })
    })
}

fn hosts(group: &Pool, reach: &Reach) -> Vec<Pool> {
    let member = |name: String, host: &str, route: Route| {
        let reach = Reach { remote: RemoteSpec { route, ..reach.remote.clone() }, ..*reach };
        let known = Sighting::last(&reach.remote.route).map_or(GUESS, |Sighting { survey, .. }| Share {
            cores: survey.cores,
            gpus: survey.gpus.unwrap_or(0),
            memory: survey.memory,
        });
        let capacity = Share {
            cores: reach.cores.unwrap_or(known.cores),
            gpus: reach.gpus.unwrap_or(known.gpus),
            memory: reach.memory.unwrap_or(known.memory),
        };
        Pool { name, host: host.into(), capacity, reach: Some(reach), ..group.clone() }
    };
    match &reach.remote.route {
        Route::Via(_) => vec![member(group.name.clone(), &group.name, reach.remote.route.clone())],
        Route::Ssh { hosts, options } => {
            let name = |host| if hosts.len() == 1 { group.name.clone() } else { format!("{}/{host}", group.name) };
            let route = |host: &String| Route::Ssh { hosts: vec![host.clone()], options: options.clone() };
            hosts.iter().map(|host| member(name(host), host, route(host))).collect()
        }
    }
}

pub(super) fn unsized_pool(name: &str) -> PoolSpec {
    PoolSpec { name: name.into(), ..PoolSpec::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_this_machine() {
        let pools = pools(None, None, false).unwrap();
        assert_eq!((pools.len(), pools[0].name.as_str(), pools[0].capacity.cores), (1, "local", limits::cores()));
        assert!((1 << 20..1 << 50).contains(&pools[0].capacity.memory));
    }

    #[test]
    fn stated_cores_are_believed_and_jobs_override_them() {
        let specs = [PoolSpec { cores: Some(5000), ..unsized_pool("big") }];
        assert_eq!(pools(Some(&specs), None, false).unwrap()[0].capacity.cores, 5000);
        assert_eq!(pools(Some(&specs), Some(3), false).unwrap()[0].capacity.cores, 3);
    }

    #[test]
    fn cores_count_for_each_host() {
        let text = "lab: {ssh: [a, b], cores: 3}\nbig: {ssh: c, cores: 9}";
        let specs = crate::spec::load_resources(&crate::spec::Source::inline("r.yaml", text)).unwrap();
        let pools = pools(Some(&specs), None, false).unwrap();
        let found: Vec<_> = pools.iter().map(|pool| (&*pool.name, &*pool.host, pool.capacity.cores)).collect();
        assert_eq!(found, [("lab/a", "a", 3), ("lab/b", "b", 3), ("big", "c", 9)]);
    }

    #[test]
    fn jobs_are_refused_where_they_mean_nothing() {
        let error = pools(Some(&[unsized_pool("a"), unsized_pool("b")]), Some(2), false).unwrap_err();
        assert!(error.to_string().contains("(a, b)"), "{error}");
        assert!(matches!(pools(None, Some(0), false), Err(Error::NoSlots)));
    }
}
