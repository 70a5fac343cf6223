//! Parses window expressions from SQL text. Needs the feature `sql`.
//!
//! A caller without a SQL engine may still want to write windows in SQL. This module parses window
//! calls and a simple SELECT around them, and binds their column names to a schema. It supports no
//! general expressions, joins or subqueries.
//!
//! [`parse_window`] reads one window call, and [`Query`] a statement with several. Both check
//! syntax and names. Types and frames are checked later, like those of any other [`Window`].
//!
//! # Limits
//!
//! | What | At most |
//! |---|---|
//! | Text | 1 MiB |
//! | Items of a select list, arguments of a call, numbers of a list, or named windows | 4,096 |
//! | Keys of a `PARTITION BY` or an `ORDER BY` | 64 |
//! | Parentheses around a column or a literal | 32 |
//! | Digits of an exact number | 76 |

mod bind;
mod call;
mod error;
mod interval;
mod literal;
mod names;
mod over;
mod query;
mod select;
mod settings;
mod star;
#[cfg(test)]
mod tests;
mod tokens;

use arrow_schema::Schema;

pub use crate::spec::type_name;
pub use bind::Usage;
pub use error::ParseError;
pub use query::{BoundQuery, Qualify, Query};
pub use select::{BoundSelect, SelectItem};

use crate::spec::Window;
use bind::Binder;
use call::WindowCall;
use over::NamedWindows;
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
    let mut tokens = Tokens::new(text)?;
    let mut call = WindowCall::parse(&mut tokens)?;
    let alias = tokens.alias()?;
    let named = NamedWindows::parse(&mut tokens)?;
    tokens.end()?;
    named.complete(&mut call.over, text)?;
    let mut binder = Binder::new(text, schema);
    binder.check(&named)?;
    let window = binder.window(&call)?;
    Ok(match alias {
        Some(alias) => window.alias(alias),
        None => window,
    })
}
