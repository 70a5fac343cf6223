//! Windows that were checked against a left and a right table.

use std::cell::RefCell;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Fields, SchemaRef};

use super::definition::Join;
use super::in_memory::evaluate;
use super::outer::OuterRewriter;
use super::table_planner::TablePlanner;
use crate::columns::batches::batch_of;
use crate::expr::Graph;
use crate::keys::ranker::Ranker;
use crate::plan::{Plan, RowFilters};
use crate::runtime::interrupt::interruptible;
use crate::spec::{Error, Expr, Options, Result, Window, with_fields};

/// Windows over the rows of one table, the right one, at each row of another. Needs the feature `expr`.
///
/// A window's keys are looked up in both tables, and all else that it reads in the right one. RANGE
/// bounds are measured from the left row's own order key. For ROWS, GROUPS and `lag`, the current row is
/// the last right row at or before it. Ranks are refused.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Function, JoinPlan, Options, Over};
///
/// let trades = record_batch!(("symbol", Utf8, ["a", "b", "a"]), ("t", Int64, [10, 10, 21]))?;
/// let quotes = record_batch!(("symbol", Utf8, ["a", "a"]), ("t", Int64, [8, 20]), ("bid", Int64, [2, 8]))?;
/// let as_of = Call::new(Function::LastValue).arg("bid").over(Over::new().partition_by("symbol").order_by("t"));
///
/// let plan = JoinPlan::new(trades.schema(), quotes.schema(), &[as_of], &Options::default())?;
/// let columns = plan.evaluate(&trades, &quotes)?;
/// assert_eq!(Vec::from_iter(columns[0].as_primitive::<Int64Type>()), [Some(2), None, Some(8)]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone, Debug)]
pub struct JoinPlan {
    /// Applies WHERE, and gives the left keys of one table after another.
    pub(crate) left_keys: Plan,
    /// Only a statement has more than one.
    pub(crate) tables: Vec<JoinedTable>,
    /// Reads the left table's columns and then each table's results, and gives the plan's own.
    pub(crate) outer: Plan,
}

/// A right table that has a window.
#[derive(Clone, Debug)]
pub(crate) struct JoinedTable {
    /// Gives the batches that `join` reads.
    pub operands: Plan,
    /// For each key, its position in the table, unless it is computed.
    pub key_columns: Vec<Option<usize>>,
    pub join: Join,
}

/// What a window join may assume about the order of its inputs' rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinOrder {
    /// Nothing. It holds both inputs, or spills them, until they have ended.
    #[default]
    Any,
    /// Both come in the order of the first `ORDER BY` key, which all windows over a table must have in
    /// common. It holds only the right rows that later frames can reach, and never spills. A row that is
    /// out of order gives an error of kind [`Unsorted`](crate::ErrorKind::Unsorted).
    Time,
}

/// Which windows are joined, and with what.
#[derive(Clone, Copy)]
pub(crate) enum RightTables<'a> {
    /// All that aren't nested in another.
    Only(&'a SchemaRef),
    /// Those that name one of these tables after `OVER (FROM`.
    #[cfg(feature = "sql")]
    Named(&'a [(&'a str, SchemaRef)]),
}

impl RightTables<'_> {
    fn schemas(self) -> Vec<SchemaRef> {
        match self {
            Self::Only(schema) => vec![schema.clone()],
            #[cfg(feature = "sql")]
            Self::Named(tables) => tables.iter().map(|(_, schema)| schema.clone()).collect(),
        }
    }

    /// The position of the table that an expression is a window over.
    fn table_of(self, expr: &Expr) -> Option<usize> {
        match self {
            Self::Only(_) => expr.get_window().map(|_| 0),
            #[cfg(feature = "sql")]
            Self::Named(tables) => {
                let wanted = expr.get_window()?.over.join.table.as_deref()?;
                tables.iter().position(|(name, _)| *name == wanted)
            }
        }
    }

    /// The joined windows in an expression, each with the position of its table.
    fn windows_in(self, root: &Expr) -> Vec<(usize, Expr)> {
        let found = RefCell::new(Vec::new());
        root.post_order(&|expr| {
            let table = self.table_of(expr);
            found.borrow_mut().extend(table.map(|table| (table, expr.clone())));
            table.is_some() || !expr.has_window()
        });
        found.into_inner()
    }
}

impl JoinPlan {
    /// Checks the windows against both schemas. An error names the first that doesn't fit.
    pub fn new(
        left: SchemaRef,
        right: SchemaRef,
        windows: &[Window],
        options: &Options,
    ) -> Result<Self> {
        let exprs = Vec::from_iter(windows.iter().cloned().map(Expr::from));
        Self::from_exprs(left, right, &exprs, options)
    }

    /// The same with a result for each expression. A column outside any window is the left table's.
    /// A window inside another is a plain one, and is evaluated over all right rows first.
    pub fn from_exprs(
        left: SchemaRef,
        right: SchemaRef,
        exprs: &[Expr],
        options: &Options,
    ) -> Result<Self> {
        Self::with_filters(left, RightTables::Only(&right), exprs, &RowFilters::default(), options)
            .map(|(plan, _)| plan)
    }

    /// Also gives the position in `right` of each table that has a window.
    pub(crate) fn with_filters(
        left: SchemaRef,
        right: RightTables,
        exprs: &[Expr],
        filters: &RowFilters,
        options: &Options,
    ) -> Result<(Self, Vec<usize>)> {
        let mut left_graph = Graph::new(left.clone(), options);
        let filter =
            filters.filter.as_ref().map(|it| left_graph.add_condition(it, "WHERE")).transpose()?;
        let planner = |schema| TablePlanner::new(schema, options);
        let mut planners = Vec::from_iter(right.schemas().into_iter().map(planner));
        let conditions = filters.rank_filter.iter().map(|(rank, _)| rank).chain(&filters.qualify);
        let mut joined = Vec::new();
        for root in exprs.iter().chain(conditions) {
            let name = root.name();
            for (table, window) in right.windows_in(root) {
                let position = planners[table].add(&window, &name, &mut left_graph);
                joined.push((window, table, position.map_err(|error| error.in_window(&name))?));
            }
        }

        let mut results = Vec::new();
        let mut first_results = Vec::new();
        for planner in &planners {
            first_results.push(results.len());
            results.extend((0..planner.windows.len()).map(|window| planner.result_field(window)));
        }
        let mut rewriter = OuterRewriter::new(&left, options);
        for (window, table, position) in &joined {
            let result = first_results[*table] + position;
            let has_categories = planners[*table].has_categories(*position);
            let column = left.fields().len() + result;
            rewriter.add_result(window, column, results[result].data_type(), has_categories);
        }
        let outer_input = with_fields(&left, results.into_iter().map(Into::into));
        let outer = outer_plan(outer_input, &mut rewriter, exprs, filters, options)?;

        let used =
            Vec::from_iter((0..planners.len()).filter(|&it| !planners[it].windows.is_empty()));
        planners.retain(|planner| !planner.windows.is_empty());
        let keys = planners.iter().flat_map(|planner| planner.keys.iter().map(|[left, _]| *left));
        let left_keys = Plan::of_nodes(&left_graph, left.clone(), keys.collect(), filter, options)?;
        let tables = planners.into_iter().map(|planner| planner.finish(options));
        Ok((Self { left_keys, tables: tables.collect::<Result<_>>()?, outer }, used))
    }

    /// The result's field for each window or expression.
    pub fn fields(&self) -> &Fields {
        self.outer.fields()
    }

    /// One column for each window or expression, in the order of the left rows. Both tables may be in any
    /// order. Right rows that tie on a window's keys keep theirs.
    pub fn evaluate(&self, left: &RecordBatch, right: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let [left, right] = [left, right].map(std::slice::from_ref);
        Ok(self.evaluate_batches(left, right)?.remove(0))
    }

    /// The same for tables of many batches: for each left batch, one column for each window.
    pub fn evaluate_batches(
        &self,
        left: &[RecordBatch],
        right: &[RecordBatch],
    ) -> Result<Vec<Vec<ArrayRef>>> {
        let keys = results_as_batches(&self.left_keys, left)?;
        let mut columns = Vec::from_iter(left.iter().map(|batch| batch.columns().to_vec()));
        if let Some(JoinedTable { operands, join, .. }) = self.tables.first() {
            let mut ranker = Ranker::new(&join.level.ranked)?;
            let right = ranker.all_with_ranks(&results_as_batches(operands, right)?)?;
            let results = interruptible(|| evaluate(join, &keys, &right))?;
            for (columns, results) in columns.iter_mut().zip(results) {
                columns.extend(ranker.decode_all(&join.level.stages.windows, results)?);
            }
        }
        let joined = columns
            .into_iter()
            .zip(left)
            .map(|(columns, batch)| batch_of(columns, batch.num_rows()));
        self.outer.evaluate_batches(&joined.collect::<Result<Vec<_>>>()?)
    }
}

fn outer_plan(
    input: SchemaRef,
    rewriter: &mut OuterRewriter,
    exprs: &[Expr],
    filters: &RowFilters,
    options: &Options,
) -> Result<Plan> {
    let named = exprs.iter().map(|expr| {
        let name = expr.name();
        Ok(rewriter.rewrite(expr).map_err(|error: Error| error.in_window(&name))?.alias(name))
    });
    let exprs = named.collect::<Result<Vec<_>>>()?;
    let mut rewritten = RowFilters { filter: None, ..filters.clone() };
    for condition in
        rewritten.rank_filter.iter_mut().map(|(rank, _)| rank).chain(&mut rewritten.qualify)
    {
        *condition = rewriter.rewrite(condition)?;
    }
    Plan::with_filters(input, &exprs, &rewritten, options)
}

fn results_as_batches(plan: &Plan, batches: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
    let results = plan.evaluate_batches(batches)?.into_iter().zip(batches);
    results.map(|(columns, batch)| batch_of(columns, batch.num_rows())).collect()
}
