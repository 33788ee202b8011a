//! The arithmetic of `addf` and its kin, which is decimal: 0.1 and 0.2 make 0.3.

use crate::{Result, fail};

/// A quotient is rounded to this many decimals.
const QUOTIENT_DECIMALS: i32 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

pub(super) fn fold(first: f64, others: &[f64], operation: Operation) -> Result<f64> {
    if !first.is_finite() || others.iter().any(|other| !other.is_finite()) {
        fail!("infinity and NaN are no decimal numbers");
    }
    if operation == Operation::Divide && others.contains(&0.0) {
        fail!("division by zero");
    }
    let exact = || {
        let mut result = Decimal::of(first)?;
        for other in others {
            result = result.combine(Decimal::of(*other)?, operation)?;
        }
        format!("{}e{}", result.digits, result.exponent)
            .parse()
            .ok()
    };
    // Past 38 digits, floats are as good.
    let approximate = |result: f64, other: &f64| match operation {
        Operation::Add => result + other,
        Operation::Subtract => result - other,
        Operation::Multiply => result * other,
        Operation::Divide => result / other,
    };
    Ok(exact().unwrap_or_else(|| others.iter().fold(first, approximate)))
}

/// `digits` times ten to the `exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    fn of(number: f64) -> Option<Self> {
        let text = format!("{number:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let decimals = mantissa.split_once('.').map_or(0, |(_, it)| it.len());
        Some(Self {
            digits: mantissa.replace('.', "").parse().ok()?,
            exponent: exponent.parse::<i32>().ok()? - decimals as i32,
        })
    }

    /// Its digits when written with an exponent that is no larger than its own.
    fn digits_at(self, exponent: i32) -> Option<i128> {
        let shift = u32::try_from(self.exponent.checked_sub(exponent)?).ok()?;
        self.digits.checked_mul(10_i128.checked_pow(shift)?)
    }

    fn combine(self, other: Self, operation: Operation) -> Option<Self> {
        let mut exponent = self.exponent.min(other.exponent);
        let digits = match operation {
            Operation::Add => self
                .digits_at(exponent)?
                .checked_add(other.digits_at(exponent)?)?,
            Operation::Subtract => self
                .digits_at(exponent)?
                .checked_sub(other.digits_at(exponent)?)?,
            Operation::Multiply => {
                exponent = self.exponent.checked_add(other.exponent)?;
                self.digits.checked_mul(other.digits)?
            }
            Operation::Divide => {
                exponent = -QUOTIENT_DECIMALS;
                let common = (self.exponent + QUOTIENT_DECIMALS).min(other.exponent);
                let dividend = self.digits_at(common - QUOTIENT_DECIMALS)?;
                let divisor = other.digits_at(common)?;
                let rounds_away = (dividend % divisor).abs().checked_mul(2)? >= divisor.abs();
                dividend / divisor + i128::from(rounds_away) * dividend.signum() * divisor.signum()
            }
        };
        Some(Self { digits, exponent })
    }
}
