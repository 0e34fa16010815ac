//! A parameter declaration as data. `params!` writes a [`Spec`], and validation, `errand doc` and lint all read it.

use protocol::Json;

#[derive(Debug)]
pub struct Spec {
    pub own_options: &'static [Opt],
    pub includes: &'static [&'static Spec],
    pub own_rules: &'static [Rule],
}

impl Spec {
    /// Its own options, then those it includes.
    pub fn options(&self) -> Vec<&'static Opt> {
        self.own_options.iter().chain(self.includes.iter().flat_map(|spec| spec.options())).collect()
    }

    pub fn rules(&self) -> Vec<&'static Rule> {
        self.own_rules.iter().chain(self.includes.iter().flat_map(|spec| spec.rules())).collect()
    }
}

#[derive(Debug)]
pub struct Opt {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: Kind,
    pub optional: bool,
    /// The default value, as JSON text.
    pub default: Option<&'static str>,
    /// Why any value but the default is refused, or for a choice, any value that is not listed.
    pub refusal: Option<&'static str>,
    pub doc: &'static str,
}

impl Opt {
    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    /// Whether the option as a whole is refused, and not just some of its values.
    pub fn is_refused(&self) -> bool {
        self.refusal.is_some() && !matches!(self.kind, Kind::Choice(_))
    }

    pub fn default_value(&self) -> Option<Json> {
        serde_json::from_str(self.default?).ok()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// Lets a field be called `r#type`.
    #[doc(hidden)]
    pub const fn plain_name(identifier: &'static str) -> &'static str {
        if let [b'r', b'#', ..] = identifier.as_bytes() { identifier.split_at(2).1 } else { identifier }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Str,
    /// A string that is kept out of results.
    Secret,
    /// A string with `~` and `$NAME` expanded on the host.
    Path,
    Bool,
    Int,
    Float,
    Raw,
    /// Raw, with a warning for a number that was meant as octal.
    Mode,
    Dict,
    Choice(&'static [&'static str]),
    List(&'static Kind),
    Nested(&'static Spec),
}

impl Kind {
    /// Ansible's name for the type.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Str | Self::Secret | Self::Choice(_) => "str",
            Self::Path => "path",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Raw | Self::Mode => "raw",
            Self::Dict | Self::Nested(_) => "dict",
            Self::List(_) => "list",
        }
    }

    /// The kind of a list's elements, or this kind itself.
    pub fn element(&self) -> &Kind {
        if let Self::List(element) = self { element } else { self }
    }
}

#[derive(Debug)]
pub enum Rule {
    MutuallyExclusive(&'static [&'static str]),
    RequiredTogether(&'static [&'static str]),
    RequiredOneOf(&'static [&'static str]),
    /// When the option has the value (as Python prints it), all of the others are needed.
    RequiredIf(&'static str, &'static str, &'static [&'static str]),
    /// The same, but one of the others is enough.
    RequiredAnyIf(&'static str, &'static str, &'static [&'static str]),
    /// When the option is given, all of the others are needed.
    RequiredBy(&'static str, &'static [&'static str]),
}
