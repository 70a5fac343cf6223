//! Parses window expressions from SQL text. Needs the feature `sql`.
//!
//! A caller without a SQL engine may still want to write windows in SQL. This module parses window
//! calls, a small language of expressions and a simple SELECT around them, and binds their column
//! names to a schema. It supports no subqueries, and no joins but windows over another table.
//!
//! [`parse_window`] reads one window call, [`parse_expr`] one expression, and [`Query`] a statement.
//! All check syntax and names. Types and frames are checked later, by the plan.
//!
//! # Limits
//!
//! | What | At most |
//! |---|---|
//! | Text | 1 MiB |
//! | Items of a select list or of another list, arguments of a call, branches of a CASE, or named windows | 4,096 |
//! | Window calls | 8,192 |
//! | Tables after `OVER (FROM` | 64 |
//! | Keys of a `PARTITION BY` or an `ORDER BY` | 64 |
//! | Parentheses, calls, CASE, NOT and signs in one another | 64 |
//! | Depth of an expression, in which `a + b + c` counts 3 | 256 |
//! | Digits of an exact number | 76 |

mod bind;
mod bound_query;
mod call;
mod cast_type;
mod error;
mod expression;
mod interval;
mod literal;
mod names;
mod over;
mod query;
mod rank_filter;
mod select;
mod settings;
mod star;
mod statement;
mod term;
#[cfg(test)]
mod tests;
mod tokens;
mod usage;

use arrow_schema::Schema;

pub use crate::spec::type_name;
pub use bound_query::{BoundQuery, BoundSelect, Qualify};
pub use error::ParseError;
pub use query::Query;
pub use select::SelectItem;
pub use statement::Statement;
pub use usage::{ColumnUse, Usage};

use crate::spec::{Call, Expr, Window};
use bind::{Binder, Table};
use call::WindowCall;
use over::NamedWindows;
use term::{Term, TermKind};
use tokens::Tokens;

/// Reads one call with `OVER`, then an optional `AS name`, then an optional `WINDOW` clause.
///
/// An unquoted name matches a column of `schema` in any letter case, unless several would.
///
/// ```
/// # use arrow_schema::{DataType, Field, Schema};
/// let columns = ["day", "sales"].map(|name| Field::new(name, DataType::Int64, true));
/// let schema = Schema::new(columns.to_vec());
/// let text = "AVG(Sales) OVER (ORDER BY day ROWS 6 PRECEDING) AS trend";
/// let window = windrow::sql::parse_window(text, &schema)?;
/// assert_eq!(window.name(), "trend");
/// assert_eq!(
///     window.to_string(),
///     "avg(sales) OVER (ORDER BY day ROWS BETWEEN 6 PRECEDING AND CURRENT ROW)"
/// );
/// # Ok::<(), windrow::sql::ParseError>(())
/// ```
pub fn parse_window(text: &str, schema: &Schema) -> Result<Window, ParseError> {
    let call = |tokens: &mut Tokens| {
        let start = tokens.span().start;
        Term::new(TermKind::Window(Box::new(WindowCall::parse(tokens)?)), tokens, start)
    };
    let expr = parse_alone(text, schema, None, &[], call)?;
    let window = expr.get_window().expect("a call was parsed").clone();
    Ok(expr.own_name().into_iter().fold(window, Window::alias))
}

/// As [`parse_window`], for any expression.
///
/// ```
/// # use arrow_schema::{DataType, Field, Schema};
/// let columns = ["day", "x"].map(|name| Field::new(name, DataType::Int64, true));
/// let text = "x - LAG(x) OVER w * 2 WINDOW w AS (ORDER BY day)";
/// let expr = windrow::sql::parse_expr(text, &Schema::new(columns.to_vec()))?;
/// assert_eq!(expr.to_string(), "x - (lag(x) OVER (ORDER BY day) * 2)");
/// # Ok::<(), windrow::sql::ParseError>(())
/// ```
pub fn parse_expr(text: &str, schema: &Schema) -> Result<Expr, ParseError> {
    parse_expr_with(text, schema, None, &[])
}

/// As [`parse_expr`], for a [`JoinPlan`](crate::JoinPlan). Each window that isn't nested in another is over
/// the `right` table, and so takes no `FROM`.
pub fn parse_joined_expr(text: &str, left: &Schema, right: &Schema) -> Result<Expr, ParseError> {
    parse_expr_with(text, left, Some(right), &[])
}

/// As [`parse_expr`] or, with a `right` table, as [`parse_joined_expr`], where the text may also call your own
/// `aggregates`. Each is from [`Call::aggregate`], and hides any earlier window function of its name.
pub fn parse_expr_with(
    text: &str,
    schema: &Schema,
    right: Option<&Schema>,
    aggregates: &[Call],
) -> Result<Expr, ParseError> {
    parse_alone(text, schema, right, aggregates, expression::parse)
}

fn parse_alone(
    text: &str,
    schema: &Schema,
    right: Option<&Schema>,
    aggregates: &[Call],
    parse: fn(&mut Tokens) -> Result<Term, ParseError>,
) -> Result<Expr, ParseError> {
    let mut tokens = Tokens::new(text)?;
    tokens.aggregates = aggregates;
    let term = parse(&mut tokens)?;
    let alias = tokens.alias()?;
    let named = NamedWindows::parse(&mut tokens)?;
    tokens.end()?;
    let text = text.into();
    let mut binder =
        Binder::new(&text, schema, &named, None).joining(right.map(|it| Table::new(None, it)));
    let expr = binder.term(&term, ColumnUse::ITEM)?;
    binder.finish()?;
    Ok(alias.into_iter().fold(expr, Expr::alias))
}
