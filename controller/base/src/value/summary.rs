//! What a value holds at any depth, in a few bytes.
//!
//! Templates ask again and again whether a value needs rendering, holds a secret or is too large. Each list and mapping
//! works that out once, and a longer one that is made from it adds only what is new.

use super::Value;

const TEMPLATE: u8 = 1;
/// A tuple, `omit`, an encrypted or undefined value, or an object.
const TRANSIENT: u8 = 2;
const BYTES: u8 = 4;
const SECRET: u8 = 8;
const SECRET_KEY: u8 = 16;

/// Written out, each item has a separator, and may be indented.
const SEPARATOR_BYTES: u32 = 4;
const INDENT_BYTES: u32 = 2;

/// The counts stop at their maximum, which is far past every limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    text_bytes: u32,
    items: u32,
    levels: u16,
    kinds: u8,
}

impl Value {
    pub fn summary(&self) -> Summary {
        let of_kind = |kinds| Summary { kinds, ..Summary::default() };
        match self {
            Self::Str(text) => Summary {
                text_bytes: text.len().try_into().unwrap_or(u32::MAX),
                ..of_kind(if text.is_template() { TEMPLATE } else { 0 } | if text.is_vaulted() { SECRET } else { 0 })
            },
            Self::List(items) => items.summary(),
            Self::Tuple(items) => items.summary().with(of_kind(TRANSIENT)),
            Self::Map(map) => map.summary(),
            Self::Bytes(_) => of_kind(BYTES),
            Self::Vaulted(_) => of_kind(TRANSIENT | SECRET),
            Self::Undefined(_) | Self::Omit | Self::Object(_) => of_kind(TRANSIENT),
            _ => Summary::default(),
        }
    }
}

impl Summary {
    const EMPTY_CONTAINER: Self = Self { text_bytes: 0, items: 0, levels: 1, kinds: 0 };

    /// Whether rendering would change nothing.
    pub fn is_plain(self) -> bool {
        self.kinds & (TEMPLATE | TRANSIENT) == 0
    }

    /// Whether it can leave a template as it is.
    pub fn is_finished(self) -> bool {
        self.kinds & (TRANSIENT | BYTES) == 0
    }

    pub fn holds_secret(self) -> bool {
        self.kinds & (SECRET | SECRET_KEY) != 0
    }

    /// Every key of an encrypted file has the mark, though it is only a name.
    pub fn holds_secret_value(self) -> bool {
        self.kinds & SECRET != 0
    }

    /// The items and entries of all its containers.
    pub fn items(self) -> usize {
        self.items as usize
    }

    /// How many containers are inside each other, at most.
    pub fn levels(self) -> usize {
        self.levels.into()
    }

    /// About how long it is when written out inside `depth` containers.
    pub fn text_bytes(self, depth: usize) -> usize {
        (self.text_bytes as usize).saturating_add(self.items().saturating_mul(depth * INDENT_BYTES as usize))
    }

    /// For one container with the items of both.
    pub(super) fn with(self, other: Self) -> Self {
        Self {
            text_bytes: self.text_bytes.saturating_add(other.text_bytes),
            items: self.items.saturating_add(other.items),
            levels: self.levels.max(other.levels),
            kinds: self.kinds | other.kinds,
        }
    }

    /// For a container in which `new` takes the place of `old`. `None` if only counting again can tell.
    pub(super) fn replacing(self, old: Self, new: Self) -> Option<Self> {
        if old.kinds & !new.kinds != 0 || old.levels > new.levels || self.text_bytes == u32::MAX {
            return None;
        }
        let (text_bytes, items) = (self.text_bytes.checked_sub(old.text_bytes)?, self.items.checked_sub(old.items)?);
        Some(Self { text_bytes, items, ..self }.with(new))
    }

    /// For a container that holds only this.
    fn as_item(self) -> Self {
        let indentation = self.items.saturating_mul(INDENT_BYTES);
        Self {
            text_bytes: self.text_bytes.saturating_add(indentation).saturating_add(SEPARATOR_BYTES),
            items: self.items.saturating_add(1),
            levels: self.levels.saturating_add(1),
            kinds: self.kinds,
        }
    }

    pub(super) fn of_list(list: &[Value]) -> Self {
        list.iter().fold(Self::EMPTY_CONTAINER, |sum, item| sum.with(item.summary().as_item()))
    }

    /// An entry that `is_shared` takes no room of its own.
    pub(super) fn of_map<'a>(
        entries: impl Iterator<Item = (&'a Value, &'a Value)>,
        is_shared: impl Fn(&Value) -> bool,
    ) -> Self {
        entries.fold(Self::EMPTY_CONTAINER, |sum, (key, value)| match Self::of_entry(key, value) {
            entry if is_shared(key) => sum.with(Self { text_bytes: 0, items: 1, ..entry }),
            entry => sum.with(entry),
        })
    }

    /// Keys are never rendered.
    pub(super) fn of_entry(key: &Value, value: &Value) -> Self {
        value.summary().as_item().with(Self {
            text_bytes: key.as_str().map_or(0, str::len).try_into().unwrap_or(u32::MAX),
            kinds: if key.holds_secret() { SECRET_KEY } else { 0 },
            ..Self::default()
        })
    }
}
