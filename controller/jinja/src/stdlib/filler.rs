//! `lipsum()`: random paragraphs that look like Latin.

use base::diagnostic::Result;
use base::value::Value;

use super::random::Random;
use super::strings::capitalize;
use crate::call::FunctionCall;
use crate::data::objects::Markup;
use crate::limits;

const WORDS: &str = "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut labore \
    et dolore magna aliqua enim ad minim veniam quis nostrud exercitation ullamco laboris nisi aliquip ex ea commodo";
const WORDS_PER_SENTENCE: usize = 12;

pub fn lipsum(call: &mut FunctionCall) -> Result<Value> {
    let [count, html, least, most] = call.bind(["n?", "html?", "min?", "max?"])?;
    let (count, least, most) = (count.size_or(5)?, least.size_or(20)?, most.size_or(100)?);
    limits::check_items(count.saturating_mul(most.max(1)))?;
    let (words, mut random) = (WORDS.split(' ').collect::<Vec<_>>(), Random::new(None)?);
    let (lengths, mut paragraphs) = ((least..most.min(limits::ITEMS)).collect::<Vec<_>>(), Vec::new());
    for _ in 0..count {
        let chosen = (0..*random.choice(&lengths)?).map(|_| random.choice(&words).copied());
        let chosen = chosen.collect::<Result<Vec<_>>>()?;
        let sentences = chosen.chunks(WORDS_PER_SENTENCE).map(|words| capitalize(&words.join(" ")) + ".");
        paragraphs.push(sentences.collect::<Vec<_>>().join(" "));
    }
    if !html.flag_or(true) {
        return Ok(paragraphs.join("\n\n").into());
    }
    Ok(Markup::value(paragraphs.iter().map(|text| format!("<p>{text}</p>")).collect::<Vec<_>>().join("\n")))
}
