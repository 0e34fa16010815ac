//! minijinja's expressions become ours.

use base::diagnostic::Diagnostic;
use base::diagnostic::Result;
use base::value::{Text, Value};
use minijinja::machinery::ast;
use minijinja::value::ValueKind;

use super::lower_statement::{Lowering, name};
use super::tree::{Application, Argument, Expr, Node, Place};
use crate::data::objects::Blank;
use crate::limits;
use crate::operator::{Comparison, Operator};
use crate::plugin_kind::PluginKind;
use crate::registry;
use crate::stdlib::{methods, numbers};

fn constant(value: Value) -> Expr {
    Expr { node: Node::Constant(value), place: None }
}

impl Lowering<'_> {
    pub fn expression(&mut self, parsed: &ast::Expr) -> Result<Expr> {
        let place = self.place(parsed.span());
        self.depth += 1;
        let node =
            limits::check_nesting(self.depth).map_err(|error| error.at(place)).and_then(|()| self.node(parsed, place));
        self.depth -= 1;
        Ok(Expr { node: node?, place })
    }

    fn all(&mut self, parsed: &[ast::Expr]) -> Result<Vec<Expr>> {
        parsed.iter().map(|item| self.expression(item)).collect()
    }

    fn boxed(&mut self, parsed: &ast::Expr) -> Result<Box<Expr>> {
        self.expression(parsed).map(Box::new)
    }

    fn pair(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Box<[Expr; 2]>> {
        Ok(Box::new([self.expression(left)?, self.expression(right)?]))
    }

    fn or_constant(&mut self, parsed: Option<&ast::Expr>, absent: Value) -> Result<Expr> {
        parsed.map_or(Ok(constant(absent)), |parsed| self.expression(parsed))
    }

    fn node(&mut self, parsed: &ast::Expr, place: Place) -> Result<Node> {
        Ok(match parsed {
            ast::Expr::Const(literal) => self.literal(&literal.value),
            ast::Expr::Var(variable) => self.variable(variable.id),
            ast::Expr::List(list) => Node::List(self.all(&list.items)?),
            ast::Expr::Tuple(tuple) => Node::Tuple(self.all(&tuple.items)?),
            ast::Expr::Map(map) => Node::Map(self.all(&map.keys)?.into_iter().zip(self.all(&map.values)?).collect()),
            ast::Expr::GetAttr(access) => {
                self.template.may_mutate |= methods::mutates(access.name);
                Node::Attribute(self.boxed(&access.expr)?, access.name.into())
            }
            ast::Expr::GetItem(access) => {
                let parts = self.pair(&access.expr, &access.subscript_expr)?;
                self.template.may_mutate |=
                    matches!(&parts[1].node, Node::Constant(Value::Str(key)) if methods::mutates(key));
                Node::Item(parts)
            }
            ast::Expr::Slice(slice) => Node::Slice(Box::new([
                self.expression(&slice.expr)?,
                self.or_constant(slice.start.as_ref(), Value::None)?,
                self.or_constant(slice.stop.as_ref(), Value::None)?,
                self.or_constant(slice.step.as_ref(), Value::None)?,
            ])),
            ast::Expr::UnaryOp(unary) => match unary.op {
                ast::UnaryOpKind::Not => Node::Not(self.boxed(&unary.expr)?),
                ast::UnaryOpKind::Neg => Node::Negate(self.boxed(&unary.expr)?),
            },
            ast::Expr::BinOp(binary) => self.binary(binary)?,
            ast::Expr::Compare(chain) => {
                let first = self.boxed(&chain.expr)?;
                let rest = chain.ops.iter().map(|link| Ok((comparison(&link.op), self.expression(&link.expr)?)));
                Node::Compare(first, rest.collect::<Result<_>>()?)
            }
            ast::Expr::IfExpr(choice) => self.with_optional(true, |this| {
                Ok(Node::Choice(Box::new([
                    this.expression(&choice.test_expr)?,
                    this.expression(&choice.true_expr)?,
                    this.or_constant(choice.false_expr.as_ref(), Blank::value())?,
                ])))
            })?,
            ast::Expr::Filter(filter) => {
                self.apply(PluginKind::Filter, filter.name, filter.expr.as_ref(), &filter.args, place)?
            }
            ast::Expr::Test(test) => self.apply(PluginKind::Test, test.name, Some(&test.expr), &test.args, place)?,
            ast::Expr::Call(call) => self.call(call)?,
        })
    }

    fn literal(&self, literal: &minijinja::Value) -> Node {
        Node::Constant(match (literal.kind(), literal.as_str()) {
            (_, Some(text)) if self.renders_literals && Text::authored(text, None).is_template() => {
                return Node::Embedded(Text::authored(text, None).into());
            }
            (_, Some(text)) if self.trusts_literals && text.contains('{') => Text::authored(text, None).into(),
            (_, Some(text)) => text.into(),
            (ValueKind::Bool, _) => literal.is_true().into(),
            (ValueKind::Number, _) if literal.is_integer() => numbers::parse_int(&literal.to_string(), 10).into(),
            (ValueKind::Number, _) => f64::try_from(literal.clone()).ok().into(),
            _ => Value::None,
        })
    }

    fn variable(&mut self, identifier: &str) -> Node {
        let name = name(identifier);
        match &*name {
            "loop" => self.mentions.loop_object += 1,
            "varargs" => self.mentions.varargs += 1,
            "kwargs" => self.mentions.kwargs += 1,
            "caller" => self.mentions.caller += 1,
            _ => {}
        }
        Node::Variable(name)
    }

    fn binary(&mut self, binary: &ast::BinOp) -> Result<Node> {
        use ast::BinOpKind as Kind;
        let arithmetic =
            |this: &mut Self, operator| Ok(Node::Arithmetic(operator, this.pair(&binary.left, &binary.right)?));
        let compare = |this: &mut Self, comparison| {
            Ok(Node::Compare(this.boxed(&binary.left)?, vec![(comparison, this.expression(&binary.right)?)]))
        };
        match binary.op {
            Kind::ScAnd => self.pair(&binary.left, &binary.right).map(Node::And),
            Kind::ScOr => self.pair(&binary.left, &binary.right).map(Node::Or),
            Kind::Concat => self.concat(binary),
            Kind::Add => arithmetic(self, Operator::Add),
            Kind::Sub => arithmetic(self, Operator::Subtract),
            Kind::Mul => arithmetic(self, Operator::Multiply),
            Kind::Div => arithmetic(self, Operator::Divide),
            Kind::FloorDiv => arithmetic(self, Operator::FloorDivide),
            Kind::Rem => arithmetic(self, Operator::Remainder),
            Kind::Pow => arithmetic(self, Operator::Power),
            Kind::Eq => compare(self, Comparison::Equal),
            Kind::Ne => compare(self, Comparison::NotEqual),
            Kind::Lt => compare(self, Comparison::Less),
            Kind::Lte => compare(self, Comparison::LessOrEqual),
            Kind::Gt => compare(self, Comparison::Greater),
            Kind::Gte => compare(self, Comparison::GreaterOrEqual),
            Kind::In => compare(self, Comparison::In),
        }
    }

    fn concat(&mut self, binary: &ast::BinOp) -> Result<Node> {
        let (mut parts, mut left) = (vec![&binary.right], &binary.left);
        while let ast::Expr::BinOp(inner) = left
            && matches!(inner.op, ast::BinOpKind::Concat)
        {
            parts.push(&inner.right);
            left = &inner.left;
        }
        parts.push(left);
        parts.into_iter().rev().map(|part| self.expression(part)).collect::<Result<_>>().map(Node::Concat)
    }

    fn apply(
        &mut self,
        kind: PluginKind,
        name: &str,
        input: Option<&ast::Expr>,
        args: &[ast::CallArg],
        place: Place,
    ) -> Result<Node> {
        let name: String = name.split_whitespace().collect();
        let plugin = registry::find(kind, &name);
        if plugin.is_none() && !self.is_optional {
            self.template.needs.push((kind, name.as_str().into(), place));
        }
        self.template.uses.push((kind, name.as_str().into()));
        match name.rsplit('.').next() {
            Some("map") => self.note_named(PluginKind::Filter, args.first()),
            Some("select" | "reject") => self.note_named(PluginKind::Test, args.first()),
            Some("selectattr" | "rejectattr") => self.note_named(PluginKind::Test, args.get(1)),
            _ => {}
        }
        let input = input.map_or(Ok(Expr { node: Node::Captured, place }), |input| self.expression(input))?;
        Ok(Node::Apply(Box::new(Application { kind, name: name.into(), plugin, input, args: self.arguments(args)? })))
    }

    /// Notes the plugin that a literal argument names.
    fn note_named(&mut self, kind: PluginKind, argument: Option<&ast::CallArg>) {
        if let Some(ast::CallArg::Pos(ast::Expr::Const(constant))) = argument {
            self.template.uses.extend(constant.value.as_str().map(|name| (kind, name.into())));
        }
    }

    pub fn call(&mut self, call: &ast::Call) -> Result<Node> {
        let callee = self.boxed(&call.expr)?;
        let is_lookup = matches!(&callee.node, Node::Variable(name) if matches!(&**name, "lookup" | "query" | "q"));
        if is_lookup {
            self.note_named(PluginKind::Lookup, call.args.first());
        }
        let terms = call.args.iter().take_while(|arg| is_lookup && matches!(arg, ast::CallArg::Pos(_))).count();
        let outer = std::mem::replace(&mut self.trusts_literals, true);
        let args = self.arguments(&call.args[..terms]);
        self.trusts_literals = outer;
        Ok(Node::Call(callee, args?.into_iter().chain(self.arguments(&call.args[terms..])?).collect()))
    }

    pub fn arguments(&mut self, args: &[ast::CallArg]) -> Result<Vec<Argument>> {
        let mut keywords = std::collections::HashSet::new();
        let lower = |arg: &ast::CallArg| match arg {
            ast::CallArg::Kwarg(keyword, _) if !keywords.insert(keyword.to_string()) => {
                Err(Diagnostic::new(format!("keyword argument repeated: {keyword}")))
            }
            ast::CallArg::Pos(value) => self.expression(value).map(Argument::Positional),
            ast::CallArg::Kwarg(keyword, value) => Ok(Argument::Named(name(keyword), self.expression(value)?)),
            ast::CallArg::PosSplat(value) => self.expression(value).map(Argument::Spread),
            ast::CallArg::KwargSplat(value) => self.expression(value).map(Argument::SpreadNamed),
        };
        args.iter().map(lower).collect()
    }
}

fn comparison(parsed: &ast::CompareOpKind) -> Comparison {
    match parsed {
        ast::CompareOpKind::Eq => Comparison::Equal,
        ast::CompareOpKind::Ne => Comparison::NotEqual,
        ast::CompareOpKind::Lt => Comparison::Less,
        ast::CompareOpKind::Lte => Comparison::LessOrEqual,
        ast::CompareOpKind::Gt => Comparison::Greater,
        ast::CompareOpKind::Gte => Comparison::GreaterOrEqual,
        ast::CompareOpKind::In => Comparison::In,
        ast::CompareOpKind::NotIn => Comparison::NotIn,
    }
}
