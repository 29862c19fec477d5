//! What the state of the queue says about a request: numbers for the network, and a first guess that needs no history.

use std::f64::consts::TAU;

use super::mixture::{TERMS, level};
use super::queue::{Entry, Group, Queue, SORTS};
use super::{Request, Ticket};

const OF_A_GROUP: usize = 10;
pub const SIGNS: usize = SORTS * OF_A_GROUP + 18;
/// No more jobs than this are looked at one by one, however long the queue.
const SCANNED: usize = 64;

#[derive(Clone, Copy)]
pub struct Signs {
    pub inputs: [f32; SIGNS],
    /// The terms of a mixture.
    pub guess: [f32; TERMS],
    /// The level of the wait if things go badly.
    pub worst: f32,
    /// How many jobs just like it are waiting.
    pub twins: usize,
}

/// Levels of waiting, as one group shows them.
#[derive(Clone, Copy, Default)]
struct Glance {
    count: f32,
    oldest: f32,
    newest: f32,
    /// How long those ahead would take to start, at the rate of late.
    drain: f32,
    latest: f32,
    usual: f32,
    quiet: f32,
    known: bool,
}

fn glance(now: f64, group: &Group) -> Glance {
    let age = |submitted: Option<&f64>| submitted.map_or(0.0, |time| now - time);
    let (oldest, newest) = (age(group.pending.values().next()), age(group.pending.values().next_back()));
    let stalled = group.latest.map_or(oldest, |(time, _)| oldest.min(now - time)).max(0.0);
    Glance {
        count: (group.pending.len() as f32).ln_1p(),
        oldest: level(oldest),
        newest: level(newest),
        drain: level(group.pending.len() as f64 * (group.gap + 0.1 * stalled)),
        latest: group.latest.map_or(0.0, |(_, wait)| wait),
        usual: group.usual,
        quiet: group.latest.map_or(9.0, |(time, _)| level(now - time).min(9.0)),
        known: group.latest.is_some(),
    }
}

pub fn read(queue: &Queue, now: f64, request: &Request) -> Signs {
    let empty = Group::default();
    let groups = queue.groups(request).map(|group| group.unwrap_or(&empty));
    let glances = groups.map(|group| glance(now, group));
    let cores = request.cores as f32;
    let mut inputs = [0.0; SIGNS];
    let (by_group, rest) = inputs.split_at_mut(SORTS * OF_A_GROUP);
    for ((inputs, group), seen) in by_group.chunks_exact_mut(OF_A_GROUP).zip(groups).zip(glances) {
        let load = (group.running_cores as f32 + cores) / (group.peak_cores + cores);
        inputs.copy_from_slice(&[
            seen.count / 2.0,
            f32::from(seen.count > 0.0) - 0.5,
            scaled(seen.oldest),
            scaled(seen.newest),
            scaled(seen.drain),
            scaled(seen.latest),
            scaled(seen.usual),
            scaled(seen.quiet),
            2.0 * load - 1.0,
            group.run.map_or(0.0, scaled),
        ]);
    }
    let cluster = groups[SORTS - 1];
    let free = (cluster.peak_cores - cluster.running_cores as f32).max(0.0);
    let room = level(until_free(queue, now, cores - free));
    let ahead = cluster.pending_cores as f32;
    let head = queue.pending.values().next().map_or(0.0, |first| first.request.cores as f32);
    let (blocked, neighbours) = (blocked(queue, now, request), neighbours(queue, now, request));
    let hour = TAU * (now / 86_400.0).fract();
    let limit = request.limit.map(level);
    rest.copy_from_slice(&[
        1.0,
        cores.ln() / 1.5 - 1.0,
        limit.map_or(0.0, |limit| (limit - 5.0) / 2.0),
        (((free + 0.5) / cores).ln() / 1.5).clamp(-2.0, 2.0),
        f32::from(free >= cores) * 2.0 - 1.0,
        scaled(room),
        scaled(level(until_free(queue, now, cores + ahead - free))),
        (ahead / (cluster.peak_cores + cores)).ln_1p(),
        scaled(blocked.0),
        blocked.1.ln_1p() / 1.5,
        f32::from(blocked.1 > 0.0) * 2.0 - 1.0,
        scaled(neighbours.0),
        scaled(neighbours.1),
        scaled(passed(queue, now, request)),
        hour.sin() as f32,
        hour.cos() as f32,
        f32::from(glances[0].known) - 0.5,
        scaled(level(until_free(queue, now, head - free))),
    ]);

    let alike = glances.iter().find(|seen| seen.known || seen.count > 0.0).copied().unwrap_or_default();
    let partition = glances[2].oldest.max(glances[3].oldest);
    let waiting = f32::from(glances[2].count + glances[3].count > 0.0);
    let at_once = 3.0 - 1.5 * waiting - 0.3 * partition - 0.5 * blocked.0 - 0.3 * neighbours.0;
    #[rustfmt::skip]
    let guess = [
        at_once, 0.1, -3.0,
        0.0, alike.latest.max(alike.oldest).max(0.5), -0.7,
        0.0, neighbours.1.max(alike.drain).max(1.0), -0.3,
        -0.5, 0.5 * partition.max(blocked.0) + 3.0, 0.0,
    ];
    // Should the queue jam, the work ahead must run first, and a burst may have to wait for a round of its like.
    let twins = groups[0].pending.len();
    let round = request.limit.unwrap_or(0.0) * twins as f64 / (twins as f64 + 32.0);
    let work = [groups[2], groups[3], cluster].map(|group| backlog(group, cores)).into_iter().fold(0.0, f64::max);
    let worst = level(work + round).max(4.0);
    Signs { inputs, guess, worst, twins }
}

/// Seconds for which the pending jobs would keep busy the most cores that their sort has had.
fn backlog(group: &Group, cores: f32) -> f64 {
    group.pending_work as f64 / f64::from(group.peak_cores + cores)
}

/// Brings a level near to the range from -1 to 1.
fn scaled(level: f32) -> f32 {
    level / 3.0 - 0.7
}

/// Seconds until running jobs reach their time limits and give up this many cores.
fn until_free(queue: &Queue, now: f64, mut cores: f32) -> f64 {
    let mut until = 0.0;
    for (&(expiry, _), &freed) in queue.expiries.iter().take(SCANNED) {
        if cores <= 0.0 {
            break;
        }
        (cores, until) = (cores - freed as f32, expiry as f64 - now);
    }
    until
}

fn fits_within(small: &Request, large: &Request) -> bool {
    small.partition == large.partition && small.cores <= large.cores && small.limit <= large.limit
}

/// Pending jobs that ask for no more, latest first.
pub fn smaller<'a>(queue: &'a Queue, request: &Request) -> impl Iterator<Item = (&'a Ticket, &'a Entry)> {
    queue.pending.iter().rev().take(SCANNED).filter(|(_, entry)| fits_within(&entry.request, request))
}

/// The level of the longest wait so far among pending jobs that ask for no more, and their number.
fn blocked(queue: &Queue, now: f64, request: &Request) -> (f32, f32) {
    let (age, count) =
        smaller(queue, request).fold((0.0, 0.0), |(_, count), (_, entry)| (now - entry.submitted, count + 1.0));
    (level(age), count)
}

/// The level of the time since a job that asked for no less was submitted and got through.
fn passed(queue: &Queue, now: f64, request: &Request) -> f32 {
    let larger = queue.starts.iter().filter(|entry| fits_within(request, &entry.request));
    level(larger.map(|entry| now - entry.submitted).fold(200_000.0, f64::min))
}

/// Mean levels of the waits of jobs that started lately, and of those with pending ones, weighted by likeness.
fn neighbours(queue: &Queue, now: f64, request: &Request) -> (f32, f32) {
    let ratio = |a: f32, b: f32| a.min(b) / a.max(b);
    let limit = |request: &Request| request.limit.unwrap_or(0.0) as f32 + 60.0;
    let weigh = |(sum, total): (f32, f32), entry: &Entry| {
        let other = &entry.request;
        let size = ratio(other.cores as f32, request.cores as f32) * ratio(limit(other), limit(request));
        let place = if other.partition == request.partition { 1.0 } else { 0.05 };
        let owner = if other.owner == request.owner { 1.0 } else { 0.3 };
        let until = entry.started.unwrap_or(now);
        let weight = size * size * place * owner / (1.0 + (now - until).max(0.0) as f32 / 3600.0);
        (sum + weight * level(until - entry.submitted), total + weight)
    };
    let started = queue.starts.iter().fold((0.0, 1e-4), weigh);
    let all = queue.pending.values().rev().take(SCANNED / 2).fold(started, weigh);
    (started.0 / started.1, all.0 / all.1)
}
