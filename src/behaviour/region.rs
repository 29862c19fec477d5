//! Simple conditions on a point, for saying where something holds.

use super::Feature;

/// Beyond this many distinct values, only some of a column's are tried.
const MOST_VALUES: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    column: usize,
    test: Test,
    negated: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Is(Feature),
    AtMost(f64),
}

impl Condition {
    /// Conditions that divide these points. Their opposites are left out.
    pub fn candidates<'a>(points: impl Iterator<Item = &'a [Feature]> + Clone, columns: usize) -> Vec<Condition> {
        let mut conditions = Vec::new();
        for column in 0..columns {
            let features = points.clone().map(|point| Feature::at(point, column));
            let mut numbers: Vec<f64> = features.clone().filter_map(Feature::number).collect();
            numbers.sort_by(f64::total_cmp);
            numbers.dedup();
            let mut values: Vec<Feature> = Vec::new();
            for feature in features.filter(|feature| feature.number().is_none() || numbers.len() <= MOST_VALUES) {
                if values.len() < 2 * MOST_VALUES && !values.contains(feature) {
                    values.push(feature.clone());
                }
            }
            // With two values, equality says it all.
            let cuts = if numbers.len() > 2 { &numbers[..numbers.len() - 1] } else { &[] };
            let cuts = cuts.iter().step_by(cuts.len() / MOST_VALUES + 1).copied().map(Test::AtMost);
            let tests = values.into_iter().map(Test::Is).chain(cuts);
            conditions.extend(tests.map(|test| Condition { column, test, negated: false }));
        }
        conditions
    }

    pub fn holds(&self, point: &[Feature]) -> bool {
        let feature = Feature::at(point, self.column);
        self.negated
            != match &self.test {
                Test::Is(value) => feature == value,
                Test::AtMost(limit) => feature.number().is_some_and(|number| number <= *limit),
            }
    }

    pub fn opposite(&self) -> Condition {
        Condition { negated: !self.negated, ..self.clone() }
    }

    pub fn words(&self, columns: &[String]) -> String {
        let name = &columns[self.column];
        match &self.test {
            Test::Is(value) => format!("{name} {} {value}", if self.negated { "is not" } else { "is" }),
            Test::AtMost(limit) => {
                format!("{name} {} {}", if self.negated { ">" } else { "<=" }, Feature::Number(*limit))
            }
        }
    }
}
