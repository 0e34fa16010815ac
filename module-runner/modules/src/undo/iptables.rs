//! Takes back a change to a table of iptables. Rules that others have added or removed since stay as they are.

use protocol::undo::Force;
use sdk::prelude::basename;
use sdk::undo::format::State;

use super::record::RecordedStep;
use super::turn::{Attempt, CHANGED, CUT_OFF, Turn};

pub fn subject(state: &State) -> String {
    format!("the {} table of {}", state.name, state.probe.first().map_or("", |program| basename(program)))
}

pub fn restore(turn: &mut Turn, step: &RecordedStep, index: usize) -> Attempt<bool> {
    let (state, before) = (&step.step.states[index], &step.step.readings[index]);
    let present = turn.present(step, index)?;
    let after = step.after.as_ref().and_then(|after| after.get(index));
    if present == *before {
        return Ok(false);
    }
    if present.0 != 0 || before.0 != 0 {
        return Err("its rules cannot be listed".into());
    }
    if after.is_none() && !turn.insists(step) {
        return Err(CUT_OFF.into());
    }
    let edits = edits(&before.1, &after.unwrap_or(&present).1, &present.1, turn.order.force != Force::Never)?;
    if edits.is_empty() {
        return Ok(false);
    }
    // All of it happens at once, or none.
    let program = state.reverse.first().map_or("", String::as_str);
    turn.run(&[program, "--noflush"], &format!("*{}\n{}\nCOMMIT\n", state.name, edits.join("\n"))).map(|()| true)
}

/// The lines of `iptables -S` with this verb, each as its chain and the rest.
fn lines<'t>(listing: &'t str, verb: &str) -> Vec<(&'t str, &'t str)> {
    let rests = listing.lines().filter_map(|line| line.strip_prefix(verb)?.strip_prefix(' '));
    rests.map(|rest| rest.split_once(' ').unwrap_or((rest, ""))).collect()
}

fn edits(before: &str, after: &str, present: &str, insists: bool) -> Attempt<Vec<String>> {
    let all = |verb| [before, after, present].map(|listing| lines(listing, verb));
    let (mut edits, [old_chains, new_chains, chains]) = (Vec::new(), all("-N"));
    let removed = old_chains.iter().filter(|it| !new_chains.contains(it) && !chains.contains(it));
    edits.extend(removed.map(|(chain, _)| format!("-N {chain}")));

    let [old_policies, new_policies, policies] = all("-P");
    for policy in old_policies.iter().filter(|it| !new_policies.contains(it) && !policies.contains(it)) {
        if !insists && !policies.iter().any(|it| it.0 == policy.0 && new_policies.contains(it)) {
            return Err(CHANGED.into());
        }
        edits.push(format!("-P {} {}", policy.0, policy.1));
    }

    let rules = all("-A");
    let names = std::collections::BTreeSet::from_iter(rules[..2].iter().flatten().map(|rule| rule.0));
    for chain in names {
        let [old, new, mut now] =
            rules.each_ref().map(|rules| Vec::from_iter(rules.iter().filter(|it| it.0 == chain).map(|it| it.1)));
        let same_start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let ends = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
        let same_end = ends.take_while(|(old, new)| old == new).count();
        let count = |rules: &[&str], rule: &str| rules.iter().filter(|it| **it == rule).count();
        let (added, removed) = (&new[same_start..new.len() - same_end], &old[same_start..old.len() - same_end]);
        for rule in added {
            if count(&now, rule) > count(&old, rule) - count(removed, rule)
                && let Some(at) = now.iter().position(|it| it == rule)
            {
                now.remove(at);
                edits.push(format!("-D {chain} {rule}"));
            }
        }
        // Each goes behind the nearest of its former predecessors that is still there.
        let mut at = old[..same_start]
            .iter()
            .rev()
            .find_map(|it| now.iter().rposition(|rule| rule == it))
            .map_or(0, |it| it + 1);
        for rule in removed {
            if count(&now, rule) < count(&old, rule) {
                now.insert(at, rule);
                at += 1;
                edits.push(format!("-I {chain} {at} {rule}"));
            }
        }
        if !now.is_empty() && new_chains.contains(&(chain, "")) && !old_chains.contains(&(chain, "")) {
            return Err(CHANGED.into());
        }
    }
    for (chain, _) in new_chains.iter().filter(|it| !old_chains.contains(it) && chains.contains(it)) {
        edits.extend(insists.then(|| format!("-F {chain}")));
        edits.push(format!("-X {chain}"));
    }
    Ok(edits)
}

#[cfg(test)]
mod tests {
    use super::edits;

    #[test]
    fn only_the_step_is_taken_back() {
        let plan = |before, after, present| edits(before, after, present, false).map_err(|it| it.0);
        assert_eq!(plan("-A I a\n", "-A I a\n-A I b\n", "-A I x\n-A I a\n-A I b\n").unwrap(), ["-D I b"]);
        assert_eq!(
            plan("-A I a\n-A I b\n-A I c\n", "-A I a\n-A I c\n", "-A I x\n-A I a\n-A I c\n").unwrap(),
            ["-I I 3 b"]
        );
        assert_eq!(plan("-N K\n-A K a\n-A K b\n", "", "").unwrap(), ["-N K", "-I K 1 a", "-I K 2 b"]);
        assert_eq!(plan("-P I ACCEPT\n", "-P I DROP\n-N K\n", "-P I DROP\n-N K\n").unwrap(), ["-P I ACCEPT", "-X K"]);
        assert!(plan("-A I a\n", "-A I a\n-A I b\n", "-A I a\n-A I x\n").unwrap().is_empty());
    }
}
