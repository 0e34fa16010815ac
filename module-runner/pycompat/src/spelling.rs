//! Finds the name that a misspelling stands for.

/// The candidate closest to `name`, if it is close enough to be a slip of the hand.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let name = name.to_lowercase();
    let tolerance = (name.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(name.len()) <= tolerance * 4)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// The candidate that `name` is with one key wrong, missing, doubled or swapped. For where a wrong guess would do harm.
///
/// Names that differ in a digit, as `eth0` and `eth1` do, are mostly both meant.
pub fn slip_of<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let letters = |text: &str| text.replace(|character: char| character.is_ascii_digit(), "");
    candidates.into_iter().filter(|_| name.len() >= 5).find(|other| {
        let other = other.as_ref();
        other.len().abs_diff(name.len()) <= 1
            && strsim::osa_distance(name, other) == 1
            && letters(name) != letters(other)
    })
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn only_a_near_name_is_offered() {
        assert_eq!(nearest("cpoy", ["command", "copy"]), Some("copy"));
        assert_eq!(nearest("banana", ["command", "copy"]), None);
    }
}
