//! The SELECT statement.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_schema::Schema;
use sqlparser::tokenizer::Token;

use super::bind::{Binder, Usage};
use super::call::WindowCall;
use super::error::{ParseError, Result};
use super::literal::Term;
use super::names::Name;
use super::over::NamedWindows;
use super::tokens::{MAX_ITEMS, Tokens};
use crate::spec::Window;

/// `SELECT items FROM 'source' [WINDOW ...]`, where an item is `*`, a column or a window call.
///
/// Parsing gives the source. Once its schema is known, [`bind`](Self::bind) gives the windows.
///
/// ```
/// # use arrow_schema::{DataType, Field, Schema};
/// # use windrow::sql::Select;
/// let select = Select::parse("SELECT x, sum(x) OVER w AS total FROM 'in' WINDOW w AS (ORDER BY t)")?;
/// assert_eq!(select.source(), "in");
///
/// let columns = ["t", "x"].map(|name| Field::new(name, DataType::Int64, true));
/// let bound = select.bind(&Schema::new(columns.to_vec()))?;
/// assert_eq!(bound.windows[0].to_string(), "sum(x) OVER (ORDER BY t)");
/// assert_eq!((bound.items[1].name.as_str(), bound.items[1].column), ("total", 2));
/// # Ok::<(), windrow::sql::ParseError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Select {
    text: String,
    items: Vec<Item>,
    source: String,
    named: NamedWindows,
}

/// A [`Select`] whose names were found in a schema.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BoundSelect {
    /// The window calls, in order. They name their columns, so they also fit a projection of the
    /// schema that keeps those in [`usage`](Self::usage).
    pub windows: Vec<Window>,
    /// The result's columns, with `*` spelled out.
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
    /// Where its values are, counting the schema's columns and then one for each window.
    pub column: usize,
    /// The bytes of the statement that ask for it.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
struct Item {
    content: Content,
    alias: Option<String>,
    span: Range<usize>,
}

#[derive(Clone, Debug)]
enum Content {
    All,
    Column(Name),
    Window(Box<WindowCall>),
}

impl Select {
    /// Reads one statement, which may end with a semicolon.
    pub fn parse(text: &str) -> std::result::Result<Self, ParseError> {
        let tokens = &mut Tokens::new(text)?;
        if tokens.at_any(&["WITH", "SELECT DISTINCT"]) {
            return Err(tokens.unsupported("WITH and SELECT DISTINCT"));
        }
        tokens.expect("SELECT")?;
        let mut items = tokens.list(MAX_ITEMS, Item::parse)?;
        if !tokens.eat("FROM") {
            return Err(tokens.expected("`,` or FROM"));
        }
        if *tokens.peek(0) == Token::LParen {
            return Err(tokens.unsupported("subqueries"));
        }
        let source = tokens.string().ok_or_else(|| tokens.expected("a path in single quotes"))?;
        refuse_other_clauses(tokens)?;
        let named = NamedWindows::parse(tokens)?;
        refuse_other_clauses(tokens)?;
        tokens.eat_token(&Token::SemiColon);
        tokens.end()?;
        for item in &mut items {
            if let Content::Window(call) = &mut item.content {
                named.complete(&mut call.over, text)?;
            }
        }
        Ok(Self { text: text.to_owned(), items, source, named })
    }

    /// The text after `FROM`, without its quotes.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Finds the statement's columns in the source's schema. Types are not looked at.
    pub fn bind(&self, schema: &Schema) -> std::result::Result<BoundSelect, ParseError> {
        let mut binder = Binder::new(&self.text, schema);
        binder.check(&self.named)?;
        let width = schema.fields().len();
        let (mut windows, mut items) = (Vec::new(), Vec::new());
        for item in &self.items {
            let output = |column, name: &String| {
                let name = item.alias.as_ref().unwrap_or(name).clone();
                SelectItem { name, column, span: item.span.clone() }
            };
            let input = |column| output(column, schema.field(column).name());
            match &item.content {
                Content::All => items.extend((0..width).map(input)),
                Content::Column(name) => items.push(input(binder.position(name)?)),
                Content::Window(call) => {
                    let words: Vec<_> = self.text[item.span.clone()].split_whitespace().collect();
                    let output = output(width + windows.len(), &words.join(" "));
                    windows.push(binder.window(call)?.alias(&output.name));
                    items.push(output);
                }
            }
        }
        Ok(BoundSelect { windows, items, usage: binder.usage })
    }
}

impl Item {
    fn parse(tokens: &mut Tokens) -> Result<Self> {
        let start = tokens.span().start;
        let content = if tokens.eat_token(&Token::Mul) {
            Content::All
        } else if tokens.at_name() && *tokens.peek(1) == Token::LParen {
            Content::Window(Box::new(WindowCall::parse(tokens)?))
        } else {
            Content::Column(Term::column(tokens)?)
        };
        let span = tokens.span_from(start);
        let alias = if matches!(content, Content::All) { None } else { tokens.alias()? };
        Ok(Self { content, alias, span })
    }
}

fn refuse_other_clauses(tokens: &Tokens) -> Result<()> {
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
    if let Some(clause) = CLAUSES.iter().find(|clause| tokens.at(clause)) {
        Err(tokens.unsupported(&format!("{clause} clauses")))
    } else if tokens.at_any(JOINS) || *tokens.peek(0) == Token::Comma {
        Err(tokens.unsupported("joins"))
    } else if tokens.at("AS") || (tokens.at_name() && !tokens.at("WINDOW")) {
        Err(tokens.unsupported("table aliases, joins and clauses other than WINDOW"))
    } else {
        Ok(())
    }
}
