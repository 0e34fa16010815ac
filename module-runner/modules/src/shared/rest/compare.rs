//! Whether a resource has the attributes that a task asks for. What the task does not name never counts.

use sdk::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lists {
    InOrder,
    AnyOrder,
}

/// The names of the wanted attributes that `actual` lacks or has otherwise.
pub fn differences<'w>(wanted: &'w JsonMap, actual: &JsonMap, lists: Lists) -> Vec<&'w str> {
    let differs = |(name, value): &(&String, &Json)| !holds(value, actual.get(*name).unwrap_or(&Json::Null), lists);
    wanted.iter().filter(differs).map(|(name, _)| name.as_str()).collect()
}

fn holds(wanted: &Json, actual: &Json, lists: Lists) -> bool {
    match (wanted, actual) {
        // Many APIs leave out what is empty.
        (Json::Object(wanted), Json::Null) => differences(wanted, &JsonMap::new(), lists).is_empty(),
        (Json::Array(wanted), Json::Null) => wanted.is_empty(),
        (Json::Object(wanted), Json::Object(actual)) if wanted.is_empty() => actual.is_empty(),
        (Json::Object(wanted), Json::Object(actual)) => differences(wanted, actual, lists).is_empty(),
        (Json::Array(wanted), Json::Array(actual)) if wanted.len() != actual.len() => false,
        (Json::Array(wanted), Json::Array(actual)) if lists == Lists::InOrder => {
            wanted.iter().zip(actual).all(|(wanted, actual)| holds(wanted, actual, lists))
        }
        (Json::Array(wanted), Json::Array(actual)) => {
            let mut owners = vec![None; actual.len()];
            (0..wanted.len()).all(|index| pair(index, wanted, actual, &mut owners, &mut vec![false; actual.len()]))
        }
        (Json::Number(one), Json::Number(other)) if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        _ => wanted == actual,
    }
}

/// Matches a wanted item to an actual one that no other has. An earlier, less specific item may be moved to another
/// match to free one.
fn pair(index: usize, wanted: &[Json], actual: &[Json], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    for taken in [false, true] {
        for (candidate, item) in actual.iter().enumerate() {
            if owners[candidate].is_some() == taken && !tried[candidate] && holds(&wanted[index], item, Lists::AnyOrder)
            {
                tried[candidate] = true;
                if owners[candidate].is_none_or(|owner| pair(owner, wanted, actual, owners, tried)) {
                    owners[candidate] = Some(index);
                    return true;
                }
            }
        }
    }
    false
}

/// `base` with `changes` laid over it, at every depth. An empty map, like any value that is no map, replaces.
pub fn merged(base: &JsonMap, changes: &JsonMap) -> JsonMap {
    let mut result = base.clone();
    for (name, change) in changes {
        let value = match (base.get(name), change) {
            (Some(Json::Object(old)), Json::Object(new)) if !new.is_empty() => merged(old, new).into(),
            _ => change.clone(),
        };
        result.insert(name.clone(), value);
    }
    result
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_wanted_counts() {
        for (wanted, actual, expected) in [
            (json!({"a": {"b": 1}}), json!({"a": {"b": 1.0, "c": 2}, "d": 3}), true),
            (json!({"a": {"b": 1}}), json!({"a": {"b": 2}}), false),
            (json!({"a": {"b": 1}}), json!({}), false),
            (json!({"a": null, "b": [], "c": {}}), json!({}), true),
            (json!({"a": {}}), json!({"a": {"b": 1}}), false),
            (json!({"a": false}), json!({}), false),
            (json!("1"), json!(1), false),
            (json!(9007199254740993_u64), json!(9007199254740992_u64), false),
            (json!([1, 1]), json!([1, 2]), false),
            (json!([1]), json!([1, 2]), false),
            (json!([{"a": 1}, {"a": 1, "b": 2}]), json!([{"a": 1, "b": 2}, {"a": 1, "b": 3}]), true),
        ] {
            assert_eq!(holds(&wanted, &actual, Lists::AnyOrder), expected, "{wanted} in {actual}");
        }
        assert!(!holds(&json!([1, 2]), &json!([2, 1]), Lists::InOrder));
    }
}
