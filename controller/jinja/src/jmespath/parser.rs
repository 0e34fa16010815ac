//! JMESPath's grammar, parsed by the binding power of its tokens.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::lexer::Token;
use crate::limits;

/// A projection goes on through every token that binds at least this tightly.
const PROJECTION: u8 = 10;
const STAR: u8 = 20;

pub enum Query {
    Current,
    Literal(Value),
    /// A field's name or an index.
    Key(Value),
    Slice([Option<i64>; 3]),
    /// An object's values.
    Values,
    Flatten,
    Filter(Box<Query>),
    /// Applies the query to each item of a list, and drops the nulls.
    Each(Box<Query>),
    Then(Box<[Query; 2]>),
    /// `||`, `&&` or a comparison.
    Binary(&'static str, Box<[Query; 2]>),
    Not(Box<Query>),
    List(Vec<Query>),
    Object(Vec<(String, Query)>),
    Call(String, Vec<Query>),
    /// `&query`
    Reference(Box<Query>),
}

fn then(first: Query, second: Query) -> Query {
    Query::Then(Box::new([first, second]))
}

fn power(token: &Token) -> u8 {
    match token {
        Token::Symbol("|") => 1,
        Token::Symbol("||") => 2,
        Token::Symbol("&&") => 3,
        Token::Symbol("==" | "!=" | "<" | "<=" | ">" | ">=") => 5,
        Token::Symbol("[]") => 9,
        Token::Symbol("*") => STAR,
        Token::Symbol("[?") => 21,
        Token::Symbol(".") => 40,
        Token::Symbol("!") => 45,
        Token::Symbol("{") => 50,
        Token::Symbol("[") => 55,
        Token::Symbol("(") => 60,
        _ => 0,
    }
}

fn unexpected(token: &Token) -> Diagnostic {
    Diagnostic::new(match token {
        Token::End => "Incomplete expression".into(),
        Token::Name(text) | Token::QuotedName(text) => format!("Unexpected token: {text}"),
        Token::Number(number) => format!("Unexpected token: {number}"),
        Token::Literal(value) => format!("Unexpected token: {}", value.repr()),
        Token::Symbol(symbol) => format!("Unexpected token: {symbol}"),
    })
}

pub fn parse(mut tokens: Vec<Token>) -> Result<Query> {
    tokens.reverse();
    let mut parser = Parser { reversed: tokens, depth: 0 };
    let query = parser.expression(0)?;
    parser.reversed.pop().map_or(Ok(query), |extra| Err(unexpected(&extra)))
}

struct Parser {
    reversed: Vec<Token>,
    depth: usize,
}

impl Parser {
    fn peek(&self) -> &Token {
        self.reversed.last().unwrap_or(&Token::End)
    }

    fn next(&mut self) -> Token {
        self.reversed.pop().unwrap_or(Token::End)
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        self.reversed.pop_if(|token| *token == Token::Symbol(symbol)).is_some()
    }

    fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(unexpected(self.peek())) }
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        limits::check_nesting(self.depth)
    }

    fn expression(&mut self, least: u8) -> Result<Query> {
        let outer = self.depth;
        self.deepen()?;
        let mut left = self.prefix()?;
        while power(self.peek()) > least {
            self.deepen()?;
            left = self.infix(left)?;
        }
        self.depth = outer;
        Ok(left)
    }

    fn prefix(&mut self) -> Result<Query> {
        let token = self.next();
        Ok(match token {
            Token::Name(name) if self.eat("(") => Query::Call(
                name,
                if self.eat(")") { Vec::new() } else { self.separated(")", |this| this.expression(0))? },
            ),
            Token::Name(name) | Token::QuotedName(name) => Query::Key(name.into()),
            Token::Literal(value) => Query::Literal(value),
            Token::Symbol("@") => Query::Current,
            Token::Symbol("!") => Query::Not(Box::new(self.expression(power(&token))?)),
            Token::Symbol("&") => Query::Reference(Box::new(self.expression(0)?)),
            Token::Symbol("*") => self.projection(Query::Values, STAR)?,
            Token::Symbol("{") => self.object()?,
            Token::Symbol("(") => {
                let inner = self.expression(0)?;
                self.expect(")")?;
                inner
            }
            Token::Symbol("[") if !self.opens_subscript() => self.list()?,
            Token::Symbol("[" | "[]" | "[?") => self.brackets(&token)?,
            _ => return Err(unexpected(&token)),
        })
    }

    fn infix(&mut self, left: Query) -> Result<Query> {
        let token = self.next();
        Ok(match token {
            Token::Symbol(".") if self.eat("*") => then(left, self.projection(Query::Values, power(&token))?),
            Token::Symbol(".") => then(left, self.after_dot(power(&token))?),
            Token::Symbol("|") => then(left, self.expression(power(&token))?),
            Token::Symbol("[" | "[]" | "[?") => then(left, self.brackets(&token)?),
            Token::Symbol(operator) if power(&token) < PROJECTION => {
                Query::Binary(operator, Box::new([left, self.expression(power(&token))?]))
            }
            _ => return Err(unexpected(&token)),
        })
    }

    fn opens_subscript(&self) -> bool {
        matches!(
            self.reversed[..],
            [.., Token::Number(_) | Token::Symbol(":")] | [.., Token::Symbol("]"), Token::Symbol("*")]
        )
    }

    fn brackets(&mut self, opening: &Token) -> Result<Query> {
        if *opening == Token::Symbol("[]") {
            return self.projection(Query::Flatten, power(opening));
        }
        if *opening == Token::Symbol("[?") {
            let condition = self.expression(0)?;
            self.expect("]")?;
            return self.projection(Query::Filter(Box::new(condition)), power(opening));
        }
        if self.eat("*") {
            self.expect("]")?;
            return self.projection(Query::Current, STAR);
        }
        let (mut bounds, mut colons) = ([None; 3], 0);
        loop {
            match (self.next(), bounds[colons]) {
                (Token::Number(number), None) => bounds[colons] = Some(number),
                (Token::Symbol(":"), _) if colons < 2 => colons += 1,
                (Token::Symbol("]"), Some(index)) if colons == 0 => return Ok(Query::Key(index.into())),
                (Token::Symbol("]"), _) if colons > 0 => return self.projection(Query::Slice(bounds), STAR),
                (other, _) => return Err(unexpected(&other)),
            }
        }
    }

    fn projection(&mut self, source: Query, least: u8) -> Result<Query> {
        let each = match self.peek() {
            token if power(token) < PROJECTION => Query::Current,
            Token::Symbol("[" | "[?") => self.expression(least)?,
            _ => self.expect(".").and_then(|()| self.after_dot(least))?,
        };
        Ok(then(source, Query::Each(Box::new(each))))
    }

    fn after_dot(&mut self, least: u8) -> Result<Query> {
        match self.peek() {
            Token::Name(_) | Token::QuotedName(_) | Token::Symbol("*") => self.expression(least),
            _ if self.reversed.last() == Some(&Token::Symbol("[")) => self.expect("[").and_then(|()| self.list()),
            _ => self.expect("{").and_then(|()| self.object()),
        }
    }

    fn separated<T>(&mut self, close: &'static str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect(close)?;
        Ok(items)
    }

    fn list(&mut self) -> Result<Query> {
        self.separated("]", |this| this.expression(0)).map(Query::List)
    }

    fn object(&mut self) -> Result<Query> {
        let entry = |this: &mut Self| match this.next() {
            Token::Name(key) | Token::QuotedName(key) => this.expect(":").and_then(|()| Ok((key, this.expression(0)?))),
            other => Err(unexpected(&other)),
        };
        self.separated("}", entry).map(Query::Object)
    }
}
