//! Arithmetic on numbers of up to 18 digits: the common case of a filter, and several times faster than `eval`.
//! Every `None` leaves the answer to `eval`.

use std::cmp::Ordering;

use super::Scope;
use super::number::POWERS_OF_TEN;
use super::tree::{Kind, Node, Operator};

/// `digits` times ten to the `exponent`.
#[derive(Clone, Copy)]
pub struct Small {
    pub digits: i64,
    pub exponent: i32,
}

impl Small {
    #[inline]
    pub fn of<S: Scope + ?Sized>(node: &Node, scope: &S) -> Option<Self> {
        match &node.kind {
            Kind::Literal(value) => value.small(),
            Kind::Name(slot, _) => scope.value(*slot)?.small(),
            Kind::Arithmetic(operator, operands) => Self::computed(*operator, operands, scope),
            _ => None,
        }
    }

    #[inline]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        self.aligned(other).map(|(a, b, _)| a.cmp(&b))
    }

    fn computed<S: Scope + ?Sized>(operator: Operator, operands: &[Node; 2], scope: &S) -> Option<Self> {
        let (left, right) = (Self::of(&operands[0], scope)?, Self::of(&operands[1], scope)?);
        let (digits, exponent) = match operator {
            Operator::Multiply => (left.digits.checked_mul(right.digits)?, left.exponent.checked_add(right.exponent)?),
            Operator::Power if right.exponent == 0 => {
                let times = u8::try_from(right.digits).ok()?;
                (left.digits.checked_pow(times.into())?, left.exponent.checked_mul(times.into())?)
            }
            _ => match (operator, left.aligned(right)?) {
                (Operator::Add, (a, b, exponent)) => (a.checked_add(b)?, exponent),
                (Operator::Subtract, (a, b, exponent)) => (a.checked_sub(b)?, exponent),
                (Operator::FloorDivide, (a, b @ 1.., _)) => (a.div_euclid(b), 0),
                (Operator::Remainder, (a, b @ 1.., exponent)) => (a.rem_euclid(b), exponent),
                _ => return None,
            },
        };
        Some(Self { digits, exponent })
    }

    #[inline]
    fn aligned(self, other: Self) -> Option<(i64, i64, i32)> {
        let factor = || i64::try_from(*POWERS_OF_TEN.get(self.exponent.abs_diff(other.exponent) as usize)?).ok();
        Some(match self.exponent.cmp(&other.exponent) {
            Ordering::Equal => (self.digits, other.digits, self.exponent),
            Ordering::Greater => (self.digits.checked_mul(factor()?)?, other.digits, other.exponent),
            Ordering::Less => (self.digits, other.digits.checked_mul(factor()?)?, self.exponent),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::expr::{Expr, Names, Value};

    #[test]
    fn the_fast_path_agrees_with_the_general_one() {
        let (names, mut random) = (Names::new(["a", "b", "c"], 3), fastrand::Rng::with_seed(1));
        for operator in ["+", "-", "*", "//", "%", "**"] {
            // A call always takes the general path.
            let text = |wrap: &str| format!("{wrap}(a {operator} b) < c or {wrap}(a {operator} b) == c");
            let [fast, general] = ["", "float"].map(|wrap| Expr::parse(&text(wrap), &names).unwrap());
            for _ in 0..5000 {
                let point =
                    [(); 3].map(|()| Some(Value::new(&format!("{}e{}", random.i32(-12..12), random.i32(-2..2)))));
                assert_eq!(fast.holds(&point[..]).ok(), general.holds(&point[..]).ok(), "{operator} {point:?}");
            }
        }
    }
}
