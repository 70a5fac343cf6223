//! A SELECT statement, before its names are looked up.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use sqlparser::tokenizer::Token;

use super::bind::{Binder, Casts, Table};
use super::error::{ParseError, Result};
use super::expression;
use super::over::NamedWindows;
use super::rank_filter::split_rank_filter;
use super::select::{Select, SourceKind, refuse_other_clauses};
use super::statement::Statement;
use super::term::Term;
use super::tokens::Tokens;
use super::usage::ColumnUse;
use crate::plan::RowFilters;
use crate::spec::Expr;

const CLAUSES: &[&str] = &["WHERE", "QUALIFY", "LIMIT"];
/// Each takes a part of the budget, and a level of the stack.
const MAX_JOINED_SOURCES: usize = 64;

/// `SELECT items FROM 'source' [WHERE condition] [WINDOW ...] [QUALIFY condition] [LIMIT n]`.
///
/// An item is `*` or an expression. `*` may have `EXCLUDE (column, ...)` and
/// `REPLACE (expression AS column, ...)`. Parsing gives the source, and once its columns are known,
/// [`prepare`](Self::prepare) gives a [`Statement`].
#[derive(Clone, Debug)]
pub struct Query {
    pub(super) text: Arc<str>,
    select: Select,
    pub(super) filter: Option<Term>,
    named: NamedWindows,
    pub(super) qualify: Option<Term>,
    limit: Option<u64>,
    joined_sources: Vec<String>,
}

impl Query {
    /// Reads one statement, which may end with a semicolon.
    pub fn parse(text: &str) -> std::result::Result<Self, ParseError> {
        Self::parse_from(text, SourceKind::Path)
    }

    /// The same, for a caller whose sources are tables: `FROM` may also be followed by a name.
    ///
    /// ```
    /// # use windrow::sql::Query;
    /// assert_eq!(Query::parse_on_table("SELECT x FROM sales LIMIT 3")?.source(), "sales");
    /// # Ok::<(), windrow::sql::ParseError>(())
    /// ```
    pub fn parse_on_table(text: &str) -> std::result::Result<Self, ParseError> {
        Self::parse_from(text, SourceKind::Table)
    }

    fn parse_from(text: &str, kind: SourceKind) -> Result<Self> {
        let tokens = &mut Tokens::new(text)?;
        tokens.source_kind = kind;
        let clause = |tokens: &mut Tokens, word| {
            tokens.eat(word).then(|| expression::parse(tokens)).transpose()
        };
        let select = Select::parse(tokens)?;
        refuse_other_clauses(tokens, CLAUSES)?;
        let filter = clause(tokens, "WHERE")?;
        // Engines differ on whether QUALIFY stands before WINDOW or after it.
        let mut qualify = clause(tokens, "QUALIFY")?;
        let named = NamedWindows::parse(tokens)?;
        if qualify.is_none() {
            qualify = clause(tokens, "QUALIFY")?;
        }
        let limit = tokens.eat("LIMIT").then(|| tokens.whole_number()).transpose()?;
        if tokens.at_any(CLAUSES) {
            return Err(tokens.error("WHERE, QUALIFY and LIMIT stand once each, and in that order"));
        }
        refuse_other_clauses(tokens, &[])?;
        tokens.eat_token(&Token::SemiColon);
        tokens.end()?;
        named.check(&tokens.over_clauses, text)?;
        let mut seen = HashSet::new();
        let tables =
            tokens.over_clauses.iter().chain(&named.definitions).filter_map(|it| it.table.as_ref());
        let joined_sources =
            tables.filter(|(name, _)| seen.insert(name)).map(|(name, _)| name.to_string());
        let joined_sources = Vec::from_iter(joined_sources);
        if joined_sources.len() > MAX_JOINED_SOURCES {
            let cause =
                format!("windows are over more tables than the limit of {MAX_JOINED_SOURCES}");
            return Err(ParseError::new(text, &(0..0), cause));
        }
        Ok(Self { text: text.into(), select, filter, named, qualify, limit, joined_sources })
    }

    /// The text after `FROM`, without its quotes.
    pub fn source(&self) -> &str {
        &self.select.source
    }

    /// The text after each `OVER (FROM`, without its quotes and without repeats. A statement that has any
    /// needs [`prepare_joined`](Self::prepare_joined).
    pub fn joined_sources(&self) -> &[String] {
        &self.joined_sources
    }

    /// Finds the statement's columns in the source's schema. Types are not looked at.
    pub fn prepare(&self, schema: &Schema) -> std::result::Result<Statement, ParseError> {
        self.prepare_with(schema, &[], None)
    }

    /// The same, but a use of a column reads what `cast_for` gives for it, if anything. A reader of
    /// untyped text can so keep `007` as text, and cast it for the window that sums it.
    ///
    /// ```
    /// # use arrow_schema::{DataType, Field, Schema};
    /// # use windrow::Expr;
    /// # use windrow::sql::{Query, Usage};
    /// let schema = Schema::new(vec![Field::new("zip", DataType::Utf8, true)]);
    /// let query = Query::parse("SELECT sum(zip) OVER (PARTITION BY zip) FROM 'in'")?;
    /// let number = Expr::from("zip").cast(DataType::Int64);
    /// let statement = query.prepare_with_casts(&schema, |used| (used.usage > Usage::Value).then(|| number.clone()))?;
    /// assert_eq!(statement.exprs[0].to_string(), "sum(CAST(zip AS BIGINT)) OVER (PARTITION BY zip)");
    /// # Ok::<(), windrow::sql::ParseError>(())
    /// ```
    pub fn prepare_with_casts(
        &self,
        schema: &Schema,
        mut cast_for: impl FnMut(&ColumnUse) -> Option<Expr>,
    ) -> std::result::Result<Statement, ParseError> {
        self.prepare_with(schema, &[], Some(&mut cast_for))
    }

    /// The same for a statement with window joins. `joined` has a schema for each of
    /// [`joined_sources`](Self::joined_sources). [`Statement::joined_stream`] runs it.
    pub fn prepare_joined(
        &self,
        schema: &Schema,
        joined: &[SchemaRef],
        mut cast_for: impl FnMut(&ColumnUse) -> Option<Expr>,
    ) -> std::result::Result<Statement, ParseError> {
        self.prepare_with(schema, joined, Some(&mut cast_for))
    }

    fn prepare_with<'a>(
        &'a self,
        schema: &'a Schema,
        joined: &'a [SchemaRef],
        casts: Option<Casts<'a>>,
    ) -> Result<Statement> {
        let tables =
            self.joined_sources.iter().zip(joined).map(|(name, it)| Table::new(Some(name), it));
        let mut binder = Binder::new(&self.text, schema, &self.named, casts).joining(tables);
        let (items, exprs) = self.select.bind(&mut binder, &self.text)?;
        let mut filters = RowFilters::default();
        if let Some(term) = &self.filter {
            let condition = binder.term(term, ColumnUse::COMPUTED)?;
            if condition.has_window() {
                return Err(binder.error(
                    &term.span,
                    "WHERE comes before the windows; test their results with QUALIFY",
                ));
            }
            filters.filter = Some(condition);
        }
        if let Some(term) = &self.qualify {
            // Engines differ on which of the two such a name means here.
            binder.refuses_shadowed_items = true;
            (filters.rank_filter, filters.qualify) =
                split_rank_filter(binder.term(term, ColumnUse::COMPUTED)?);
        }
        let joined_sources = self.joined_sources.clone();
        Ok(Statement {
            items,
            exprs,
            uses: binder.finish()?,
            limit: self.limit,
            filters,
            joined_sources,
        })
    }
}
