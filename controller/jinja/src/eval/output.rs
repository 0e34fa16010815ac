//! What a template prints. One value keeps its type, and several are joined into text.

use base::diagnostic::Result;
use base::value::{Text, Value};

use crate::data::finish::{self, Problems};
use crate::data::objects::TemplateModule;
use crate::secrecy::Joined;
use crate::{data, limits};

/// Text is gathered in pieces of about this many parts, so that a long loop does not keep every part.
const LOOSE_PARTS: usize = 1024;

#[derive(Default)]
pub struct Output {
    parts: Vec<Value>,
    /// The parts before this index have been gathered.
    gathered: usize,
    text_bytes: usize,
}

impl Output {
    pub fn push(&mut self, value: Value) -> Result<()> {
        if value.is_none() {
            return Ok(());
        }
        self.text_bytes += value.as_str().map_or(1, str::len);
        limits::check_text(self.text_bytes)?;
        self.parts.push(value);
        if self.parts.len() - self.gathered >= LOOSE_PARTS {
            let loose = &self.parts[self.gathered..];
            if let Ok(text) = concatenate(loose) {
                self.text_bytes += text.len() - loose.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
                self.parts.truncate(self.gathered);
                self.parts.push(text.into());
            }
            self.gathered = self.parts.len();
        }
        Ok(())
    }

    pub fn describe_undefined(&mut self, problems: &mut Problems) -> Result<()> {
        for part in self.parts.iter_mut().filter(|part| data::is_undefined(part)) {
            *part = finish::finish_for_display(part, problems)?;
        }
        Ok(())
    }

    /// If a part is undefined, so is the whole.
    pub fn join(mut self) -> Result<Value> {
        if self.parts.len() <= 1 && self.parts.first().and_then(data::downcast::<TemplateModule>).is_none() {
            return Ok(self.parts.pop().unwrap_or_default());
        }
        data::catch_undefined(concatenate(&self.parts).map(Value::from))
    }
}

fn concatenate(parts: &[Value]) -> Result<Text> {
    let mut text = Joined::default();
    for part in parts {
        match part {
            Value::Str(written) => text.push(part, written),
            Value::Omit => {}
            Value::Bytes(bytes) => text.push(part, &pycompat::bytes::decode(bytes).as_ref().into()),
            _ => text.push(part, &data::text(&finish::finish_for_print(part)?)?),
        }
        limits::check_text(text.len())?;
    }
    Ok(text.finish())
}
