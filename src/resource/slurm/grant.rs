//! What Slurm has given the job that this process is in, as its variables tell.

use super::text;
use crate::facts::Share;
use crate::host::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    /// On this node.
    pub cores: u32,
    pub gpus: u32,
    memory: Memory,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Memory {
    PerNode(u64),
    PerCore(u64),
    PerGpu(u64),
    /// The job has all of it, or the site does not deal it out.
    Unstated,
}

impl Grant {
    pub fn here() -> Grant {
        Grant::read(|name| std::env::var(name).ok())
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Grant {
        let (number, size) = (|name| variable(name)?.parse().ok(), |name| text::memory(&variable(name)?));
        let listed = |name| Some(variable(name)?.split(',').filter(|id| !id.is_empty()).count() as u32);
        let memory = (size("SLURM_MEM_PER_NODE").map(Memory::PerNode))
            .or(size("SLURM_MEM_PER_CPU").map(Memory::PerCore))
            .or(size("SLURM_MEM_PER_GPU").map(Memory::PerGpu));
        Grant {
            cores: number("SLURM_CPUS_ON_NODE").unwrap_or(1),
            gpus: number("SLURM_GPUS_ON_NODE").or(listed("SLURM_STEP_GPUS")).or(listed("SLURM_JOB_GPUS")).unwrap_or(0),
            memory: memory.unwrap_or(Memory::Unstated),
        }
    }

    /// Of a node where the job has these cores and GPUs.
    pub fn share(&self, cores: u32, gpus: u32) -> Share {
        let memory = match self.memory {
            Memory::PerNode(bytes) => bytes,
            Memory::PerCore(bytes) => bytes * u64::from(cores),
            Memory::PerGpu(bytes) => bytes * u64::from(gpus.max(self.gpus).max(1)),
            Memory::Unstated => limits::Memory::find().allowed(),
        };
        Share { cores, gpus, memory }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(variables: &[(&str, &str)]) -> Share {
        let grant = Grant::read(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()));
        grant.share(grant.cores, grant.gpus)
    }

    #[test]
    fn memory_follows_the_cores_and_gpus_are_only_those_that_slurm_gave() {
        let plain = [("SLURM_CPUS_ON_NODE", "3"), ("SLURM_MEM_PER_CPU", "500"), ("CUDA_VISIBLE_DEVICES", "0,1")];
        assert_eq!(share(&plain), Share { cores: 3, gpus: 0, memory: 1500 << 20 });
        let with_gpus = [("SLURM_JOB_GPUS", "2,3"), ("SLURM_MEM_PER_GPU", "1024")];
        assert_eq!(share(&with_gpus), Share { cores: 1, gpus: 2, memory: 2 << 30 });
    }
}
