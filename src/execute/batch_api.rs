//! The batch level of the API: a plan's results for a whole table.

use arrow_array::{ArrayRef, RecordBatch};

use super::one_batch::evaluate_series;
use super::table::{Delivery, Evaluated, evaluate_table};
use crate::arrange::{ArrangementCache, Table};
use crate::columns::decode::read;
use crate::keys::ranker::Ranker;
use crate::plan::{Level, Plan};
use crate::runtime::interrupt::interruptible;
use crate::spec::{CheckedWindow, Error, Result};

/// Is told how each window was evaluated.
type Observer<'a> = &'a mut dyn FnMut(&CheckedWindow, &Evaluated);

impl Plan {
    /// One column for each window or expression. Rows may come in any order, and results are in that order.
    /// Rows that tie on a window's keys keep their order within it.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        Ok(self.evaluate_batches(std::slice::from_ref(batch))?.remove(0))
    }

    /// The same for the rows of many batches, taken as one table: for each batch, one column for
    /// each window. The batches are read where they lie, and their dictionaries may differ.
    ///
    /// ```
    /// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
    /// use windrow::{Call, Function, Options, Over, Plan};
    ///
    /// let monday = record_batch!(("shop", Utf8, ["a", "b"]), ("sales", Int64, [1, 20]))?;
    /// let tuesday = record_batch!(("shop", Utf8, ["b"]), ("sales", Int64, [300]))?;
    /// let total = Call::new(Function::Sum).arg("sales").over(Over::new().partition_by("shop"));
    ///
    /// let plan = Plan::new(monday.schema(), &[total], &Options::default())?;
    /// let results = plan.evaluate_batches(&[monday, tuesday])?;
    /// assert_eq!(results[0][0].as_primitive::<Int64Type>().values(), &[1, 320]);
    /// assert_eq!(results[1][0].as_primitive::<Int64Type>().values(), &[320]);
    /// # Ok::<(), arrow_schema::ArrowError>(())
    /// ```
    pub fn evaluate_batches(&self, batches: &[RecordBatch]) -> Result<Vec<Vec<ArrayRef>>> {
        interruptible(|| match (self.only_level(), batches) {
            (Some(level), [batch]) if level.is_one_series && batch.num_rows() > 0 => {
                self.check_batch(batch)?;
                let results = evaluate_series(level, batch);
                Ok(vec![vec![results.map_err(|error| level.stages.with_window_name(0, error))?]])
            }
            _ => self.run(batches, &mut |_, _| {}),
        })
    }

    /// One window without keys, down each column of a matrix. The batch's rows are the matrix's
    /// values row after row, `columns` to a row, and the results lie likewise.
    ///
    /// It reads the values where they lie, with a column in each SIMD lane. It gives `None` where
    /// that can't be done or doesn't pay. Then lay the columns end to end, and partition by their
    /// number. It takes `sum`, `avg`, `min` and `max` of floats without nulls, over ROWS frames of
    /// up to 255 rows, in matrices of 32 columns or more.
    ///
    /// ```
    /// use arrow_array::{cast::AsArray, record_batch, types::Float64Type};
    /// use windrow::{Bound, Call, Frame, Function, Options, Over, Plan};
    ///
    /// let matrix = record_batch!(("x", Float64, Vec::from_iter((0..300).map(f64::from))))?;
    /// let two_rows = Over::new().frame(Frame::rows(Bound::preceding(1), Bound::CurrentRow));
    /// let sum = Call::new(Function::Sum).arg("x").over(two_rows);
    ///
    /// let plan = Plan::new(matrix.schema(), &[sum], &Options::default())?;
    /// let sums = plan.evaluate_matrix(&matrix, 100)?.unwrap();
    /// assert_eq!(sums.as_primitive::<Float64Type>().value(207), 107.0 + 207.0);
    /// # Ok::<(), arrow_schema::ArrowError>(())
    /// ```
    pub fn evaluate_matrix(&self, batch: &RecordBatch, columns: usize) -> Result<Option<ArrayRef>> {
        self.check_batch(batch)?;
        let values = batch.num_rows();
        if !values.is_multiple_of(columns) {
            return Err(Error::invalid_data(format!(
                "{values} values don't fill rows of {columns} columns"
            )));
        }
        let Some(level) = self.only_level() else { return Ok(None) };
        let Some(fused) = level.stages.fused.as_ref().filter(|_| values > 0) else {
            return Ok(None);
        };
        let call = &level.stages.windows[0].call;
        let array = read(&call.args[0], batch.columns(), values)?;
        interruptible(|| Ok(fused.evaluate_matrix(call, &array, columns, &level.options)))
    }

    /// Evaluates the batch, and says what that took: a line for each window, with its name, how its
    /// rows were arranged and the algorithms that ran. They depend on the rows as well as on the
    /// window. The text is for people, and may change in any release.
    pub fn explain(&self, batch: &RecordBatch) -> Result<String> {
        let mut lines = String::new();
        let mut describe = |window: &CheckedWindow, result: &Evaluated| {
            let arrangement = match result.arrangement {
                Some(_) if result.is_order_reused => "in the order of an earlier window",
                Some(arrangement) => arrangement.name(),
                None => "no rows",
            };
            let strategies = result.strategies.iter().map(|it| it.name());
            let steps: Vec<_> = [arrangement].into_iter().chain(strategies).collect();
            lines += &format!("{}: {}\n", window.name, steps.join(", "));
        };
        interruptible(|| self.run(std::slice::from_ref(batch), &mut describe))?;
        Ok(lines)
    }

    /// `None` if it has expressions.
    fn only_level(&self) -> Option<&Level> {
        #[cfg(feature = "expr")]
        if self.projections.is_some() {
            return None;
        }
        self.levels.first()
    }

    fn run(&self, batches: &[RecordBatch], observe: Observer) -> Result<Vec<Vec<ArrayRef>>> {
        batches.iter().try_for_each(|batch| self.check_batch(batch))?;
        #[cfg(feature = "expr")]
        if let Some(projections) = &self.projections {
            let cache = ArrangementCache::default();
            let categories = crate::expr::CategoryOrders::default();
            let mut batches = batches.to_vec();
            for (level, projection) in self.levels.iter().zip(&projections.before) {
                let inputs = projection.evaluate(&batches, &categories, self.options())?;
                let results = evaluate_level(level, &inputs, Some(cache.clone()), observe)?;
                let schema = level.output_schema();
                let joined = inputs.iter().zip(results).map(|(input, results)| {
                    crate::columns::batches::batch_with(
                        &schema,
                        [input.columns(), &results].concat(),
                        input.num_rows(),
                    )
                });
                batches = joined.collect::<Result<_>>()?;
            }
            let outputs = projections.output.evaluate(&batches, &categories, self.options())?;
            let width = self.input_schema().fields().len();
            return Ok(outputs.iter().map(|batch| batch.columns()[width..].to_vec()).collect());
        }
        evaluate_level(&self.levels[0], batches, None, observe)
    }
}

/// For each batch, one column for each of the level's windows.
fn evaluate_level(
    level: &Level,
    batches: &[RecordBatch],
    cache: Option<ArrangementCache>,
    observe: Observer,
) -> Result<Vec<Vec<ArrayRef>>> {
    let mut ranker = Ranker::new(&level.ranked)?;
    let mut table = Table::new(&ranker.all_with_ranks(batches)?, level.width())?;
    table.cache = cache;
    let results =
        evaluate_table(&level.stages, &mut table, Delivery::Whole, &level.options)?.or_refuse()?;
    drop(table);
    let windows = &level.stages.windows;
    windows.iter().zip(&results).for_each(|(window, result)| observe(window, result));
    let mut end = 0;
    let rows_of = |batch: &RecordBatch| {
        end += batch.num_rows();
        end - batch.num_rows()..end
    };
    let ranges: Vec<_> = batches.iter().map(rows_of).collect();
    let by_batch = level.options.schedule().for_rows(end).map(ranges, |rows| {
        let column = |(window, result): (&CheckedWindow, &Evaluated)| {
            let column = result.column.rows(rows.clone(), usize::MAX);
            let column = column.and_then(|column| column.or_refuse());
            column.map_err(|error| window.call.with_column(error).in_window(&window.name))
        };
        windows.iter().zip(&results).map(column).collect::<Result<_>>()
    });
    by_batch.into_iter().map(|columns| ranker.decode_all(windows, columns?)).collect()
}
