//! The one task that looks at the queue, for all pilots together and as seldom as will do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};

use super::{Listing, Refusal};
use crate::facts::ResourceId;
use crate::resource::{Arrival, Inbox};

const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// Looks may come in a burst of this many, and otherwise no closer together than this.
const BURST: u32 = 12;
const SPACING: Duration = Duration::from_secs(5);
/// A queue with more jobs than this is read whole only at the longest pause.
const LONG_QUEUE: usize = 2000;

/// `None` before the first.
pub type Look = Option<Result<Arc<Listing>, Refusal>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// Something has begun that Slurm will soon have news of.
    Soon,
    /// A job is known to have changed.
    Now,
}

/// When to look next.
struct Pace {
    due: Instant,
    pause: Duration,
    /// When the looks so far would have been over, had they kept their spacing.
    paid_until: Instant,
}

impl Pace {
    fn new(now: Instant) -> Pace {
        Pace { due: now + PAUSES.1, pause: PAUSES.1, paid_until: now }
    }

    fn hasten(&mut self, now: Instant, urgency: Urgency) {
        self.due = self.due.min(if urgency == Urgency::Now { now } else { now + PAUSES.0 });
        self.pause = PAUSES.0;
    }

    fn next(&self) -> Instant {
        self.paid_until.checked_sub(BURST * SPACING).map_or(self.due, |allowed| self.due.max(allowed))
    }

    fn note_look(&mut self, now: Instant) {
        self.paid_until = self.paid_until.max(now) + SPACING;
        (self.due, self.pause) = (now + self.pause, (2 * self.pause).min(PAUSES.1));
    }
}

/// Everybody's jobs go to the `inbox`, as from the resource `id`.
pub async fn keep(
    mut wishes: mpsc::UnboundedReceiver<Urgency>,
    looks: watch::Sender<Look>,
    id: ResourceId,
    inbox: Inbox,
) {
    let mut pace = Pace::new(Instant::now());
    let length = looks.borrow().iter().flatten().map(|listing| listing.all.len()).sum::<usize>();
    let mut whole = (Instant::now(), length);
    loop {
        tokio::select! {
            biased;
            wish = wishes.recv() => match wish {
                Some(urgency) => pace.hasten(Instant::now(), urgency),
                None => return,
            },
            () = tokio::time::sleep_until(pace.next().into()) => {
                let of_all = whole.1 < LONG_QUEUE || whole.0.elapsed() >= PAUSES.1;
                let look = Listing::take(of_all).await.map(Arc::new);
                pace.note_look(Instant::now());
                if let Some(listing) = look.as_ref().ok().filter(|_| of_all) {
                    whole = (Instant::now(), listing.all.len());
                    let _ = inbox.send((id, Arrival::Queue(listing.clone()))).await;
                }
                looks.send_replace(Some(look));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which it looks in the first ten minutes.
    fn looks(is_pestered: bool) -> Vec<u64> {
        let start = Instant::now() + Duration::from_secs(3600);
        let (mut pace, mut times) = (Pace::new(start), Vec::new());
        pace.hasten(start, Urgency::Soon);
        while let now = pace.next()
            && now < start + Duration::from_secs(600)
        {
            times.push((now - start).as_secs());
            pace.note_look(now);
            if is_pestered {
                pace.hasten(now, Urgency::Now);
            }
        }
        times
    }

    #[test]
    fn looks_back_off_to_the_longest_pause() {
        assert_eq!(looks(false)[..9], [1, 2, 4, 8, 16, 32, 62, 92, 122]);
    }

    #[test]
    fn no_amount_of_news_makes_it_poll_tightly() {
        assert!(looks(true).len() <= 600 / 5 + BURST as usize + 1);
    }
}
