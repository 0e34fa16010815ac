//! Edits of fstab's text. Lines for other mount points keep their bytes.

use crate::shared::mounts::{escape, fields_of};
use crate::shared::system_file::push_line;

/// Source, mount point, type, options, dump and pass.
pub type FstabEntry<'e> = [&'e str; 6];

/// Every swap area has the mount point `none`, so its source tells it apart.
fn is_for(fields: &[String], path: &str, source: Option<&str>) -> bool {
    let [own_source, point, kind, ..] = fields else { return false };
    let is_other_swap = kind == "swap" && !point.starts_with('/') && source.is_some_and(|it| it != own_source);
    point.trim_end_matches('/') == path.trim_end_matches('/') && !is_other_swap
}

pub fn source_of(text: &str, path: &str) -> Option<String> {
    text.lines().map(fields_of).find(|fields| is_for(fields, path, None))?.into_iter().next()
}

pub fn with_entry(text: &str, entry: FstabEntry) -> String {
    let (wanted, mut edited, mut is_listed) = (entry.map(escape).join(" "), String::new(), false);
    // As in Ansible, a swap area under another name than `none` gets its new source. Of several, none is lost.
    let is_sole =
        entry[1] != "none" && text.lines().filter(|line| is_for(&fields_of(line), entry[1], None)).count() == 1;
    for line in text.split_inclusive('\n') {
        let fields = fields_of(line);
        let is_ours = is_for(&fields, entry[1], Some(entry[0]).filter(|_| !is_sole));
        is_listed |= is_ours;
        if is_ours && !(fields.len() == 6 && fields[0] == entry[0] && fields[2..] == entry[2..]) {
            push_line(&mut edited, &wanted);
        } else {
            edited += line;
        }
    }
    if !is_listed {
        push_line(&mut edited, &wanted);
    }
    edited
}

pub fn without_entry(text: &str, path: &str, source: Option<&str>) -> String {
    text.split_inclusive('\n').filter(|line| !is_for(&fields_of(line), path, source)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_found_however_it_is_spelt() {
        let text = "#a /x t o 0 0\na&b\t/x/ t o 0 0 # note\n/dev/s none swap sw 0 0";
        assert_eq!(with_entry(text, ["a&b", "/x", "t", "o", "0", "0"]), text);
        assert_eq!(without_entry(text, "/x", Some("other")), "#a /x t o 0 0\n/dev/s none swap sw 0 0");
    }

    #[test]
    fn swap_areas_are_told_apart_by_their_source() {
        let both = with_entry("/dev/a none swap sw 0 0", ["/dev/b", "none", "swap", "sw", "0", "0"]);
        assert_eq!(both, "/dev/a none swap sw 0 0\n/dev/b none swap sw 0 0\n");
        assert_eq!(without_entry(&both, "none", Some("/dev/a")), "/dev/b none swap sw 0 0\n");
    }

    #[test]
    fn the_only_swap_area_of_its_name_takes_a_new_source() {
        let (entry, two) = (["/c", "swap", "swap", "sw", "0", "0"], "/a swap swap sw 0 0\n/b swap swap sw 0 0\n");
        assert_eq!(with_entry("/a swap swap sw 0 0\n", entry), "/c swap swap sw 0 0\n");
        assert_eq!(with_entry(two, entry), format!("{two}/c swap swap sw 0 0\n"));
    }
}
