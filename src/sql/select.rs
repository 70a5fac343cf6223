//! The SELECT statement.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_schema::Schema;
use sqlparser::tokenizer::Token;

use super::bind::{Binder, Usage};
use super::call::WindowCall;
use super::error::Result;
use super::literal::Term;
use super::names::Name;
use super::over::NamedWindows;
use super::star::Star;
use super::tokens::{MAX_ITEMS, Tokens};
use crate::spec::Window;

/// `SELECT items FROM 'source' [WINDOW ...]`, where an item is `*`, a column or a window call.
/// `*` may have `EXCLUDE (column, ...)` and `REPLACE (call AS column, ...)`.
#[derive(Clone, Debug)]
pub(super) struct Select {
    pub(super) text: String,
    items: Vec<Item>,
    source: String,
    pub(super) named: NamedWindows,
}

/// A [`Query`](super::Query)'s select list, bound to a schema.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BoundSelect {
    /// The window calls, in order. They name their columns, so they also fit a projection of the
    /// schema that keeps those in [`usage`](Self::usage).
    pub windows: Vec<Window>,
    /// The result's columns, with `*` expanded.
    pub items: Vec<SelectItem>,
    /// The positions of the columns that the windows read, each with its most demanding use.
    pub usage: BTreeMap<usize, Usage>,
}

/// One column of a [`BoundSelect`]'s result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SelectItem {
    /// Its alias, or else the input column's name or the call's text.
    pub name: String,
    /// The index of its values among the schema's columns followed by one column per window.
    pub column: usize,
    /// The byte range of the statement's text that selects it.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
enum Item {
    All(Star<Value>, Range<usize>),
    /// With its alias.
    One(Value, Option<String>),
}

/// What one column of the result holds.
#[derive(Clone, Debug)]
struct Value {
    content: Content,
    span: Range<usize>,
}

#[derive(Clone, Debug)]
enum Content {
    Column(Name),
    Window(Box<WindowCall>),
}

/// What `FROM` accepts.
#[derive(Clone, Copy)]
pub(super) enum SourceKind {
    Path,
    Table,
}

impl Select {
    /// Reads up to the source.
    pub(super) fn parse_start(tokens: &mut Tokens, kind: SourceKind) -> Result<Self> {
        if tokens.at_any(&["WITH", "SELECT DISTINCT"]) {
            return Err(tokens.unsupported("WITH and SELECT DISTINCT"));
        }
        tokens.expect("SELECT")?;
        let items = tokens.list(MAX_ITEMS, Item::parse)?;
        if !tokens.eat("FROM") {
            return Err(tokens.expected("`,` or FROM"));
        }
        if *tokens.peek(0) == Token::LParen {
            return Err(tokens.unsupported("subqueries"));
        }
        let source = match (tokens.string(), kind) {
            (Some(text), _) => text,
            (None, SourceKind::Path) => return Err(tokens.expected("a path in single quotes")),
            (None, SourceKind::Table) => tokens.name("a table's name")?.text,
        };
        Ok(Self { text: tokens.text.to_owned(), items, source, named: NamedWindows::default() })
    }

    /// Reads the statement's end, and completes the calls that name a window.
    pub(super) fn parse_end(&mut self, tokens: &mut Tokens) -> Result<()> {
        refuse_other_clauses(tokens, &[])?;
        tokens.eat_token(&Token::SemiColon);
        tokens.end()?;
        for value in self.items.iter_mut().flat_map(Item::values_mut) {
            if let Content::Window(call) = &mut value.content {
                self.named.complete(&mut call.over, &self.text)?;
            }
        }
        Ok(())
    }

    /// The text after `FROM`, without its quotes.
    pub fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn bind_with(&self, binder: &mut Binder, schema: &Schema) -> Result<BoundSelect> {
        binder.check(&self.named)?;
        let width = schema.fields().len();
        let mut windows = Vec::new();
        let mut items = Vec::new();
        let mut bind = |binder: &mut Binder, value: &Value, alias: Option<&String>| {
            let (column, name) = match &value.content {
                Content::Column(name) => {
                    let column = binder.position(name)?;
                    (column, alias.unwrap_or(schema.field(column).name()).clone())
                }
                Content::Window(call) => {
                    let words: Vec<_> = self.text[value.span.clone()].split_whitespace().collect();
                    let name = alias.cloned().unwrap_or_else(|| words.join(" "));
                    windows.push(binder.window(call)?.alias(&name));
                    (width + windows.len() - 1, name)
                }
            };
            Result::Ok(SelectItem { name, column, span: value.span.clone() })
        };
        for item in &self.items {
            let (star, span) = match item {
                Item::All(star, span) => (star, span),
                Item::One(value, alias) => {
                    items.push(bind(binder, value, alias.as_ref())?);
                    continue;
                }
            };
            let exceptions = star.bind(binder)?;
            for (column, name) in schema.fields().iter().map(|field| field.name()).enumerate() {
                match exceptions.get(&column) {
                    None => {
                        items.push(SelectItem { name: name.clone(), column, span: span.clone() })
                    }
                    Some(Some(value)) => items.push(bind(binder, value, Some(name))?),
                    Some(None) => {}
                }
            }
        }
        if let Some(Item::All(_, span)) =
            self.items.first().filter(|_| items.is_empty() && width > 0)
        {
            return Err(binder.error(span, "this leaves no column to select"));
        }
        Ok(BoundSelect { windows, items, usage: binder.usage.clone() })
    }
}

impl Item {
    fn parse(tokens: &mut Tokens) -> Result<Self> {
        let start = tokens.span().start;
        Ok(if tokens.eat_token(&Token::Mul) {
            Self::All(Star::parse(tokens, Value::parse)?, tokens.span_from(start))
        } else {
            Self::One(Value::parse(tokens)?, tokens.alias()?)
        })
    }

    fn values_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::All(star, _) => star.exceptions.iter_mut().flat_map(|(_, value)| value).collect(),
            Self::One(value, _) => vec![value],
        }
    }
}

impl Value {
    fn parse(tokens: &mut Tokens) -> Result<Self> {
        let start = tokens.span().start;
        let content = if tokens.at_name() && *tokens.peek(1) == Token::LParen {
            Content::Window(Box::new(WindowCall::parse(tokens)?))
        } else {
            Content::Column(Term::column(tokens)?)
        };
        Ok(Self { content, span: tokens.span_from(start) })
    }
}

/// Fails if a join, a table alias or a clause comes next, except WINDOW and the `allowed` clauses.
pub(super) fn refuse_other_clauses(tokens: &Tokens, allowed: &[&str]) -> Result<()> {
    const JOINS: &[&str] = &["JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL"];
    const CLAUSES: &[&str] = &[
        "WHERE",
        "GROUP BY",
        "HAVING",
        "QUALIFY",
        "ORDER BY",
        "LIMIT",
        "OFFSET",
        "FETCH",
        "UNION",
        "INTERSECT",
        "EXCEPT",
    ];
    if tokens.at_any(allowed) {
        Ok(())
    } else if let Some(clause) = CLAUSES.iter().find(|clause| tokens.at(clause)) {
        Err(tokens.unsupported(&format!("{clause} clauses")))
    } else if tokens.at_any(JOINS) || *tokens.peek(0) == Token::Comma {
        Err(tokens.unsupported("joins"))
    } else if tokens.at("AS") || (tokens.at_name() && !tokens.at("WINDOW")) {
        Err(tokens.unsupported("table aliases, joins and clauses other than WINDOW"))
    } else {
        Ok(())
    }
}
