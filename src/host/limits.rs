//! The cores and memory that this process is allowed, and how much of the memory is left.

use std::path::{Path, PathBuf};

use super::{field, read};

/// Raises this process's limit on open descriptors to `wanted`, or as near as it may, and gives the limit.
pub fn descriptors(wanted: u64) -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (before, raised) = (current.unwrap_or(u64::MAX), wanted.min(maximum.unwrap_or(u64::MAX)));
    let is_raised = raised > before && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).is_ok();
    if is_raised { raised } else { before }
}

/// As far as CPU affinity and cgroup quotas allow.
pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

/// What is left under one limit on memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    pub limit: u64,
    /// Free, or only holding a cache.
    pub left: u64,
}

/// One reading of the machine's memory.
pub struct Reading {
    /// Under the limit that is nearest.
    pub room: Room,
    /// What all the machine's processes hold, caches aside.
    pub held: u64,
}

/// The names that one version of cgroups gives to the same things.
struct Dialect {
    limit: &'static str,
    /// The entries of `memory.stat` that the kernel cannot simply drop.
    held: [&'static str; 2],
    events: &'static str,
}

const V1: Dialect =
    Dialect { limit: "memory.limit_in_bytes", held: ["total_rss", "total_shmem"], events: "memory.oom_control" };
const V2: Dialect = Dialect { limit: "memory.max", held: ["anon", "shmem"], events: "memory.events" };

/// The limits on this process's memory: the machine's, and those of its cgroup and that group's ancestors.
pub struct Memory {
    machine: u64,
    dialect: &'static Dialect,
    /// The groups with a limit below the machine's.
    limited: Vec<(PathBuf, u64)>,
    /// Counts the kernel's kills, as near to this process as possible.
    kill_counter: PathBuf,
}

impl Memory {
    pub fn find() -> Memory {
        let text = |path| read(path).unwrap_or_default();
        let machine = field(&text("/proc/meminfo"), "MemTotal:").map_or(u64::MAX, |kib| kib << 10);
        Memory::within(machine, &text("/proc/self/cgroup"), &text("/proc/self/mountinfo"))
    }

    fn within(machine: u64, membership: &str, mounts: &str) -> Memory {
        let (dialect, groups) = cgroups(membership, mounts).unwrap_or((&V2, Vec::new()));
        let counts_kills = |path: &PathBuf| read(path).is_some_and(|text| field(&text, "oom_kill").is_some());
        let kill_counter = groups.iter().map(|group| group.join(dialect.events)).find(counts_kills);
        let with_limit = |group: PathBuf| number(&group.join(dialect.limit)).map(|limit| (group, limit));
        let limited = groups.into_iter().filter_map(with_limit).filter(|(_, limit)| *limit < machine).collect();
        Memory { machine, dialect, limited, kill_counter: kill_counter.unwrap_or_else(|| "/proc/vmstat".into()) }
    }

    /// In bytes.
    pub fn allowed(&self) -> u64 {
        self.limited.iter().map(|(_, limit)| *limit).fold(self.machine, u64::min)
    }

    pub fn read(&self) -> Option<Reading> {
        let text = read("/proc/meminfo")?;
        let bytes = |key| field(&text, key).map(|kib| kib << 10);
        let available = bytes("MemAvailable:").or_else(|| Some(bytes("MemFree:")? + bytes("Cached:")?))?;
        let machine = Room { limit: self.machine, left: available + bytes("SwapFree:").unwrap_or(0) };
        let room = self.rooms_in_groups().chain([machine]).min_by_key(|room| room.left)?;
        Some(Reading { room, held: bytes("AnonPages:").unwrap_or(0) + bytes("Shmem:").unwrap_or(0) })
    }

    fn rooms_in_groups(&self) -> impl Iterator<Item = Room> {
        self.limited.iter().filter_map(|(group, limit)| {
            let stat = read(group.join("memory.stat"))?;
            let held: u64 = self.dialect.held.iter().filter_map(|key| field(&stat, key)).sum();
            Some(Room { limit: *limit, left: limit.saturating_sub(held) })
        })
    }

    /// How many processes the kernel has killed for want of memory. Kernels before 4.13 do not say.
    pub fn kills(&self) -> Option<u64> {
        field(&read(&self.kill_counter)?, "oom_kill")
    }
}

fn number(path: &Path) -> Option<u64> {
    read(path)?.trim().parse().ok()
}

/// The folders of this process's memory cgroup and its ancestors, innermost first.
fn cgroups(membership: &str, mounts: &str) -> Option<(&'static Dialect, Vec<PathBuf>)> {
    let names_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let groups = || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let v1 = groups().find(|(controllers, _)| names_memory(controllers));
    let (_, group) = v1.or_else(|| groups().find(|(controllers, _)| controllers.is_empty()))?;
    mounts.lines().find_map(|line| {
        let (mount, system) = line.split_once(" - ")?;
        let (mut mount, mut system) = (mount.split(' ').skip(3), system.split(' '));
        let (root, point) = (mount.next()?, Path::new(mount.next()?));
        let dialect = match (system.next()?, v1) {
            ("cgroup", Some(_)) if names_memory(system.nth(1)?) => &V1,
            ("cgroup2", None) => &V2,
            _ => return None,
        };
        // In a container the mount shows only a part of the hierarchy.
        let below = Path::new(group).strip_prefix(root).ok()?;
        Some((dialect, below.ancestors().map(|path| point.join(path)).collect()))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        folder
    }

    #[test]
    fn a_limit_on_an_ancestor_counts_and_caches_are_room() {
        let root = tree(&[
            ("job/memory.max", "1000\n"),
            ("job/memory.stat", "anon 500\nfile 400\nshmem 100\nanon_thp 200\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.events", "oom 5\noom_kill 3\n"),
        ]);
        let mounts = format!("30 24 0:26 / {} rw shared:4 - cgroup2 cgroup2 rw\n", root.path().display());
        let memory = Memory::within(5000, "0::/job/step\n", &mounts);
        assert_eq!((memory.allowed(), memory.kills()), (1000, Some(3)));
        assert_eq!(memory.read().unwrap().room, Room { limit: 1000, left: 400 });
    }

    #[test]
    fn version_one_is_read_inside_a_container() {
        let root =
            tree(&[("memory.limit_in_bytes", "2000\n"), ("memory.oom_control", "oom_kill_disable 0\noom_kill 7\n")]);
        let mounts = format!(
            "1 0 0:1 / /unified rw - cgroup2 cgroup2 rw\n2 0 0:2 /docker/abc {} rw - cgroup cgroup rw,memory\n",
            root.path().display()
        );
        let memory = Memory::within(5000, "4:memory:/docker/abc\n0::/\n", &mounts);
        assert_eq!((memory.allowed(), memory.kills()), (2000, Some(7)));
    }

    #[test]
    fn without_cgroups_the_machine_is_the_limit() {
        assert_eq!(Memory::within(5000, "", "").allowed(), 5000);
    }
}
