//! Limits the bytes in flight to what keeps the link full, so that other messages never queue long behind them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SMALLEST: u64 = 16 << 10;
const FIRST: u64 = 64 << 10;
const LARGEST: u64 = 4 << 20;
/// The window grows while bytes wait in queues for less than this, and shrinks otherwise.
const QUEUEING: Duration = Duration::from_millis(100);
const SAMPLE: Duration = Duration::from_millis(250);
/// The time of a smaller transfer says more of the link's delay than of its speed.
const TELLING: u64 = 1 << 20;

pub struct Window {
    size: u64,
    sent: u64,
    confirmed: u64,
    /// When the count of sent bytes reached each value.
    flights: VecDeque<(u64, Instant)>,
    quickest: Duration,
    /// Since when, and from what count of confirmed bytes, the link has been kept busy.
    busy: Option<(Instant, u64)>,
    speed: Option<f64>,
}

impl Default for Window {
    fn default() -> Self {
        let flights = VecDeque::new();
        Window { size: FIRST, sent: 0, confirmed: 0, flights, quickest: Duration::MAX, busy: None, speed: None }
    }
}

impl Window {
    /// The size of the next chunk, if one may be sent now.
    pub fn room(&self) -> Option<u64> {
        (self.sent - self.confirmed < self.size).then_some((self.size / 4).min(256 << 10))
    }

    pub fn send(&mut self, bytes: u64, now: Instant) {
        self.busy.get_or_insert((now, self.confirmed));
        self.sent += bytes;
        self.flights.push_back((self.sent, now));
    }

    pub fn confirm(&mut self, bytes: u64, now: Instant) {
        let was_needed = 2 * (self.sent - self.confirmed) >= self.size;
        let bytes = bytes.min(self.sent - self.confirmed);
        self.confirmed += bytes;
        let landed = std::iter::from_fn(|| self.flights.pop_front_if(|(count, _)| *count <= self.confirmed));
        if let Some((_, left)) = landed.last() {
            self.quickest = self.quickest.min(now - left);
            if now - left > self.quickest + QUEUEING {
                self.size = self.size.saturating_sub(bytes / 2).max(SMALLEST);
            } else if was_needed {
                self.size = (self.size + bytes).min(LARGEST);
            }
        }
        if self.busy.is_some_and(|(since, from)| now - since >= SAMPLE && self.confirmed - from >= SMALLEST) {
            self.measure(now);
            self.busy = Some((now, self.confirmed));
        }
    }

    /// To be called when there is nothing to send.
    pub fn rest(&mut self, now: Instant) {
        if self.sent == self.confirmed {
            if self.busy.is_some_and(|(_, from)| self.confirmed - from >= TELLING) {
                self.measure(now);
            }
            self.busy = None;
        }
    }

    fn measure(&mut self, now: Instant) {
        self.speed =
            self.busy.map(|(since, from)| (self.confirmed - from) as f64 / (now - since).as_secs_f64().max(1e-4));
    }

    /// In bytes a second; each measurement is given once.
    pub fn take_speed(&mut self) -> Option<f64> {
        self.speed.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last speed measured, and the longest wait in the link's queue, in ten seconds of sending.
    fn saturate(bytes_per_second: f64, round_trip: f64) -> (f64, f64) {
        let (mut window, zero) = (Window::default(), Instant::now());
        let at = |seconds| zero + Duration::from_secs_f64(seconds);
        let (mut now, mut free_at, mut longest) = (0.0, 0.0_f64, 0.0_f64);
        let mut answers = VecDeque::new();
        while now < 10.0 {
            while let Some(bytes) = window.room() {
                window.send(bytes, at(now));
                free_at = free_at.max(now) + bytes as f64 / bytes_per_second;
                longest = longest.max(free_at - now);
                answers.push_back((free_at + round_trip, bytes));
            }
            let (time, bytes) = answers.pop_front().unwrap();
            now = time;
            window.confirm(bytes, at(now));
        }
        (window.take_speed().unwrap(), longest)
    }

    #[test]
    fn a_link_is_filled_and_measured_but_its_queue_stays_short() {
        for (speed, round_trip) in [(250e3, 0.001), (250e3, 0.2), (25e6, 0.001), (25e6, 0.1), (1e9, 0.001)] {
            let (measured, queue) = saturate(speed, round_trip);
            assert!(
                (0.85..1.15).contains(&(measured / speed)) && queue < 0.7,
                "{speed} {round_trip}: {measured} {queue}"
            );
        }
    }
}
