//! Ansible's names for colours.

const NAMED: [(&str, &str); 19] = [
    ("black", "0;30"),
    ("red", "0;31"),
    ("green", "0;32"),
    ("yellow", "0;33"),
    ("blue", "0;34"),
    ("purple", "0;35"),
    ("magenta", "0;35"),
    ("cyan", "0;36"),
    ("bright gray", "0;37"),
    ("dark gray", "1;30"),
    ("bright red", "1;31"),
    ("bright green", "1;32"),
    ("bright yellow", "1;33"),
    ("bright blue", "1;34"),
    ("bright purple", "1;35"),
    ("bright magenta", "1;35"),
    ("bright cyan", "1;36"),
    ("white", "1;37"),
    ("normal", "0"),
];

/// The parameters of the escape sequence for a name, `color208`, `rgb520` or `gray12`.
pub fn code(name: &str) -> Option<String> {
    let number = |prefix| name.strip_prefix(prefix)?.parse::<u16>().ok();
    let cube = |rgb: u16| {
        [rgb / 100, rgb / 10 % 10, rgb % 10].into_iter().try_fold(0, |sum, part| (part < 6).then_some(sum * 6 + part))
    };
    let indexed =
        number("color").or_else(|| Some(16 + cube(number("rgb")?)?)).or_else(|| number("gray")?.checked_add(232));
    let named = NAMED.iter().find(|(known, _)| *known == name).map(|(_, code)| (*code).to_owned());
    named.or_else(|| indexed.filter(|index| *index < 256).map(|index| format!("38;5;{index}")))
}
