//! Python's equality, hashing and ordering: `1 == 1.0 == True`, and unlike types have no order.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use chrono::NaiveDateTime;

use super::{DateTime, Value};

impl DateTime {
    /// The time in UTC, or the wall-clock time if the zone is unknown.
    pub fn instant(&self) -> NaiveDateTime {
        self.offset.and_then(|offset| self.local.checked_sub_offset(offset)).unwrap_or(self.local)
    }
}

impl Value {
    fn as_whole_number(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some(i128::from(*flag)),
            Self::Int(number) => Some(*number),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => Some(*number as i128),
            _ => None,
        }
    }

    fn compare_numbers(&self, other: &Self) -> Option<Ordering> {
        if let (Some(left), Some(right)) = (self.as_whole_number(), other.as_whole_number()) {
            return Some(left.cmp(&right));
        }
        let as_float = |value: &Self| match value {
            Self::Float(_) | Self::BigInt(_) => value.to_float(),
            _ => value.as_whole_number().map(|number| number as f64),
        };
        as_float(self)?.partial_cmp(&as_float(other)?)
    }

    /// `None` where Python's `<` raises a `TypeError`, and for NaN.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Str(left), Self::Str(right)) => Some(left.as_str().cmp(right)),
            (Self::Bytes(left), Self::Bytes(right)) => Some(left.cmp(right)),
            (Self::BigInt(left), Self::BigInt(right)) => Some(left.cmp(right)),
            (Self::BigInt(big), Self::Int(small)) => Some((**big).cmp(&(*small).into())),
            (Self::Int(_), Self::BigInt(_)) => other.compare(self).map(Ordering::reverse),
            (Self::Date(left), Self::Date(right)) => Some(left.cmp(right)),
            (Self::DateTime(left), Self::DateTime(right)) => {
                (left.offset.is_some() == right.offset.is_some()).then(|| left.instant().cmp(&right.instant()))
            }
            (Self::List(left), Self::List(right)) | (Self::Tuple(left), Self::Tuple(right)) => {
                match left.iter().zip(right.iter()).find(|(left, right)| left != right) {
                    Some((left, right)) => left.compare(right),
                    None => Some(left.len().cmp(&right.len())),
                }
            }
            _ => self.compare_numbers(other),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) | (Self::Omit, Self::Omit) => true,
            (Self::Str(left), Self::Str(right)) => left.as_str() == right.as_str(),
            (Self::List(left), Self::List(right)) | (Self::Tuple(left), Self::Tuple(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Vaulted(left), Self::Vaulted(right)) => left.ciphertext() == right.ciphertext(),
            (Self::Object(left), Self::Object(right)) => Arc::ptr_eq(left, right),
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

// NaN and undefined values differ from themselves. As keys they are merely never found, as in Python.
impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Str(text) => text.as_str().hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::List(items) | Self::Tuple(items) => items.hash(state),
            // Equal maps may differ in order, so their entries are combined without regard to it.
            Self::Map(map) => {
                let hasher = foldhash::fast::FixedState::default();
                map.iter().fold(0, |sum, entry| sum ^ std::hash::BuildHasher::hash_one(&hasher, entry)).hash(state);
            }
            Self::BigInt(_) => self.to_float().map(f64::to_bits).unwrap_or_default().hash(state),
            Self::Date(date) => date.hash(state),
            Self::DateTime(time) => time.instant().hash(state),
            Self::Float(number) if self.as_whole_number().is_none() => number.to_bits().hash(state),
            _ => self.as_whole_number().hash(state),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::value::{Map, Value};

    #[test]
    fn equal_numbers_are_one_key() {
        let map = Map::new().with(1, "int").with(true, "bool").with(1.0, "float").with("1", "text");
        assert_eq!(Value::Map(map).repr(), "{1: 'float', '1': 'text'}");
    }

    #[test]
    fn unlike_types_have_no_order() {
        assert_eq!(Value::from("1").compare(&Value::from(1)), None);
        assert!(Value::from_iter([1, 2]).compare(&Value::from_iter([1, 2, 0])).unwrap().is_lt());
    }
}
