//! A parameter's values in order and in a bounded number of bins, and the spread of a measure in each bin.

use super::dataset::{ABSENT, Parameter};
use super::parts::text;
use super::scale::{Scale, Unit};

/// A parameter as an axis.
pub struct Ordered<'a> {
    pub parameter: &'a Parameter,
    /// By level, if each is a different number.
    pub numbers: Option<Vec<f64>>,
    /// The levels: numbers ascending, and anything else as in the spec.
    order: Vec<usize>,
}

pub struct Bins {
    pub labels: Vec<String>,
    /// The level in the middle of each.
    pub middles: Vec<usize>,
    /// By row.
    pub codes: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub count: usize,
    /// The least, the three quartiles, and the greatest.
    pub quartiles: [f64; 5],
}

impl Spread {
    pub fn median(&self) -> f64 {
        self.quartiles[2]
    }
}

impl<'a> Ordered<'a> {
    pub fn new(parameter: &'a Parameter) -> Ordered<'a> {
        let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
        let numbers: Option<Vec<f64>> = parameter.levels.iter().map(|text| number(text)).collect();
        let mut order: Vec<usize> = (0..parameter.levels.len()).collect();
        numbers.iter().for_each(|numbers| order.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b])));
        // `1.10` and `1.1` are two tasks, and must not share a place.
        let numbers = numbers.filter(|numbers| order.windows(2).all(|pair| numbers[pair[0]] < numbers[pair[1]]));
        Ordered { parameter, numbers, order }
    }

    /// Logarithmic where that spreads the values more evenly.
    pub fn scale(&self) -> Option<Scale> {
        let numbers = self.numbers.as_ref()?;
        let [low, middle, high] =
            [0, (self.order.len() - 1) / 2, self.order.len() - 1].map(|rank| numbers[self.order[rank]]);
        let even = ((self.order.len() - 1) / 2) as f64 / (self.order.len() - 1) as f64;
        let unit = if numbers.iter().all(|number| number.fract() == 0.0) { Unit::Count } else { Unit::Plain };
        let [linear, log] = [false, high >= 4.0 * low].map(|is_log| Scale::new(low, high, is_log, unit));
        let unevenness = |scale: Scale| (scale.place(middle) - even).abs();
        Some(if unevenness(log) < unevenness(linear) { log } else { linear }.padded())
    }

    /// A bin for each value if there are at most `most`, or else `otherwise` bins of neighbours.
    pub fn bins(&self, most: usize, otherwise: usize) -> Bins {
        let (levels, scale) = (self.order.len(), self.scale());
        let count = if levels <= most { levels } else { otherwise.clamp(2, most) };
        let spelled = |level: usize| match (&self.numbers, scale, &self.parameter.levels[level]) {
            (Some(numbers), Some(scale), typed) if typed.len() > 8 && count < levels => scale.words(numbers[level]),
            (.., typed) if typed.is_empty() => "\"\"".into(),
            (.., typed) => text(typed, 40).into_owned(),
        };
        let (mut labels, mut middles, mut bin_of) = (Vec::new(), Vec::new(), vec![0; levels]);
        for bin in 0..count {
            let members = &self.order[bin * levels / count..(bin + 1) * levels / count];
            members.iter().for_each(|&level| bin_of[level] = bin as u32);
            middles.push(members[members.len() / 2]);
            labels.push(match *members {
                [first, .., last] => format!("{} to {}", spelled(first), spelled(last)),
                _ => spelled(members[0]),
            });
        }
        let codes = self.parameter.codes.iter().map(|&level| bin_of.get(level as usize).copied().unwrap_or(ABSENT));
        Bins { labels, middles, codes: codes.collect() }
    }
}

/// By bin, given each row's bin and value. Rows in no bin, or with no value, are left out.
pub fn spreads(bins: usize, codes: impl Iterator<Item = u32>, values: &[f64]) -> Vec<Option<Spread>> {
    let mut members = vec![Vec::new(); bins];
    for (code, &value) in codes.zip(values).filter(|(_, value)| !value.is_nan()) {
        members.get_mut(code as usize).into_iter().for_each(|members| members.push(value));
    }
    members.iter_mut().map(|members| spread(members)).collect()
}

/// Quartiles that fall between two values are interpolated.
fn spread(values: &mut [f64]) -> Option<Spread> {
    let (last, mut settled) = (values.len().checked_sub(1)?, 0);
    let quartiles = [0, 1, 2, 3, 4].map(|quarter| {
        let (rank, part) = (last * quarter / 4, (last * quarter % 4) as f64 / 4.0);
        let (_, &mut value, above) = values[settled..].select_nth_unstable_by(rank - settled, f64::total_cmp);
        settled = rank;
        if part == 0.0 { value } else { value * (1.0 - part) + above.iter().copied().fold(f64::MAX, f64::min) * part }
    });
    Some(Spread { count: last + 1, quartiles })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameter<T: ToString>(values: impl IntoIterator<Item = T>) -> Parameter {
        let mut parameter = Parameter::default();
        values.into_iter().for_each(|value| parameter.add(&Some(value.to_string().into())));
        parameter
    }

    #[test]
    fn each_bin_gets_the_quartiles_of_its_own_numbers() {
        let found = spreads(3, [0, 0, 2, 0, ABSENT, 0, 0].into_iter(), &[4.0, 1.0, 7.0, f64::NAN, 99.0, 3.0, 2.0]);
        let spread = |count, quartiles| Some(Spread { count, quartiles });
        assert_eq!(found, [spread(4, [1.0, 1.75, 2.5, 3.25, 4.0]), None, spread(1, [7.0; 5])]);
    }

    #[test]
    fn numbers_are_sorted_and_keep_their_spelling() {
        let bins = Ordered::new(&parameter(["10", "1e-3", "2", "10"])).bins(8, 8);
        assert_eq!((bins.labels, bins.codes), (vec!["1e-3".into(), "2".into(), "10".into()], vec![2, 0, 1, 2]));
        assert!(Ordered::new(&parameter(["1.1", "1.10"])).scale().is_none());
        assert_eq!(Ordered::new(&parameter(1..=100)).bins(8, 2).labels, ["1 to 50", "51 to 100"]);
    }

    #[test]
    fn only_geometric_values_get_a_logarithmic_axis() {
        let is_log = |values: &[u32]| Ordered::new(&parameter(values)).scale().unwrap().is_log;
        assert!(is_log(&[64, 128, 256, 512]) && !is_log(&[1, 2, 3, 4, 5, 6, 7, 8, 9]) && !is_log(&[0, 1, 10, 100]));
    }
}
