//! Searches in one text, under the limit on backtracking.
//!
//! The limit is on CPU time, which a thread spends from a reserve and earns back by getting through text. So it holds
//! for many slow lines as for one, and no number of sound lines ever reaches it. fancy-regex's own count could not do
//! that: it starts afresh with each search, and leaves out the work of a lookahead.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use fancy_regex::{Input, Regex, RegexInput, RuntimeError};
use rustix::time::{ClockId, clock_gettime};

use super::Program;
use super::way_out::WayOut;
use super::{Error, Match, Result};

const RESERVE: Duration = Duration::from_secs(2);
/// Enough for a pattern that costs the square of a line's length, such as `\S*(?<!#)x`, on lines of some KB.
const NANOSECONDS_PER_BYTE: u64 = 50_000;
/// From here on, a search may use up the reserve just by the length of the text.
const LONG_TEXT: usize = 64 << 10;

thread_local! {
    /// The reserve spans all searches of a task or a render, with any pattern. Those are made all over the modules and
    /// filters, and it is the thread's CPU time that it counts.
    static SPARE: Cell<Duration> = const { Cell::new(RESERVE) };
}

/// Fills this thread's reserve, so that a task or a template does not pay for the one before it.
pub fn renew_time_limit() {
    SPARE.set(RESERVE);
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

enum Stop {
    OutOfTime,
    Failed(Error),
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        let Stop::Failed(error) = stop else {
            renew_time_limit();
            return Self(format!(
                "The regular expression backtracks beyond the limit of {} s. Look for a repetition inside a \
                 repetition, as in (a+)+, or anchor the pattern.",
                RESERVE.as_secs()
            ));
        };
        error
    }
}

pub struct Subject<'t> {
    pub text: &'t str,
    /// How often the engine may still look at the text before the clock is read. Most searches end sooner.
    looks_left: Cell<usize>,
    last_reading: Cell<Option<Duration>>,
    /// Since that reading.
    bytes_passed: Cell<usize>,
    /// Whether each position gets a search of its own, which is slower but shows progress.
    is_stepping: Cell<bool>,
    way_out: WayOut,
}

impl<'t> Subject<'t> {
    pub fn new(text: &'t str) -> Self {
        let looks_left = Cell::new(looks_between_readings(text));
        Self {
            text,
            looks_left,
            last_reading: Cell::default(),
            bytes_passed: Cell::new(0),
            is_stepping: false.into(),
            way_out: WayOut::default(),
        }
    }

    pub fn contains(&self, regex: &Program) -> Result<bool> {
        if regex.landmark.is_some() {
            return Ok(self.search(regex, 0)?.is_some());
        }
        match self.attempt(regex, |regex| regex.is_match(self)) {
            Ok(is_found) => {
                self.pass(self.text.len());
                Ok(is_found)
            }
            Err(stop) => Ok(self.retry(stop, regex, 0)?.is_some()),
        }
    }

    /// The first match at `from` or later.
    pub fn search(&self, regex: &Program, from: usize) -> Result<Option<Match<'t>>> {
        if let Some(landmark) = &regex.landmark {
            let mut from = from;
            while let Some(position) = landmark.next(self.text, from) {
                self.pass(position - from);
                if let Some(found) = self.match_at(regex, position)? {
                    return Ok(Some(found));
                }
                from = position + 1;
            }
            self.pass(self.text.len().saturating_sub(from));
            return Ok(None);
        }
        if self.is_stepping.get() {
            return self.step_through(regex, from);
        }
        match self.find(regex, from, false) {
            Ok(found) => {
                self.pass(found.as_ref().map_or(self.text.len(), |found| found.whole.end) - from);
                Ok(found)
            }
            Err(stop) => self.retry(stop, regex, from),
        }
    }

    pub fn match_at(&self, regex: &Program, position: usize) -> Result<Option<Match<'t>>> {
        let found = self.find(regex, position, true)?;
        self.pass(found.as_ref().map_or(1, |found| found.whole.len()));
        Ok(found)
    }

    pub fn pass(&self, bytes: usize) {
        self.bytes_passed.set(self.bytes_passed.get().saturating_add(bytes));
    }

    fn retry(&self, stop: Stop, regex: &Program, from: usize) -> Result<Option<Match<'t>>> {
        if !matches!(stop, Stop::OutOfTime) || self.text.len() - from < LONG_TEXT {
            return Err(stop.into());
        }
        SPARE.set(RESERVE / 2);
        self.is_stepping.set(true);
        self.step_through(regex, from)
    }

    fn step_through(&self, regex: &Program, from: usize) -> Result<Option<Match<'t>>> {
        let positions = (from..=self.text.len()).filter(|position| self.text.is_char_boundary(*position));
        positions.map(|position| self.match_at(regex, position)).find_map(Result::transpose).transpose()
    }

    fn find(&self, regex: &Program, from: usize, anchored: bool) -> std::result::Result<Option<Match<'t>>, Stop> {
        self.attempt(regex, |regex| {
            Ok(regex.captures_input(RegexInput::new(self).from_pos(from).anchored(anchored))?.and_then(|captures| {
                Some(Match { text: self.text, whole: captures.get(0)?, groups: captures.iter().collect() })
            }))
        })
    }

    /// fancy-regex may be given `self` only in here, since any of its functions may look at the text.
    fn attempt<T>(
        &self,
        program: &Program,
        search: impl Fn(&Regex) -> fancy_regex::Result<T>,
    ) -> std::result::Result<T, Stop> {
        use fancy_regex::Error::RuntimeError as Runtime;
        let mut outcome = self.way_out.run(&|| search(&program.usual));
        if let Some(Err(Runtime(RuntimeError::StackOverflow))) = outcome
            && let Some(regex) = program.in_strides()
        {
            outcome = self.way_out.run(&|| search(regex));
        }
        match outcome {
            Some(Ok(found)) => Ok(found),
            None | Some(Err(Runtime(RuntimeError::BacktrackLimitExceeded))) => Err(Stop::OutOfTime),
            Some(Err(Runtime(RuntimeError::StackOverflow))) => Err(Stop::Failed(Error(
                "The regular expression keeps more than the limit of 1000000 places to backtrack to. Let each \
                 repetition cover less text."
                    .into(),
            ))),
            Some(Err(error)) => Err(Stop::Failed(error.into())),
        }
    }

    #[inline]
    fn look(&self) -> &str {
        match self.looks_left.get() {
            0 => self.check_time(),
            left => self.looks_left.set(left - 1),
        }
        self.text
    }

    #[cold]
    fn check_time(&self) {
        self.looks_left.set(looks_between_readings(self.text));
        let now = cpu_time();
        self.settle(now - self.last_reading.replace(Some(now)).unwrap_or(now));
        if SPARE.get().is_zero() {
            self.last_reading.set(None);
            self.way_out.leave();
        }
    }

    fn settle(&self, spent: Duration) {
        let earned = Duration::from_nanos((self.bytes_passed.take() as u64).saturating_mul(NANOSECONDS_PER_BYTE));
        SPARE.set((SPARE.get() + earned).saturating_sub(spent).min(RESERVE));
    }
}

/// After one look, a lookahead may run through all of the text.
fn looks_between_readings(text: &str) -> usize {
    ((1 << 29) / text.len().max(1)).clamp(64, 2048)
}

impl Drop for Subject<'_> {
    fn drop(&mut self) {
        self.settle(self.last_reading.get().map_or(Duration::ZERO, |reading| cpu_time() - reading));
    }
}

impl Input for Subject<'_> {
    type Match<'t>
        = Range<usize>
    where
        Self: 't;

    fn len(&self) -> usize {
        self.look().len()
    }

    fn as_bytes(&self) -> &[u8] {
        self.look().as_bytes()
    }

    fn is_char_boundary(&self, index: usize) -> bool {
        self.text.is_char_boundary(index)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, index: usize) -> usize {
        self.text.prev_codepoint_ix(index)
    }

    fn make_match(&self, start: usize, end: usize) -> Range<usize> {
        start..end
    }

    fn advance_position(&self, index: usize) -> usize {
        self.text.advance_position(index)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Flags, compile};
    use super::*;

    const EXPLOSIVE: &str = r"^(a|aa)+\1b";

    fn leave(milliseconds: u64) {
        SPARE.set(Duration::from_millis(milliseconds));
    }

    #[test]
    fn searches_that_are_each_within_the_limit_add_up() {
        let (regex, line) = (compile(EXPLOSIVE, Flags::default()).unwrap(), "a".repeat(22));
        assert_eq!(regex.is_found(&line), Ok(false));
        leave(50);
        let refusal = (0..100_000).find_map(|_| regex.is_found(&line).err()).unwrap();
        assert!(refusal.0.contains("backtracks beyond the limit"), "{refusal}");
        assert_eq!(regex.is_found("aab"), Ok(true));
    }

    #[test]
    fn time_may_run_out_at_any_look() {
        let regex = compile("(a)b?", Flags::default()).unwrap();
        let outcomes = [0, 1, 2, 3, 4, 5, 6, 2000].map(|looks| {
            let subject = Subject::new("a");
            subject.looks_left.set(looks);
            leave(0);
            subject.search(&regex.plain, 0).map(|found| found.unwrap().range())
        });
        assert!(
            outcomes[0].as_ref().is_err_and(|error| error.0.contains("backtracks beyond the limit")),
            "{outcomes:?}"
        );
        assert_eq!(outcomes[7], Ok(0..1));
    }

    #[test]
    fn a_long_text_earns_the_time_that_it_needs() {
        let (regex, text) = (compile(r"(?<=é)(x)\1", Flags::default()).unwrap(), "xé".repeat(LONG_TEXT) + "xx éxx");
        leave(0);
        assert_eq!(regex.subn("_", &text, 0), Ok(("xé".repeat(LONG_TEXT) + "_ é_", 2)));
        leave(0);
        assert_eq!(regex.is_found(&text), Ok(true));
    }
}
