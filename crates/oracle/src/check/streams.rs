//! The stream level.

use std::num::NonZeroUsize;

use arrow_array::RecordBatch;
use windrow::{InputOrder, Plan, Result, Stream};

use super::batches::evaluate;
use super::judge::Judge;
use crate::Case;
use crate::generate::batch_sizes;
use crate::model::{Key, Table};

/// However sorted rows are cut into batches, a stream gives the batch level's answers, each as
/// early as the documentation says, beside the input's own arrays.
pub fn sorted_stream(case: &Case) {
    let mut judge = Judge::new(case);
    let Some(plan) = judge.plan().filter(|_| case.has_one_order) else { return };
    let rows = judge.windows[0].oracle.rows.clone();
    // Finding these costs the oracle rows times frame width.
    let needed = |place| {
        let each = judge.windows.iter().map(|window| window.oracle.rows_needed(place));
        each.map(|needed| needed.unwrap_or(usize::MAX)).max().unwrap_or(0)
    };
    let needed: Vec<usize> = (0..rows.len().min(100)).map(needed).collect();
    let due = |pushed| needed.iter().take_while(|&&needed| needed <= pushed).count();
    run(&mut judge, &plan, InputOrder::sorted(), &rows, due);
}

/// The same for rows that are grouped by some of the partition keys, or by none, and perhaps
/// sorted by the first order keys.
pub fn grouped_stream(case: &Case) {
    let mut judge = Judge::new(case);
    let Some(plan) = judge.plan() else { return };
    let (order, rows, grouped) = grouped_input(&mut judge);
    // A group is due once a row of the next has arrived.
    let due = |pushed: usize| {
        let differ = |at: &usize| {
            case.table.compare_rows(rows[at - 1], rows[*at], &grouped, &case.options).is_ne()
        };
        (1..pushed.min(100)).rfind(differ).unwrap_or(0)
    };
    run(&mut judge, &plan, order, &rows, due);
}

/// A promise of grouping that fits the windows, the rows in an order that keeps it, and its keys.
pub(super) fn grouped_input(judge: &mut Judge) -> (InputOrder, Vec<usize>, Vec<Key>) {
    let case = judge.case;
    let first = &case.queries[0];
    let queries = &case.queries;
    let mut grouped = first.partition_by.clone();
    grouped.retain(|key| queries.iter().all(|it| it.partition_by.contains(key)));
    grouped.retain(|_| judge.rng.u8(..3) > 0);
    judge.rng.shuffle(&mut grouped);
    let mut sorted = &first.order_by[..judge.rng.usize(..=first.order_by.len())];
    if !queries.iter().all(|query| query.order_by.starts_with(sorted)) {
        sorted = &[];
    }
    let rows = case.table.sorted_rows(&[grouped.as_slice(), sorted].concat(), &case.options);
    let order = InputOrder::grouped_by(grouped.iter().map(|key| Table::column_name(key.column)))
        .sorted_by(sorted.iter().map(Key::sort_key));
    (order, rows, grouped)
}

/// `due` says how many rows must be ready once so many have been pushed.
pub(super) fn run(
    judge: &mut Judge,
    plan: &Plan,
    order: InputOrder,
    rows: &[usize],
    due: impl Fn(usize) -> usize,
) {
    evaluate(judge, plan, "one batch", rows);
    let sizes = batch_sizes(rows.len(), &mut judge.rng);
    let max_rows = judge.rng.bool().then(|| 1 + judge.rng.usize(..=rows.len() / 4));
    let order = if judge.rng.bool() { order } else { order.unchecked() };
    let how = format!("{order:?} in batches of {sizes:?}, at most {max_rows:?} out");
    let mut stream = plan.stream(order).expect("an order that fits the windows");
    if let Some(max_rows) = max_rows.and_then(NonZeroUsize::new) {
        stream = stream.with_max_batch_rows(max_rows);
    }
    let mut session =
        Session { judge, plan, stream, how, rows, max_rows, inputs: Vec::new(), taken: 0 };
    if let Err(error) = session.feed(&sizes, due) {
        let Session { judge, mut stream, how, .. } = session;
        judge.error(&how, &error);
        let empty = RecordBatch::new_empty(judge.case.table.schema());
        assert!(stream.push(empty).is_err(), "{how}: push after an error");
        assert!(stream.finish().is_err(), "{how}: finish after an error");
        assert!(stream.next_batch().is_err(), "{how}: next_batch after an error");
    }
}

struct Session<'a, 'b> {
    judge: &'a mut Judge<'b>,
    plan: &'a Plan,
    stream: Stream,
    how: String,
    rows: &'a [usize],
    max_rows: Option<usize>,
    /// Each pushed batch, with the place of its first row.
    inputs: Vec<(usize, RecordBatch)>,
    taken: usize,
}

impl Session<'_, '_> {
    fn feed(&mut self, sizes: &[usize], due: impl Fn(usize) -> usize) -> Result<()> {
        let mut pushed = 0;
        for size in sizes {
            let batch =
                self.judge.case.table.batch(&self.rows[pushed..][..*size], &mut self.judge.rng);
            self.inputs.push((pushed, batch.clone()));
            self.stream.push(batch)?;
            pushed += size;
            if self.judge.rng.u8(..5) > 0 {
                self.drain()?;
                let how = &self.how;
                let taken = self.taken;
                let due = due(pushed);
                assert!(taken >= due, "{how}: of {pushed} rows, {taken} are ready, not {due}");
            }
        }
        self.stream.finish()?;
        self.drain()?;
        assert_eq!(self.taken, self.rows.len(), "{}: the number of rows", self.how);
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        while let Some(output) = self.stream.next_batch()? {
            let how = &self.how;
            let length = output.num_rows();
            assert!(
                (1..=self.max_rows.unwrap_or(length)).contains(&length),
                "{how}: {length} rows"
            );
            assert_eq!(output.schema(), self.stream.schema(), "{how}");
            let (start, input) =
                self.inputs.iter().rfind(|(start, _)| *start <= self.taken).expect("an input");
            let (passed, results) = output.columns().split_at(input.num_columns());
            for (passed, own) in
                passed.iter().zip(input.slice(self.taken - start, length).columns())
            {
                assert!(passed.to_data().ptr_eq(&own.to_data()), "{how}: a column was copied");
            }
            self.judge.columns(how, self.plan, &self.rows[self.taken..][..length], results);
            self.taken += length;
        }
        Ok(())
    }
}
