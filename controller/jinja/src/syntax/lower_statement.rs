//! minijinja's statements become ours.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use minijinja::machinery::{Span, ast};

use super::dialect::{BLOCK, ESCAPED_NAME, PRINT};
use super::tree::{AssignTarget, Bindings, Block, Expr, For, Macro, Name, Node, Place, Stmt, Template};
use super::{Extensions, Places, Syntax};

pub(super) struct Lowering<'a> {
    places: &'a Places<'a>,
    extensions: Extensions,
    pub template: Template,
    /// In a conditional, a string literal is a template.
    pub renders_literals: bool,
    /// A string literal that reaches a lookup unchanged, as a term, is a template.
    pub trusts_literals: bool,
    /// Directly inside an `if`, an unknown filter or test matters only if it is reached.
    pub is_optional: bool,
    pub depth: usize,
    pub mentions: Mentions,
}

/// How often the names have come up that exist only where they are used.
#[derive(Clone, Copy, Default)]
pub(super) struct Mentions {
    pub loop_object: usize,
    pub varargs: usize,
    pub kwargs: usize,
    pub caller: usize,
}

pub(super) fn name(identifier: &str) -> Name {
    identifier.strip_prefix(ESCAPED_NAME).unwrap_or(identifier).into()
}

impl<'a> Lowering<'a> {
    pub fn new(places: &'a Places<'a>, syntax: Syntax, extensions: Extensions) -> Self {
        let template = Template { syntax: (syntax != *Syntax::usual()).then(|| syntax.into()), ..Template::default() };
        Self {
            places,
            extensions,
            template,
            renders_literals: false,
            trusts_literals: false,
            is_optional: false,
            depth: 0,
            mentions: Mentions::default(),
        }
    }

    pub fn into_template(mut self, mut body: Vec<Stmt>) -> Template {
        // A run may keep a hundred thousand of them.
        body.shrink_to_fit();
        self.template.uses.shrink_to_fit();
        Template { body, ..self.template }
    }

    pub fn place(&self, span: Span) -> Place {
        self.places.at(span.start_offset as usize)
    }

    fn refuse(&self, message: impl Into<String>, span: Span) -> Diagnostic {
        Diagnostic::new(message).at(self.place(span))
    }

    pub fn with_optional<T>(&mut self, is_optional: bool, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.is_optional, is_optional);
        let lowered = lower(self);
        self.is_optional = outer;
        lowered
    }

    pub fn statements(&mut self, parsed: &[ast::Stmt]) -> Result<Vec<Stmt>> {
        let mut lowered = Vec::with_capacity(parsed.len());
        for statement in parsed {
            self.statement(statement, &mut lowered)?;
        }
        Ok(lowered)
    }

    /// The body of a tag that opens a scope.
    fn scope(&mut self, parsed: &[ast::Stmt]) -> Result<Vec<Stmt>> {
        self.with_optional(false, |this| this.statements(parsed))
    }

    fn statement(&mut self, parsed: &ast::Stmt, out: &mut Vec<Stmt>) -> Result<()> {
        let lowered = match parsed {
            ast::Stmt::Template(template) => {
                out.extend(self.statements(&template.children)?);
                return Ok(());
            }
            ast::Stmt::EmitRaw(raw) => Stmt::Text(raw.raw.replace('\n', self.template.syntax().newline).into()),
            ast::Stmt::EmitExpr(print) => Stmt::Print(self.expression(&print.expr)?),
            ast::Stmt::IfCond(choice) => self.with_optional(true, |this| this.choice(choice))?,
            ast::Stmt::ForLoop(each) => self.for_loop(each)?,
            ast::Stmt::Set(set) => match (self.target(&set.target)?, self.expression(&set.expr)?) {
                (AssignTarget::Name(name), Expr { node: Node::Tuple(parts), .. }) if &*name == PRINT => {
                    out.extend(parts.into_iter().map(Stmt::Print));
                    return Ok(());
                }
                (AssignTarget::Name(name), value) if &*name == PRINT => Stmt::Print(value),
                (target, value) => Stmt::Set(target, value),
            },
            ast::Stmt::SetBlock(set) => Stmt::SetBlock {
                target: self.target(&set.target)?,
                filter: set.filter.as_ref().map(|filter| self.expression(filter).map(Box::new)).transpose()?,
                body: self.scope(&set.body)?,
            },
            ast::Stmt::FilterBlock(block) => {
                Stmt::FilterBlock { filter: self.expression(&block.filter)?, body: self.scope(&block.body)? }
            }
            ast::Stmt::WithBlock(with) => self.with(with)?,
            ast::Stmt::AutoEscape(block) => {
                Stmt::Autoescape { enabled: self.expression(&block.enabled)?, body: self.scope(&block.body)? }
            }
            ast::Stmt::Macro(definition) => Stmt::Macro(self.definition(definition)?),
            ast::Stmt::CallBlock(block) => Stmt::CallBlock {
                callee: self.expression(&block.call.expr)?,
                args: self.arguments(&block.call.args)?,
                caller: self.definition(&block.macro_decl)?,
            },
            ast::Stmt::Block(block) => return Err(self.refuse("The name of a block must be one word.", block.span())),
            ast::Stmt::Extends(extends) => Stmt::Extends(self.other_template(&extends.name)?),
            ast::Stmt::Include(include) => Stmt::Include {
                name: self.other_template(&include.name)?,
                ignore_missing: include.ignore_missing,
                with_context: self.context_marker(include.span()).unwrap_or(true),
            },
            ast::Stmt::Import(import) => Stmt::Import {
                name: self.other_template(&import.expr)?,
                with_context: self.context_marker(import.span()).unwrap_or(false),
                bindings: Bindings::Module(self.plain_name(&import.name)?),
            },
            ast::Stmt::FromImport(import) => {
                let names = import.names.iter().map(|(name, alias)| {
                    Ok((self.plain_name(name)?, self.plain_name(alias.as_ref().unwrap_or(name))?))
                });
                Stmt::Import {
                    bindings: Bindings::Names(names.collect::<Result<_>>()?),
                    name: self.other_template(&import.expr)?,
                    with_context: self.context_marker(import.span()).unwrap_or(false),
                }
            }
            ast::Stmt::Do(tag) if self.extensions.do_tag => {
                Stmt::Do(Expr { node: self.call(&tag.call)?, place: self.place(tag.span()) })
            }
            ast::Stmt::Break(_) if self.extensions.loop_controls => Stmt::Break,
            ast::Stmt::Continue(_) if self.extensions.loop_controls => Stmt::Continue,
            ast::Stmt::Do(tag) => return Err(self.needs_extension("do", "do", tag.span())),
            ast::Stmt::Break(tag) => return Err(self.needs_extension("break", "loopcontrols", tag.span())),
            ast::Stmt::Continue(tag) => return Err(self.needs_extension("continue", "loopcontrols", tag.span())),
        };
        out.push(lowered);
        Ok(())
    }

    fn needs_extension(&self, tag: &str, extension: &str, span: Span) -> Diagnostic {
        self.refuse(format!("Encountered unknown tag '{tag}'."), span)
            .hint(format!("It exists only with 'jinja2_extensions = jinja2.ext.{extension}' in ansible.cfg."))
    }

    /// The name of another template, which may do anything with what it is shown.
    fn other_template(&mut self, name: &ast::Expr) -> Result<Expr> {
        self.template.may_mutate = true;
        self.expression(name)
    }

    /// minijinja skips `with context` and `without context`, so they are read from the source.
    fn context_marker(&self, span: Span) -> Option<bool> {
        let tag = self.places.adapted.text.get(..span.end_offset as usize)?;
        let before = tag.strip_suffix("context")?.trim_end();
        if before.ends_with("without") { Some(false) } else { before.ends_with("with").then_some(true) }
    }

    fn choice(&mut self, mut choice: &ast::IfCond) -> Result<Stmt> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.expression(&choice.expr)?, self.statements(&choice.true_body)?));
            match &choice.false_body[..] {
                [ast::Stmt::IfCond(next)] => choice = next,
                otherwise => return Ok(Stmt::If { branches, otherwise: self.statements(otherwise)? }),
            }
        }
    }

    fn for_loop(&mut self, each: &ast::ForLoop) -> Result<Stmt> {
        let (target, items) = (self.target(&each.target)?, self.expression(&each.iter)?);
        if matches!(&target, AssignTarget::Name(name) if &**name == "loop") {
            return Err(self.refuse("Can't assign to special loop variable in for-loop target", each.target.span()));
        }
        let condition = each.filter_expr.as_ref().map(|condition| self.expression(condition)).transpose()?;
        let before = self.mentions.loop_object;
        let body = self.scope(&each.body)?;
        let uses_loop = self.mentions.loop_object > before;
        let otherwise = self.scope(&each.else_body)?;
        Ok(Stmt::For(Arc::new(For { target, items, condition, recursive: each.recursive, uses_loop, body, otherwise })))
    }

    fn with(&mut self, with: &ast::Spanned<ast::WithBlock>) -> Result<Stmt> {
        let body = self.scope(&with.body)?;
        if let [(ast::Expr::Var(marker), ast::Expr::Const(words))] = &with.assignments[..]
            && marker.id == BLOCK
        {
            return self.block(words.value.as_str().unwrap_or_default(), body, with.span());
        }
        let assignments =
            with.assignments.iter().map(|(target, value)| Ok((self.target(target)?, self.expression(value)?)));
        Ok(Stmt::With { assignments: assignments.collect::<Result<_>>()?, body })
    }

    fn block(&mut self, words: &str, body: Vec<Stmt>, span: Span) -> Result<Stmt> {
        let (name, modifiers) = words.split_once(' ').unwrap_or((words, ""));
        let block = Block {
            name: name.into(),
            scoped: modifiers.contains("scoped"),
            required: modifiers.contains("required"),
            body,
        };
        if self.template.blocks.iter().any(|other| other.name == block.name) {
            return Err(self.refuse(format!("block '{name}' defined twice"), span));
        }
        let is_blank = |statement: &Stmt| matches!(statement, Stmt::Text(Value::Str(text)) if text.trim().is_empty());
        if block.required && !block.body.iter().all(is_blank) {
            return Err(self.refuse("Required blocks can only contain comments or whitespace", span));
        }
        self.mentions.loop_object += usize::from(block.scoped);
        let block = Arc::new(block);
        self.template.blocks.push(block.clone());
        Ok(Stmt::Block(block))
    }

    fn definition(&mut self, definition: &ast::Macro) -> Result<Arc<Macro>> {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        let mut parameters = Vec::new();
        for (index, parameter) in definition.args.iter().enumerate() {
            let default = index.checked_sub(required).and_then(|index| definition.defaults.get(index));
            parameters
                .push((self.plain_name(parameter)?, default.map(|default| self.expression(default)).transpose()?));
        }
        let before = self.mentions;
        let body = self.scope(&definition.body)?;
        let is_free = |special: &str| parameters.iter().all(|(name, _)| &**name != special);
        Ok(Arc::new(Macro {
            name: name(definition.name),
            takes_varargs: self.mentions.varargs > before.varargs && is_free("varargs"),
            takes_kwargs: self.mentions.kwargs > before.kwargs && is_free("kwargs"),
            takes_caller: self.mentions.caller > before.caller && is_free("caller"),
            parameters,
            body,
        }))
    }

    fn plain_name(&self, parsed: &ast::Expr) -> Result<Name> {
        match parsed {
            ast::Expr::Var(variable) => Ok(name(variable.id)),
            _ => Err(self.refuse(format!("can't assign to {}", parsed.description()), parsed.span())),
        }
    }

    fn target(&mut self, parsed: &ast::Expr) -> Result<AssignTarget> {
        Ok(match parsed {
            ast::Expr::List(list) => {
                AssignTarget::Unpack(list.items.iter().map(|item| self.target(item)).collect::<Result<_>>()?)
            }
            ast::Expr::GetAttr(access) if matches!(access.expr, ast::Expr::Var(_)) => {
                AssignTarget::Attribute(Box::new((self.expression(&access.expr)?, access.name.into())))
            }
            _ => AssignTarget::Name(self.plain_name(parsed)?),
        })
    }
}
