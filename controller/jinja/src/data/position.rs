//! Indexes and slices as Python reads them: a negative number counts from the end.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

/// A place in a sequence of that length. Negative keys count from the end.
pub fn position(key: &Value, length: usize) -> Option<usize> {
    let key = match key {
        Value::Int(number) => *number,
        Value::Bool(flag) => i128::from(*flag),
        _ => return None,
    };
    usize::try_from(if key < 0 { key + length as i128 } else { key }).ok().filter(|index| *index < length)
}

/// The positions that `[start:stop:step]` picks from a sequence of that length.
pub fn slice_positions(length: usize, [start, stop, step]: [Option<i64>; 3]) -> Result<impl Iterator<Item = usize>> {
    let (length, step) = (length as i128, i128::from(step.unwrap_or(1)));
    if step == 0 {
        return Err(Diagnostic::new("slice step cannot be zero"));
    }
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let place = |bound: i64| (i128::from(bound) + if bound < 0 { length } else { 0 }).clamp(low, high);
    let start = start.map_or(if step > 0 { low } else { high }, place);
    let stop = stop.map_or(if step > 0 { high } else { low }, place);
    let count = ((stop - start + step - step.signum()) / step).max(0);
    Ok((0..count).map(move |turn| (start + turn * step) as usize))
}
