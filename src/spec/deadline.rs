//! `policy.deadline` as people type it: a duration, a time of day, or a date with a time.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::units;

const EXPECTED: &str = "a duration (6h), a time of day (18:00), a date with a time (2030-01-31 18:00) or `none`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deadline {
    /// In seconds.
    After(f64),
    /// The next time that the clock shows this.
    Next(Time),
    /// In Unix seconds.
    At(f64),
}

impl Deadline {
    pub(super) fn read(text: &str) -> Result<Option<Deadline>, &'static str> {
        Deadline::read_in(text.trim(), TimeZone::system())
    }

    fn read_in(text: &str, zone: TimeZone) -> Result<Option<Deadline>, &'static str> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(None);
        }
        if let Ok(local) = text.parse::<DateTime>().map(Some).or_else(|_| text.parse::<Timestamp>().map(|_| None))
            && text.contains('-')
        {
            if !text.contains(':') {
                return Err("a time after the date, as in 2030-01-31 18:00");
            }
            let moment = match text.contains('[') {
                true => text.parse::<ZonedDateTime>().ok().map(|zoned| zoned.timestamp()),
                false => text.parse().ok().or_else(|| zone.to_timestamp(local?).ok()),
            };
            return moment.map(|moment| Some(Deadline::At(unix(moment)))).ok_or(EXPECTED);
        }
        let clock = text.to_ascii_uppercase().replace(' ', "");
        let time = |format| Time::strptime(format, &clock).ok();
        if time("%H:%M:%S").is_some() {
            return Err("a time of day as in 18:00, or a duration as in 18h (three parts could mean either)");
        }
        match ["%H:%M", "%I:%M%p", "%I%p"].into_iter().find_map(time) {
            Some(time) => Ok(Some(Deadline::Next(time))),
            None => units::duration(text).map(|seconds| Some(Deadline::After(seconds))).map_err(|_| EXPECTED),
        }
    }

    /// When it falls, if it is given at `now`. Both are Unix seconds.
    pub fn due(self, now: f64) -> f64 {
        self.due_in(now, TimeZone::system())
    }

    fn due_in(self, now: f64, zone: TimeZone) -> f64 {
        let next = |time| {
            let today = zone.to_datetime(Timestamp::from_second(now as i64).ok()?).date();
            let moments = [today, today.tomorrow().ok()?].map(|day| zone.to_timestamp(day.to_datetime(time)));
            moments.into_iter().flatten().map(unix).find(|&moment| moment > now)
        };
        match self {
            Deadline::After(seconds) => now + seconds,
            Deadline::Next(time) => next(time).unwrap_or(now),
            Deadline::At(moment) => moment,
        }
    }
}

fn unix(moment: Timestamp) -> f64 {
    moment.as_millisecond() as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hours from noon on the day before the clocks of central Europe go forward.
    fn hours(text: &str) -> Result<f64, &'static str> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let noon = unix("2030-03-30T12:00+01:00".parse().unwrap());
        Ok((Deadline::read_in(text, zone.clone())?.unwrap().due_in(noon, zone) - noon) / 3600.0)
    }

    #[test]
    fn every_way_to_say_six_in_the_evening_agrees() {
        let dated = ["2030-03-30 18:00", "2030-03-30T18:00:00", "2030-03-30T17:00Z", "2030-03-30 12:00-05:00"];
        for text in ["6h", "360 min", "21600", "0-06:00:00", "18:00", "6pm", "6:00 PM"].into_iter().chain(dated) {
            assert_eq!(hours(text), Ok(6.0), "{text}");
        }
    }

    #[test]
    fn a_time_that_has_passed_today_is_tomorrows_by_the_wall_clock() {
        assert_eq!([hours("9:00"), hours("12:00"), hours("12am")], [Ok(20.0), Ok(23.0), Ok(12.0)]);
    }

    #[test]
    fn what_could_mean_two_things_or_nothing_is_refused() {
        assert!(hours("06:00:00").unwrap_err().contains("either"));
        assert!(hours("2030-03-31").unwrap_err().contains("a time after the date"));
        assert_eq!(hours("48:00:00"), Ok(48.0));
        for text in ["25:00", "18:60", "13pm", "2030-02-30 10:00", "2030-03-30 18:00[No/Where]", "soon", "0", ""] {
            assert_eq!(hours(text), Err(EXPECTED), "{text}");
        }
    }
}
