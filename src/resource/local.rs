//! The pools of this machine.

use super::{Error, gpus};
use crate::facts::Share;
use crate::host::limits;
use crate::spec::PoolSpec;

/// A resource with all its figures settled.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub name: String,
    pub host: String,
    pub capacity: Share,
    pub gpu_ids: Vec<String>,
    pub env: Vec<(String, String)>,
    pub attributes: Vec<(String, String)>,
}

/// Fills in what `specs` leave open from what this process is allowed. With no specs there is one pool, `local`.
///
/// `jobs` is `-j`. Looking for GPUs can take a second, so it is done only for `want_gpus` or a pool that asks for some.
pub fn local_pools(specs: Option<&[PoolSpec]>, jobs: Option<u32>, want_gpus: bool) -> Result<Vec<Pool>, Error> {
    let whole_machine = [unsized_pool("local")];
    let specs = specs.unwrap_or(&whole_machine);
    match jobs {
        Some(0) => return Err(Error::NoSlots),
        Some(_) if specs.len() > 1 => {
            return Err(Error::AmbiguousJobs(specs.iter().map(|spec| spec.name.clone()).collect()));
        }
        _ => {}
    }
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let (cores, memory) = (limits::cores(), limits::Memory::find().allowed());
    let pools = specs.iter().zip(gpus::deal(specs, want_gpus, gpus::find)?).map(|(spec, gpu_ids)| Pool {
        name: spec.name.clone(),
        host: host.clone(),
        capacity: Share {
            cores: jobs.or(spec.cores).unwrap_or(cores),
            gpus: gpu_ids.len() as u32,
            memory: spec.memory.unwrap_or(memory),
        },
        gpu_ids,
        env: spec.env.clone(),
        attributes: spec.attributes.clone(),
    });
    Ok(pools.collect())
}

pub(super) fn unsized_pool(name: &str) -> PoolSpec {
    PoolSpec { name: name.into(), cores: None, memory: None, gpus: None, env: Vec::new(), attributes: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_this_machine() {
        let pools = local_pools(None, None, false).unwrap();
        assert_eq!((pools.len(), pools[0].name.as_str(), pools[0].capacity.cores), (1, "local", limits::cores()));
        assert!((1 << 20..1 << 50).contains(&pools[0].capacity.memory));
    }

    #[test]
    fn stated_cores_are_believed_and_jobs_override_them() {
        let specs = [PoolSpec { cores: Some(5000), ..unsized_pool("big") }];
        assert_eq!(local_pools(Some(&specs), None, false).unwrap()[0].capacity.cores, 5000);
        assert_eq!(local_pools(Some(&specs), Some(3), false).unwrap()[0].capacity.cores, 3);
    }

    #[test]
    fn jobs_are_refused_where_they_mean_nothing() {
        let error = local_pools(Some(&[unsized_pool("a"), unsized_pool("b")]), Some(2), false).unwrap_err();
        assert!(error.to_string().contains("(a, b)"), "{error}");
        assert!(matches!(local_pools(None, Some(0), false), Err(Error::NoSlots)));
    }
}
