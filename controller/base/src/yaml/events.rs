//! A safe wrapper around libyaml's parser.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use libyaml_rs as libyaml;

pub enum ParseEvent {
    DocumentStart,
    DocumentEnd,
    StreamEnd,
    Alias(String),
    Scalar { properties: Properties, text: String, plain: bool },
    SequenceStart(Properties),
    MappingStart(Properties),
    CollectionEnd,
}

pub struct Properties {
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

/// Line and column, from 1.
pub type LineAndColumn = (usize, usize);

pub struct YamlSyntaxError {
    pub problem: String,
    pub context: Option<String>,
    pub context_position: LineAndColumn,
    pub position: LineAndColumn,
}

pub struct YamlParser<'text> {
    // Boxed, because libyaml keeps a pointer to it.
    raw: Box<MaybeUninit<libyaml::yaml_parser_t>>,
    text: &'text str,
    single_thread: PhantomData<*mut ()>,
}

impl<'text> YamlParser<'text> {
    pub fn new(text: &'text str) -> Self {
        let mut raw = Box::new(MaybeUninit::uninit());
        // SAFETY: the parser is initialised before use, which cannot fail short of an abort, and `text` outlives it.
        unsafe {
            _ = libyaml::yaml_parser_initialize(raw.as_mut_ptr());
            libyaml::yaml_parser_set_input_string(raw.as_mut_ptr(), text.as_ptr(), text.len() as u64);
        }
        Self { raw, text, single_thread: PhantomData }
    }

    pub fn next_event(&mut self) -> Result<(ParseEvent, LineAndColumn), YamlSyntaxError> {
        loop {
            let mut raw_event = MaybeUninit::<libyaml::yaml_event_t>::uninit();
            // SAFETY: a successful parse fills the event, which is copied before it is freed.
            unsafe {
                if libyaml::yaml_parser_parse(self.raw.as_mut_ptr(), raw_event.as_mut_ptr()).fail {
                    return Err(self.error());
                }
                let event = copy_event(raw_event.assume_init_ref());
                let start = position(raw_event.assume_init_ref().start_mark);
                libyaml::yaml_event_delete(raw_event.as_mut_ptr());
                if let Some(event) = event {
                    return Ok((event, start));
                }
            }
        }
    }

    fn error(&self) -> YamlSyntaxError {
        // SAFETY: the parser is initialised, and its messages are null or static C strings.
        let (parser, problem, context) = unsafe {
            let parser = self.raw.assume_init_ref();
            (parser, copy_text(parser.problem.cast()), copy_text(parser.context.cast()))
        };
        // A character that YAML forbids is reported by its offset alone.
        let context_position = position(parser.context_mark);
        let position = match self.text.get(..parser.problem_offset as usize) {
            Some(before) if parser.error == libyaml::YAML_READER_ERROR => {
                (before.split('\n').count(), before.chars().rev().take_while(|c| *c != '\n').count() + 1)
            }
            _ => position(parser.problem_mark),
        };
        YamlSyntaxError { problem: problem.unwrap_or_default(), context, context_position, position }
    }
}

impl Drop for YamlParser<'_> {
    fn drop(&mut self) {
        // SAFETY: initialised in `new`, and freed only here.
        unsafe { libyaml::yaml_parser_delete(self.raw.as_mut_ptr()) }
    }
}

fn position(mark: libyaml::yaml_mark_t) -> LineAndColumn {
    (mark.line as usize + 1, mark.column as usize + 1)
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy_text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// # Safety
/// `event` was filled by the parser.
unsafe fn copy_event(event: &libyaml::yaml_event_t) -> Option<ParseEvent> {
    // SAFETY: each arm reads the member of the union that the event's type names.
    unsafe {
        let data = &event.data;
        let properties =
            |anchor: *mut u8, tag: *mut u8| Properties { anchor: copy_text(anchor.cast()), tag: copy_text(tag.cast()) };
        Some(match event.type_ {
            libyaml::YAML_STREAM_START_EVENT => return None,
            libyaml::YAML_DOCUMENT_START_EVENT => ParseEvent::DocumentStart,
            libyaml::YAML_DOCUMENT_END_EVENT => ParseEvent::DocumentEnd,
            libyaml::YAML_ALIAS_EVENT => ParseEvent::Alias(copy_text(data.alias.anchor.cast()).unwrap_or_default()),
            libyaml::YAML_SCALAR_EVENT => {
                let bytes = std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                ParseEvent::Scalar {
                    properties: properties(data.scalar.anchor, data.scalar.tag),
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    plain: data.scalar.style == libyaml::YAML_PLAIN_SCALAR_STYLE,
                }
            }
            libyaml::YAML_SEQUENCE_START_EVENT => {
                ParseEvent::SequenceStart(properties(data.sequence_start.anchor, data.sequence_start.tag))
            }
            libyaml::YAML_MAPPING_START_EVENT => {
                ParseEvent::MappingStart(properties(data.mapping_start.anchor, data.mapping_start.tag))
            }
            libyaml::YAML_SEQUENCE_END_EVENT | libyaml::YAML_MAPPING_END_EVENT => ParseEvent::CollectionEnd,
            _ => ParseEvent::StreamEnd,
        })
    }
}
