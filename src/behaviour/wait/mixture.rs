//! What a wait may turn out to be: a mixture of logistic distributions over its logarithm.

pub const PARTS: usize = 4;
/// For each part in turn: its odds, its centre and its spread, all as logarithms.
pub const TERMS: usize = 3 * PARTS;
/// Differences well below this many seconds hardly count.
const GRAIN: f64 = 20.0;
const NARROWEST: f32 = 0.04;
/// The chance that a wait has nothing to do with what was learned.
const SURPRISE: f32 = 0.01;
/// Several years.
const HIGHEST: f32 = 16.0;

/// Seconds on the scale on which waits are learned.
pub fn level(seconds: f64) -> f32 {
    ((seconds.max(0.0) / GRAIN) as f32).ln_1p().min(HIGHEST)
}

pub fn seconds(level: f32) -> f64 {
    f64::from(level.clamp(0.0, HIGHEST).exp_m1()) * GRAIN
}

#[derive(Clone, Copy, Debug)]
struct Part {
    weight: f32,
    centre: f32,
    spread: f32,
}

impl Part {
    fn survival(&self, level: f32) -> f32 {
        1.0 / (1.0 + ((level - self.centre) / self.spread).min(60.0).exp())
    }

    fn density(&self, survival: f32) -> f32 {
        survival * (1.0 - survival) / self.spread
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mixture {
    parts: [Part; PARTS],
    surprise: Part,
}

impl Mixture {
    /// `worst` is the level about which a surprise would lie.
    pub fn new(terms: &[f32; TERMS], worst: f32) -> Mixture {
        let likeliest = terms.iter().step_by(3).copied().fold(f32::MIN, f32::max);
        let mut parts: [Part; PARTS] = std::array::from_fn(|part| Part {
            weight: (terms[3 * part] - likeliest).exp(),
            centre: terms[3 * part + 1],
            spread: NARROWEST + terms[3 * part + 2].min(1.0).exp(),
        });
        let total: f32 = parts.iter().map(|part| part.weight).sum();
        parts.iter_mut().for_each(|part| part.weight *= (1.0 - SURPRISE) / total);
        Mixture { parts, surprise: Part { weight: SURPRISE, centre: worst, spread: 1.0 } }
    }

    /// The chance of waiting beyond this level.
    pub fn survival(&self, level: f32) -> f32 {
        self.parts.iter().chain([&self.surprise]).map(|part| part.weight * part.survival(level)).sum()
    }

    /// The level that is exceeded with this chance.
    pub fn exceeded(&self, chance: f32) -> f32 {
        let (mut low, mut high) = (0.0, HIGHEST);
        for _ in 0..13 {
            let middle = 0.5 * (low + high);
            *if self.survival(middle) > chance { &mut low } else { &mut high } = middle;
        }
        high
    }

    /// How each term should move to make a wait likelier: one of exactly this level if the job has `started`, else
    /// any longer one. Jobs that still wait must count, or a queue that has jammed would look quick.
    pub fn gradient(&self, level: f32, started: bool) -> [f32; TERMS] {
        let likelihood =
            |part: &Part, survival: f32| part.weight * if started { part.density(survival) } else { survival };
        let survivals = self.parts.map(|part| part.survival(level));
        let expected: f32 = self.parts.iter().zip(survivals).map(|(part, survival)| likelihood(part, survival)).sum();
        let total = expected + likelihood(&self.surprise, self.surprise.survival(level)) + 1e-12;
        let mut gradient = [0.0; TERMS];
        for ((part, survival), slopes) in self.parts.iter().zip(survivals).zip(gradient.chunks_exact_mut(3)) {
            let share = likelihood(part, survival) / total;
            let pull = if started { 1.0 - 2.0 * survival } else { 1.0 - survival };
            let distance = (level - part.centre) / part.spread;
            slopes[0] = share - part.weight / (1.0 - SURPRISE) * expected / total;
            // Without the floor, the narrow parts would drown what the wide ones have to teach.
            slopes[1] = share * pull / part.spread.max(0.8);
            slopes[2] = share * (pull * distance - f32::from(started)).min(4.0) * (1.0 - NARROWEST / part.spread);
        }
        gradient
    }
}
