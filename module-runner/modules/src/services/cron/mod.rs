mod table;

use pycompat::bytes;
use sdk::prelude::*;
use sdk::undo::format::StateKind;
use table::{Position, Table};

module! {
    /// Keep a job or a variable in a cron table
    ///
    /// A job is known by a comment with its name, `#Ansible: NAME`, so errand and Ansible manage the same jobs.
    name: "cron",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The names of the table's jobs.
        jobs: list,
        /// The names of its variables.
        envs: list,
        /// The copy of the former table, with `backup`.
        backup_file: str,
    },
    examples: "
- name: Rotate the reports every night
  cron:
    name: rotate reports
    hour: '3'
    minute: '15'
    job: /usr/local/bin/rotate-reports
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! {
    SpecialTime {
        Annually = "annually", Daily = "daily", Hourly = "hourly", Monthly = "monthly", Reboot = "reboot",
        Weekly = "weekly", Yearly = "yearly",
    }
}

params! {
    Params {
        /// The job's name, or with `env` the variable's.
        name: String,
        /// Whether it is to be there.
        state: State = "present",
        /// The command, or with `env` the value. It is one line.
        job["value"]: Option<String>,
        /// The minutes at which it runs, as cron writes them.
        minute: String = "*",
        /// The hours.
        hour: String = "*",
        /// The days of the month.
        day["dom"]: String = "*",
        /// The months.
        month: String = "*",
        /// The days of the week.
        weekday["dow"]: String = "*",
        /// A named time, in place of the five fields.
        special_time: Option<SpecialTime>,
        /// Keep the job, but as a comment.
        disabled: bool = false,
        /// Whose table it is. In a `cron_file`, the user whom the job runs as.
        user: Option<String>,
        /// A file in /etc/cron.d, or at a full path, in place of a user's table. It is removed with its last job.
        cron_file: Option<Path>,
        /// Set a variable, not a job. A new one goes at the top.
        env: bool = false,
        /// Put a new variable after this one.
        insertafter: Option<String>,
        /// Put a new variable before this one.
        insertbefore: Option<String>,
        /// Keep a copy of the table before a change.
        backup: bool = false,
    }
    rules [Rule::MutuallyExclusive(&["insertafter", "insertbefore"])]
}

impl Params {
    fn times(&self) -> [&str; 5] {
        [&self.minute, &self.hour, &self.day, &self.month, &self.weekday].map(String::as_str)
    }

    fn job(&self) -> Option<&str> {
        self.job.as_deref().filter(|_| self.state == State::Present).map(|job| job.trim_matches(['\r', '\n']))
    }

    fn check(&self, file: Option<&str>) -> Result<()> {
        let is_present = self.state == State::Present;
        let mut texts =
            self.times().into_iter().chain([self.name.as_str()]).chain(self.job()).chain(self.user.as_deref());
        let faults = [
            (file == Some("/etc/crontab"), "Will not manage /etc/crontab via cron_file, see documentation."),
            (
                self.special_time.is_some() && self.times() != ["*"; 5],
                "You cannot combine special_time with any of the time or day/date parameters.",
            ),
            (is_present && self.job.is_none(), "You must specify 'job' to install a new cron job or variable"),
            (
                is_present && !self.env && self.insertafter.as_ref().or(self.insertbefore.as_ref()).is_some(),
                "Insertafter and insertbefore parameters are valid only with env=yes",
            ),
            (
                is_present && file.is_some() && self.user.is_none(),
                "To use cron_file=... parameter you must specify user=... as well",
            ),
            (self.env && self.name.contains([' ', '=']), "Invalid name for environment variable"),
            // After a line break, the rest would be a job of its own, and be added again by every run.
            (texts.any(|text| text.contains(['\r', '\n'])), "A cron entry cannot contain line breaks."),
        ];
        faults.into_iter().find(|(is_fault, _)| *is_fault).map_or(Ok(()), |(_, message)| Err(Failure::new(message)))
    }

    fn edit(&self, table: &mut Table) -> Result<()> {
        match (self.env, self.job()) {
            (true, None) => table.remove_variable(&self.name),
            (true, Some(value)) => {
                let position = self
                    .insertafter
                    .as_deref()
                    .map(Position::After)
                    .or(self.insertbefore.as_deref().map(Position::Before));
                let set = table.set_variable(&self.name, value, position.unwrap_or(Position::Top));
                set.map_err(|other| failure!("Variable named '{other}' not found."))?;
            }
            (false, job) => {
                let times = self.special_time.map_or_else(|| self.times().join(" "), |time| format!("@{time}"));
                let user = self.user.as_ref().filter(|_| self.cron_file.is_some()).map(|user| format!("{user} "));
                let line = job.map(|job| {
                    format!("{}{times} {}{job}", if self.disabled { "#" } else { "" }, user.unwrap_or_default())
                });
                table.set_job(&self.name, line.as_deref()).map_err(|job| {
                    failure!("A blank line follows '#Ansible: {}', so its job may or may not be: {job}", self.name)
                        .hint("Edit the table: remove the blank line if it is, and the line with the name if not.")
                })?;
            }
        }
        Ok(())
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let file = params.cron_file.as_ref().map(|file| join("/etc/cron.d", file));
    params.check(file.as_deref())?;
    if let Some(name) = file.as_deref().map(basename)
        && name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
    {
        target.warn(format!(
            "Filename portion of cron_file (\"{name}\") should consist solely of upper- and lower-case letters, digits, \
             underscores, and hyphens"
        ));
    }
    target.lock_for_editing(file.as_deref().unwrap_or("/var/spool/cron"))?;
    let stored = match &file {
        Some(file) => target.read_if_exists(file)?.unwrap_or_default(),
        None => read_table(&params, target)?,
    };
    let before = bytes::decode(&stored);
    let mut table = Table::parse(&before);
    params.edit(&mut table)?;
    let after = table.text();
    let mut result = fields! { jobs: table.jobs(), envs: table.variables() };
    result.extend(params.cron_file.iter().flat_map(|file| fields! { cron_file: file }));
    if after == before {
        return Ok(result);
    }
    let attributes = FileAttributes::default();
    if params.backup && !target.check_mode() {
        let copy = target.apply(step::Unique { folder: "/tmp", prefix: "crontab", suffix: "", directory: false })?;
        target.apply(step::Write::bytes(&copy, &stored, &attributes).without_diff())?;
        result.extend(fields! { backup_file: copy });
    }
    let is_removed = file.is_some() && !params.env && after.trim().is_empty();
    match &file {
        Some(file) if is_removed => {
            target.apply(step::Remove(file))?;
            result.extend(fields! { state: "absent" });
        }
        Some(file) => {
            let (path, content) = (target.through_link(file), bytes::encode(&after));
            target.apply(step::Write::bytes(&path, &content, &attributes).without_diff())?;
        }
        None => {
            let staged = target.scratch_file("crontab", 0o600, |file| {
                file.write_all(&bytes::encode(&after)).context("Could not stage the table")
            })?;
            let tool = crontab(&params, target)?;
            let [list, back] = ["-l", if stored.is_empty() { "-r" } else { "-" }].map(|it| tool.clone().args([it]));
            let name = params.user.as_ref().map_or("the crontab".into(), |user| format!("the crontab of {user}"));
            let affects = Affects::default().and_state(StateKind::Setting, &name, list.words(), back.words(), &before);
            let output = target.apply(&tool.args([&staged]).affects(affects))?;
            if !output.succeeded() {
                return Err(output
                    .failure(format!("Failed to install new cronfile: {staged}"))
                    .hint(output.stderr.trim()));
            }
        }
    }
    let own = params.user.as_ref().map_or("crontab".into(), |user| format!("crontab for user \"{user}\""));
    let header = file.unwrap_or(own);
    let (before, after) = (bytes::displayable(&before), bytes::displayable(&after));
    let after_header = if is_removed { "/dev/null" } else { &header };
    if target.diff_mode() {
        let diff = fields! { before_header: header, before: before, after_header: after_header, after: after };
        result.extend(fields! { diff: diff });
    }
    Ok(result)
}

fn crontab(params: &Params, target: &Target) -> Result<Command> {
    let own = target.user_by_id(target.login().uid).map(|user| user.name);
    let other = params.user.as_ref().filter(|user| Some(*user) != own.as_ref());
    Ok(Command::new([target.require_program("crontab")?])
        .args(other.into_iter().flat_map(|user| ["-u", user]))
        .untranslated())
}

/// Only a table that is surely absent counts as empty: writing one that could not be read would wipe it.
fn read_table(params: &Params, target: &Target) -> Result<Vec<u8>> {
    let listed = target.query_bytes(&crontab(params, target)?.args(["-l"]))?;
    let complaint = String::from_utf8_lossy(&listed.stderr);
    // In a preview, an earlier task may be about to make the user. And one who is gone has no job to remove.
    let may_lack_user = target.check_mode() || params.state == State::Absent;
    let lacks_user = may_lack_user && params.user.as_ref().is_some_and(|user| target.user_by_name(user).is_none());
    match listed.code {
        0 => Ok(bytes::encode(table::without_header(&bytes::decode(&listed.stdout))).into_owned()),
        _ if complaint.contains("no crontab for") || complaint.contains("No such file") || lacks_user => Ok(Vec::new()),
        _ => bail!("Unable to read crontab: {}", complaint.trim()),
    }
}
