//! Lookups that read the controller's files.

use std::path::{Path, PathBuf};

use base::config::exact_file;
use base::diagnostic::{Diagnostic, Result, deprecate, warn};
use base::value::{Text, Value};
use pycompat::{bytes, path};

use super::options::{LookupOptions, text_terms, text_terms_or};
use super::{Lookup, reading};
use crate::call::FunctionCall;
use crate::context::RenderContext;
use crate::file_options::FileOptions;
use crate::recent::Recent;
use crate::stdlib::os;
use crate::stdlib::strings::{self, Side};
use crate::{data, limits, tracking};

pub(super) const LOOKUPS: &[Lookup] =
    &[reading("file", file), reading("fileglob", fileglob), reading("template", template), reading("unvault", unvault)];

/// The content of a file on the search path, decrypted if it is in the vault.
pub fn read(context: &dyn RenderContext, name: &str) -> Result<Vec<u8>> {
    let read = || {
        let path = context
            .search_path()
            .try_find_file("files", name)?
            .ok_or_else(|| not_found(context, "files", name, "File not found. Use -vvvvv to see paths searched."))?;
        limits::check_text(path.metadata()?.len() as usize)?;
        context.vault().read_file(&path)
    };
    let (content, was_encrypted) =
        read().map_err(|error| error.context(format!("Unable to access the file '{name}'")))?;
    if was_encrypted {
        tracking::note_secret();
    }
    Ok(content)
}

fn not_found(context: &dyn RenderContext, folder: &str, name: &str, message: &str) -> Diagnostic {
    let places = context.search_path().candidates(folder, name).unwrap_or_default();
    places.iter().fold(Diagnostic::new(message), |error, place| error.note(format!("Tried {}", place.display()), None))
}

pub fn unable_to_find(context: &dyn RenderContext, name: &str) -> Diagnostic {
    not_found(context, "files", name, &format!("Unable to find '{name}' in expected paths (use -vvvvv to see paths)"))
}

fn file(call: &mut FunctionCall) -> Result<Vec<Value>> {
    static CONTENTS: Recent = Recent::new();
    let options = LookupOptions::take(call, &["lstrip", "rstrip"])?;
    let sides = [(Side::Left, options.flag_or("lstrip", false)?), (Side::Right, options.flag_or("rstrip", true)?)];
    let strip = |text: &str| {
        sides.iter().filter(|side| side.1).fold(text, |text, side| strings::strip(text, None, side.0)).into()
    };
    let mut texts = Vec::new();
    for name in text_terms(call)? {
        let content = read(call.context, &name)?;
        let text: Text = strip(&bytes::decode(&exact_file::without_mark(&content, Path::new(name.as_str()))));
        texts.push(CONTENTS.get(&text, || Ok(text.clone().into()))?);
    }
    Ok(texts)
}

fn unvault(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let content = |name: &Text, context: &dyn RenderContext| match context.search_path().try_find_file("files", name)? {
        Some(_) => Ok(bytes::decode(&read(context, name)?).as_ref().into()),
        None => Err(not_found(context, "files", name, &format!("Unable to find file matching \"{name}\""))),
    };
    text_terms(call)?.iter().map(|name| content(name, call.context)).collect()
}

fn fileglob(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for term in
        text_terms_or(call, |term| format!("expected str, bytes or os.PathLike object, not {}", term.type_name()))?
    {
        let (folder, pattern) = (path::dirname(&term), path::basename(&term));
        let folders: Vec<PathBuf> = match folder {
            "" => {
                call.context.search_path().folders()?.into_iter().flat_map(|base| [base.join("files"), base]).collect()
            }
            _ => call.context.search_path().try_find_file("files", folder)?.into_iter().collect(),
        };
        if folders.is_empty() {
            warn(unable_to_find(call.context, folder));
        }
        folders.iter().for_each(|folder| tracking::note_path(folder));
        let mut matches = folders.iter().map(|folder| os::glob_files(&folder.join(pattern).to_string_lossy()));
        found.extend(matches.find(|files| !files.is_empty()).into_iter().flatten().map(Value::from));
    }
    Ok(found)
}

fn template(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let variables = call.keyword("template_vars");
    let refuse = || variables.wrong_type("a mapping");
    let variables =
        variables.given().map(|given| data::entries(given)?.ok_or_else(refuse)).transpose()?.unwrap_or_default();
    // The first two no longer do anything in Ansible: results are always native, and never parsed.
    let names = &[
        "convert_data",
        "jinja2_native",
        "variable_start_string",
        "variable_end_string",
        "comment_start_string",
        "comment_end_string",
        "trim_blocks",
    ];
    let options = LookupOptions::take(call, names)?;
    for name in names[..2].iter().filter(|name| options.get(name).is_some()) {
        deprecate(Diagnostic::new(format!(
            "{name} option. Reason: This option is no longer used in the Ansible Core code base."
        )));
    }
    let mut settings = FileOptions {
        variable_start_string: options.text("variable_start_string"),
        variable_end_string: options.text("variable_end_string"),
        comment_start_string: options.text("comment_start_string"),
        comment_end_string: options.text("comment_end_string"),
        trim_blocks: options.flag_or("trim_blocks", true)?,
        ..FileOptions::default()
    };
    let render = |name: &str, settings: &FileOptions, context: &dyn RenderContext| {
        let refuse = || {
            not_found(
                context,
                "templates",
                name,
                &format!("the template file {name} could not be found for the lookup"),
            )
        };
        let path = context.search_path().try_find_file("templates", name)?.ok_or_else(refuse)?;
        context.look_up_file(&path, settings, &variables)
    };
    let mut results = Vec::new();
    for name in text_terms(call)? {
        settings.name = Some(name.to_string());
        let result = render(&name, &settings, call.context)?;
        results.push(if result.type_name() == "range" { data::items(&result)?.into() } else { result });
    }
    Ok(results)
}
