//! Reads just enough of a shell script to tell whether it appends to a file each time that it runs.

use std::iter::Peekable;
use std::str::Chars;

use super::word_list::is_listed;

#[derive(PartialEq)]
enum ShellToken {
    Word(String),
    /// Such as `>>`, `&&` or the end of a line.
    Operator(String),
}

/// The first file that is appended to without a test before it, and that the script has not emptied.
pub fn appended_file(script: &str) -> Option<String> {
    let tokens = tokens(script);
    let mut emptied: Vec<&str> = Vec::new();
    // One entry for each open `if`, `case` or group: whether its commands depend on a test.
    let mut scopes: Vec<bool> = Vec::new();
    let (mut program, mut has_tested, mut is_guarded) = (None::<&str>, false, false);
    for (index, token) in tokens.iter().enumerate() {
        match token {
            ShellToken::Word(word) if program.is_none() => match word.as_str() {
                "if" | "case" => scopes.push(true),
                "{" => scopes.push(is_guarded),
                "fi" | "esac" | "}" => _ = scopes.pop(),
                "then" | "else" | "do" | "sudo" => {}
                // The rest runs only if a test has let it.
                "exit" if has_tested || scopes.contains(&true) => return None,
                name => {
                    has_tested |= is_listed(name, "! [ [[ test grep egrep fgrep cmp diff");
                    program = Some(name);
                }
            },
            ShellToken::Word(word) => {
                emptied.extend(matches!(program, Some("rm" | "truncate")).then_some(word.as_str()))
            }
            ShellToken::Operator(operator) => match (operator.as_str(), tokens.get(index + 1)) {
                (">", Some(ShellToken::Word(file))) => emptied.push(file),
                (">>", Some(ShellToken::Word(file))) => {
                    let lasts = !file.starts_with("/dev/") && !emptied.contains(&file.as_str());
                    if lasts && !is_guarded && !scopes.contains(&true) {
                        return Some(file.clone());
                    }
                }
                ("||", _) => (program, is_guarded) = (None, true),
                ("&&", _) => (program, is_guarded) = (None, is_guarded || has_tested),
                ("|" | "(", _) => program = None,
                // A line that ends in `||` goes on.
                ("\n", _) if program.is_none() && is_guarded => {}
                ("\n" | ";", _) => (program, has_tested, is_guarded) = (None, false, false),
                _ => {}
            },
        }
    }
    None
}

/// Without quotes, comments, arithmetic and the bodies of here-documents.
fn tokens(script: &str) -> Vec<ShellToken> {
    let (mut tokens, mut rest, mut line_start) = (Vec::new(), script.chars().peekable(), 0);
    while let Some(&next) = rest.peek() {
        match next {
            ' ' | '\t' | '\r' => _ = rest.next(),
            '#' => while rest.next_if(|character| *character != '\n').is_some() {},
            '\n' => {
                rest.next();
                for pair in tokens[line_start..].windows(2) {
                    if let [ShellToken::Operator(operator), ShellToken::Word(end)] = pair
                        && operator == "<<"
                    {
                        skip_document(&mut rest, end.trim_start_matches('-'));
                    }
                }
                tokens.push(ShellToken::Operator("\n".into()));
                line_start = tokens.len();
            }
            ';' | '&' | '|' | '<' | '>' | '(' | ')' => {
                let mut operator = String::from_iter(rest.next());
                while next != ';' && rest.next_if_eq(&next).is_some() {
                    operator.push(next);
                }
                if operator == "((" {
                    while rest.next().is_some_and(|character| character != ')' || rest.peek() != Some(&')')) {}
                }
                tokens.push(ShellToken::Operator(operator));
            }
            _ => tokens.extend(Some(word(&mut rest)).filter(|word| !word.is_empty()).map(ShellToken::Word)),
        }
    }
    tokens
}

fn word(rest: &mut Peekable<Chars>) -> String {
    let (mut word, mut quote) = (String::new(), None);
    while let Some(character) = rest.next_if(|next| quote.is_some() || !" \t\r\n;&|<>()".contains(*next)) {
        match character {
            '\\' if quote != Some('\'') => word.extend(rest.next().filter(|escaped| *escaped != '\n')),
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => word.push(character),
        }
    }
    word
}

fn skip_document(rest: &mut Peekable<Chars>, end: &str) {
    while rest.peek().is_some() && rest.by_ref().take_while(|next| *next != '\n').collect::<String>().trim() != end {}
}
