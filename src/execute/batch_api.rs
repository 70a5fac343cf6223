//! The batch level of the API: a plan's results for a whole table.

use arrow_array::{ArrayRef, RecordBatch};

use super::table::{Delivery, Evaluated, evaluate_table};
use crate::arrange::{ArrangementCache, Table};
use crate::keys::ranker::Ranker;
use crate::plan::{Level, Plan};
use crate::runtime::interrupt::interruptible;
use crate::spec::{CheckedWindow, Result};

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
        interruptible(|| self.run(batches, &mut |_, _| {}))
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
