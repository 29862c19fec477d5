//! Infers how an attempt reads each file from glimpses of its position there.
//!
//! Between two looks a reader may pass through a file many times, so that positions alone look random. What tells the
//! two apart is the count of bytes read: a scan moves by just that much, give or take whole passes.

use indexmap::IndexMap;

use crate::facts::{Access, FileUse};
use crate::host::process::Pid;

const MOST_REPORTED: usize = 16;
const MOST_FOLLOWED: usize = 64;

/// One descriptor at one look.
pub struct Glimpse {
    pub path: String,
    pub handle: (Pid, i32),
    pub size: u64,
    pub position: u64,
    /// What its process has read, from anywhere, since the look before.
    pub read: u64,
}

#[derive(Default)]
pub struct Reading {
    files: IndexMap<String, History>,
}

#[derive(Clone, Copy)]
struct Cursor {
    handle: (Pid, i32),
    position: u64,
}

#[derive(Default)]
struct History {
    size: u64,
    /// Empty once it is closed.
    cursors: Vec<Cursor>,
    /// Bytes read, if it is being scanned.
    scanned: u64,
    /// Bytes read, if it is not: its part of all that its readers read.
    charged: u64,
    /// Bytes of whole passes between looks.
    lapped: u64,
    /// Whether the position has ever failed to advance.
    turned: bool,
    /// Moves that a scan explains, those that it does not, and those forward amid other reading.
    steps: u32,
    jumps: u32,
    drifts: u32,
}

impl Reading {
    /// Takes one look: `glimpses`, grouped by process, and what all processes have `read` since the look before. Those
    /// that `rested` since then were not looked at, and hold what they held.
    pub fn observe(&mut self, glimpses: &[Glimpse], read: u64, rested: impl Fn(Pid) -> bool) {
        let mut seen: Vec<(usize, Cursor)> = Vec::new();
        for process in glimpses.chunk_by(|a, b| a.handle.0 == b.handle.0) {
            let before: Vec<Option<u64>> = process.iter().map(|glimpse| self.last_position(glimpse)).collect();
            let moved = |glimpse: &Glimpse, before: Option<u64>| before.unwrap_or(0) != glimpse.position;
            let movers = process.iter().zip(&before).filter(|(glimpse, before)| moved(glimpse, **before)).count();
            for (glimpse, before) in process.iter().zip(before) {
                if self.files.len() >= MOST_FOLLOWED && !self.files.contains_key(&glimpse.path) {
                    continue;
                }
                let entry = self.files.entry(glimpse.path.clone());
                let (file, history) = (entry.index(), entry.or_default());
                history.size = glimpse.size;
                if glimpse.read == 0 {
                    // Any move was a child's doing, and its reading shows in this count once it has exited.
                    seen.push((file, Cursor { handle: glimpse.handle, position: before.unwrap_or(0) }));
                    continue;
                }
                // A parent and its child, or a descriptor and its copy, share one position.
                let counted = seen.iter().any(|(other, cursor)| (*other, cursor.position) == (file, glimpse.position));
                seen.push((file, Cursor { handle: glimpse.handle, position: glimpse.position }));
                if !counted && (moved(glimpse, before) || movers == 0) {
                    history.follow(before, glimpse, if movers == 0 { process.len() } else { movers });
                }
            }
        }
        let mut unexplained = read;
        for (file, history) in self.files.values_mut().enumerate() {
            let furthest = history.cursors.iter().map(|cursor| cursor.position).max();
            history.cursors.retain(|cursor| rested(cursor.handle.0));
            history.cursors.extend(seen.iter().filter(|(other, _)| *other == file).map(|(_, cursor)| *cursor));
            if let Some(position) = furthest.filter(|_| history.cursors.is_empty()) {
                unexplained -= history.finish(position, unexplained);
            }
        }
        self.make_room();
    }

    fn last_position(&self, glimpse: &Glimpse) -> Option<u64> {
        let cursors = &self.files.get(&glimpse.path)?.cursors;
        cursors.iter().find(|cursor| cursor.handle == glimpse.handle).map(|cursor| cursor.position)
    }

    /// Forgets the least read of the closed files, so that a large one that comes late is still followed.
    fn make_room(&mut self) {
        if self.files.len() >= MOST_FOLLOWED {
            self.files.sort_by_cached_key(|_, history| (history.cursors.is_empty(), u64::MAX - history.verdict().1));
            self.files.truncate(MOST_FOLLOWED * 3 / 4);
        }
    }

    /// The files read most, in that order.
    pub fn summary(&self) -> Vec<FileUse> {
        let uses = self.files.iter().map(|(path, history)| {
            let (access, read) = history.verdict();
            FileUse { path: path.clone(), size: history.size, read, access }
        });
        let mut uses: Vec<FileUse> = uses.filter(|file| file.read > 0).collect();
        uses.sort_by_key(|file| std::cmp::Reverse(file.read));
        uses.truncate(MOST_REPORTED);
        uses
    }
}

impl History {
    /// `among` files, this one included, could account for what the process has read.
    fn follow(&mut self, before: Option<u64>, glimpse: &Glimpse, among: usize) {
        let (size, read) = (glimpse.size.max(1), glimpse.read);
        let position = glimpse.position.min(size);
        let Some(before) = before.map(|before| before.min(size)) else {
            // What was read before the file was opened, such as the program's libraries, is not this file's.
            self.scanned += position.min(read);
            self.charged += position.min(read);
            return;
        };
        self.charged += read / among as u64;
        self.turned |= position <= before;
        let advance = if position >= before { position - before } else { size - before + position };
        // The count and the position are read a moment apart.
        let slack = (size / 16).min(4 << 20);
        let surplus = read.saturating_sub(advance);
        let passes = (surplus + size / 2) / size;
        if advance > read + slack.min(read) {
            self.jumps += 1;
        } else if among > 1 {
            self.steps += u32::from(advance > 0);
            self.scanned += advance;
        } else if surplus.abs_diff(passes * size) <= slack.min(read / 4) {
            self.steps += 1;
            self.scanned += advance;
            self.lapped += passes * size;
        } else if position < before || (position == 0 && read < 4 * size) {
            // `pread` leaves the position at the start.
            self.jumps += 1;
            self.scanned += advance;
        } else {
            // The rest may have come from a pipe, or from files opened and closed in between.
            self.drifts += u32::from(advance > 0);
            self.scanned += advance;
        }
    }

    /// For a file that has been closed, last seen at `position`: returns how much of `read` was presumably its rest.
    fn finish(&mut self, position: u64, read: u64) -> u64 {
        let rest = self.size.saturating_sub(position);
        // One that was never seen to move counts only if it could have been read whole, in one go.
        let credit = if position > 0 || read >= rest { rest.min(read) } else { 0 };
        self.scanned += credit;
        self.charged += credit;
        credit
    }

    fn verdict(&self) -> (Access, u64) {
        // Amid much other reading, a count now and then fits whole passes by chance.
        let scanned = self.scanned + if self.turned && self.steps > self.drifts { self.lapped } else { 0 };
        if self.jumps >= 2 && self.jumps > self.steps + self.drifts / 3 {
            (Access::Random, self.charged)
        } else if scanned > self.size + self.size / 2 {
            (Access::Repeated, scanned)
        } else {
            (Access::Sequential, scanned)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: u64 = 100 << 20;

    fn glimpse(path: &str, handle: (Pid, i32), position: u64, read: u64) -> Glimpse {
        Glimpse { path: path.into(), handle, size: SIZE, position, read }
    }

    /// Each look is a position and the bytes read since the one before.
    fn verdict(looks: impl IntoIterator<Item = (u64, u64)>, afterwards: u64) -> Option<(Access, u64)> {
        let mut reading = Reading::default();
        for (position, read) in looks {
            reading.observe(&[glimpse("data", (1, 3), position, read)], read, |_| false);
            // The reader sleeps while another process reads from elsewhere.
            reading.observe(&[], SIZE, |_| true);
        }
        reading.observe(&[], afterwards, |_| false);
        reading.summary().first().map(|file| (file.access, file.read))
    }

    #[test]
    fn one_scan_is_sequential_even_beside_other_reading() {
        let tenth = SIZE / 10;
        for read in [tenth, 4 * tenth, SIZE + tenth] {
            assert_eq!(verdict((1..9).map(|look| (look * tenth, read)), SIZE), Some((Access::Sequential, SIZE)));
        }
    }

    #[test]
    fn a_file_read_in_one_call_counts_and_one_only_opened_does_not() {
        assert_eq!(verdict([(0, 9000), (0, 0)], SIZE), Some((Access::Sequential, SIZE)));
        assert_eq!(verdict([(0, 9000), (0, 0)], 9000), None);
    }

    #[test]
    fn passes_faster_than_the_looks_are_not_taken_for_random() {
        for stride in [SIZE / 3, SIZE, SIZE * 27 / 10] {
            let (access, read) = verdict((1..=20).map(|look| (look * stride % SIZE, stride)), 0).unwrap();
            assert_eq!(access, Access::Repeated);
            assert!((19 * stride..=20 * stride).contains(&read), "{read} for a stride of {stride}");
        }
    }

    #[test]
    fn seeking_is_random_however_much_is_read() {
        for (seed, read) in (0..30).zip([4096, SIZE / 10, SIZE * 27 / 10].into_iter().cycle()) {
            let mut rng = fastrand::Rng::with_seed(seed);
            assert_eq!(verdict((0..20).map(|_| (rng.u64(..SIZE), read)), 0).unwrap().0, Access::Random, "seed {seed}");
        }
        assert_eq!(verdict([(0, 8192); 5], 0), Some((Access::Random, 4 * 8192)));
    }

    #[test]
    fn a_shared_position_counts_once() {
        let mut reading = Reading::default();
        for position in [SIZE / 2, SIZE] {
            let both = [(1, 0), (1, 3)].map(|handle| glimpse("data", handle, position, SIZE / 2));
            reading.observe(&both, SIZE / 2, |_| false);
        }
        assert_eq!(reading.summary()[0].read, SIZE);
    }

    #[test]
    fn the_most_read_of_many_files_are_kept() {
        let mut reading = Reading::default();
        for index in 1..=1000 {
            reading.observe(&[glimpse(&format!("f{index}"), (1, 3), index, index)], index, |_| false);
        }
        let summary = reading.summary();
        assert_eq!((summary.len(), summary[0].path.as_str()), (MOST_REPORTED, "f999"));
    }
}
