//! What a run printed, and assertions on it.

pub struct Report {
    pub code: Option<i32>,
    /// stdout and stderr, as they came.
    pub output: String,
}

impl Report {
    #[track_caller]
    fn holds(self, condition: bool, expectation: &str) -> Self {
        assert!(condition, "expected {expectation}, but errand exited with {:?} after:\n{}", self.code, self.output);
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let holds = self.code == Some(code);
        self.holds(holds, &format!("exit code {code}"))
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// A module that crashes fails its task too, and no test expects that.
    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(2).never_says("module crashed")
    }

    #[track_caller]
    pub fn is_unreachable(self) -> Self {
        self.exits(4).says("UNREACHABLE!")
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.output.contains(text);
        self.holds(holds, &format!("{text:?}"))
    }

    #[track_caller]
    pub fn says_times(self, count: usize, text: &str) -> Self {
        let holds = self.output.matches(text).count() == count;
        self.holds(holds, &format!("{text:?} {count} times"))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        self.says_times(0, text)
    }

    /// What it has last given for `--resume`.
    #[track_caller]
    pub fn token(&self) -> String {
        let token = self.output.rsplit_once(" --resume ").and_then(|(_, rest)| rest.split_whitespace().next());
        token.unwrap_or_else(|| panic!("there is no token in:\n{}", self.output)).into()
    }

    /// The host's line of the recap, with single spaces.
    pub fn recap(&self, host: &str) -> String {
        let line = self.output.lines().rfind(|line| line.starts_with(&format!("{host} ")) && line.contains(": ok="));
        line.unwrap_or_default().split_whitespace().skip(2).collect::<Vec<_>>().join(" ")
    }

    /// `counts` is such as `changed=0 failed=0`.
    #[track_caller]
    pub fn counts(self, host: &str, counts: &str) -> Self {
        let recap = self.recap(host);
        let holds = counts.split(' ').all(|count| recap.split(' ').any(|other| other == count));
        self.holds(holds, &format!("{counts} for {host}"))
    }
}
