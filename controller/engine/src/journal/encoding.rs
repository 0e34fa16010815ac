//! How the journal's records become bytes, and come back.
//!
//! JSON would lose the marks on strings, keys that are not text, and dates. It would also repeat what values share: the
//! file that every host includes, or a list that grows by one item in each result. So both sides remember the last few large
//! containers, and a later value can refer to one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use base::diagnostic::Diagnostic;
use base::value::{DateTime, List, Map, Text, Value};
use base::vault::Vault;
use chrono::{Datelike, FixedOffset, NaiveDate};

use super::signature::Signature;
use crate::playbook::{Task, TaskInstance};

/// A container is remembered if it took this many bytes.
const LARGE: usize = 512;
const REMEMBERED: usize = 16;
const SPARE_ROOM: usize = 16 << 10;

/// The numbers are part of the format.
mod tag {
    pub const NONE: u8 = 0;
    pub const BOOL: u8 = 1;
    pub const INT: u8 = 2;
    pub const BIG_INT: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const BYTES: u8 = 5;
    pub const LIST: u8 = 6;
    pub const TUPLE: u8 = 7;
    /// Plus one if it is trusted, and plus two if it has the vault mark.
    pub const TEXT: u8 = 8;
    pub const LAST_TEXT: u8 = 11;
    pub const MAP: u8 = 12;
    pub const DATE: u8 = 13;
    pub const DATE_TIME: u8 = 14;
    pub const VAULTED: u8 = 15;
    pub const UNDEFINED: u8 = 16;
    pub const OMIT: u8 = 17;
    pub const SAME_MAP: u8 = 18;
    pub const LONGER_LIST: u8 = 19;
}

pub trait Stored: Sized {
    fn put(&self, out: &mut Encoder);
    /// `None` if the bytes are not those of one.
    fn take(input: &mut Decoder) -> Option<Self>;
}

#[derive(Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
    /// Set once a text has had to be left out, which makes the bytes useless.
    pub is_out_of_memory: bool,
    recent: VecDeque<Value>,
    /// The tasks that have been written in full, by their address.
    pub tasks: HashMap<TaskInstance, usize, foldhash::fast::RandomState>,
    /// Those whose signature is still to be put in, each with its place in `bytes`. Making one is slow, so it is
    /// left until the write.
    pub new_tasks: Vec<(usize, Arc<Task>)>,
}

pub struct Decoder<'a> {
    pub bytes: &'a [u8],
    vault: Option<&'a Vault>,
    recent: VecDeque<Value>,
    pub tasks: Vec<Arc<Signature>>,
    /// Whether the run that wrote the bytes knew the `added` fields.
    pub has_added_fields: bool,
}

/// Stores a struct as its fields, in the order given. Those that were `added` have their default in an older run's records.
macro_rules! stored_fields {
    ($name:ident { $($field:ident),* } $(added { $($added:ident),* })?) => {
        impl Stored for $name {
            fn put(&self, out: &mut Encoder) {
                $(self.$field.put(out);)*
                $($(self.$added.put(out);)*)?
            }

            fn take(input: &mut Decoder) -> Option<Self> {
                Some(Self {
                    $($field: Stored::take(input)?,)*
                    $($($added: if input.has_added_fields { Stored::take(input)? } else { Default::default() },)*)?
                })
            }
        }
    };
}
pub(super) use stored_fields;

fn remember(recent: &mut VecDeque<Value>, value: &Value, size: usize) {
    if size >= LARGE && matches!(value, Value::List(_) | Value::Map(_)) {
        recent.truncate(REMEMBERED - 1);
        recent.push_front(value.clone());
    }
}

impl Encoder {
    /// Seven bits in each byte, lowest first.
    fn number(&mut self, mut number: u128) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    fn signed(&mut self, number: i128) {
        self.number(((number << 1) ^ (number >> 127)) as u128);
    }

    fn slice(&mut self, bytes: &[u8]) {
        // A result may be as large as the memory that is left. The spare room is for the tags and numbers that follow.
        self.is_out_of_memory = self.is_out_of_memory || self.bytes.try_reserve(bytes.len() + SPARE_ROOM).is_err();
        if !self.is_out_of_memory {
            bytes.len().put(self);
            self.bytes.extend_from_slice(bytes);
        }
    }

    fn tag(&mut self, tag: u8) -> &mut Self {
        self.bytes.push(tag);
        self
    }

    fn items<T: Stored>(&mut self, items: &[T]) {
        items.len().put(self);
        items.iter().for_each(|item| item.put(self));
    }

    fn list(&mut self, list: &List) {
        // A list that was made by appending shares its first items with the older one, at the same address.
        let start = |older: &Value| match older {
            Value::List(older) if older.as_ptr() == list.as_ptr() && older.len() <= list.len() => Some(older.len()),
            _ => None,
        };
        match self.recent.iter().enumerate().find_map(|(index, older)| Some((index, start(older)?))) {
            Some((index, shared)) => {
                index.put(self.tag(tag::LONGER_LIST));
                self.items(&list[shared..]);
            }
            None => self.tag(tag::LIST).items(list),
        }
    }

    fn map(&mut self, map: &Map) {
        if let Some(index) = self.recent.iter().position(|older| older.as_map().is_some_and(|it| it.is_same(map))) {
            return index.put(self.tag(tag::SAME_MAP));
        }
        map.len().put(self.tag(tag::MAP));
        for (key, value) in map {
            key.put(self);
            value.put(self);
        }
    }
}

impl<'a> Decoder<'a> {
    /// `vault` opens the inline encrypted values, if there can be any.
    pub fn new(bytes: &'a [u8], vault: Option<&'a Vault>) -> Self {
        Self { bytes, vault, recent: VecDeque::new(), tasks: Vec::new(), has_added_fields: true }
    }

    fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    fn number(&mut self) -> Option<u128> {
        let mut number = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn signed<T: TryFrom<i128>>(&mut self) -> Option<T> {
        let number = self.number()?;
        T::try_from((number >> 1) as i128 ^ -((number & 1) as i128)).ok()
    }

    fn slice(&mut self) -> Option<&'a [u8]> {
        let length = usize::take(self)?;
        self.bytes.split_off(..length)
    }

    fn text(&mut self) -> Option<&'a str> {
        std::str::from_utf8(self.slice()?).ok()
    }

    fn older(&mut self) -> Option<Value> {
        let index = usize::take(self)?;
        self.recent.get(index).cloned()
    }
}

impl Stored for Value {
    fn put(&self, out: &mut Encoder) {
        let start = out.bytes.len();
        match self {
            Self::None => _ = out.tag(tag::NONE),
            Self::Omit => _ = out.tag(tag::OMIT),
            Self::Bool(flag) => flag.put(out.tag(tag::BOOL)),
            Self::Int(number) => out.tag(tag::INT).signed(*number),
            Self::BigInt(number) => number.to_string().put(out.tag(tag::BIG_INT)),
            Self::Float(number) => number.to_bits().put(out.tag(tag::FLOAT)),
            Self::Str(text) => {
                let marks = u8::from(text.is_trusted()) + 2 * u8::from(text.is_vaulted());
                out.tag(tag::TEXT + marks).slice(text.as_bytes());
            }
            Self::Bytes(bytes) => out.tag(tag::BYTES).slice(bytes),
            Self::List(list) => out.list(list),
            Self::Tuple(items) => out.tag(tag::TUPLE).items(items),
            Self::Map(map) => out.map(map),
            Self::Date(date) => out.tag(tag::DATE).signed(date.num_days_from_ce().into()),
            Self::DateTime(time) => time.put(out.tag(tag::DATE_TIME)),
            Self::Vaulted(value) => out.tag(tag::VAULTED).slice(value.ciphertext().as_bytes()),
            Self::Undefined(error) => error.to_string().put(out.tag(tag::UNDEFINED)),
            Self::Object(object) => return Self::from(object.stored()).put(out),
        }
        remember(&mut out.recent, self, out.bytes.len() - start);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        let before = input.bytes.len();
        let value = match input.byte()? {
            tag::NONE => Self::None,
            tag::OMIT => Self::Omit,
            tag::BOOL => Self::Bool(bool::take(input)?),
            tag::INT => Self::Int(input.signed()?),
            tag::BIG_INT => Self::BigInt(Arc::new(input.text()?.parse().ok()?)),
            tag::FLOAT => Self::Float(f64::from_bits(u64::take(input)?)),
            marks @ tag::TEXT..=tag::LAST_TEXT => {
                Text::from(input.text()?).with_trust(marks & 1 != 0).with_vault_mark(marks & 2 != 0).into()
            }
            tag::BYTES => Self::Bytes(input.slice()?.into()),
            tag::LIST => Vec::<Self>::take(input)?.into(),
            tag::LONGER_LIST => {
                let Self::List(older) = input.older()? else { return None };
                older.joined(&Vec::<Self>::take(input)?.into()).into()
            }
            tag::TUPLE => Self::Tuple(Vec::<Self>::take(input)?.into()),
            tag::MAP => Map::from_iter(Vec::<(Self, Self)>::take(input)?).into(),
            tag::SAME_MAP => input.older()?,
            tag::DATE => Self::Date(NaiveDate::from_num_days_from_ce_opt(input.signed()?)?),
            tag::DATE_TIME => Self::DateTime(DateTime::take(input)?),
            tag::VAULTED => input.vault?.inline(input.text()?, None),
            tag::UNDEFINED => Self::Undefined(Arc::new(Diagnostic::new(input.text()?))),
            _ => return None,
        };
        remember(&mut input.recent, &value, before - input.bytes.len());
        Some(value)
    }
}

impl Stored for DateTime {
    fn put(&self, out: &mut Encoder) {
        out.signed(self.local.and_utc().timestamp_micros().into());
        self.offset.is_some().put(out);
        out.signed(self.offset.map_or(0, |offset| offset.local_minus_utc()).into());
        self.is_repeated.put(out);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        let local = chrono::DateTime::from_timestamp_micros(input.signed()?)?.naive_utc();
        let offset = bool::take(input)?.then_some(FixedOffset::east_opt(input.signed()?)?);
        Some(Self { local, offset, is_repeated: bool::take(input)? })
    }
}

/// Stores a type by way of two expressions.
macro_rules! stored_as {
    ($($type:ty: |$this:ident, $out:ident| $put:expr, |$input:ident| $take:expr;)*) => {$(
        impl Stored for $type {
            fn put(&self, $out: &mut Encoder) {
                let $this = self;
                $put;
            }

            fn take($input: &mut Decoder) -> Option<Self> {
                $take
            }
        }
    )*};
}

stored_as! {
    u8: |this, out| out.tag(*this), |input| input.byte();
    u64: |this, out| out.number((*this).into()), |input| input.number()?.try_into().ok();
    usize: |this, out| out.number(*this as u128), |input| input.number()?.try_into().ok();
    bool: |this, out| out.tag((*this).into()), |input| Some(input.byte()? != 0);
    String: |this, out| out.slice(this.as_bytes()), |input| input.text().map(Self::from);
    Arc<str>: |this, out| out.slice(this.as_bytes()), |input| input.text().map(Self::from);
    Map: |this, out| Value::from(this.clone()).put(out), |input| Value::take(input)?.as_map().cloned();
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, out: &mut Encoder) {
        out.items(self);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        (0..usize::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn put(&self, out: &mut Encoder) {
        out.items(self.as_slice());
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        Some(Vec::take(input)?.pop())
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn put(&self, out: &mut Encoder) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn there_and_back(values: Vec<Value>) -> (usize, Vec<Value>) {
        let mut out = Encoder::default();
        values.put(&mut out);
        (out.bytes.len(), Vec::take(&mut Decoder::new(&out.bytes, None)).unwrap())
    }

    #[test]
    fn every_kind_of_value_comes_back_with_its_marks() {
        let date = NaiveDate::from_ymd_opt(1969, 7, 20).unwrap();
        let time = DateTime::new(date.and_hms_micro_opt(20, 17, 1, 5).unwrap(), FixedOffset::west_opt(3600));
        let values: Vec<Value> = vec![
            Text::authored("{{ trusted }}", None).into(),
            Text::from("secret").with_vault_mark(true).into(),
            Map::new().with(1, i128::MIN).with(Value::None, -0.5).with("tuple", Value::Tuple(List::default())).into(),
            Value::BigInt(Arc::new("9".repeat(50).parse().unwrap())),
            Value::Bytes([0, 255].into()),
            Value::Date(date),
            Value::DateTime(time),
        ];
        let (_, back) = there_and_back(values.clone());
        assert_eq!(Value::from(back.clone()).repr(), Value::from(values).repr());
        let marks = |value: &Value| value.as_text().map(|text| (text.is_trusted(), text.is_vaulted()));
        assert_eq!([marks(&back[0]), marks(&back[1])], [Some((true, false)), Some((false, true))]);
    }

    #[test]
    fn what_values_share_is_not_written_again_and_again() {
        let (shared, mut list) = (Map::from_iter((0..1000).map(|key| (key, "value"))), List::default());
        let mut grown = |item: i32| {
            list = list.joined(&vec![format!("item {item}").into()].into());
            Value::from(Map::new().with("list", list.clone()))
        };
        let mut values = Vec::from_iter((0..2000).map(&mut grown));
        values.extend(vec![shared.into(); 1000]);
        let (size, back) = there_and_back(values.clone());
        assert!(back == values);
        assert!(size < 1 << 20, "{size}");
    }
}
