//! The kinds of plugin that a template can name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

impl PluginKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        }
    }
}

impl From<PluginKind> for base::collections::PluginType {
    fn from(kind: PluginKind) -> Self {
        match kind {
            PluginKind::Filter => Self::Filter,
            PluginKind::Test => Self::Test,
            PluginKind::Lookup => Self::Lookup,
        }
    }
}
