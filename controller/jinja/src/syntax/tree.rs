//! The form in which templates are cached and evaluated.

use std::sync::Arc;

use base::diagnostic::Origin;
use base::value::Value;

use super::Syntax;
use crate::operator::{Comparison, Operator};
use crate::plugin_kind::PluginKind;
use crate::plugins::Plugin;

pub type Name = Arc<str>;
/// Only nodes from a file have one. An inline template is shared by all places that spell it alike.
pub type Place = Option<Origin>;

#[derive(Debug, Default)]
pub struct Template {
    pub body: Vec<Stmt>,
    pub blocks: Vec<Arc<Block>>,
    /// `None` for the usual one.
    pub syntax: Option<Box<Syntax>>,
    /// A text result ends in at least as many newlines as the source does.
    pub trailing_newlines: usize,
    /// What is added to make up for them. A header has no say in this.
    pub final_newline: &'static str,
    /// Whether lists and mappings must keep their identity, because a method may change them.
    pub may_mutate: bool,
    /// Filters and tests that are not built in, and must exist even if they are never reached.
    pub needs: Vec<(PluginKind, Name, Place)>,
    /// Every filter, test and lookup that it names.
    pub uses: Vec<(PluginKind, Name)>,
    pub is_secret: bool,
    /// Written without delimiters.
    pub is_expression: bool,
}

impl Template {
    pub fn syntax(&self) -> &Syntax {
        self.syntax.as_deref().unwrap_or(Syntax::usual())
    }
}

#[derive(Debug)]
pub enum Stmt {
    Text(Value),
    Print(Expr),
    Do(Expr),
    If {
        branches: Vec<(Expr, Vec<Stmt>)>,
        otherwise: Vec<Stmt>,
    },
    For(Arc<For>),
    Break,
    Continue,
    Set(AssignTarget, Expr),
    /// `filter` has a `Captured` node where the body's result goes.
    SetBlock {
        target: AssignTarget,
        filter: Option<Box<Expr>>,
        body: Vec<Stmt>,
    },
    FilterBlock {
        filter: Expr,
        body: Vec<Stmt>,
    },
    With {
        assignments: Vec<(AssignTarget, Expr)>,
        body: Vec<Stmt>,
    },
    Autoescape {
        enabled: Expr,
        body: Vec<Stmt>,
    },
    Macro(Arc<Macro>),
    CallBlock {
        callee: Expr,
        args: Vec<Argument>,
        caller: Arc<Macro>,
    },
    Block(Arc<Block>),
    Extends(Expr),
    Include {
        name: Expr,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        name: Expr,
        with_context: bool,
        bindings: Bindings,
    },
}

#[derive(Debug)]
pub enum Bindings {
    Module(Name),
    /// Each name, and what it is called here.
    Names(Vec<(Name, Name)>),
}

#[derive(Debug)]
pub struct For {
    pub target: AssignTarget,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    pub uses_loop: bool,
    pub body: Vec<Stmt>,
    pub otherwise: Vec<Stmt>,
}

#[derive(Debug)]
pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub takes_varargs: bool,
    pub takes_kwargs: bool,
    pub takes_caller: bool,
    pub body: Vec<Stmt>,
}

#[derive(Debug)]
pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Vec<Stmt>,
}

#[derive(Debug)]
pub enum AssignTarget {
    Name(Name),
    /// `namespace.attribute`
    Attribute(Box<(Expr, Value)>),
    Unpack(Vec<AssignTarget>),
}

#[derive(Debug)]
pub struct Expr {
    pub node: Node,
    pub place: Place,
}

#[derive(Debug)]
pub enum Node {
    Constant(Value),
    /// A string in a conditional that has a template in it.
    Embedded(Value),
    Variable(Name),
    Captured,
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Attribute(Box<Expr>, Value),
    Item(Box<[Expr; 2]>),
    /// The sequence, start, stop and step.
    Slice(Box<[Expr; 4]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Concat(Vec<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    /// The condition and the two results.
    Choice(Box<[Expr; 3]>),
    Apply(Box<Application>),
    Call(Box<Expr>, Vec<Argument>),
}

/// A filter or test with its input.
#[derive(Debug)]
pub struct Application {
    pub kind: PluginKind,
    pub name: Name,
    pub plugin: Option<Plugin>,
    pub input: Expr,
    pub args: Vec<Argument>,
}

#[derive(Debug)]
pub enum Argument {
    Positional(Expr),
    Named(Name, Expr),
    /// `*list`
    Spread(Expr),
    /// `**mapping`
    SpreadNamed(Expr),
}
