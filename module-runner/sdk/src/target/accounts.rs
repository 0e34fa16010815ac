//! Users and groups. They are read from /etc, and asked of `getent` on hosts with LDAP or SSSD, since a static
//! program cannot load those name services.

use std::cell::OnceCell;

use super::{Command, Target};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: String,
    pub shell: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
}

#[derive(Default)]
pub(super) struct AccountCache {
    passwd: OnceCell<String>,
    group: OnceCell<String>,
    /// What `getent` answered, found or not: a recursive task asks the same for every file.
    asked: std::cell::RefCell<std::collections::HashMap<(&'static str, String), String>>,
}

const NAME_COLUMN: usize = 0;
const ID_COLUMN: usize = 2;

fn parse_user(line: &str) -> Option<User> {
    let [name, _, uid, gid, gecos, home, shell] = line.split(':').collect::<Vec<_>>()[..] else { return None };
    let (uid, gid) = (uid.parse().ok()?, gid.parse().ok()?);
    Some(User { name: name.into(), uid, gid, gecos: gecos.into(), home: home.into(), shell: shell.into() })
}

fn parse_group(line: &str) -> Option<Group> {
    let [name, _, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
    let members = members.split(',').filter(|member| !member.is_empty()).map(str::to_owned).collect();
    Some(Group { name: name.into(), gid: gid.parse().ok()?, members })
}

impl Target<'_> {
    pub fn user_by_name(&self, name: &str) -> Option<User> {
        parse_user(&self.account_line("passwd", &self.accounts.passwd, NAME_COLUMN, name)?)
    }

    pub fn user_by_id(&self, uid: u32) -> Option<User> {
        parse_user(&self.account_line("passwd", &self.accounts.passwd, ID_COLUMN, &uid.to_string())?)
    }

    pub fn group_by_name(&self, name: &str) -> Option<Group> {
        parse_group(&self.account_line("group", &self.accounts.group, NAME_COLUMN, name)?)
    }

    pub fn group_by_id(&self, gid: u32) -> Option<Group> {
        parse_group(&self.account_line("group", &self.accounts.group, ID_COLUMN, &gid.to_string())?)
    }

    fn has_only_files(&self, database: &str) -> bool {
        let settings = self.peek("/etc/nsswitch.conf").unwrap_or_default();
        let lines = settings.lines().filter_map(|line| line.trim_start().strip_prefix(database)?.strip_prefix(':'));
        lines.flat_map(str::split_whitespace).eq(["files"])
    }

    fn account_line(
        &self,
        database: &'static str,
        file: &OnceCell<String>,
        column: usize,
        key: &str,
    ) -> Option<String> {
        let text = file.get_or_init(|| self.peek(&format!("/etc/{database}")).unwrap_or_default());
        if let Some(line) = text.lines().find(|line| line.split(':').nth(column) == Some(key)) {
            return Some(line.into());
        }
        let ask = || {
            if self.has_only_files(database) {
                return None;
            }
            let output = self.query(&Command::new([&self.find_program("getent")?, database, "--", key])).ok()?;
            // getent takes digits for an id, also where a name is looked for.
            let is_meant = |line: &&str| key.parse::<u32>().is_err() || line.split(':').nth(column) == Some(key);
            Some(output.stdout.lines().next().filter(is_meant)?.to_owned())
        };
        let mut asked = self.accounts.asked.borrow_mut();
        Some(asked.entry((database, key.into())).or_insert_with(|| ask().unwrap_or_default()).clone())
    }
}
