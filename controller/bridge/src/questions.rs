//! Answers what any plugin may ask while it runs: variables, templates, files and the vault.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use base::vault::Vault;
use base::yaml;
use jinja::RenderContext;
use protocol::Json;

use super::lazy::{self, AddOffer, Container};
use super::message::Question;
use super::values::encode;

pub struct Answerer<'a> {
    /// Without it, questions about variables are refused.
    pub context: Option<&'a dyn RenderContext>,
    pub vault: &'a Vault,
    pub add_offer: AddOffer<'a>,
    pub offered: &'a dyn Fn(usize) -> Result<Container>,
}

impl Answerer<'_> {
    pub fn answer(&self, question: Question) -> Result<Json> {
        let context = || self.context.ok_or_else(|| Diagnostic::new("A plugin cannot read variables here."));
        let value = match question {
            Question::Part { container, key } => return (self.offered)(container)?.part(&key.0, self.add_offer),
            Question::Stored { container } => return Ok((self.offered)(container)?.stored(self.add_offer)),
            Question::Variable { name } => {
                return lazy::offer(&context()?.variable(&name.into())?.unwrap_or_default(), self.add_offer);
            }
            Question::StoredVariables => return Ok(lazy::offer_variables(context()?.variables(), self.add_offer)),
            Question::HasVariable { name } => context()?.variables().get(&name)?.is_some().into(),
            Question::VariableNames => context()?.variables().names().into_iter().collect(),
            Question::Template { text, scope } => context()?.render_with(&text.0, scope.into_map())?,
            Question::Expression { text, scope } => match text.0 {
                Value::Str(text) if text.is_trusted() => context()?.expression_with(&text, scope.into_map())?,
                _ => return Err(Diagnostic::new("Encountered untrusted template or expression.")),
            },
            Question::FindFile { folder, name } => {
                context()?.search_path().find_file(&folder, &name).ok().as_deref().into()
            }
            Question::ReadFile { path } => {
                let (content, was_encrypted) = self.vault.read_file(&path)?;
                if was_encrypted {
                    jinja::note_secret();
                }
                Value::Bytes(content.into())
            }
            Question::Decrypt { ciphertext } => {
                jinja::note_secret();
                Value::Bytes(self.vault.decrypt(ciphertext.as_bytes())?.into())
            }
            Question::Secret { value } => {
                jinja::note_secret();
                value.0.remember_as_secret();
                Value::None
            }
            Question::Yaml { text } => yaml::parse_data(&text)?,
            Question::Other => return Err(Diagnostic::new("This kind of plugin cannot ask for that.")),
        };
        encode(&value)
    }
}
