//! Makes things on other threads, a batch at a time, and hands them over in order. Memory stays at a few batches.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};

use super::error::Error;

/// More would only wait for the one thread that takes the batches.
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

/// Has `make` turn each `size` of `items` into a batch. A single batch needs no thread.
pub fn in_batches<Item, T: Send, E: From<Error>>(
    items: impl Iterator<Item = Item> + Clone + Sync,
    size: usize,
    make: impl Fn(&[Item], &mut Vec<T>) -> Result<(), Error> + Sync,
    mut take: impl FnMut(&[T]) -> Result<(), E>,
) -> Result<(), E> {
    if items.clone().nth(size).is_none() {
        let mut batch = Vec::new();
        make(&items.collect::<Vec<_>>(), &mut batch)?;
        return take(&batch);
    }
    let makers = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_MAKERS);
    let make = |maker: usize, outlet: &mut Outlet<T>| {
        let (mut items, mut passed_over) = (items.clone(), maker * size);
        while let Some(first) = items.nth(passed_over) {
            let share: Vec<Item> = [first].into_iter().chain(items.by_ref().take(size - 1)).collect();
            make(&share, &mut outlet.batch)?;
            outlet.send()?;
            passed_over = (makers - 1) * size;
        }
        Ok(())
    };
    relay(makers, make, take)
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
    fn every_item_is_made_once_and_in_order() {
        for count in [0, 10, 11, 20, 1001] {
            let mut seen: Vec<u32> = Vec::new();
            let copy = |items: &[u32], batch: &mut Vec<u32>| {
                batch.extend(items);
                Ok(())
            };
            let taken = in_batches(0..count, 10, copy, |batch| {
                seen.extend(batch);
                Ok::<_, Error>(())
            });
            assert!(taken.is_ok() && seen.into_iter().eq(0..count));
        }
    }

    #[test]
    fn a_taker_that_fails_stops_the_makers() {
        assert!(matches!(count_to(usize::MAX, usize::MAX, |number| number < 7), Err(Error::Running(_))));
    }
}
