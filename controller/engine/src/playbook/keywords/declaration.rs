//! The macro that turns a table of keywords into a struct, its parser and the list of its valid names.

/// What keywords can be written on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Play,
    /// An item of `roles` or of a role's `dependencies`.
    Role,
    Block,
    /// An include's `apply`. It takes the keywords that both blocks and tasks take in Ansible.
    Apply,
    Task,
    /// It takes a task's keywords too.
    Handler,
    /// `include_tasks` and `include_role`, which take only some of a task's keywords.
    Include,
    PlaybookImport,
}

/// How far a keyword's value reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The field of every block and task inside has it too.
    Inherited,
    /// Only the field of its own holder has it.
    Own,
    /// Like `Own`, and it does nothing on an import or a `meta` task, which have no result.
    OwnResult,
}

/// One row of a table.
pub struct Declaration {
    pub name: &'static str,
    pub reach: Reach,
    pub holders: &'static [Holder],
}

impl Declaration {
    pub fn is_valid_on(&self, holder: Holder) -> bool {
        let lists = |holder| self.holders.contains(&holder);
        match holder {
            Holder::Apply => lists(Holder::Block) && lists(Holder::Task) && !is_own_block_keyword(self.name),
            Holder::Handler => lists(Holder::Handler) || lists(Holder::Task),
            other => lists(other),
        }
    }
}

/// Whether Ansible refuses this key on a block, and errand does not.
pub fn is_own_block_keyword(name: &str) -> bool {
    ["loop", "loop_control", "retries", "delay", "until", "serial"].contains(&name) || name.starts_with("with_")
}

/// A field's name without the `r#` that a Rust keyword needs.
pub(super) const fn keyword_name(field: &'static str) -> &'static str {
    match field.as_bytes() {
        [b'r', b'#', ..] => field.split_at(2).1,
        _ => field,
    }
}

/// The first form is for the keywords of plays, roles, blocks and tasks. The second is for a mapping with fixed keys.
macro_rules! declare {
    ($(#[$doc:meta])* $struct:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty, $reach:ident on $($holder:ident)+;)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $struct {
            $($(#[$field_doc])* pub $field: $type,)+
        }

        impl $struct {
            const DECLARATIONS: &[Declaration] = &[$(Declaration {
                name: keyword_name(stringify!($field)),
                reach: Reach::$reach,
                holders: &[$(Holder::$holder),+],
            }),+];

            /// Each that is given, by its innermost definition, and not rendered.
            pub fn as_written(&self) -> Map {
                let all = [$((keyword_name(stringify!($field)), self.$field.as_written())),+];
                all.into_iter().filter_map(|(name, written)| Some((name, written?))).collect()
            }

            /// The keywords of `entry`, with those that it inherits from `outer`. Any other key is passed over.
            pub fn parse(entry: &Map, holder: Holder, outer: &Self) -> Self {
                let mut parsed = Self {
                    $($field: if Reach::$reach == Reach::Inherited { outer.$field.clone() } else { <$type>::default() },)+
                };
                for (key, written) in entry {
                    match key.as_str().filter(|name| holder.takes(name)) {
                        $(Some(name) if name == const { keyword_name(stringify!($field)) } => {
                            parsed.$field.define(keyword_name(stringify!($field)), key.origin(), written)
                        })+
                        _ => {}
                    }
                }
                parsed
            }
        }
    };
    ($(#[$doc:meta])* $struct:ident called $called:literal { $($field:ident: $type:ty;)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $struct {
            $(pub $field: $type,)+
        }

        impl $struct {
            pub(super) fn parse(entry: &Map) -> Result<Self> {
                let names = [$(keyword_name(stringify!($field))),+];
                let mut parsed = Self::default();
                for (key, written) in entry {
                    match key.as_str() {
                        $(Some(name) if name == const { keyword_name(stringify!($field)) } => {
                            parsed.$field.define(keyword_name(stringify!($field)), key.origin(), written)
                        })+
                        _ => return Err(unknown_key(key, $called, names)),
                    }
                }
                Ok(parsed)
            }
        }
    };
}

pub(super) use declare;
