//! A SELECT statement whose QUALIFY and LIMIT clauses keep some of its rows.

use std::ops::{Range, RangeInclusive};

use arrow_schema::Schema;
use sqlparser::tokenizer::Token;

use super::bind::{Binder, Usage};
use super::call::WindowCall;
use super::error::{ParseError, Result, excerpt};
use super::names::{Name, Names};
use super::over::NamedWindows;
use super::select::{BoundSelect, Select, SourceKind, refuse_other_clauses};
use super::tokens::Tokens;
use crate::spec::{Callee, Function};

const CLAUSES: &[&str] = &["QUALIFY", "LIMIT"];
const FORM: &str =
    "QUALIFY compares row_number, rank or dense_rank with a whole number, by `=`, `<` or `<=`";

/// `SELECT items FROM 'source' [WINDOW ...] [QUALIFY rank op n] [LIMIT n]`.
///
/// An item is `*`, a column or a window call. `*` may have `EXCLUDE (column, ...)` and
/// `REPLACE (call AS column, ...)`. Parsing gives the source, and once its schema is known,
/// [`bind`](Self::bind) gives the windows.
///
/// The rank is a call to `row_number`, `rank` or `dense_rank`, or the name of a result that is one.
/// Pass the two clauses on to [`Stream::with_qualify`](crate::Stream::with_qualify) and
/// [`Stream::with_limit`](crate::Stream::with_limit).
///
/// ```
/// # use arrow_schema::{DataType, Field, Schema};
/// # use windrow::sql::Query;
/// let query = Query::parse("SELECT x FROM 'in' QUALIFY rank() OVER (ORDER BY x) < 4 LIMIT 10")?;
/// let bound = query.bind(&Schema::new(vec![Field::new("x", DataType::Int64, true)]))?;
/// let qualify = bound.qualify.expect("the text has one");
/// assert_eq!(bound.select.windows[qualify.window].to_string(), "rank() OVER (ORDER BY x)");
/// assert_eq!((qualify.ranks, bound.limit), (1..=3, Some(10)));
/// # Ok::<(), windrow::sql::ParseError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    select: Select,
    qualify: Option<QualifyClause>,
    limit: Option<u64>,
}

/// A [`Query`] bound to a schema.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BoundQuery {
    /// If QUALIFY's call isn't in the select list, it is the last window, and no item refers to it.
    pub select: BoundSelect,
    /// Applies after all windows have seen every row.
    pub qualify: Option<Qualify>,
    /// The most rows of the result, after QUALIFY.
    pub limit: Option<u64>,
}

/// A QUALIFY filter: keeps the rows for which one window's rank lies in a range.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Qualify {
    /// Its position among the statement's windows.
    pub window: usize,
    /// The ranks that are kept, which may be none.
    pub ranks: RangeInclusive<u64>,
}

#[derive(Clone, Debug)]
struct QualifyClause {
    rank: Rank,
    span: Range<usize>,
    ranks: RangeInclusive<u64>,
}

#[derive(Clone, Debug)]
enum Rank {
    Call(Box<WindowCall>),
    Result(Name),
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
        let mut select = Select::parse_start(tokens, kind)?;
        refuse_other_clauses(tokens, CLAUSES)?;
        // Engines differ on whether QUALIFY stands before WINDOW or after it.
        let mut qualify = QualifyClause::parse(tokens)?;
        select.named = NamedWindows::parse(tokens)?;
        if qualify.is_none() {
            qualify = QualifyClause::parse(tokens)?;
        }
        let limit = tokens.eat("LIMIT").then(|| whole_number(tokens)).transpose()?;
        if tokens.at_any(CLAUSES) {
            return Err(tokens.error("QUALIFY and LIMIT stand once each, and in that order"));
        }
        select.parse_end(tokens)?;
        if let Some(QualifyClause { rank: Rank::Call(call), .. }) = &mut qualify {
            select.named.complete(&mut call.over, text)?;
        }
        Ok(Self { select, qualify, limit })
    }

    /// The text after `FROM`, without its quotes.
    pub fn source(&self) -> &str {
        self.select.source()
    }

    /// Finds the statement's columns in the source's schema. Types are not looked at.
    pub fn bind(&self, schema: &Schema) -> std::result::Result<BoundQuery, ParseError> {
        self.bind_with(Binder::new(&self.select.text, schema), schema)
    }

    /// Like [`bind`](Self::bind), but windows read each column by the name that `name_for` gives
    /// for its position and its use. A reader of untyped text can so offer `007` as a number to
    /// the window that sums it, and as text to the one that copies it.
    ///
    /// ```
    /// # use arrow_schema::{DataType, Field, Schema};
    /// # use windrow::sql::{Query, Usage};
    /// let schema = Schema::new(vec![Field::new("zip", DataType::Utf8, true)]);
    /// let query = Query::parse("SELECT sum(zip) OVER (PARTITION BY zip) FROM 'in'")?;
    /// let bound = query.bind_by_usage(&schema, |_, usage| match usage {
    ///     Usage::Value => "code".to_owned(),
    ///     _ => "number".to_owned(),
    /// })?;
    /// assert_eq!(bound.select.windows[0].to_string(), "sum(number) OVER (PARTITION BY code)");
    /// # Ok::<(), windrow::sql::ParseError>(())
    /// ```
    pub fn bind_by_usage(
        &self,
        schema: &Schema,
        mut name_for: impl FnMut(usize, Usage) -> String,
    ) -> std::result::Result<BoundQuery, ParseError> {
        let mut binder = Binder::new(&self.select.text, schema);
        binder.namer = Some(&mut name_for);
        self.bind_with(binder, schema)
    }

    fn bind_with(&self, mut binder: Binder, schema: &Schema) -> Result<BoundQuery> {
        let text = &self.select.text;
        let mut select = self.select.bind_with(&mut binder, schema)?;
        let Some(QualifyClause { rank, span, ranks }) = &self.qualify else {
            return Ok(BoundQuery { select, qualify: None, limit: self.limit });
        };
        let window = match rank {
            Rank::Result(name) => window_named(name, &select, schema, text)?,
            Rank::Call(call) => {
                let wanted = binder.window(call)?;
                select.usage = binder.usage;
                // Comparing text is safe: columns and literals may print alike, but the ranking
                // functions take no literals.
                let same = select.windows.iter().position(|it| {
                    it.over.order_by == wanted.over.order_by
                        && it.over.partition_by == wanted.over.partition_by
                        && it.to_string() == wanted.to_string()
                });
                same.unwrap_or_else(|| {
                    select.windows.push(wanted);
                    select.windows.len() - 1
                })
            }
        };
        let call = &select.windows[window].call;
        if !call.order_by.is_empty() {
            return Err(ParseError::new(
                text,
                span,
                format!("{FORM}, with nothing in their brackets"),
            ));
        }
        let callee = &call.callee;
        if !matches!(
            callee,
            Callee::BuiltIn(Function::RowNumber | Function::Rank | Function::DenseRank)
        ) {
            return Err(ParseError::new(text, span, format!("{FORM}, not {callee}")));
        }
        Ok(BoundQuery {
            select,
            qualify: Some(Qualify { window, ranks: ranks.clone() }),
            limit: self.limit,
        })
    }
}

/// The position of the window whose result has this name.
fn window_named(name: &Name, select: &BoundSelect, schema: &Schema, text: &str) -> Result<usize> {
    let mut results = Names::default();
    for item in &select.items {
        if let Some(window) = item.column.checked_sub(schema.fields().len()) {
            results.insert(&item.name, window);
        }
    }
    let mut columns = Names::default();
    schema.fields().iter().for_each(|field| columns.insert(field.name(), 0));
    let cause = match (results.find(name), columns.find(name)) {
        (&[window], []) => return Ok(window),
        ([], _) => format!("no window's result has this name; {FORM}"),
        _ => "several results or columns have this name; give the rank another".to_owned(),
    };
    Err(ParseError::new(text, &name.span, format!("`{}`: {cause}", excerpt(&name.text))))
}

impl QualifyClause {
    fn parse(tokens: &mut Tokens) -> Result<Option<Self>> {
        if !tokens.eat("QUALIFY") {
            return Ok(None);
        }
        let start = tokens.span().start;
        let rank = if tokens.at_name() && *tokens.peek(1) == Token::LParen {
            Rank::Call(Box::new(WindowCall::parse(tokens)?))
        } else {
            Rank::Result(tokens.name("a rank, or the name of one")?)
        };
        let span = tokens.span_from(start);
        let ranks = if tokens.eat_token(&Token::Eq) {
            whole_number(tokens).map(|n| n.max(1)..=n)?
        } else if tokens.eat_token(&Token::Lt) {
            1..=whole_number(tokens)?.saturating_sub(1)
        } else if tokens.eat_token(&Token::LtEq) {
            1..=whole_number(tokens)?
        } else {
            return Err(tokens.error(FORM));
        };
        Ok(Some(Self { rank, span, ranks }))
    }
}

fn whole_number(tokens: &mut Tokens) -> Result<u64> {
    let number = match tokens.peek(0) {
        // Saturate, since no input has more rows than a u64 can count.
        Token::Number(digits, _) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            digits.parse().unwrap_or(u64::MAX)
        }
        _ => return Err(tokens.expected("a whole number")),
    };
    tokens.advance();
    Ok(number)
}
