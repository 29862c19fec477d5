//! How the members of a mutating description move, split, merge and retire, and how a single one widens.

use super::Members;
use super::member::{ESTABLISHED, Member, Mutation, REACH};
use super::traits::{TOLERANCE, TRAITS};

const MOST_MEMBERS: usize = 6;
const MOST_RETIRED: usize = 4;
/// A member retires when this many runs have finished since its last.
const IDLE_RUNS: u64 = 128;
/// Centres this many summed spreads apart are split, and this close are merged. The gap prevents flapping.
const APART: f64 = 2.6;
const TOGETHER: f64 = 1.5;
const SMALLEST_SPLIT: usize = 6;

impl Members {
    pub(super) fn widen(&mut self) {
        let Some(only) = self.members.first_mut() else { return };
        let before = only.spread;
        only.measure(&self.specimens, true);
        let mut spread = only.spread;
        for (index, distance) in self.specimens.iter().flat_map(|specimen| only.distances(&specimen.traits)) {
            spread[index] = spread[index].max(distance.abs() / REACH);
        }
        only.spread = spread;
        if (0..TRAITS).any(|index| spread[index] > (1.5 * before[index]).max(TOLERANCE[index])) {
            only.note(self.finished, Mutation::Widened);
        }
    }

    pub(super) fn mutate(&mut self) {
        for member in &mut self.members {
            member.measure(&self.specimens, true);
            note_drift(member, self.finished);
        }
        self.merge();
        self.retire();
        if self.members.len() < MOST_MEMBERS {
            self.split();
        }
    }

    fn merge(&mut self) {
        let alike = |a: &Member, b: &Member| {
            let near = |(index, distance): (usize, f64)| {
                distance.abs() < (TOGETHER * (a.spread[index] + b.spread[index])).max(TOLERANCE[index])
            };
            a.distances(&b.centre).all(near)
        };
        let mut pairs = (0..self.members.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let Some((earlier, later)) = pairs.find(|&(a, b)| alike(&self.members[a], &self.members[b])) else { return };
        let (kept, merged) = (self.members[earlier].id, self.members[later].id);
        if self.members[later].notable {
            self.members[earlier].note(self.finished, Mutation::Absorbed(merged));
        }
        self.dismiss(later, Some(kept));
        self.members[earlier].measure(&self.specimens, true);
    }

    fn retire(&mut self) {
        loop {
            let latest = |member: &Member| {
                self.specimens.iter().rfind(|run| run.member == Some(member.id)).map(|run| run.serial)
            };
            let is_idle = |member: &Member| latest(member).is_none_or(|serial| serial + IDLE_RUNS < self.finished);
            let weakest = || (0..self.members.len()).min_by_key(|&index| self.members[index].runs);
            let surplus = || weakest().filter(|_| self.members.len() > MOST_MEMBERS);
            let Some(index) = self.members.iter().position(is_idle).or_else(surplus) else { return };
            self.dismiss(index, None);
        }
    }

    fn dismiss(&mut self, index: usize, heir: Option<u32>) {
        let mut member = self.members.remove(index);
        self.specimens.iter_mut().filter(|run| run.member == Some(member.id)).for_each(|run| run.member = heir);
        if member.notable {
            member.note(self.finished, heir.map_or(Mutation::Retired, Mutation::MergedInto));
            self.retired.push(member);
            self.retired.drain(..self.retired.len().saturating_sub(MOST_RETIRED));
        }
    }

    fn split(&mut self) {
        let mut places = (0..self.members.len()).flat_map(|member| (0..TRAITS).map(move |index| (member, index)));
        let cut = |(member, index): (usize, usize)| {
            Some((member, index, gap(self.members[member].values(&self.specimens, index), TOLERANCE[index])?))
        };
        let Some((parent, index, cut)) = places.find_map(cut) else { return };
        let (old, new) = (self.members[parent].id, self.new_id());
        let mut child = Member::new(new, self.members[parent].centre, self.finished, Mutation::SplitFrom(old));
        // The side that holds the parent's centre keeps its name.
        let stays_above = child.centre[index] > Some(cut);
        for run in self.specimens.iter_mut().filter(|run| run.member == Some(old)) {
            if run.traits[index].is_some_and(|value| (value > cut) != stays_above) {
                run.member = Some(new);
            }
        }
        child.measure(&self.specimens, true);
        self.members.push(child);
        let parent = &mut self.members[parent];
        parent.measure(&self.specimens, true);
        parent.noted = parent.centre;
        parent.note(self.finished, Mutation::SplitOff(new));
    }
}

fn note_drift(member: &mut Member, now: u64) {
    for (index, tolerance) in TOLERANCE.into_iter().enumerate() {
        let Some(centre) = member.centre[index].filter(|_| member.runs >= 3 * ESTABLISHED) else { continue };
        let noted = *member.noted[index].get_or_insert(centre);
        if (centre - noted).abs() > tolerance {
            member.noted[index] = Some(centre);
            member.note(now, Mutation::Drifted(index, noted, centre));
        }
    }
}

/// Where the values part into two clear clusters, if they do.
fn gap(mut values: Vec<f64>, tolerance: f64) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let sums: Vec<(f64, f64)> = (values.iter())
        .scan((0.0, 0.0), |sums, value| {
            *sums = (sums.0 + value, sums.1 + value * value);
            Some(*sums)
        })
        .collect();
    let &(sum, squares) = sums.last()?;
    let moments = |sum: f64, squares: f64, count: usize| {
        let mean = sum / count as f64;
        (mean, (squares / count as f64 - mean * mean).max(1e-6).sqrt())
    };
    let separation = |cut: usize| {
        let (low_sum, low_squares) = sums[cut - 1];
        let (low, high) =
            (moments(low_sum, low_squares, cut), moments(sum - low_sum, squares - low_squares, values.len() - cut));
        (high.0 - low.0 > 1.2 * tolerance).then(|| ((high.0 - low.0) / (low.1 + high.1), cut))
    };
    let least = SMALLEST_SPLIT.max(values.len() / 8);
    let (best, cut) =
        (least..=values.len().checked_sub(least)?).filter_map(separation).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best > APART).then(|| values[cut - 1].midpoint(values[cut]))
}
