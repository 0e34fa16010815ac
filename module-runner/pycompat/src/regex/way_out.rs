//! Leaves a search from within, which fancy-regex offers no way to do.
//!
//! Where panics unwind, this unwinds too, with no hook being run. The static runner is built without the tables for
//! that, so there it jumps.

pub use chosen::WayOut;

#[cfg(not(all(panic = "abort", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod chosen {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    #[derive(Default)]
    pub struct WayOut {}

    impl WayOut {
        /// `None` if `search` has called [`Self::leave`].
        pub fn run<T>(&self, search: &impl Fn() -> T) -> Option<T> {
            match catch_unwind(AssertUnwindSafe(search)) {
                Err(payload) if !payload.is::<Self>() => resume_unwind(payload),
                outcome => outcome.ok(),
            }
        }

        pub fn leave(&self) {
            resume_unwind(Box::new(Self {}))
        }
    }
}

#[cfg(all(panic = "abort", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod chosen {
    use std::cell::Cell;

    use sjlj2::{JumpPoint, catch_long_jump};

    /// It is set only while [`Self::run`] is on this thread's stack.
    #[derive(Default)]
    pub struct WayOut(Cell<Option<*mut ()>>);

    impl WayOut {
        /// `None` if `search` has called [`Self::leave`].
        pub fn run<T>(&self, search: &impl Fn() -> T) -> Option<T> {
            let outcome = catch_long_jump(|point| {
                self.0.set(Some(point.as_raw()));
                search()
            });
            self.0.set(None);
            outcome.continue_value()
        }

        pub fn leave(&self) {
            if let Some(point) = self.0.take() {
                // SAFETY: the point is live. The frames in between are fancy-regex's, which hold no lock and lend
                // nothing to another thread. Their scratch space is leaked, and its pool makes new.
                unsafe { JumpPoint::from_raw(point).long_jump(0) }
            }
        }
    }
}
