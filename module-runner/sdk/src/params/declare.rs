//! The macros that declare parameters.

/// Declares a module's parameters: the struct, its validation and its doc text.
///
/// ```text
/// params! {
///     Params {
///         /// Required, since it is no `Option` and has no default. `dest` is an alias.
///         path["dest"]: Path,
///         /// A default is written as JSON.
///         state: State = "present",
///     }
///     include { attributes: FileAttributes }
///     refuse { use_gssapi: bool = false => "errand has no Kerberos client." }
///     rules [Rule::RequiredIf("state", "present", &["mode"])]
/// }
/// ```
///
/// A struct declared this way is itself a parameter type, which gives suboptions.
#[macro_export]
macro_rules! params {
    (
        $(#[$attribute:meta])*
        $name:ident {
            $($(#[doc = $doc:literal])+ $field:ident $([$($alias:literal),+])?: $type:ty $(= $default:tt)?,)*
        }
        $(include { $($included:ident: $included_type:ty),+ $(,)? })?
        $(refuse { $($refused:ident: $refused_type:ty $(= $accepted:tt)? => $reason:literal),+ $(,)? })?
        $(rules [$($rule:expr),+ $(,)?])?
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)*
            $($(pub $included: $included_type,)+)?
        }

        impl $crate::params::Params for $name {
            const SPEC: &'static $crate::params::Spec = &$crate::params::Spec {
                own_options: &[
                    $($crate::params::Opt {
                        name: $crate::params::Opt::plain_name(stringify!($field)),
                        aliases: &[$($($alias),+)?],
                        kind: <$type as $crate::params::Param>::KIND,
                        optional: <$type as $crate::params::Param>::OPTIONAL,
                        default: [$(Some(stringify!($default)),)? None][0],
                        refusal: <$type as $crate::params::Param>::REFUSAL,
                        doc: $crate::doc_text(concat!($($doc, "\n"),+)),
                    },)*
                    $($($crate::params::Opt {
                        name: $crate::params::Opt::plain_name(stringify!($refused)),
                        aliases: &[],
                        kind: <$refused_type as $crate::params::Param>::KIND,
                        optional: true,
                        default: [$(Some(stringify!($accepted)),)? None][0],
                        refusal: Some($reason),
                        doc: "",
                    },)+)?
                ],
                includes: &[$($(<$included_type as $crate::params::Params>::SPEC),+)?],
                own_rules: &[$($($rule),+)?],
            };

            fn take(_args: &mut $crate::prelude::JsonMap) -> Option<Self> {
                Some(Self {
                    $($field: $crate::params::Param::from_json(
                        _args.remove($crate::params::Opt::plain_name(stringify!($field))).unwrap_or_default(),
                    )?,)*
                    $($($included: $crate::params::Params::take(_args)?,)+)?
                })
            }
        }

        impl $crate::params::Param for $name {
            const KIND: $crate::params::Kind = $crate::params::Kind::Nested(<Self as $crate::params::Params>::SPEC);

            fn from_json(mut value: $crate::prelude::Json) -> Option<Self> {
                $crate::params::Params::take(value.as_object_mut()?)
            }
        }
    };
}

/// Declares an enum as a parameter type: `choices! { State { Absent = "absent", Present = "present" } }`.
///
/// Where Ansible accepts more values than errand supports, `refuse others => "why"` follows the braces.
#[macro_export]
macro_rules! choices {
    ($(#[$attribute:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? } $(refuse others => $reason:literal)?) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),+
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                formatter.write_str(match self {
                    $(Self::$variant => $word),+
                })
            }
        }

        impl $crate::params::Param for $name {
            const KIND: $crate::params::Kind = $crate::params::Kind::Choice(&[$($word),+]);
            $(const REFUSAL: Option<&'static str> = Some($reason);)?

            fn from_json(value: $crate::prelude::Json) -> Option<Self> {
                match value.as_str()? {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}
