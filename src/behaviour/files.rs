//! Which files a step reads, how much of them, and how.

use std::collections::VecDeque;

use super::Description;
use super::Feature;
use super::activity::DESIGN;
use super::surface::{Observation, Surface};
use crate::facts::{Access, FileUse};

const MOST_PATTERNS: usize = 12;
/// Smaller files outside the spec's folder are an interpreter's or the system's, caught open by chance.
const SMALLEST_FOREIGN: u64 = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Files {
    pub habits: Vec<Habit>,
}

/// The latest readings of the files that match one pattern.
#[derive(Clone, Debug)]
pub struct Habit {
    pub pattern: String,
    pub readings: VecDeque<Reading>,
}

#[derive(Clone, Debug)]
pub struct Reading {
    /// Of the logarithm of one more than the bytes read.
    pub observation: Observation,
    pub size: u64,
    pub access: Access,
}

impl Files {
    /// Learns from a finished run, of which `observation` gives the key and the point.
    pub fn learn(&mut self, observation: &Observation, files: &[FileUse], columns: &[String]) {
        let telling = |file: &&FileUse| !file.path.starts_with('/') || file.size >= SMALLEST_FOREIGN;
        for file in files.iter().filter(telling).take(4 * MOST_PATTERNS) {
            let pattern = pattern(&file.path, &observation.point, columns);
            let index = self.habits.iter().position(|habit| habit.pattern == pattern).unwrap_or_else(|| {
                if self.habits.len() == MOST_PATTERNS {
                    let rarest = (0..MOST_PATTERNS).min_by_key(|&index| self.habits[index].readings.len());
                    self.habits.remove(rarest.unwrap_or(0));
                }
                self.habits.push(Habit { pattern, readings: VecDeque::new() });
                self.habits.len() - 1
            });
            let readings = &mut self.habits[index].readings;
            let (mut read, mut size) = (file.read as f64, file.size);
            if let Some(sibling) = readings.pop_back_if(|reading| reading.observation.key == observation.key) {
                (read, size) = (read + sibling.observation.value.exp_m1(), size.saturating_add(sibling.size));
            } else if readings.len() == DESIGN.capacity {
                readings.pop_front();
            }
            let observation = Observation { value: read.ln_1p(), ..observation.clone() };
            readings.push_back(Reading { observation, size, access: file.access });
        }
    }
}

impl Description {
    /// Whether the step mostly reads this file repeatedly or at random, so that a near copy pays.
    pub fn rereads(&self, path: &str, point: &[Feature]) -> bool {
        let pattern = pattern(path, point, &self.columns);
        self.files.habits.iter().any(|habit| habit.pattern == pattern && habit.is_rereading())
    }

    pub fn rereads_any(&self) -> bool {
        self.files.habits.iter().any(Habit::is_rereading)
    }
}

impl Habit {
    fn is_rereading(&self) -> bool {
        2 * self.readings.iter().filter(|reading| reading.access != Access::Sequential).count() > self.readings.len()
    }

    /// The amount read as a function of the parameters. No decision needs it, so it is fitted only when asked for.
    pub fn surface(&self, columns: usize) -> Surface {
        let mut surface = Surface::new(columns, DESIGN);
        for (coming, reading) in (0..self.readings.len()).rev().zip(&self.readings) {
            surface.learn(reading.observation.clone(), coming);
        }
        surface
    }
}

/// Makes the paths of one file at different points equal: a text value becomes its placeholder, digits a star.
fn pattern(path: &str, point: &[Feature], columns: &[String]) -> String {
    let mut pattern = String::new();
    let mut rest = path;
    while let Some(next) = rest.chars().next() {
        let at_boundary = !path[..path.len() - rest.len()].ends_with(char::is_alphanumeric);
        let value = point.iter().zip(columns).find_map(|(feature, name)| match feature {
            Feature::Text(text) if at_boundary && !text.is_empty() => Some((
                name,
                rest.strip_prefix(text.as_str()).filter(|after| !after.starts_with(char::is_alphanumeric))?,
            )),
            _ => None,
        });
        rest = if let Some((name, after)) = value {
            pattern += &format!("{{{{{name}}}}}");
            after
        } else if next.is_ascii_digit() {
            pattern.push('*');
            rest.trim_start_matches(|c: char| c.is_ascii_digit())
        } else {
            pattern.push(next);
            &rest[next.len_utf8()..]
        };
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_generalised_over_values_and_numbers() {
        let (point, columns) = ([Feature::of("a"), Feature::of("64")], ["set".into(), "n".into()]);
        assert_eq!(pattern("data/a/mesh_64.dat", &point, &columns), "data/{{set}}/mesh_*.dat");
    }
}
