//! A statement whose names were found in a schema.

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;

use super::select::SelectItem;
use super::usage::ColumnUse;
use crate::join::{JoinOrder, JoinPlan, RightTables};
use crate::live::Live;
use crate::operator::{InputOrder, RightInput, Stream};
use crate::plan::{Plan, RowFilters};
use crate::spec::{Error, Expr, Options, Result};

/// A [`Query`](super::Query) whose names were found in a schema, ready to run.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{InputOrder, Options, sql::Query};
///
/// let batch = record_batch!(("day", Int32, [1, 2, 3, 4]), ("x", Int64, [10, -1, 40, 45]))?;
/// let text = "SELECT x - lag(x) OVER (ORDER BY day) AS rise FROM 'in' WHERE x > 0 QUALIFY rise > 9";
/// let statement = Query::parse(text)?.prepare(&batch.schema())?;
///
/// let mut stream = statement.stream(batch.schema(), InputOrder::any(), &Options::default())?;
/// stream.push(batch)?;
/// stream.finish()?;
/// let kept = stream.next_batch()?.expect("one row is kept");
/// assert_eq!(kept.column(statement.items[0].column).as_primitive::<Int64Type>().values(), &[30]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Statement {
    /// The result's columns, with `*` expanded.
    pub items: Vec<SelectItem>,
    /// The items that are computed, in order. They name their columns, so they also fit a projection
    /// of the schema that keeps those in [`uses`](Self::uses).
    pub exprs: Vec<Expr>,
    /// The distinct uses of columns, by their tables and their positions. An item that is just a column is none.
    pub uses: Vec<ColumnUse>,
    /// The most rows of the result.
    pub limit: Option<u64>,
    pub(super) filters: RowFilters,
    pub(super) joined_sources: Vec<String>,
}

impl Statement {
    /// Whether it has WHERE or QUALIFY.
    pub fn filters_rows(&self) -> bool {
        let RowFilters { filter, rank_filter, qualify } = &self.filters;
        filter.is_some() || rank_filter.is_some() || qualify.is_some()
    }

    /// Checks the types, and gives a stream that has the statement's WHERE, QUALIFY and LIMIT. Its
    /// batches have the columns of `schema`, and then one for each of [`exprs`](Self::exprs).
    pub fn stream(
        &self,
        schema: SchemaRef,
        order: InputOrder,
        options: &Options,
    ) -> Result<Stream> {
        let stream =
            Plan::with_filters(schema, &self.exprs, &self.filters, options)?.stream(order)?;
        Ok(self.limit.into_iter().fold(stream, Stream::with_limit))
    }

    /// The same for a statement with window joins. `joined` has a reader for each of
    /// [`Query::joined_sources`](super::Query::joined_sources), which the stream reads as it needs to.
    pub fn joined_stream(
        &self,
        schema: SchemaRef,
        joined: Vec<Box<dyn RecordBatchReader + Send>>,
        order: JoinOrder,
        options: &Options,
    ) -> Result<Stream> {
        let names = self.joined_sources.iter().map(String::as_str);
        let tables = Vec::from_iter(names.zip(joined.iter().map(|reader| reader.schema())));
        let (plan, used) = JoinPlan::with_filters(
            schema,
            RightTables::Named(&tables),
            &self.exprs,
            &self.filters,
            options,
        )?;
        let inputs = joined.into_iter().enumerate().filter(|(table, _)| used.contains(table));
        let stream =
            plan.stream_of_tables(inputs.map(|(_, reader)| reader as RightInput).collect(), order)?;
        Ok(self.limit.into_iter().fold(stream, Stream::with_limit))
    }

    /// The same for rows that keep coming. Those have no first rows to end with, so LIMIT is refused.
    pub fn live(&self, schema: SchemaRef, options: &Options) -> Result<Live> {
        if self.limit.is_some() {
            return Err(Error::invalid_window("rows that keep coming take no LIMIT"));
        }
        Plan::with_filters(schema, &self.exprs, &self.filters, options)?.live()
    }
}
