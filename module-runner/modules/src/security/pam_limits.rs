use pycompat::bytes::displayable;
use sdk::prelude::*;

use crate::shared::operand;
use crate::shared::text_file::{EditOptions, TextFile, join_lines, lines_of};

module! {
    /// Set a limit in limits.conf, or in a file like it
    name: "pam_limits",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, Diff, OverShell],
    returns: {
        /// The limit's line.
        msg: str,
        /// The backup, if one was made.
        backup_file: str,
    },
    examples: "
- name: Let the database open at least this many files
  community.general.pam_limits: {domain: postgres, limit_type: '-', limit_item: nofile, value: 65536, use_max: true}
",
}

choices! { Kind { Soft = "soft", Hard = "hard", Both = "-" } }
choices! {
    Item {
        Core = "core", Data = "data", FileSize = "fsize", LockedMemory = "memlock", Files = "nofile", Resident = "rss",
        Stack = "stack", Cpu = "cpu", Processes = "nproc", AddressSpace = "as", Logins = "maxlogins",
        SystemLogins = "maxsyslogins", Priority = "priority", Locks = "locks", Signals = "sigpending",
        Queues = "msgqueue", Nice = "nice", RealTime = "rtprio", Chroot = "chroot",
    }
}

params! {
    Params {
        /// Whom it is for: a user, `@GROUP`, `*`, or a range of ids.
        domain: String,
        /// Which of the two limits. `-` stands for both.
        limit_type: Kind,
        /// What is limited.
        limit_item: Item,
        /// A number, or `unlimited`, `infinity` or -1. For `nice` and `priority`, a number from -20 to 19.
        value: String,
        /// Keep a higher value that the file has.
        use_max: bool = false,
        /// Keep a lower value that the file has.
        use_min: bool = false,
        /// A comment for the line, written only when its value changes. Without one, the line keeps its own.
        comment: String = "",
        /// The file. It is made if it is missing, but its folder is not.
        dest: String = "/etc/security/limits.conf",
        /// Before a change, keep the old file beside it, with the time in its name.
        backup: bool = false,
    }
}

/// A value as a number to compare, or what is wrong with it.
fn amount(item: Item, value: &str) -> Result<i128> {
    let number = value.parse::<i128>().ok();
    let (amount, rule) = match (item, value) {
        (Item::Nice | Item::Priority, _) => {
            (number.filter(|number| (-20..=19).contains(number)), "be a number in the range -20 to 19 inclusive")
        }
        (_, "unlimited" | "infinity" | "-1") => return Ok(i128::MAX),
        _ => (
            number.filter(|number| *number >= 0),
            "either be 'unlimited', 'infinity' or -1, all of which indicate no limit, or a limit of 0 or larger",
        ),
    };
    amount.ok_or_else(|| failure!("Value of '{value}' for item '{item}' is invalid. Value must {rule}."))
}

/// The edited text, and the limit's line in it. Where the file has the limit several times, each is set.
fn edit(text: &str, params: &Params) -> Result<(String, String)> {
    let wanted = amount(params.limit_item, &params.value).map_err(|failure| failure.parameter("value"))?;
    let key = [params.domain.clone(), params.limit_type.to_string(), params.limit_item.to_string()];
    let new_line = |old_comment: &str| {
        let comment = if params.comment.is_empty() { old_comment } else { &params.comment };
        format!("{}\t{}{}{comment}\n", key.join("\t"), params.value, if comment.is_empty() { "" } else { "\t#" })
    };
    let (mut lines, mut found) = (Vec::new(), None);
    for line in lines_of(text) {
        let (setting, comment) = line.split_once('#').unwrap_or((line, ""));
        let value = match setting.split_whitespace().collect::<Vec<_>>()[..] {
            [domain, kind, item, value] if key == [domain, kind, item] => value,
            _ => {
                lines.push(line.to_owned());
                continue;
            }
        };
        let present = amount(params.limit_item, value)
            .map_err(|why| failure!("Invalid configuration found in '{}'. {}", params.dest, why.message()))?;
        let stays =
            value == params.value || (params.use_max && present >= wanted) || (params.use_min && present <= wanted);
        lines.push(if stays { line.to_owned() } else { new_line(comment.trim_end_matches('\n')) });
        found = lines.last().cloned();
    }
    if found.is_none() {
        lines.push(new_line(""));
    }
    Ok((join_lines(&lines), found.unwrap_or_else(|| new_line(""))))
}

fn run(params: Params, target: &mut Target) -> Result {
    if params.use_max && params.use_min {
        bail!("Cannot use use_min and use_max at the same time.");
    }
    if params.domain.is_empty() || params.domain.contains(|letter: char| letter == '#' || letter.is_whitespace()) {
        return Err(failure!("domain must be one word without a #: '{}'", params.domain).parameter("domain"));
    }
    operand::one_line("comment", params.comment.trim_end_matches('\n'))?;
    let options = EditOptions::plain(params.backup, FileAttributes::default());
    let file = TextFile::open(target, &params.dest, &options)?;
    let folder = parent(&params.dest);
    if !target.is_dir(folder) {
        return Err(
            failure!("directory {folder} is not writable (check presence, access rights, use sudo)").parameter("dest")
        );
    }
    let (edited, line) = edit(file.text(), &params)?;
    let mut result = file.save(target, &edited, true)?.written.backup_field();
    result
        .extend(fields! { msg: line, diff: fields! { before: displayable(file.text()), after: displayable(&edited) } });
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn limit(domain: &str, value: &str) -> Value {
        json!({"dest": "f", "domain": domain, "limit_type": "soft", "limit_item": "core", "value": value})
    }

    #[test]
    fn a_comment_stays_with_its_line_and_an_open_line_is_ended() {
        let host = crate::test_host();
        host.write("f", b"a soft core 1 # Ren\xe9's\r\na soft core 2\r\nftp - chroot /ftp");
        host.converge("pam_limits", limit("a", "3"));
        host.converge("pam_limits", limit("b", "4"));
        let expected =
            b"a\tsoft\tcore\t3\t# Ren\xe9's\r\na\tsoft\tcore\t3\r\nftp - chroot /ftp\r\nb\tsoft\tcore\t4\r\n";
        assert_eq!(std::fs::read(host.path("f")).unwrap(), expected);
    }

    #[test]
    fn nothing_becomes_another_field_or_line() {
        let host = crate::test_host();
        host.refuses("pam_limits", limit("a b", "1")).saying("one word");
        host.refuses("pam_limits", limit("#a", "1")).saying("one word");
        host.refuses("pam_limits", limit("a", "1\n* hard core 0")).saying("is invalid");
        let mut commented = limit("a", "1");
        commented["comment"] = "x\n* hard core 0".into();
        host.refuses("pam_limits", commented).saying("line break");
    }
}
