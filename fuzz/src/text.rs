//! `key=value` arguments and Python's regular expressions.

use base::value::key_value::{parse, split_args};
use base::value::{Map, Value};
use pycompat::regex::{Flags, compile, escape};

use crate::multiplies;

/// Splitting loses nothing but layout, and any text comes back from its escaped form.
pub fn key_value(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let words = split_args(text);
    for free_form in [false, true] {
        assert_eq!(parse(&text.into(), free_form).is_ok(), words.is_ok());
    }
    if let Ok(words) = words {
        let substance = |text: &str| text.replace([' ', '\n', '\\'], "");
        assert_eq!(substance(&words.concat()), substance(text));
    }
    let escaped: String = text.chars().map(|character| format!("\\U{:08x}", u32::from(character))).collect();
    let arguments: Map = parse(&format!("key=\"{escaped}.\"").into(), false).unwrap();
    assert_eq!(arguments.get("key").and_then(Value::as_str), Some(format!("{text}.").as_str()));
}

/// The input is a pattern, a replacement and a subject, a line each. The ways to search agree with each other.
pub fn regex(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.splitn(3, '\n');
    let [pattern, replacement, subject] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    // Backtracking is exponential in the subject, as it is in Python.
    let subject = &subject.chars().take(8).collect::<String>();
    if pattern.len() > 64 || multiplies(pattern, '{', '}') {
        return;
    }
    let literal = compile(&escape(pattern), Flags::default()).unwrap();
    assert_eq!(literal.match_start(pattern).unwrap().map(|found| found.as_str()), Some(pattern));

    let Ok(regex) = compile(pattern, Flags::default()) else { return };
    let Ok(matches) = regex.find_all(subject).collect::<Result<Vec<_>, _>>() else { return };
    assert_eq!(regex.is_found(subject), Ok(!matches.is_empty()));
    assert!(matches.windows(2).all(|pair| pair[0].range().end <= pair[1].range().start));
    assert_eq!(regex.sub(r"\g<0>", subject, 0).as_ref(), Ok(subject));
    if let Ok((_, count)) = regex.subn(replacement, subject, 0) {
        assert_eq!(count, matches.len());
    }
}
