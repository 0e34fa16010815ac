//! Python's `textwrap.wrap`, for one line.

use std::collections::VecDeque;

pub struct Wrapping {
    /// At least 1.
    pub width: usize,
    pub break_long_words: bool,
    pub break_on_hyphens: bool,
}

type Chunk<'a> = &'a [char];

fn is_blank(chunk: Chunk) -> bool {
    chunk.iter().all(|character| character.is_whitespace())
}

/// Whether a line may end before `index` in a word: after a hyphen between syllables, or around a dash.
fn may_break(word: Chunk, index: usize) -> bool {
    let is_letter = |character: &char| character.is_alphabetic() || *character == '_';
    let is_word = |character: &char| character.is_alphanumeric() || *character == '_';
    let ends_phrase = |character: &char| is_word(character) || "!\"'&.,?".contains(*character);
    let (before, after) = word.split_at(index);
    let behind = match before {
        [.., first, second, '-'] if is_letter(first) && is_letter(second) => true,
        [.., first, '-', second, '-'] => is_letter(first) && is_letter(second),
        _ => false,
    };
    let ahead =
        matches!(after, [first, '-', second, ..] | [first, second, ..] if is_letter(first) && is_letter(second));
    let dash_at = |start: usize| {
        let length = word[start..].iter().take_while(|character| **character == '-').count();
        length >= 2 && word[..start].last().is_some_and(ends_phrase) && word.get(start + length).is_some_and(is_word)
    };
    let dashes_behind = || before.iter().rev().take_while(|character| **character == '-').count();
    behind && ahead
        || before.last() != Some(&'-') && dash_at(index)
        || after.first().is_some_and(is_word) && dash_at(index - dashes_behind())
}

impl Wrapping {
    fn chunks<'a>(&self, line: Chunk<'a>) -> VecDeque<Chunk<'a>> {
        let mut chunks = VecDeque::new();
        for run in line.chunk_by(|left, right| left.is_ascii_whitespace() == right.is_ascii_whitespace()) {
            let mut start = 0;
            for end in (1..run.len()).filter(|index| self.break_on_hyphens && may_break(run, *index)).chain([run.len()])
            {
                chunks.push_back(&run[start..end]);
                start = end;
            }
        }
        chunks
    }

    pub fn wrap(&self, line: &str) -> Vec<String> {
        let characters: Vec<char> = line.chars().collect();
        let (mut chunks, mut lines) = (self.chunks(&characters), Vec::new());
        while !chunks.is_empty() {
            chunks.pop_front_if(|chunk| !lines.is_empty() && is_blank(chunk));
            let (mut taken, mut room) = (Vec::new(), self.width);
            while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= room) {
                room -= chunk.len();
                taken.push(chunk);
            }
            match chunks.front_mut().filter(|chunk| chunk.len() > self.width) {
                Some(long) if self.break_long_words => {
                    let hyphen = long[..room].iter().rposition(|character| *character == '-');
                    let hyphen = hyphen
                        .filter(|index| self.break_on_hyphens && long[..*index].iter().any(|other| *other != '-'));
                    let (head, tail) = long.split_at(hyphen.map_or(room, |index| index + 1));
                    taken.push(head);
                    *long = tail;
                }
                Some(_) if taken.is_empty() => taken.extend(chunks.pop_front()),
                _ => {}
            }
            taken.pop_if(|chunk| is_blank(chunk));
            if !taken.is_empty() {
                lines.push(taken.concat().into_iter().collect());
            }
        }
        lines
    }
}
