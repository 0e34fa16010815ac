//! Python's integers and floats.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};

use crate::operator::Operator;

/// Far beyond the 4,300 digits that Python agrees to print.
const INTEGER_BITS: u64 = 1 << 16;

pub fn is_number(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_))
}

pub fn as_big(value: &Value) -> Option<BigInt> {
    match value {
        Value::BigInt(number) => Some((**number).clone()),
        _ => as_small(value).map(BigInt::from),
    }
}

fn as_small(value: &Value) -> Option<i128> {
    match value {
        Value::Bool(flag) => Some(i128::from(*flag)),
        Value::Int(number) => Some(*number),
        _ => None,
    }
}

/// Any number, and never a string.
pub fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(flag) => Some(f64::from(u8::from(*flag))),
        _ if is_number(value) => value.to_float(),
        _ => None,
    }
}

/// Python's `int()` of a float.
pub fn truncate(number: f64) -> Result<Value> {
    let name = if number.is_nan() { "NaN" } else { "infinity" };
    BigInt::from_f64(number.trunc())
        .map(Value::from)
        .ok_or_else(|| Diagnostic::new(format!("cannot convert float {name} to integer")))
}

/// Underscores may stand only between digits.
fn without_underscores(text: &str, is_digit: impl Fn(&u8) -> bool) -> Option<String> {
    let between_digits = |(index, _): (usize, &str)| {
        text.as_bytes()[..index].last().is_some_and(&is_digit) && text.as_bytes().get(index + 1).is_some_and(&is_digit)
    };
    text.match_indices('_').all(between_digits).then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`. Base 0 takes the base from the prefix.
pub fn parse_int(text: &str, base: u32) -> Option<Value> {
    let text = text.trim().to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().filter(|(_, radix)| base == 0 || base == *radix);
    let (digits, radix) = match prefixes
        .into_iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
    {
        Some((digits, radix)) => (digits.strip_prefix('_').unwrap_or(digits), radix),
        None if base == 0 && unsigned.starts_with('0') && unsigned.contains(|c| c != '0' && c != '_') => return None,
        None => (unsigned, if base == 0 { 10 } else { base }),
    };
    let digits = without_underscores(digits, u8::is_ascii_alphanumeric)?;
    if !(2..=36).contains(&radix)
        || digits.len() as u64 > INTEGER_BITS / 4
        || !digits.chars().all(|digit| digit.is_digit(radix))
    {
        return None;
    }
    let number = BigInt::parse_bytes(digits.as_bytes(), radix)?;
    Some(if text.starts_with('-') { -number } else { number }.into())
}

/// Python's `float(text)`.
pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim(), u8::is_ascii_digit)?.parse().ok()
}

/// `None` unless both are numbers.
pub fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Option<Result<Value>> {
    if let Some(result) = as_small(left).zip(as_small(right)).and_then(|(left, right)| small(operator, left, right)) {
        return Some(Ok(Value::Int(result)));
    }
    let (left_float, right_float) = (as_float(left)?, as_float(right)?);
    Some(match (as_big(left), as_big(right)) {
        (Some(_), Some(right)) if operator == Operator::Divide && right.is_zero() => {
            Err(Diagnostic::new("division by zero"))
        }
        (Some(left), Some(right))
            if operator != Operator::Divide && !(operator == Operator::Power && right.is_negative()) =>
        {
            big(operator, left, right)
        }
        _ => float(operator, left_float, right_float).map(Value::Float),
    })
}

fn small(operator: Operator, left: i128, right: i128) -> Option<i128> {
    match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::FloorDivide if right > 0 => Some(left.div_euclid(right)),
        Operator::Remainder if right > 0 => Some(left.rem_euclid(right)),
        _ => None,
    }
}

pub fn check_bits(bits: u64) -> Result<()> {
    if bits <= INTEGER_BITS {
        return Ok(());
    }
    Err(Diagnostic::new(format!("the result exceeds the limit of {INTEGER_BITS} bits for an integer")))
}

fn big(operator: Operator, left: BigInt, right: BigInt) -> Result<Value> {
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Power if left.bits() <= 1 && !right.is_zero() => {
            if right.is_even() {
                left.abs()
            } else {
                left
            }
        }
        Operator::Power => {
            let exponent = right.to_u32().unwrap_or(u32::MAX);
            check_bits(left.bits().saturating_sub(1) * u64::from(exponent))?;
            left.pow(exponent)
        }
        Operator::Remainder if right.is_zero() => return Err(Diagnostic::new("integer modulo by zero")),
        Operator::Remainder => left.mod_floor(&right),
        _ if right.is_zero() => return Err(Diagnostic::new("integer division or modulo by zero")),
        Operator::Divide | Operator::FloorDivide => left.div_floor(&right),
    };
    check_bits(result.bits())?;
    Ok(result.into())
}

fn float(operator: Operator, left: f64, right: f64) -> Result<f64> {
    let refuse = |message: &str| Err(Diagnostic::new(message));
    let remainder = || match left % right {
        0.0 => 0.0_f64.copysign(right),
        remainder if (remainder < 0.0) != (right < 0.0) => remainder + right,
        remainder => remainder,
    };
    match operator {
        Operator::Add => Ok(left + right),
        Operator::Subtract => Ok(left - right),
        Operator::Multiply => Ok(left * right),
        Operator::Divide if right == 0.0 => refuse("float division by zero"),
        Operator::FloorDivide if right == 0.0 => refuse("float floor division by zero"),
        Operator::Remainder if right == 0.0 => refuse("float modulo by zero"),
        Operator::Divide => Ok(left / right),
        Operator::FloorDivide => Ok(((left - remainder()) / right).round()),
        Operator::Remainder => Ok(remainder()),
        Operator::Power => match left.powf(right) {
            _ if left == 0.0 && right < 0.0 => refuse("0.0 cannot be raised to a negative power"),
            power if power.is_finite() || !left.is_finite() || !right.is_finite() => Ok(power),
            power if power.is_nan() => refuse("a negative number has no real power with a fractional exponent"),
            _ => refuse("Numerical result out of range"),
        },
    }
}

/// Python's `round()` of a float: exact, with ties to the even digit.
pub fn round_float(number: f64, digits: i64) -> f64 {
    match digits {
        _ if !number.is_finite() => number,
        0..=340 => format!("{number:.*}", digits as usize).parse().unwrap_or(number),
        341.. => number,
        ..-308 => 0.0 * number,
        _ => {
            let scale = 10_f64.powi(-digits as i32);
            (number / scale).round_ties_even() * scale
        }
    }
}

pub fn round_int(number: BigInt, digits: i64) -> BigInt {
    if digits >= 0 {
        return number;
    }
    let scale = BigInt::from(10).pow(digits.unsigned_abs().min(INTEGER_BITS) as u32);
    let (quotient, remainder) = number.div_mod_floor(&scale);
    let rounds_up = (remainder * BigInt::from(2)).cmp(&scale).then(quotient.is_odd().cmp(&false)).is_gt();
    (quotient + BigInt::from(u8::from(rounds_up))) * scale
}
