//! A safe wrapper around libyaml's emitter.

use std::borrow::Cow;
use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use libyaml_rs as libyaml;

use super::EmitOptions;
use crate::diagnostic::{Diagnostic, Result};

pub enum EmitEvent<'a> {
    StreamStart,
    StreamEnd,
    DocumentStart { explicit: bool, version: Option<i32> },
    DocumentEnd { explicit: bool },
    SequenceStart { flow: bool },
    SequenceEnd,
    MappingStart { flow: bool },
    MappingEnd,
    Scalar { tag: &'a CStr, text: &'a str, plain_needs_no_tag: bool, quoted_needs_no_tag: bool, style: Option<char> },
}

/// Both fields come from `Box::into_raw`, because libyaml keeps pointers to them.
pub struct Emitter {
    raw: *mut MaybeUninit<libyaml::yaml_emitter_t>,
    output: *mut Vec<u8>,
    /// What each use of `STAND_IN` stood for, in order.
    replaced: Vec<String>,
}

/// The C library escapes every character beyond U+FFFF, and its port to Rust does not. This pair is escaped by both,
/// and takes as many bytes and columns as such a character, so the layout comes out the same.
const STAND_IN: &str = "\u{feff}\u{1}";
const ESCAPED_STAND_IN: &str = r"\uFEFF\x01";
const MAX_OUTPUT_BYTES: usize = 128 << 20;

unsafe fn collect(output: *mut c_void, bytes: *mut u8, size: u64) -> c_int {
    // SAFETY: `output` is the emitter's own vector, and libyaml passes `size` valid bytes.
    let (output, bytes) = unsafe { (&mut *output.cast::<Vec<u8>>(), std::slice::from_raw_parts(bytes, size as usize)) };
    if output.len() <= MAX_OUTPUT_BYTES {
        output.extend_from_slice(bytes);
    }
    1
}

impl Emitter {
    pub fn new(options: &EmitOptions) -> Self {
        let emitter = Self {
            raw: Box::into_raw(Box::new(MaybeUninit::uninit())),
            output: Box::into_raw(Box::default()),
            replaced: Vec::new(),
        };
        let line_break = match options.line_break {
            "\r" => libyaml::YAML_CR_BREAK,
            "\r\n" => libyaml::YAML_CRLN_BREAK,
            _ => libyaml::YAML_LN_BREAK,
        };
        let raw = emitter.raw.cast();
        // SAFETY: the emitter is initialised before use, which cannot fail short of an abort.
        unsafe {
            _ = libyaml::yaml_emitter_initialize(raw);
            libyaml::yaml_emitter_set_output(raw, collect, emitter.output.cast());
            libyaml::yaml_emitter_set_unicode(raw, true);
            libyaml::yaml_emitter_set_canonical(raw, options.canonical);
            libyaml::yaml_emitter_set_indent(raw, c_int::try_from(options.indent).unwrap_or(0));
            libyaml::yaml_emitter_set_width(raw, options.width.unwrap_or(0));
            libyaml::yaml_emitter_set_break(raw, line_break);
        }
        emitter
    }

    /// The text to emit in place of a scalar's own.
    pub fn with_stand_ins<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if text.is_ascii() {
            return text.into();
        }
        let mut disguised = String::new();
        for (index, character) in text.char_indices() {
            if character > '\u{ffff}' {
                self.replaced.push(format!("\\U{:08X}", u32::from(character)));
                disguised.push_str(STAND_IN);
                continue;
            }
            if text[index..].starts_with(STAND_IN) {
                self.replaced.push(ESCAPED_STAND_IN.into());
            }
            disguised.push(character);
        }
        disguised.into()
    }

    pub fn emit(&mut self, event: EmitEvent) -> Result<()> {
        let mut raw_event = MaybeUninit::uninit();
        // SAFETY: the event is emitted only if it was filled, and the emitter then owns it.
        let succeeded = unsafe {
            fill(raw_event.as_mut_ptr(), event)
                && libyaml::yaml_emitter_emit(self.raw.cast(), raw_event.as_mut_ptr()).ok
        };
        // SAFETY: the vector lives until `self` is dropped, and libyaml is not running.
        if unsafe { &*self.output }.len() > MAX_OUTPUT_BYTES {
            return Err(Diagnostic::new(format!("the YAML goes beyond the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)));
        }
        if succeeded { Ok(()) } else { Err(Diagnostic::new("the value cannot be written as YAML")) }
    }

    pub fn into_text(self) -> Result<String> {
        // SAFETY: the vector lives until `self` is dropped, and libyaml is not running.
        let text = String::from_utf8_lossy(unsafe { &*self.output });
        if self.replaced.is_empty() {
            return Ok(text.into_owned());
        }
        if text.matches(ESCAPED_STAND_IN).count() != self.replaced.len() {
            return Err(Diagnostic::new(format!(
                "a value that holds both '{ESCAPED_STAND_IN}' and an emoji cannot be written as YAML"
            )));
        }
        let meanings = self.replaced.iter().map(String::as_str).chain([""]);
        Ok(text.split(ESCAPED_STAND_IN).zip(meanings).flat_map(|(before, meaning)| [before, meaning]).collect())
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, and are freed only here.
        unsafe {
            libyaml::yaml_emitter_delete(self.raw.cast());
            drop((Box::from_raw(self.raw), Box::from_raw(self.output)));
        }
    }
}

/// # Safety
/// `raw` must be valid for writing.
unsafe fn fill(raw: *mut libyaml::yaml_event_t, event: EmitEvent) -> bool {
    // SAFETY: libyaml copies every string and directive that it is given.
    let outcome = unsafe {
        match event {
            EmitEvent::StreamStart => libyaml::yaml_stream_start_event_initialize(raw, libyaml::YAML_UTF8_ENCODING),
            EmitEvent::StreamEnd => libyaml::yaml_stream_end_event_initialize(raw),
            EmitEvent::DocumentStart { explicit, version } => {
                let mut directive = MaybeUninit::<libyaml::yaml_version_directive_t>::zeroed().assume_init();
                (directive.major, directive.minor) = (1, version.unwrap_or(1));
                let directive = if version.is_some() { &raw mut directive } else { null_mut() };
                libyaml::yaml_document_start_event_initialize(raw, directive, null_mut(), null_mut(), !explicit)
            }
            EmitEvent::DocumentEnd { explicit } => libyaml::yaml_document_end_event_initialize(raw, !explicit),
            EmitEvent::SequenceStart { flow } => {
                let style = if flow { libyaml::YAML_FLOW_SEQUENCE_STYLE } else { libyaml::YAML_BLOCK_SEQUENCE_STYLE };
                libyaml::yaml_sequence_start_event_initialize(
                    raw,
                    null(),
                    c"tag:yaml.org,2002:seq".as_ptr().cast(),
                    true,
                    style,
                )
            }
            EmitEvent::SequenceEnd => libyaml::yaml_sequence_end_event_initialize(raw),
            EmitEvent::MappingStart { flow } => {
                let style = if flow { libyaml::YAML_FLOW_MAPPING_STYLE } else { libyaml::YAML_BLOCK_MAPPING_STYLE };
                libyaml::yaml_mapping_start_event_initialize(
                    raw,
                    null(),
                    c"tag:yaml.org,2002:map".as_ptr().cast(),
                    true,
                    style,
                )
            }
            EmitEvent::MappingEnd => libyaml::yaml_mapping_end_event_initialize(raw),
            EmitEvent::Scalar { tag, text, plain_needs_no_tag, quoted_needs_no_tag, style } => {
                let Ok(length) = c_int::try_from(text.len()) else { return false };
                let style = match style {
                    Some('\'') => libyaml::YAML_SINGLE_QUOTED_SCALAR_STYLE,
                    Some('"') => libyaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                    Some('|') => libyaml::YAML_LITERAL_SCALAR_STYLE,
                    Some('>') => libyaml::YAML_FOLDED_SCALAR_STYLE,
                    _ => libyaml::YAML_PLAIN_SCALAR_STYLE,
                };
                let (tag, text) = (tag.as_ptr().cast(), text.as_ptr());
                libyaml::yaml_scalar_event_initialize(
                    raw,
                    null(),
                    tag,
                    text,
                    length,
                    plain_needs_no_tag,
                    quoted_needs_no_tag,
                    style,
                )
            }
        }
    };
    outcome.ok
}
