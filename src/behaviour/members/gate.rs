//! Which member a point's runs belong to: a shallow decision tree that divides only on strong evidence.

use crate::behaviour::Feature;
use crate::behaviour::region::Condition;

const DEPTH: usize = 3;
/// The log odds that a division must gain, beyond those owed to the number tried.
const EVIDENCE: f64 = 2.0;

/// A run's point and the index of its member.
pub type Case<'a> = (&'a [Feature], usize);

/// The leaves cover every point between them.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub leaves: Vec<Leaf>,
}

#[derive(Clone, Debug)]
pub struct Leaf {
    pub conditions: Vec<Condition>,
    /// By member.
    pub shares: Vec<f64>,
}

impl Gate {
    pub fn new(cases: &[Case], members: usize, columns: usize) -> Gate {
        let overall: Vec<f64> =
            count(cases.iter(), members).iter().map(|count| count / cases.len().max(1) as f64).collect();
        let is_mixed = overall.iter().filter(|&&share| share > 0.0).count() > 1;
        let candidates = Condition::candidates(cases.iter().map(|case| case.0), if is_mixed { columns } else { 0 });
        let mut leaves = Vec::new();
        let mut open = vec![(Vec::new(), cases.to_vec())];
        while let Some((conditions, cases)) = open.pop() {
            let counts = count(cases.iter(), members);
            match (conditions.len() < DEPTH).then(|| divide(&cases, &counts, &candidates)).flatten() {
                Some(condition) => open.extend([condition.opposite(), condition.clone()].map(|side| {
                    let inside = cases.iter().filter(|case| side.holds(case.0)).copied().collect();
                    ([conditions.as_slice(), &[side]].concat(), inside)
                })),
                None => {
                    let share = |(count, overall): (&f64, &f64)| (count + overall) / (cases.len() + 1) as f64;
                    leaves.push(Leaf { conditions, shares: counts.iter().zip(&overall).map(share).collect() });
                }
            }
        }
        Gate { leaves }
    }

    /// By member.
    pub fn shares(&self, point: &[Feature]) -> &[f64] {
        let leaf = self.leaves.iter().find(|leaf| leaf.conditions.iter().all(|condition| condition.holds(point)));
        leaf.map_or(&[], |leaf| &leaf.shares)
    }
}

fn divide<'a>(cases: &[Case], counts: &[f64], candidates: &'a [Condition]) -> Option<&'a Condition> {
    let gain = |condition: &'a Condition| {
        let inside = count(cases.iter().filter(|case| condition.holds(case.0)), counts.len());
        let outside: Vec<f64> = counts.iter().zip(&inside).map(|(all, inside)| all - inside).collect();
        (evidence(&inside) + evidence(&outside), condition)
    };
    let (best, condition) = candidates.iter().rev().map(gain).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best > evidence(counts) + EVIDENCE + (candidates.len() as f64).ln()).then_some(condition)
}

fn count<'a>(cases: impl Iterator<Item = &'a Case<'a>>, members: usize) -> Vec<f64> {
    let mut counts = vec![0.0; members];
    cases.for_each(|case| counts[case.1] += 1.0);
    counts
}

/// The log probability of these counts under a Dirichlet prior that is worth one run.
fn evidence(counts: &[f64]) -> f64 {
    let prior = 1.0 / counts.len() as f64;
    let each =
        counts.iter().filter(|&&count| count > 0.0).map(|count| libm::lgamma(count + prior) - libm::lgamma(prior));
    each.sum::<f64>() - libm::lgamma(counts.iter().sum::<f64>() + 1.0)
}
