//! Learns from the latest jobs, again and again, how the signs at submission bear on the wait.

use super::Ticket;
use super::mixture::{Mixture, level};
use super::network::Network;
use super::signs::Signs;

const MOST_CASES: usize = 4096;
const BATCH: usize = 16;
/// How many cases are studied for each that is added.
const EAGER_STUDIES: usize = 12;
const LATER_STUDIES: usize = 4;

#[derive(Clone)]
struct Case {
    ticket: Ticket,
    signs: Signs,
    submitted: f64,
    /// The level of its time in the queue and whether it then started; nothing while it waits.
    outcome: Option<(f32, bool)>,
}

#[derive(Clone)]
pub struct Learner {
    network: Network,
    /// A ring, by ticket.
    cases: Vec<Case>,
    random: fastrand::Rng,
    studied: usize,
}

impl Default for Learner {
    fn default() -> Learner {
        let mut random = fastrand::Rng::with_seed(0);
        Learner { network: Network::new(&mut random), cases: Vec::new(), random, studied: 0 }
    }
}

impl Learner {
    pub fn predict(&self, signs: &Signs) -> Mixture {
        Mixture::new(&self.network.correct(&signs.inputs, signs.guess), signs.worst)
    }

    /// Tickets come in order, from 0.
    pub fn add(&mut self, now: f64, ticket: Ticket, signs: Signs) {
        let case = Case { ticket, signs, submitted: now, outcome: None };
        match self.cases.get_mut(ticket.0 % MOST_CASES) {
            Some(place) => *place = case,
            None => self.cases.push(case),
        }
        for _ in 0..if ticket.0 < 4 * MOST_CASES { EAGER_STUDIES } else { LATER_STUDIES } {
            // The latest cases are the likeliest to be drawn.
            let back = (self.random.f32().powi(2) * self.cases.len() as f32) as usize;
            self.study(now, ticket.0.saturating_sub(back) % MOST_CASES);
        }
    }

    pub fn conclude(&mut self, now: f64, ticket: Ticket, started: bool) {
        let place = ticket.0 % MOST_CASES;
        if let Some(case) = self.cases.get_mut(place).filter(|case| case.ticket == ticket) {
            case.outcome.get_or_insert((level(now - case.submitted), started));
        }
    }

    fn study(&mut self, now: f64, place: usize) {
        let Case { signs, submitted, outcome, .. } = &self.cases[place];
        let (level, started) = outcome.unwrap_or_else(|| (level(now - submitted), false));
        // A burst of like jobs shares one fate, and so teaches less than its number suggests.
        let weight = (1.0 + signs.twins as f32 / 4.0).powf(-0.3);
        let gradient =
            |terms: &_| Mixture::new(terms, signs.worst).gradient(level, started).map(|slope| weight * slope);
        self.network.study(&signs.inputs, signs.guess, gradient);
        self.studied += 1;
        if self.studied.is_multiple_of(BATCH) {
            self.network.step();
        }
    }
}
