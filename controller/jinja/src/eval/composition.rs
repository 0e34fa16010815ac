//! Templates that use other templates: `include`, `import`, `extends` and blocks.

use std::path::PathBuf;
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Object, Text, Value};

use super::output::Output;
use super::{Closure, Frame, FrameId, Renderer, rendering_error};
use crate::data::mutable;
use crate::data::objects::TemplateModule;
use crate::registry;
use crate::syntax::FileRole;
use crate::syntax::tree::{Bindings, Block, Expr, Name, Template};
use crate::{data, plugins, tracking};

/// One run of a template together with those that it extends.
pub struct Unit {
    top: FrameId,
    /// The most derived come first.
    blocks: Vec<Arc<Block>>,
    /// Set by `extends`. From then on the template itself prints nothing.
    parent: Option<Arc<Template>>,
}

/// `super`, or `self.name`.
#[derive(Debug)]
pub struct BlockReference {
    name: Name,
    /// How many more derived versions to pass over.
    level: usize,
    closure: Closure,
}

impl Object for BlockReference {
    fn type_name(&self) -> &'static str {
        "BlockReference"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let above = || data::object(Self { name: self.name.clone(), level: self.level + 1, closure: self.closure });
        Ok((key.as_str() == Some("super")).then(above))
    }
}

impl Renderer<'_> {
    fn unit(&mut self) -> &mut Unit {
        &mut self.units[self.frames[self.frame].unit]
    }

    pub fn is_silenced(&mut self) -> bool {
        self.unit().parent.is_some()
    }

    /// Macros and captured blocks print even in a template that extends another.
    pub fn audibly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let parent = self.unit().parent.take();
        let result = work(self);
        self.unit().parent = parent;
        result
    }

    /// Runs a template and its ancestors. Gives the names that they set at the top.
    pub fn run_unit(
        &mut self,
        template: &Arc<Template>,
        parent: Option<FrameId>,
        sees_variables: bool,
        out: &mut Output,
    ) -> Result<Vec<(Name, Value)>> {
        let unit = self.units.len();
        self.units.push(Unit { top: self.frames.len(), blocks: template.blocks.clone(), parent: None });
        let names = self.in_frame(Frame { names: Vec::new(), parent, unit, sees_variables }, |this| {
            let (mut next, mut ancestors) = (Some(template.clone()), 0);
            while let Some(template) = next {
                this.check_usable(&template)?;
                this.run(&template.body, out)?;
                next = this.unit().parent.take();
                ancestors += 1;
                if ancestors > tracking::MAX_DEPTH {
                    return Err(Diagnostic::new("Recursive loop detected in template: a template extends itself"));
                }
            }
            Ok(this.frames[this.frame].names.clone())
        });
        if self.units[unit].top >= self.frames.len() {
            self.units.truncate(unit);
        }
        names
    }

    fn check_usable(&self, template: &Template) -> Result<()> {
        if template.is_secret {
            tracking::note_secret();
        }
        let context = if template.is_expression { "Syntax error in expression" } else { "Syntax error in template" };
        match template.needs.iter().find(|(kind, name, _)| plugins::external(self.context, *kind, name).is_none()) {
            Some((kind, name, place)) => Err(registry::unknown(self.context, *kind, name).at(*place).context(context)),
            None => Ok(()),
        }
    }

    fn search_folders(&self) -> Result<Vec<PathBuf>> {
        Ok(if self.folders.is_empty() {
            vec![self.context.search_path().base_folder()?]
        } else {
            self.folders.to_vec()
        })
    }

    /// The first of the named templates that exists. The inner error says that none does.
    fn load(&mut self, expr: &Expr) -> Result<Result<Arc<Template>>> {
        let value = self.evaluate(expr)?;
        let is_choice = data::is_sequence(&value);
        let names = if is_choice { data::elements(&value)? } else { vec![data::into_defined(value)?].into() };
        let names: Vec<Text> =
            names.iter().filter(|name| !data::is_undefined(name)).map(data::text).collect::<Result<_>>()?;
        let folders = self.search_folders()?;
        // As in Jinja, a name never leaves the folders: `..` is refused and a leading slash means nothing.
        for name in names.iter().filter(|name| name.split('/').all(|part| part != "..")) {
            let paths = folders.iter().map(|folder| folder.join(name.trim_start_matches('/')));
            if let Some(path) = paths.inspect(|path| tracking::note_path(path)).find(|path| path.is_file()) {
                return self.environment.compile_file(&path, FileRole::Included, self.syntax).map(Ok);
            }
        }
        let quoted = |texts: Vec<String>| format!("'{}'", texts.join("', '"));
        let searched = quoted(folders.iter().map(|folder| folder.display().to_string()).collect());
        let names = names.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
        let error = match (is_choice, if folders.len() == 1 { "path" } else { "paths" }) {
            (true, _) => Diagnostic::new(format!("none of the templates given were found: {names}"))
                .note(format!("Searched in {searched}"), None),
            (false, paths) => Diagnostic::new(format!("'{names}' not found in search {paths}: {searched}")),
        };
        Ok(Err(rendering_error(error).at(expr.place)))
    }

    fn run_other(
        &mut self,
        template: &Arc<Template>,
        with_context: bool,
        out: &mut Output,
    ) -> Result<Vec<(Name, Value)>> {
        let _level = tracking::descend()?;
        let sees_variables = with_context && self.frames[self.frame].sees_variables;
        if !with_context {
            return self.run_unit(template, None, sees_variables, out);
        }
        let mut visible: Vec<(Name, Value)> = Vec::new();
        for frame in std::iter::successors(Some(self.frame), |frame| self.frames[*frame].parent) {
            visible.extend(
                self.frames[frame].names.iter().map(|(name, value)| (name.clone(), mutable::passed(value.clone()))),
            );
        }
        let context = Frame { names: visible, parent: None, unit: self.frames[self.frame].unit, sees_variables };
        self.in_frame(context, |this| this.run_unit(template, Some(this.frame), sees_variables, out))
    }

    pub fn include(&mut self, name: &Expr, ignore_missing: bool, with_context: bool, out: &mut Output) -> Result<()> {
        match self.load(name)? {
            Ok(template) => self.run_other(&template, with_context, out).map(drop),
            Err(_) if ignore_missing => Ok(()),
            Err(missing) => Err(missing),
        }
    }

    pub fn import(&mut self, name: &Expr, with_context: bool, bindings: &Bindings) -> Result<()> {
        let template = self.load(name)??;
        let mut out = Output::default();
        let names = self.run_other(&template, with_context, &mut out)?;
        let exported: Map = names
            .into_iter()
            .filter(|(name, _)| !name.starts_with('_'))
            .map(|(name, value)| (Text::from(name), value))
            .collect();
        match bindings {
            Bindings::Module(alias) => {
                let text = out.join().and_then(|body| if body.is_none() { Ok("".into()) } else { data::text(&body) });
                self.set(alias, data::object(TemplateModule { names: exported, text: Some(text) }));
            }
            Bindings::Names(names) => {
                for (name, alias) in names {
                    let missing =
                        || data::undefined(format!("the template does not export the requested name '{name}'"));
                    self.set(alias, exported.get(name).cloned().unwrap_or_else(missing));
                }
            }
        }
        Ok(())
    }

    pub fn extend(&mut self, name: &Expr) -> Result<()> {
        if self.is_silenced() {
            return Err(rendering_error(Diagnostic::new("extended multiple times")).at(name.place));
        }
        let parent = self.load(name)??;
        let unit = self.unit();
        unit.blocks.extend(parent.blocks.iter().cloned());
        unit.parent = Some(parent);
        Ok(())
    }

    pub fn block(&mut self, block: &Block, out: &mut Output) -> Result<()> {
        if self.is_silenced() {
            return Ok(());
        }
        let frame = if block.scoped { self.frame } else { self.unit().top };
        self.run_block(
            &BlockReference { name: block.name.clone(), level: 0, closure: Closure { frame, ..self.closure() } },
            out,
        )
    }

    fn run_block(&mut self, reference: &BlockReference, out: &mut Output) -> Result<()> {
        let _level = tracking::descend()?;
        let (frame, name) = (self.reopen(reference.closure)?, &reference.name);
        let mut versions = self.units[self.frames[frame].unit].blocks.iter().filter(|block| block.name == *name);
        let Some(block) = versions.nth(reference.level).cloned() else {
            return Err(data::undefined_error(format!("there is no parent block called '{name}'.")));
        };
        if block.required && reference.level == 0 && versions.next().is_none() {
            return Err(rendering_error(Diagnostic::new(format!("Required block '{name}' not found"))));
        }
        self.scoped(frame, |this| {
            let above = BlockReference { name: name.clone(), level: reference.level + 1, closure: reference.closure };
            this.set(&"super".into(), data::object(above));
            this.audibly(|this| this.run(&block.body, out)).map(drop)
        })
    }

    pub fn call_block_reference(&mut self, reference: &BlockReference) -> Result<Value> {
        let mut out = Output::default();
        self.run_block(reference, &mut out)?;
        out.join()
    }

    /// `self`
    pub fn own_blocks(&mut self) -> Value {
        let closure = Closure { frame: self.unit().top, ..self.closure() };
        let reference = |block: &Arc<Block>| {
            (
                Text::from(block.name.clone()),
                data::object(BlockReference { name: block.name.clone(), level: 0, closure }),
            )
        };
        data::object(TemplateModule { names: self.unit().blocks.iter().map(reference).collect(), text: None })
    }
}
