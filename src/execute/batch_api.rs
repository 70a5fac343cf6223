//! The batch level of the API: a plan's results for a whole table.

use arrow_array::{ArrayRef, RecordBatch};

use super::table::{Delivery, Evaluated, evaluate_table};
use crate::arrange::Table;
use crate::keys::ranker::Ranker;
use crate::plan::Plan;
use crate::runtime::interrupt::interruptible;
use crate::spec::{CheckedWindow, Result};

impl Plan {
    /// One column for each window. Rows may come in any order, and results are in that order.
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
        interruptible(|| {
            let mut ranker = Ranker::new(&self.ranked)?;
            let results = self.run(batches, &mut ranker)?;
            let windows = &self.stages.windows;
            let mut end = 0;
            let rows_of = |batch: &RecordBatch| {
                end += batch.num_rows();
                end - batch.num_rows()..end
            };
            let ranges: Vec<_> = batches.iter().map(rows_of).collect();
            let by_batch = self.options.schedule().for_rows(end).map(ranges, |rows| {
                let column = |(window, result): (&CheckedWindow, &Evaluated)| {
                    let column = result.column.rows(rows.clone(), usize::MAX);
                    let column = column.and_then(|column| column.or_refuse());
                    column.map_err(|error| window.call.with_column(error).in_window(&window.name))
                };
                windows.iter().zip(&results).map(column).collect::<Result<_>>()
            });
            by_batch.into_iter().map(|columns| ranker.decode_all(windows, columns?)).collect()
        })
    }

    /// Evaluates the batch, and says what that took: a line for each window, with its name, how its
    /// rows were arranged and the algorithms that ran. They depend on the rows as well as on the
    /// window. The text is for people, and may change in any release.
    pub fn explain(&self, batch: &RecordBatch) -> Result<String> {
        let line = |(window, result): (&CheckedWindow, Evaluated)| {
            let arrangement = result.arrangement.map_or("no rows", |it| it.name());
            let strategies = result.strategies.into_iter().map(|it| it.name());
            let steps: Vec<_> = [arrangement].into_iter().chain(strategies).collect();
            format!("{}: {}\n", window.name, steps.join(", "))
        };
        let mut ranker = Ranker::new(&self.ranked)?;
        let results = interruptible(|| self.run(std::slice::from_ref(batch), &mut ranker))?;
        Ok(self.stages.windows.iter().zip(results).map(line).collect())
    }

    fn run(&self, batches: &[RecordBatch], ranker: &mut Ranker) -> Result<Vec<Evaluated>> {
        batches.iter().try_for_each(|batch| self.check_batch(batch))?;
        let mut table = Table::new(&ranker.all_with_ranks(batches)?, self.width())?;
        evaluate_table(&self.stages, &mut table, Delivery::Whole, &self.options)?.or_refuse()
    }
}
