//! From a point's index to its place along each axis, in a product from which some combinations are left out.
//!
//! An axis is *tied* if a condition depends on it, and *free* otherwise. Only the kept combinations of tied axes are
//! stored, so a filter on two axes of a billion-point grid costs what those two axes cost.

use std::ops::Range;

pub struct Selection {
    levels: Vec<Level>,
    /// The kept combinations in ascending order, each packed into `width` words.
    kept: Vec<u32>,
    width: usize,
    /// The product of the free axes' lengths, saturating.
    free: u64,
}

#[derive(Clone, Copy)]
enum Level {
    Free { len: u32 },
    Tied(Field),
}

/// Where a tied axis's place lies within a packed combination.
#[derive(Clone, Copy)]
struct Field {
    word: usize,
    shift: u32,
    mask: u32,
}

impl Selection {
    /// Takes each axis's length and whether it is tied, slowest first. Nothing is kept yet.
    pub fn new(axes: impl IntoIterator<Item = (u32, bool)>) -> Selection {
        let (mut levels, mut free, mut word, mut shift) = (Vec::new(), 1u64, 0, 0);
        for (len, tied) in axes {
            if tied && len > 1 {
                let bits = u32::BITS - (len - 1).leading_zeros();
                if shift + bits > u32::BITS {
                    (word, shift) = (word + 1, 0);
                }
                levels.push(Level::Tied(Field { word, shift, mask: u32::MAX >> (u32::BITS - bits) }));
                shift += bits;
            } else {
                levels.push(Level::Free { len });
                free = free.saturating_mul(len.into());
            }
        }
        Selection { levels, kept: Vec::new(), width: word + 1, free }
    }

    /// Keeps a combination, which must come after those kept so far. The places along free axes are ignored.
    pub fn keep(&mut self, places: &[u32]) {
        let start = self.kept.len();
        self.kept.resize(start + self.width, 0);
        for (level, place) in self.levels.iter().zip(places) {
            if let Level::Tied(field) = level {
                self.kept[start + field.word] |= place << field.shift;
            }
        }
    }

    /// The number of points, saturating.
    pub fn points(&self) -> u64 {
        self.free.saturating_mul(self.combinations() as u64)
    }

    fn combinations(&self) -> usize {
        self.kept.len() / self.width
    }

    fn place(&self, combination: usize, field: Field) -> u32 {
        self.kept[combination * self.width + field.word] >> field.shift & field.mask
    }

    /// The places of the point with this index, the last axis being fastest.
    pub fn locate(&self, mut index: u32, places: &mut [u32]) {
        // The combinations that agree with the places found so far. Each stands for `free` points.
        let (mut agreeing, mut free) = (0..self.combinations(), self.free as u32);
        for (level, place) in self.levels.iter().zip(places) {
            match *level {
                Level::Free { len } => {
                    free /= len;
                    let each = agreeing.len() as u32 * free;
                    (*place, index) = (index / each, index % each);
                }
                Level::Tied(field) => {
                    let within = agreeing.start + (index / free) as usize;
                    *place = self.place(within, field);
                    let start = match free {
                        1 => within,
                        _ => first(agreeing.start..within, |other| self.place(other, field) == *place),
                    };
                    let end = match free {
                        1 => within + 1,
                        _ => first(within..agreeing.end, |other| self.place(other, field) > *place),
                    };
                    index -= (start - agreeing.start) as u32 * free;
                    agreeing = start..end;
                }
            }
        }
    }

    /// How many points it takes to meet every combination of the `varied` axes that occurs.
    pub fn projections(&self, varied: &[bool]) -> u64 {
        let levels = || self.levels.iter().zip(varied).filter(|(_, varied)| **varied).map(|(level, _)| level);
        let tied = if levels().any(|level| matches!(level, Level::Tied(_))) { self.combinations() } else { 1 };
        let lengths = levels().map(|level| if let Level::Free { len } = level { u64::from(*len) } else { 1 });
        lengths.product::<u64>() * tied.min(self.combinations()) as u64
    }

    /// The places of one of those points.
    pub fn project(&self, varied: &[bool], mut index: u32, places: &mut [u32]) {
        for ((level, varied), place) in self.levels.iter().zip(varied).zip(&mut *places).rev() {
            if let Level::Free { len } = *level {
                (*place, index) = if *varied { (index % len, index / len) } else { (0, index) };
            }
        }
        for (level, place) in self.levels.iter().zip(places) {
            if let Level::Tied(field) = *level {
                *place = self.place(index as usize, field);
            }
        }
    }
}

/// The first of a range at which a test turns true for good, or the range's end.
fn first(mut range: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if test(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.start
}
