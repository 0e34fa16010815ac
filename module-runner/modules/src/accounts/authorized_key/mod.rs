mod line;

use line::Key;
use pycompat::bytes;
use sdk::prelude::*;
use sdk::target::User;

use crate::shared::download;

module! {
    /// Add or remove the keys that let someone log in over SSH
    ///
    /// A key is known by its encoded part. One whose options or comment differ is written again, at the end of the
    /// file. Owners and modes are set only when the file is written.
    name: "authorized_key",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, Downloads, LookAhead],
    returns: {
        /// The file that holds the user's keys. The options come back too, under their own names.
        keyfile: str,
    },
    examples: "
- name: Let the deploy key in, and no other
  ansible.posix.authorized_key:
    user: deploy
    key: \"{{ lookup('file', 'deploy.pub') }}\"
    exclusive: true
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The user whose keys these are.
        user: String,
        /// The public keys, one a line; or an http, https or file URL, which the host reads them from.
        key: String,
        /// Whether they are to be in the file.
        state: State = "present",
        /// The file, if it is not .ssh/authorized_keys in the user's home.
        path: Option<Path>,
        /// Make the file's folder, give it to the user and close it to others. Turn this off for a shared folder.
        manage_dir: bool = true,
        /// The options to put before each key, in place of its own.
        key_options: Option<String>,
        /// The comment to put after each key, in place of its own.
        comment: Option<String>,
        /// Remove every other line. In a loop, only the last item's keys would stay.
        exclusive: bool = false,
        /// Write through a link, instead of replacing it.
        follow: bool = false,
        /// Whether an https server's certificate must be trusted.
        validate_certs: bool = true,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let wanted = wanted_keys(&params, target)?;
    let user = target.user_by_name(&params.user);
    let named = match (&params.path, &user) {
        (Some(path), _) if user.is_some() || target.check_mode() => path.to_string(),
        (None, Some(user)) => join(&user.home, ".ssh/authorized_keys"),
        _ if target.check_mode() => {
            bail!("Either user must exist or you must provide full path to key file in check mode")
        }
        _ => {
            return Err(failure!("Failed to lookup user {0}: \"getpwnam(): name not found: '{0}'\"", params.user)
                .hint("Make the user first, with the user module.")
                .parameter("user"));
        }
    };
    if let Some(user) = &user {
        [parent(&named), &named].into_iter().try_for_each(|path| refuse_planted_link(path, user, target))?;
    }
    let path = if params.follow { target.real_path(&named) } else { named.clone() };
    target.lock_for_editing(&path)?;
    let content = target.read_if_exists(&path)?.unwrap_or_default();
    if let Some(text) = edit(&bytes::decode(&content), &wanted, params.state, params.exclusive) {
        let owned = |mode: u32| FileAttributes {
            owner: user.as_ref().map(|user| user.uid.to_string()),
            group: user.as_ref().map(|user| user.gid.to_string()),
            mode: Some(mode.into()),
            ..FileAttributes::default()
        };
        let folder = target.through_link(parent(&named));
        if params.manage_dir {
            if !target.check_mode() && !target.is_dir(parent(&folder)) {
                bail!("Failed to create directory {folder} : {} does not exist", parent(&folder));
            }
            target.apply(step::Directories(&folder, &owned(0o700).with_default_context()))?;
            target.apply(step::Attributes(&folder, &owned(0o700)))?;
        }
        target.apply(step::Directories(parent(&path), &FileAttributes::default()))?;
        // A user who is not root may keep a file that it cannot give away.
        let may_give = target.login().uid == 0;
        let attributes = if may_give { owned(0o600) } else { FileAttributes::of_mode(0o600) };
        target.apply(step::Write::bytes(&path, &bytes::encode(&text), &attributes))?;
    }
    Ok(fields! {
        user: params.user,
        key: params.key,
        state: params.state.to_string(),
        path: params.path,
        keyfile: path,
        manage_dir: params.manage_dir,
        key_options: params.key_options,
        comment: params.comment,
        exclusive: params.exclusive,
        follow: params.follow,
        validate_certs: params.validate_certs,
    })
}

/// Refuses a link that the user controls. With one, the user could point ~/.ssh at someone else's files, and be made
/// their owner.
fn refuse_planted_link(path: &str, user: &User, target: &Target) -> Result<()> {
    if !target.lstat(path)?.is_some_and(|link| link.is_link() && link.uid != 0 && link.uid != target.login().uid) {
        return Ok(());
    }
    let real = target.real_path(path);
    match target.stat(&real)?.or(target.stat(parent(&real))?) {
        Some(stat) if stat.uid == user.uid => Ok(()),
        _ => Err(failure!("{path} is a user's link to {real}, which does not belong to {}.", user.name)
            .hint("Remove the link, or make root its owner if it is meant to be there.")),
    }
}

fn key_text(params: &Params, target: &Target) -> Result<String> {
    let content = if let Some(path) = params.key.strip_prefix("file://") {
        target.read_if_exists(path)?.ok_or_else(|| failure!("Path to a key file not found: {path}").parameter("key"))?
    } else if params.key.starts_with("http://") || params.key.starts_with("https://") {
        let fetched = download::read(target, &params.key, params.validate_certs);
        fetched
            .map_err(|why| failure!("Error getting key from: {}", params.key).hint(why.message()).parameter("key"))?
    } else {
        return Ok(params.key.clone());
    };
    Ok(bytes::decode(&content).into_owned())
}

fn wanted_keys(params: &Params, target: &Target) -> Result<Vec<Key>> {
    let invalid = |option: &str| failure!("{option} holds a line break or an open quote.").parameter(option);
    let options = params.key_options.as_deref().map(str::trim);
    let options = options.map(|text| line::parse_options(text).ok_or_else(|| invalid("key_options"))).transpose()?;
    let comment = params.comment.as_deref().map(str::trim);
    if comment.is_some_and(|comment| comment.contains(['\n', '\r'])) {
        return Err(invalid("comment"));
    }
    let mut keys = Vec::new();
    for line in key_text(params, target)?.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let key = Key::parse(line).ok_or_else(|| failure!("invalid key specified: {line}").parameter("key"))?;
        // The file is read back with single spaces, and must then compare as equal.
        let comment = comment.map(|comment| comment.split_ascii_whitespace().collect::<Vec<_>>().join(" "));
        keys.retain(|earlier: &Key| earlier.blob != key.blob);
        keys.push(Key {
            options: options.clone().unwrap_or(key.options),
            comment: comment.unwrap_or(key.comment),
            ..key
        });
    }
    Ok(keys)
}

struct Entry {
    /// The line's number. Entries are written in this order.
    rank: usize,
    text: String,
    key: Option<Key>,
}

/// As in Ansible, only the last of equal lines stays. A key that is listed twice with other options is two entries.
fn entries_of(text: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for (rank, line) in text.split_terminator('\n').enumerate() {
        let key = Key::parse(line);
        entries.retain(|earlier| match (&earlier.key, &key) {
            (Some(earlier), Some(key)) => earlier.blob != key.blob || earlier.options != key.options,
            _ => earlier.text != line,
        });
        entries.push(Entry { rank, text: key.as_ref().map_or_else(|| line.into(), Key::to_string), key });
    }
    entries
}

/// The file's new text, if it is to change.
fn edit(text: &str, wanted: &[Key], state: State, exclusive: bool) -> Option<String> {
    let mut entries = entries_of(text);
    let count = entries.len();
    entries.retain(|entry| {
        let named = entry.key.as_ref().and_then(|key| Some((key, wanted.iter().find(|it| it.blob == key.blob)?)));
        match (named, state) {
            (Some((key, wanted)), _) => state == State::Present && key.is_same_as(wanted),
            (None, _) => state == State::Absent || !exclusive,
        }
    });
    let mut changed = entries.len() != count;
    for (index, key) in wanted.iter().enumerate() {
        if state == State::Present
            && !entries.iter().filter_map(|entry| entry.key.as_ref()).any(|present| present.blob == key.blob)
        {
            let place = entries.iter().rposition(|entry| entry.rank <= count + index).map_or(0, |last| last + 1);
            entries.insert(place, Entry { rank: count + index, text: key.to_string(), key: None });
            changed = true;
        }
    }
    changed.then(|| entries.iter().flat_map(|entry| [&entry.text, "\n"]).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::shared::test_server::serve;

    fn task(key: &str) -> Json {
        let me = String::from_utf8(std::process::Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        json!({"user": me.trim(), "path": "ssh/keys", "key": key})
    }

    #[test]
    fn keys_come_from_a_server_and_an_error_page_removes_none() {
        let url = serve(|head| {
            if head.contains("/good") { "200 OK\r\n\r\nssh-rsa AAAA a\n" } else { "404 No\r\n\r\n" }.into()
        });
        let host = crate::test_host();
        host.converge("authorized_key", task(&format!("{url}/good")));
        assert_eq!((host.read("ssh/keys").as_str(), host.mode("ssh/keys")), ("ssh-rsa AAAA a\n", 0o600));
        let mut failing = task(&format!("{url}/gone"));
        failing["exclusive"] = true.into();
        host.refuses("authorized_key", failing).saying("Error getting key from");
    }

    #[test]
    fn a_comment_or_an_option_cannot_add_a_line() {
        for (option, value) in
            [("comment", "a\nssh-rsa BBBB"), ("key_options", "a\nssh-rsa BBBB"), ("key_options", "a=\"")]
        {
            let mut task = task("ssh-rsa AAAA");
            task[option] = value.into();
            assert!(crate::test_host().refuses("authorized_key", task).starts_with(option));
        }
    }

    #[test]
    fn a_second_line_for_a_key_goes_only_if_the_task_names_that_key() {
        let text = "ssh-rsa A x\nfrom=\"h\" ssh-rsa A x\n";
        let edited = |line| edit(text, &[Key::parse(line).unwrap()], State::Present, false).unwrap();
        assert_eq!(edited("from=\"h\" ssh-rsa A x"), "from=\"h\" ssh-rsa A x\n");
        assert_eq!(edited("ssh-rsa B y"), format!("{text}ssh-rsa B y\n"));
    }
}
