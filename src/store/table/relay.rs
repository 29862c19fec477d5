//! Makes rows on other threads, a batch at a time, and hands them over in order. Memory stays at a few batches.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};

use crate::store::Error;

/// More would only wait for the one thread that takes the rows.
const MOST_MAKERS: usize = 4;
const BATCHES_AHEAD: usize = 2;

pub enum Stop {
    Failed(Error),
    /// The taker has failed, and has its own error to give.
    Unheard,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

pub struct Outlet<T> {
    pub batch: Vec<T>,
    full: SyncSender<Result<Vec<T>, Error>>,
    /// Batches come back, since memory is freed soonest by the thread that took it.
    spent: Receiver<Vec<T>>,
}

impl<T> Outlet<T> {
    pub fn send(&mut self) -> Result<(), Stop> {
        self.full.send(Ok(std::mem::take(&mut self.batch))).map_err(|_| Stop::Unheard)?;
        self.batch = self.spent.try_recv().unwrap_or_default();
        self.batch.clear();
        Ok(())
    }
}

pub fn makers() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_MAKERS)
}

/// `make` is called with the number of each maker. Batches are taken from the makers in turn, until one has no more.
pub fn relay<T: Send, E: From<Error>>(
    makers: usize,
    make: impl Fn(usize, &mut Outlet<T>) -> Result<(), Stop> + Sync,
    mut take: impl FnMut(&[T]) -> Result<(), E>,
) -> Result<(), E> {
    std::thread::scope(|scope| {
        let start = |maker| {
            let ((full, batches), (back, spent), make) = (sync_channel(BATCHES_AHEAD), channel(), &make);
            scope.spawn(move || {
                let mut outlet = Outlet { batch: Vec::new(), full, spent };
                if let Err(Stop::Failed(error)) = make(maker, &mut outlet) {
                    let _ = outlet.full.send(Err(error));
                }
            });
            (batches, back)
        };
        let lines: Vec<_> = (0..makers).map(start).collect();
        for (batches, back) in lines.iter().cycle() {
            let Ok(batch) = batches.recv() else { break };
            let batch = batch?;
            take(&batch)?;
            let _ = back.send(batch);
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_to(end: usize, failing: usize, mut take: impl FnMut(usize) -> bool) -> Result<(), Error> {
        let make = |maker, outlet: &mut Outlet<usize>| {
            (maker..end).step_by(3).try_for_each(|number| {
                outlet.batch.push(number);
                if number == failing { Err(Error::TakenOver.into()) } else { outlet.send() }
            })
        };
        relay(3, make, |batch| if take(batch[0]) { Ok(()) } else { Err(Error::Running(String::new())) })
    }

    #[test]
    fn batches_come_in_order_until_a_maker_fails() {
        for (failing, expected) in [(usize::MAX, 100), (50, 50)] {
            let mut seen = Vec::new();
            let outcome = count_to(100, failing, |number| {
                seen.push(number);
                true
            });
            assert_eq!((outcome.is_ok(), seen), (expected == 100, (0..expected).collect()));
        }
    }

    #[test]
    fn a_taker_that_fails_stops_the_makers() {
        assert!(matches!(count_to(usize::MAX, usize::MAX, |number| number < 7), Err(Error::Running(_))));
    }
}
