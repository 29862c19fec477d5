//! The inverse of a covariance matrix, kept up to date in quadratic time as observations come, change and go.

/// Holds `K⁻¹` and `K⁻¹ y`.
#[derive(Clone, Debug, Default)]
pub struct Precision {
    /// The lower triangle, row after row.
    cells: Vec<f64>,
    weights: Vec<f64>,
}

impl Precision {
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Up to and including the diagonal.
    pub fn row(&self, index: usize) -> &[f64] {
        &self.cells[start(index)..start(index + 1)]
    }

    pub fn diagonal(&self, index: usize) -> f64 {
        self.cells[start(index + 1) - 1]
    }

    /// The mean of a value that has these covariances with the observations, and the variance that they explain.
    pub fn explain(&self, covariances: &[f64]) -> (f64, f64) {
        let term = |(index, &own): (usize, &f64)| {
            own * (2.0 * dot(&self.row(index)[..index], &covariances[..index]) + self.diagonal(index) * own)
        };
        (dot(&self.weights, covariances), covariances.iter().enumerate().map(term).sum())
    }

    /// Adds an observation of a value with prior `variance`, measured with `noise`.
    pub fn push(&mut self, covariances: &[f64], variance: f64, noise: f64, value: f64) {
        let mut solved = vec![0.0; covariances.len()];
        for (index, &own) in covariances.iter().enumerate() {
            let row = self.row(index);
            add_scaled(&mut solved[..index], row, own);
            solved[index] = dot(row, &covariances[..=index]);
        }
        let unexplained = (variance - dot(&solved, covariances)).max(0.0) + noise;
        let weight = (value - dot(&self.weights, covariances)) / unexplained;
        self.add_outer(&solved, 1.0 / unexplained);
        add_scaled(&mut self.weights, &solved, -weight);
        self.cells.extend(solved.iter().map(|cell| -cell / unexplained));
        self.cells.push(1.0 / unexplained);
        self.weights.push(weight);
    }

    /// Adds to one observation's noise and to its value.
    pub fn adjust(&mut self, index: usize, noise: f64, value: f64) {
        let column = self.column(index);
        add_scaled(&mut self.weights, &column, value);
        self.discount(index, &column, noise / (1.0 + noise * column[index]));
    }

    pub fn remove(&mut self, index: usize) {
        let column = self.column(index);
        self.discount(index, &column, 1.0 / column[index]);
        for row in index + 1..self.weights.len() {
            let (from, to) = (start(row), start(row - 1));
            self.cells.copy_within(from..from + index, to);
            self.cells.copy_within(from + index + 1..=from + row, to + index);
        }
        self.weights.remove(index);
        self.cells.truncate(start(self.weights.len()));
    }

    fn discount(&mut self, index: usize, column: &[f64], factor: f64) {
        let weight = self.weights[index];
        add_scaled(&mut self.weights, column, -factor * weight);
        self.add_outer(column, -factor);
    }

    fn column(&self, index: usize) -> Vec<f64> {
        let below = (index + 1..self.weights.len()).map(|row| self.cells[start(row) + index]);
        self.row(index).iter().copied().chain(below).collect()
    }

    fn add_outer(&mut self, vector: &[f64], factor: f64) {
        for (index, &own) in vector.iter().enumerate() {
            add_scaled(&mut self.cells[start(index)..start(index + 1)], vector, factor * own);
        }
    }
}

fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

fn add_scaled(target: &mut [f64], source: &[f64], factor: f64) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// Of slices of one length. Separate sums let the compiler use vector instructions.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.iter().sum::<f64>() + left_rest.iter().zip(right_rest).map(|(left, right)| left * right).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From (place, noise, value).
    fn built(observations: &[(f64, f64, f64)]) -> Precision {
        let mut precision = Precision::default();
        for (index, &(place, noise, value)) in observations.iter().enumerate() {
            let covariances: Vec<f64> = observations[..index].iter().map(|o| (-(o.0 - place).abs()).exp()).collect();
            precision.push(&covariances, 1.0, noise, value);
        }
        precision
    }

    #[test]
    fn edits_give_what_building_afresh_gives() {
        let mut observations: Vec<_> =
            (0..20).map(|i| (f64::from(i * 7 % 20) / 9.0, 0.01, f64::from(i).sin())).collect();
        let mut edited = built(&observations);
        edited.adjust(3, 0.5, -2.0);
        observations[3].1 += 0.5;
        observations[3].2 -= 2.0;
        for index in [19, 7, 0] {
            edited.remove(index);
            observations.remove(index);
        }
        let fresh = built(&observations);
        assert_eq!(edited.cells.len(), fresh.cells.len());
        let pairs = edited.cells.iter().zip(&fresh.cells).chain(edited.weights.iter().zip(&fresh.weights));
        pairs.for_each(|(edited, fresh)| assert!((edited - fresh).abs() < 1e-8, "{edited} {fresh}"));
    }
}
