//! Reads `/proc` for one process. Any process may vanish at any moment, so every answer is optional.

use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::fs::RawDir;
use rustix::param::{clock_ticks_per_second, page_size};
pub use rustix::process::Signal;

use super::{field, fields, read};

pub type Pid = i32;

pub fn own_pid() -> Pid {
    std::process::id() as Pid
}

/// Calls `each` with the numbered entries of a folder of `/proc`, and their inodes.
fn list_numbers(folder: &str, mut each: impl FnMut(i32, u64)) {
    let Ok(folder) = File::open(folder) else { return };
    let mut buffer = [MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        if let Some(number) = entry.file_name().to_str().ok().and_then(|name| name.parse().ok()) {
            each(number, entry.ino());
        }
    }
}

/// Every process, with a number that changes when its id is reused (and at times when it is not).
pub fn list() -> Vec<(Pid, u64)> {
    let mut all = Vec::new();
    list_numbers("/proc", |pid, inode| all.push((pid, inode)));
    all
}

pub fn threads(pid: Pid) -> Vec<Pid> {
    let mut all = Vec::new();
    list_numbers(&format!("/proc/{pid}/task"), |thread, _| all.push(thread));
    all
}

/// Of one thread. Not every kernel tells, and one may be left out if another exits meanwhile.
pub fn children(pid: Pid, thread: Pid) -> Option<Vec<Pid>> {
    let list = read(format!("/proc/{pid}/task/{thread}/children"))?;
    list.split_whitespace().map(|child| child.parse().ok()).collect()
}

/// A process that has gone needs no signal, so failure is not reported.
pub fn signal(pid: Pid, signal: Signal) {
    if let Some(pid) = rustix::process::Pid::from_raw(pid) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

pub fn signal_group(group: Pid, signal: Signal) {
    if let Some(group) = rustix::process::Pid::from_raw(group) {
        let _ = rustix::process::kill_process_group(group, signal);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat {
    /// As `ps` shows it.
    pub state: char,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    pub threads: u32,
    /// Since the machine's boot. It tells a process from a later one with its id.
    pub start_tick: u64,
    /// In seconds, to a clock tick.
    pub own_cpu: f64,
    /// Of the children that it has waited for.
    pub children_cpu: f64,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Stat> {
        Stat::parse(&read(format!("/proc/{pid}/stat"))?)
    }

    fn parse(text: &str) -> Option<Stat> {
        // The program's name comes first, and may hold anything.
        let words: Vec<&str> = text.rsplit_once(") ")?.1.splitn(21, ' ').collect();
        let number = |index: usize| words.get(index)?.parse::<i64>().ok();
        let seconds = |index| Some((number(index)? + number(index + 1)?) as f64 / clock_ticks_per_second() as f64);
        Some(Stat {
            state: words.first()?.chars().next()?,
            parent: number(1)? as Pid,
            group: number(2)? as Pid,
            session: number(3)? as Pid,
            threads: number(17)? as u32,
            start_tick: number(19)? as u64,
            own_cpu: seconds(11)?,
            children_cpu: seconds(13)?,
        })
    }

    /// A process whose first thread has left shows as a zombie while its other threads run.
    pub fn is_dead(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }
}

/// Memory in RAM, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resident {
    pub total: u64,
    /// The part that is not a file's pages, which the kernel could drop.
    pub held: u64,
}

impl Resident {
    pub fn plus(self, other: Resident) -> Resident {
        Resident { total: self.total + other.total, held: self.held + other.held }
    }

    /// Stops at zero.
    pub fn minus(self, other: Resident) -> Resident {
        Resident { total: self.total.saturating_sub(other.total), held: self.held.saturating_sub(other.held) }
    }

    pub fn larger(self, other: Resident) -> Resident {
        Resident { total: self.total.max(other.total), held: self.held.max(other.held) }
    }

    /// Counts shared pages in full. Cheap.
    pub fn of(pid: Pid) -> Option<Resident> {
        let text = read(format!("/proc/{pid}/statm"))?;
        let mut bytes =
            text.split(' ').skip(1).map_while(|pages| Some(pages.parse::<u64>().ok()? * page_size() as u64));
        let (total, files) = (bytes.next()?, bytes.next()?);
        Some(Resident { total, held: total.saturating_sub(files) })
    }

    /// Divides shared pages among those that share them. The kernel walks every page for this.
    pub fn proportional(pid: Pid) -> Option<Resident> {
        let text = read(format!("/proc/{pid}/smaps_rollup")).or_else(|| read(format!("/proc/{pid}/smaps")))?;
        let total = fields(&text, "Pss:").sum::<u64>() << 10;
        Some(Resident { total, held: field(&text, "Pss_Anon:").map_or(total, |kib| kib << 10) })
    }
}

/// The most that a process has had in RAM since it started its program, in bytes.
pub fn peak_resident(pid: Pid) -> Option<u64> {
    field(&read(format!("/proc/{pid}/status"))?, "VmHWM:").map(|kib| kib << 10)
}

/// Bytes that a process, and the children that it has waited for, passed through `read`, `write` and their kin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Io {
    pub read: u64,
    pub written: u64,
}

impl Io {
    pub fn of(pid: Pid) -> Option<Io> {
        IoCounter::open(pid)?.read()
    }

    pub fn plus(self, other: Io) -> Io {
        Io { read: self.read + other.read, written: self.written + other.written }
    }
}

/// Only root may open the counters of a process that has exited, but those opened earlier can still be read.
pub struct IoCounter(File);

impl IoCounter {
    pub fn open(pid: Pid) -> Option<IoCounter> {
        File::open(format!("/proc/{pid}/io")).ok().map(IoCounter)
    }

    pub fn read(&self) -> Option<Io> {
        let mut bytes = [0; 256];
        let length = self.0.read_at(&mut bytes, 0).ok()?;
        let text = str::from_utf8(&bytes[..length]).ok()?;
        Some(Io { read: field(text, "rchar:")?, written: field(text, "wchar:")? })
    }
}

/// A descriptor that refers to a path.
pub struct Descriptor {
    pid: Pid,
    pub number: i32,
    pub path: PathBuf,
}

/// The state of a descriptor of a regular file.
pub struct OpenFile {
    pub size: u64,
    pub position: u64,
    pub reads: bool,
    pub writes: bool,
}

impl Descriptor {
    /// Those among the process's first `limit` descriptors.
    pub fn all_of(pid: Pid, limit: usize) -> Vec<Descriptor> {
        let mut numbers = Vec::new();
        list_numbers(&format!("/proc/{pid}/fd"), |number, _| numbers.push(number));
        let follow =
            |number| Some(Descriptor { pid, number, path: fs::read_link(format!("/proc/{pid}/fd/{number}")).ok()? });
        numbers.into_iter().take(limit).filter_map(follow).filter(|found| found.path.is_absolute()).collect()
    }

    /// `None` for all but a regular file that still has a name.
    pub fn file(&self) -> Option<OpenFile> {
        use rustix::fs::{AtFlags, CWD, FileType, StatxFlags};
        let Descriptor { pid, number, .. } = self;
        let info = read(format!("/proc/{pid}/fdinfo/{number}"))?;
        let link = format!("/proc/{pid}/fd/{number}");
        // A plain `stat` would ask a network file system's server, and flush the writer's pages first.
        let wanted = StatxFlags::TYPE | StatxFlags::NLINK | StatxFlags::SIZE;
        let (mode, links, size) = match rustix::fs::statx(CWD, &link, AtFlags::STATX_DONT_SYNC, wanted) {
            Ok(found) => (found.stx_mode.into(), found.stx_nlink > 0, found.stx_size),
            Err(_) => {
                rustix::fs::stat(&link).ok().map(|found| (found.st_mode, found.st_nlink > 0, found.st_size as u64))?
            }
        };
        // The flags are in octal, and the last digit is the access mode.
        let access = (field(&info, "flags:")? % 10) as i32 & libc::O_ACCMODE;
        (FileType::from_raw_mode(mode).is_file() && links).then_some(OpenFile {
            size,
            position: field(&info, "pos:")?,
            reads: access != libc::O_WRONLY,
            writes: access != libc::O_RDONLY,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_programs_name_cannot_pass_for_its_state() {
        let stat = Stat::parse("7 (a) Z 1 (b) S 5 6 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 3 0 99 0 0\n").unwrap();
        assert_eq!((stat.state, stat.parent, stat.group, stat.session, stat.threads), ('S', 5, 6, 4, 3));
    }

    #[test]
    fn an_open_file_shows_its_mode_and_position() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("data");
        let mut file = File::create(&path).unwrap();
        file.write_all(b"12345").unwrap();
        let descriptor = Descriptor::all_of(own_pid(), usize::MAX).into_iter().find(|found| found.path == path);
        let open = descriptor.unwrap().file().unwrap();
        assert_eq!((open.size, open.position, open.reads, open.writes), (5, 5, false, true));
    }
}
