//! A statement as bare windows, for a caller that builds its own plan of them.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use arrow_schema::Schema;

use super::error::ParseError;
use super::query::Query;
use super::select::SelectItem;
use super::statement::Statement;
use super::usage::Usage;
use crate::spec::{Expr, Window};

/// A [`Query`] of columns and windows, bound to a schema.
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

/// A [`Query`]'s select list, bound to a schema.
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

/// A QUALIFY filter: keeps the rows for which one window's rank lies in a range.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Qualify {
    /// Its position among the statement's windows.
    pub window: usize,
    /// The ranks that are kept, which may be none.
    pub ranks: RangeInclusive<u64>,
}

impl Query {
    /// As [`prepare`](Self::prepare), but gives the windows for [`Plan::new`](crate::Plan::new), and the clauses for
    /// [`Stream::with_qualify`](crate::Stream::with_qualify) and [`Stream::with_limit`](crate::Stream::with_limit).
    ///
    /// It refuses what those can't say: an expression around a window, WHERE, and a QUALIFY that does more
    /// than compare `row_number`, `rank` or `dense_rank` with whole numbers.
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
    pub fn bind(&self, schema: &Schema) -> Result<BoundQuery, ParseError> {
        let Statement { items, exprs, uses, limit, filters, joined_sources: _ } =
            self.prepare(schema)?;
        let refusal = |span: &Range<usize>| {
            ParseError::new(
                &self.text,
                span,
                "`bind` gives only windows and a filter on a rank; this needs `prepare`",
            )
        };
        if let Some(condition) =
            self.filter.as_ref().or(self.qualify.as_ref().filter(|_| filters.qualify.is_some()))
        {
            return Err(refusal(&condition.span));
        }
        let computed = items.iter().filter(|item| item.column >= schema.fields().len());
        let window = |(item, expr): (&SelectItem, &Expr)| match expr.get_window() {
            Some(window) => Ok(window.clone().alias(&item.name)),
            None => Err(refusal(&item.span)),
        };
        let mut windows = computed.zip(&exprs).map(window).collect::<Result<Vec<_>, _>>()?;
        let qualify = filters.rank_filter.and_then(|(rank, ranks)| {
            let wanted = rank.get_window()?;
            // Comparing text is safe: the keys are compared as they are, and ranks take no arguments.
            let same = windows.iter().position(|it| {
                it.over.order_by == wanted.over.order_by
                    && it.over.partition_by == wanted.over.partition_by
                    && it.to_string() == wanted.to_string()
            });
            let window = same.unwrap_or(windows.len());
            windows.extend(same.is_none().then(|| wanted.clone()));
            Some(Qualify { window, ranks })
        });
        // Each column's uses ascend, so the most demanding one stays.
        let usage = uses.iter().map(|used| (used.column, used.usage)).collect();
        Ok(BoundQuery { select: BoundSelect { windows, items, usage }, qualify, limit })
    }
}
