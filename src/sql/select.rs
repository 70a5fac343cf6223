//! The select list and the source of a statement.

use std::ops::Range;

use sqlparser::tokenizer::Token;

use super::bind::Binder;
use super::error::Result;
use super::expression;
use super::star::Star;
use super::term::{Term, TermKind};
use super::tokens::{MAX_ITEMS, Tokens};
use super::usage::ColumnUse;
use crate::spec::Expr;

/// `SELECT items FROM 'source'`.
#[derive(Clone, Debug)]
pub(super) struct Select {
    items: Vec<Item>,
    /// Without its quotes.
    pub source: String,
}

/// One column of a statement's result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SelectItem {
    /// Its alias, or else the input column's name or the expression's text.
    pub name: String,
    /// The index of its values among the schema's columns followed by one for each that is computed.
    pub column: usize,
    /// The byte range of the statement's text that selects it.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
enum Item {
    All(Star, Range<usize>),
    /// With its alias.
    One(Term, Option<String>),
}

/// What `FROM` accepts.
#[derive(Clone, Copy)]
pub(super) enum SourceKind {
    Path,
    Table,
}

/// Reads what follows `FROM`, and gives it without its quotes.
pub(super) fn parse_source(tokens: &mut Tokens) -> Result<String> {
    if *tokens.peek(0) == Token::LParen {
        return Err(tokens.unsupported("subqueries"));
    }
    match (tokens.string(), tokens.source_kind) {
        (Some(text), _) => Ok(text),
        (None, SourceKind::Path) => Err(tokens.expected("a path in single quotes")),
        (None, SourceKind::Table) => Ok(tokens.name("a table's name")?.text),
    }
}

impl Select {
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        if tokens.at_any(&["WITH", "SELECT DISTINCT"]) {
            return Err(tokens.unsupported("WITH and SELECT DISTINCT"));
        }
        tokens.expect("SELECT")?;
        let items = tokens.list(MAX_ITEMS, Item::parse)?;
        if !tokens.eat("FROM") {
            return Err(tokens.expected("`,` or FROM"));
        }
        Ok(Self { items, source: parse_source(tokens)? })
    }

    /// The result's columns, and the expressions of those that are computed.
    pub fn bind(&self, binder: &mut Binder, text: &str) -> Result<(Vec<SelectItem>, Vec<Expr>)> {
        let fields = binder.schema.fields();
        let mut exprs = Vec::new();
        let mut items = Vec::new();
        let mut bind = |binder: &mut Binder, term: &Term, alias: Option<&String>| {
            let span = term.span.clone();
            if let TermKind::Column(name) = term.kind()
                && binder.item(name)?.is_none()
            {
                let column = binder.position(name)?;
                let own_name = fields[column].name();
                if let Some(alias) = alias.filter(|alias| !alias.eq_ignore_ascii_case(own_name)) {
                    binder.add_item(alias, term);
                }
                return Ok(SelectItem { name: alias.unwrap_or(own_name).clone(), column, span });
            }
            let name = alias
                .cloned()
                .unwrap_or_else(|| Vec::from_iter(text[span.clone()].split_whitespace()).join(" "));
            exprs.push(binder.term(term, ColumnUse::ITEM)?.alias(&name));
            binder.add_item(&name, term);
            Result::Ok(SelectItem { name, column: fields.len() + exprs.len() - 1, span })
        };
        for item in &self.items {
            let (star, span) = match item {
                Item::All(star, span) => (star, span),
                Item::One(term, alias) => {
                    items.push(bind(binder, term, alias.as_ref())?);
                    continue;
                }
            };
            let exceptions = star.bind(binder)?;
            for (column, name) in fields.iter().map(|field| field.name()).enumerate() {
                match exceptions.get(&column) {
                    None => {
                        items.push(SelectItem { name: name.clone(), column, span: span.clone() })
                    }
                    Some(Some(term)) => items.push(bind(binder, term, Some(name))?),
                    Some(None) => {}
                }
            }
        }
        if let Some(Item::All(_, span)) =
            self.items.first().filter(|_| items.is_empty() && !fields.is_empty())
        {
            return Err(binder.error(span, "this leaves no column to select"));
        }
        Ok((items, exprs))
    }
}

impl Item {
    fn parse(tokens: &mut Tokens) -> Result<Self> {
        let start = tokens.span().start;
        if tokens.eat_token(&Token::Mul) {
            return Ok(Self::All(Star::parse(tokens)?, tokens.span_from(start)));
        }
        let mut term = expression::parse(tokens)?;
        // With any parentheses around it.
        term.span = tokens.span_from(start);
        Ok(Self::One(term, tokens.alias()?))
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
        Err(tokens.unsupported("table aliases, joins and other clauses"))
    } else {
        Ok(())
    }
}
