//! Takes back what one program shows and another sets, such as a crontab or a kernel parameter.

use sdk::undo::format::StateKind;

use super::record::RecordedStep;
use super::turn::{Attempt, CHANGED, CUT_OFF, Turn};

pub fn restore(turn: &mut Turn, step: &RecordedStep, index: usize) -> Attempt<bool> {
    let (state, before) = (&step.step.states[index], &step.step.readings[index]);
    let after = step.after.as_ref().and_then(|after| after.get(index));
    if after == Some(before) {
        return Ok(false);
    }
    let present = turn.present(step, index)?;
    if present == *before {
        return Ok(false);
    }
    if after != Some(&present) && !turn.insists(step) {
        return Err(if after.is_some() { CHANGED } else { CUT_OFF }.into());
    }
    let mut reverse = state.reverse.clone();
    if state.kind == StateKind::Sysctl {
        reverse.push(format!("{}={}", state.name, before.1.trim_end_matches('\n')));
    }
    turn.run(&reverse, &state.input)?;
    // sysctl exits with 0 when the kernel refuses a value.
    if state.kind == StateKind::Sysctl && !turn.order.check && turn.present(step, index)? != *before {
        return Err("the kernel does not take the old value".into());
    }
    Ok(true)
}
