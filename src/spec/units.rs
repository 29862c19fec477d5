//! Counts, durations, sizes and shares as people type them. An error says what was expected.

use bytesize::ByteSize;

pub fn count(text: &str) -> Result<u32, &'static str> {
    let whole = |number: &f64| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number);
    text.trim().parse().ok().filter(whole).map(|number| number as u32).ok_or("a whole number, 0 or more")
}

pub fn positive(text: &str) -> Result<u32, &'static str> {
    count(text).ok().filter(|&count| count > 0).ok_or("a whole number, 1 or more")
}

pub fn boolean(text: &str) -> Result<bool, &'static str> {
    text.to_ascii_lowercase().parse().map_err(|_| "`true` or `false`")
}

/// In seconds.
pub fn duration(text: &str) -> Result<f64, &'static str> {
    const CENTURY: f64 = 100.0 * 365.25 * 86400.0;
    // In lower case, so that `30M` is minutes and not months.
    let text = text.trim().to_lowercase();
    if text.matches(':').count() == 1 {
        return Err("hours, minutes and seconds, as in 1:30:00, or units, as in 1h30m (two parts could mean either)");
    }
    let seconds = text.parse().ok().or_else(|| slurm_duration(&text));
    let seconds = seconds.or_else(|| Some(humantime::parse_duration(&text).ok()?.as_secs_f64()));
    seconds.filter(|&seconds| seconds > 0.0 && seconds <= CENTURY).ok_or("a duration such as 90s, 1.5h or 1:30:00")
}

/// In seconds, as Slurm prints it.
pub fn slurm_duration(text: &str) -> Option<f64> {
    clock(text, |part| part.parse::<u32>().ok().map(f64::from))
}

/// Seconds, from Slurm's `[[days-]hours:]minutes:seconds`, each part of which is read by `number`.
pub fn clock(text: &str, number: fn(&str) -> Option<f64>) -> Option<f64> {
    let (days, time) = text.split_once('-').map_or((None, text), |(days, time)| (Some(days), time));
    let parts = time.split(':').count();
    let seconds = time.split(':').try_fold(0.0, |sum, part| Some(60.0 * sum + number(part)?))?;
    let total = seconds + 86_400.0 * days.map_or(Some(0.0), number)?;
    (parts == 3 || (parts == 2 && days.is_none())).then_some(total)
}

/// An amount of memory, in bytes.
pub fn memory(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "a size with its unit, such as 512MiB or 4GB";
    let text = text.trim();
    // No program fits in a megabyte, so a smaller bare number is one whose unit was left out.
    let bare = text.parse::<f64>().ok().map(|bytes| if bytes >= 1e6 { bytes.ceil() as u64 } else { 0 });
    // A lone letter is binary, as for Slurm and Docker.
    let unit = if text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']) { "iB" } else { "" };
    let bytes = bare.or_else(|| Some(format!("{text}{unit}").parse::<ByteSize>().ok()?.as_u64()));
    bytes.filter(|bytes| (1..=1 << 60).contains(bytes)).ok_or(EXPECTED)
}

/// From 0 to 1.
pub fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("a share from 0% to 100%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for text in ["5400", "5400s", "90m", "90M", "90 min", "1.5h", "1h30m", "1 hour 30 minutes", "01:30:00"] {
            assert_eq!(duration(text), Ok(5400.0), "{text}");
        }
        assert_eq!((duration("2-00:00:01"), duration("250ms"), duration("0.5")), (Ok(172801.0), Ok(0.25), Ok(0.5)));
        for text in ["1:30", "0", "-5", "inf", "nan", "1e300", "soon", "1,5h", ""] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for text in ["1.5GiB", "1.5 gib", "1.5G", "1536m", "1536Mi", "1610612736"] {
            assert_eq!(memory(text), Ok(3 << 29), "{text}");
        }
        assert_eq!((memory("2GB"), memory("2e9")), (Ok(2_000_000_000), Ok(2_000_000_000)));
        for text in ["4000", "0GB", "-1G", "lots", "nan", "inf", "1,5GB", "G"] {
            assert!(memory(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_share_is_a_percentage_or_a_fraction() {
        assert_eq!([share("25%"), share("25 %"), share("0.25")], [Ok(0.25); 3]);
        assert!(share("25").is_err());
    }
}
