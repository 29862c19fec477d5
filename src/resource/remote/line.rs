//! The one connection to a host, which is made again whenever it breaks.

use std::io::ErrorKind;
use std::mem;
use std::pin::Pin;
use std::time::{Duration, Instant};

use super::carrier::Carrier;
use super::dial::{Address, Unreachable};
use crate::resource::wire::{FromSteward, ToSteward, Wire};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest pauses between tries: while attempts are out on the host, and otherwise.
const LONGEST_PAUSES: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(120));
/// A connection that lasted this long was sound, so the pauses start short again.
const SOUND: Duration = Duration::from_secs(10);

type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub struct Line {
    address: Option<Address>,
    state: State,
    pause: Duration,
}

enum State {
    Dialling(Pending<Result<(Carrier, Wire), Unreachable>>),
    Open {
        carrier: Carrier,
        wire: Box<Wire>,
        since: Instant,
    },
    /// Its carrier is being asked why.
    Breaking(Pending<String>),
    Dead,
}

pub enum Event {
    Opened,
    Heard(Vec<FromSteward>),
    /// Nothing more happens until [`Line::redial`].
    Failed(String),
}

impl Line {
    /// One that leads nowhere.
    pub fn dead() -> Line {
        Line { address: None, state: State::Dead, pause: FIRST_PAUSE }
    }

    pub fn new(address: Address) -> Line {
        let mut line = Line { address: Some(address), ..Line::dead() };
        line.dial_after(Duration::ZERO);
        line
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open { .. })
    }

    pub fn is_to_elder(&self) -> bool {
        matches!(&self.state, State::Open { wire, .. } if wire.is_elder)
    }

    /// It is dropped unless the line is open.
    pub fn post(&mut self, message: &ToSteward) {
        if let State::Open { wire, .. } = &mut self.state {
            wire.post(message);
        }
    }

    /// Drops the connection, if there is one, and makes another after a pause.
    pub fn redial(&mut self, is_urgent: bool) {
        self.hang_up();
        let pause = self.pause.min(if is_urgent { LONGEST_PAUSES.0 } else { LONGEST_PAUSES.1 });
        self.pause = 2 * pause;
        // Hosts that were cut off together should not all knock at their jump host together.
        self.dial_after(pause.mul_f64(0.5 + fastrand::f64() / 2.0));
    }

    /// Cuts short a pause.
    pub fn hurry(&mut self) {
        if !self.is_open() && self.pause > 4 * FIRST_PAUSE {
            self.pause = FIRST_PAUSE;
            self.dial_after(Duration::ZERO);
        }
    }

    pub fn hang_up(&mut self) -> Option<Carrier> {
        let State::Open { carrier, since, .. } = mem::replace(&mut self.state, State::Dead) else { return None };
        if since.elapsed() > SOUND {
            self.pause = FIRST_PAUSE;
        }
        Some(carrier)
    }

    fn dial_after(&mut self, pause: Duration) {
        let Some(address) = self.address.clone() else { return };
        self.state = State::Dialling(Box::pin(async move {
            tokio::time::sleep(pause).await;
            address.dial().await
        }));
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        loop {
            let why = match &mut self.state {
                State::Dialling(dial) => match dial.await {
                    Ok((carrier, wire)) => {
                        self.state = State::Open { carrier, wire: Box::new(wire), since: Instant::now() };
                        return Event::Opened;
                    }
                    Err(error) => error.to_string(),
                },
                State::Open { wire, .. } => match wire.exchange().await {
                    Ok(messages) => return Event::Heard(messages),
                    Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                        if let Some(carrier) = self.hang_up() {
                            self.state = State::Breaking(Box::pin(carrier.last_words()));
                        }
                        continue;
                    }
                    Err(error) => format!("the connection failed: {error}"),
                },
                State::Breaking(last_words) => last_words.await,
                State::Dead => std::future::pending().await,
            };
            self.hang_up();
            return Event::Failed(why);
        }
    }
}
