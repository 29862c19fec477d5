//! A small neural network that turns the state of a queue into corrections to a first guess.

use super::mixture::TERMS;
use super::signs::SIGNS;

const HIDDEN: usize = 32;
const RATE: f32 = 0.002;
/// Draws the weights toward zero, and so the prediction toward the first guess.
const DECAY: f32 = 0.1;
const SETTLING: f32 = 0.1;

/// A row of weights for each input.
#[derive(Clone)]
struct Layer<const IN: usize, const OUT: usize> {
    weights: Vec<[f32; OUT]>,
    gradient: Vec<[f32; OUT]>,
    /// The running mean square of the gradient, by which each step is scaled.
    energy: Vec<[f32; OUT]>,
    /// A running mean of the weights, which predicts better than their latest values do.
    settled: Vec<[f32; OUT]>,
}

impl<const IN: usize, const OUT: usize> Layer<IN, OUT> {
    fn new(mut weight: impl FnMut() -> f32) -> Self {
        let weights: Vec<_> = (0..IN).map(|_| std::array::from_fn(|_| weight())).collect();
        let (gradient, energy) = (vec![[0.0; OUT]; IN], vec![[1.0; OUT]; IN]);
        Layer { settled: weights.clone(), weights, gradient, energy }
    }

    fn blame(&mut self, inputs: &[f32; IN], slopes: &[f32; OUT]) {
        for (row, &input) in self.gradient.iter_mut().zip(inputs) {
            add(row, input, slopes);
        }
    }

    fn step(&mut self) {
        let weights = self.weights.as_flattened_mut().iter_mut().zip(self.settled.as_flattened_mut());
        let slopes = self.gradient.as_flattened_mut().iter_mut().zip(self.energy.as_flattened_mut());
        for ((weight, settled), (slope, energy)) in weights.zip(slopes) {
            // The small constants also keep unused weights from becoming subnormal, which is slow.
            *energy += 0.01 * (*slope * *slope + 1e-4 - *energy);
            *weight += RATE * ((*slope + 1e-12) / energy.sqrt() - DECAY * *weight);
            *settled += SETTLING * (*weight - *settled);
            *slope = 0.0;
        }
    }
}

fn add<const N: usize>(sum: &mut [f32; N], factor: f32, row: &[f32; N]) {
    for index in 0..N {
        sum[index] += factor * row[index];
    }
}

fn apply<const OUT: usize>(rows: &[[f32; OUT]], inputs: &[f32], mut sum: [f32; OUT]) -> [f32; OUT] {
    for (row, &input) in rows.iter().zip(inputs) {
        add(&mut sum, input, row);
    }
    sum
}

fn hidden(rows: &[[f32; HIDDEN]], signs: &[f32; SIGNS]) -> [f32; HIDDEN] {
    let mut units = apply(rows, signs, [0.0; HIDDEN]).map(|sum| sum.max(0.0));
    units[0] = 1.0;
    units
}

#[derive(Clone)]
pub struct Network {
    first: Layer<SIGNS, HIDDEN>,
    second: Layer<HIDDEN, TERMS>,
}

impl Network {
    /// Corrects nothing until it has learned.
    pub fn new(random: &mut fastrand::Rng) -> Network {
        Network { first: Layer::new(|| 0.2 * (random.f32() - 0.5)), second: Layer::new(|| 0.0) }
    }

    pub fn correct(&self, signs: &[f32; SIGNS], guess: [f32; TERMS]) -> [f32; TERMS] {
        apply(&self.second.settled, &hidden(&self.first.settled, signs), guess)
    }

    /// Notes, for the next step, how to move the corrected terms along their `gradient`.
    pub fn study(
        &mut self,
        signs: &[f32; SIGNS],
        guess: [f32; TERMS],
        gradient: impl FnOnce(&[f32; TERMS]) -> [f32; TERMS],
    ) {
        let units = hidden(&self.first.weights, signs);
        let slopes = gradient(&apply(&self.second.weights, &units, guess));
        let mut back = [0.0; HIDDEN];
        for unit in (1..HIDDEN).filter(|&unit| units[unit] > 0.0) {
            back[unit] = self.second.weights[unit].iter().zip(slopes).map(|(weight, slope)| weight * slope).sum();
        }
        self.second.blame(&units, &slopes);
        self.first.blame(signs, &back);
    }

    pub fn step(&mut self) {
        self.first.step();
        self.second.step();
    }
}
