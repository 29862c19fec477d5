//! Resources and their faults as they are described on the command line: `25x8,slow=6,crash=1h+10m`.

use std::str::FromStr;

use super::Host;
use crate::spec::units;

const KEYS: [&str; 11] =
    ["name", "memory", "gpus", "slow", "degrade", "load", "hang", "black-hole", "crash", "cut", "link"];
const MOST_HOSTS: u32 = 100_000;
const MOST_CORES: u32 = 1 << 20;

/// Some like resources.
#[derive(Clone, Debug, PartialEq)]
pub struct HostGroup {
    pub count: u32,
    /// What `requires` sees as their name.
    pub name: Option<String>,
    pub host: Host,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HostError {
    #[error("expected {expected}, found `{found}`")]
    Value { expected: &'static str, found: String },
    #[error("unknown key `{0}`; the keys are {keys}", keys = KEYS.join(", "))]
    Key(String),
    #[error("at most {MOST_HOSTS} resources of {MOST_CORES} cores can be simulated")]
    TooLarge,
}

fn read<T>(text: &str, reader: impl Fn(&str) -> Result<T, &'static str>) -> Result<T, HostError> {
    reader(text.trim()).map_err(|expected| HostError::Value { expected, found: text.into() })
}

fn moment(text: &str) -> Result<f64, &'static str> {
    if text == "0" { Ok(0.0) } else { units::duration(text) }
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|factor| (0.001..=1e6).contains(factor)).ok_or("a factor from 0.001 to 1000000")
}

fn change(text: &str) -> Result<(f64, f64), HostError> {
    let expected = HostError::Value { expected: "FACTOR@TIME, as in 10@30m", found: text.into() };
    let (by, at) = text.split_once('@').ok_or(expected)?;
    Ok((read(at, moment)?, read(by, factor)?))
}

fn outage(text: &str) -> Result<(f64, f64), HostError> {
    Ok(match text.split_once('+') {
        Some((at, seconds)) => (read(at, moment)?, read(seconds, units::duration)?),
        None => (read(text, moment)?, f64::INFINITY),
    })
}

impl FromStr for HostGroup {
    type Err = HostError;

    fn from_str(text: &str) -> Result<HostGroup, HostError> {
        let mut parts = text.split(',');
        let size = parts.next().unwrap_or_default();
        let (count, cores) = size.split_once(['x', 'X']).unwrap_or(("1", size));
        let whole = |text: &str| units::positive(text).map_err(|_| "CORES or COUNTxCORES, as in 200 or 25x8");
        let (count, cores) = (read(count, whole)?, read(cores, whole)?);
        if count > MOST_HOSTS || cores > MOST_CORES {
            return Err(HostError::TooLarge);
        }
        let (mut name, mut host) = (None, Host::with_cores(cores));
        for part in parts {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            match key.trim() {
                "name" => name = Some(value.to_owned()),
                "memory" => host.capacity.memory = read(value, units::memory)?,
                "gpus" => host.capacity.gpus = read(value, units::count)?,
                "slow" => host.slowness = read(value, factor)?,
                "hang" => host.turn = Some((read(value, moment)?, f64::INFINITY)),
                "black-hole" => host.black_hole = Some(read(value, moment)?),
                "degrade" => host.turn = Some(change(value)?),
                "load" => host.load = Some(change(value)?),
                "crash" => host.crash = Some(outage(value)?),
                "cut" => host.silence = Some(outage(value)?),
                "link" => host.bandwidth = Some(read(value.trim_end_matches("/s"), units::memory)? as f64),
                key => return Err(HostError::Key(key.into())),
            }
        }
        Ok(HostGroup { count, name, host })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_a_size_and_its_faults() {
        assert_eq!("200".parse(), Ok(HostGroup { count: 1, name: None, host: Host::with_cores(200) }));
        let HostGroup { count, host, .. } = "25x8, slow=1.5,degrade=10@30m,black-hole=0,crash=1h+10m".parse().unwrap();
        assert_eq!((count, host.capacity.cores, host.slowness), (25, 8, 1.5));
        assert_eq!((host.turn, host.black_hole, host.crash), (Some((1800.0, 10.0)), Some(0.0), Some((3600.0, 600.0))));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, words) in
            [("0x4", "COUNTxCORES"), ("4,slw=2", "`slw`"), ("4,slow=nan", "factor"), ("4,degrade=3", "@")]
        {
            assert!(text.parse::<HostGroup>().unwrap_err().to_string().contains(words), "{text}");
        }
    }
}
