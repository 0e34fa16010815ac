//! Lists and mappings that share their structure, beside plain ones that are copied at each step.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{LONG, List, Map, Text, Value};

/// Few enough to repeat, and of each kind that a summary tells apart.
fn item() -> impl Strategy<Value = Value> {
    prop_oneof![
        20 => (0..200).prop_map(Value::from),
        5 => (0..200).prop_map(|number: i32| Value::from_iter([number.to_string()])),
        1 => Just(Value::Omit),
        1 => Just(Text::authored("{{ x }}", None).into()),
        1 => Just(Text::from("secret").with_vault_mark(true).into()),
    ]
}

fn key() -> impl Strategy<Value = Value> {
    prop_oneof![
        (0..100).prop_map(Value::from),
        (0..100).prop_map(|number: i32| format!("key{number}").into()),
        prop::sample::select(vec!["groups".into(), "inventory_hostname".into(), true.into()]),
    ]
}

/// Mostly the latest version, so that long chains arise as well as branches.
fn version<T: Clone>(versions: &[T], choice: Option<Index>) -> T {
    versions[choice.map_or(versions.len() - 1, |choice| choice.index(versions.len()))].clone()
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_version_of_a_list_keeps_its_items(
        steps in prop::collection::vec(
            (prop::option::weighted(0.2, any::<Index>()), prop::collection::vec(item(), 0..3), 0..8, item()),
            60,
        ),
    ) {
        let start: Vec<Value> = (0..LONG - 3).map(Value::from).collect();
        let mut versions = vec![(List::from(start.clone()), start)];
        for (choice, more, way, wanted) in steps {
            let (mut list, plain) = version(&versions, choice);
            versions.push(match way {
                0 => (List::from(more.clone()).joined(&list), [more, plain].concat()),
                1 if more.is_empty() && plain.len() < 500 => (list.joined(&list), [&plain[..], &plain].concat()),
                2 if more.len() == 1 => {
                    list.change(|items| items.extend(more.clone()));
                    (list, [plain, more].concat())
                }
                _ => (list.joined(&more.clone().into()), [plain, more].concat()),
            });
            for (list, plain) in &versions {
 prop_assert!(way != 3 || !list.is_long_set() || plain.iter().collect::<HashSet<_>>().len() == plain.len());
                prop_assert!(list.indexed_contains(&wanted).is_none_or(|found| found == plain.contains(&wanted)));
            }
        }
        for (list, plain) in versions {
            prop_assert_eq!((list.len(), &list[..]), (plain.len(), &plain[..]));
            prop_assert_eq!(list.summary(), Value::from(plain).summary());
        }
    }

    #[test]
    fn every_version_of_a_mapping_keeps_its_entries(
        steps in prop::collection::vec(
            (prop::option::weighted(0.2, any::<Index>()), prop::collection::vec((key(), item()), 0..12), key()),
            40,
        ),
    ) {
        let start: Vec<(Value, Value)> = (0..LONG - 3).map(|number| (number.into(), number.into())).collect();
        let mut versions = vec![(Map::from_iter(start.clone()), start)];
        for (choice, changes, removed) in steps {
            let (map, mut plain) = version(&versions, choice);
            let mut map = map.updated(&changes.iter().cloned().collect());
            for (key, value) in changes.iter().cloned() {
                match plain.iter_mut().find(|(other, _)| *other == key) {
                    Some((_, old)) => *old = value,
                    None => plain.push((key, value)),
                }
            }
            if changes.is_empty() {
                map.remove_by_value(&removed);
                plain.retain(|(key, _)| *key != removed);
            }
            versions.push((map, plain));
        }
        for (map, plain) in versions {
            prop_assert!(map.iter().eq(plain.iter().map(|(key, value)| (key, value))));
            for (key, value) in &plain {
                prop_assert_eq!(key.as_str().map_or_else(|| map.get_by_value(key), |name| map.get(name)), Some(value));
            }
            if let Some((old, changes)) = map.halves() {
                prop_assert!(old.summary().is_finished() && old.updated(changes).iter().eq(&map));
            }
            prop_assert_eq!(map.summary(), Map::from_iter(plain).summary());
        }
    }
}

#[test]
fn a_list_that_grows_by_turns_is_seldom_copied() {
    let (mut list, mut copies) = (List::from(vec![Value::None; 1000]), 0);
    for _ in 0..9000 {
        let longer = list.joined(&vec![Value::None].into());
        copies += usize::from(longer.as_ptr() != list.as_ptr());
        list = longer;
    }
    assert!(copies < 20, "{copies}");
}
