//! Values, tables and queries, and their translation to and from Arrow and windrow.

mod decode;
mod encode;
mod expression;
mod expression_sql;
mod fingerprint;
mod query;
mod table;
pub(crate) mod types;
mod value;

pub(crate) use decode::decode;
pub(crate) use encode::encode;
pub(crate) use expression::{Expressions, Node, Term};
pub(crate) use expression_sql::{SqlWriter, decimal_text, sql_literal, sql_type};
pub use fingerprint::Fingerprint;
pub(crate) use query::{Callee, Edge, Frame, Operand, Query, Unit};
pub(crate) use table::Key;
pub(crate) use table::{Column, Table};
pub(crate) use value::Value;
