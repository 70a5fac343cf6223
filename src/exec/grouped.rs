//! Streams input that is grouped, or in any order: holds one group, and arranges it when it ends.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch, UInt32Array};
use arrow_schema::{DataType, SchemaRef};

use super::account::Account;
use super::batch::{self, Delivery, Evaluated};
use super::cost::Cost;
use super::output::Output;
use super::plan::Plan;
use super::queue::RowQueue;
use super::spilled::Spilled;
use crate::arrange::Table;
use crate::columns::footprint::{Role, own_bytes_of_all};
use crate::frames::{Boundaries, BoundaryFinder};
use crate::spec::{
    CheckedWindow, Error, MAX_ROWS, Operand, OrderKey, Result, Source, WindowKeys, check_row_limit,
};

/// Work that is this many times the size of its input is refused, rather than spilled for hours.
const MAX_GROWTH: usize = 1000;

pub struct Grouped {
    /// The plan's windows. In place of the keys that the input is already arranged by, they have
    /// two more columns: the number of each row's group, and of its run of equal sorted keys.
    windows: Vec<CheckedWindow>,
    finder: BoundaryFinder,
    cost: Cost,
    /// The rows that are in memory: those of the last group, and while a batch is pushed, of the
    /// groups that it ends.
    held: RowQueue,
    starts: Boundaries,
    /// What evaluating the held rows will take.
    work: usize,
    /// The last group, in place of the held rows, if it has outgrown the budget.
    spilled: Option<Spilled>,
    /// Whether the input is grouped by no key.
    is_one_group: bool,
    outputs: VecDeque<Output>,
    schema: SchemaRef,
}

impl Grouped {
    pub fn new(plan: &Plan, arranged: &WindowKeys) -> Result<Self> {
        let windows = plan.windows.iter().map(|window| {
            let keys = remaining_keys(&window.keys, arranged, plan.schema.fields().len());
            Ok(CheckedWindow {
                keys: keys.map_err(|error| error.in_window(&window.name))?,
                ..window.clone()
            })
        });
        let windows: Vec<_> = windows.collect::<Result<_>>()?;
        Ok(Self {
            windows,
            finder: BoundaryFinder::new(arranged, !arranged.order.is_empty()),
            cost: Cost::of(&plan.windows, &plan.options),
            held: RowQueue::new(Role::Waiting),
            starts: Boundaries::default(),
            work: 0,
            spilled: None,
            is_one_group: arranged.partition.is_empty(),
            outputs: VecDeque::new(),
            schema: plan.ranked_output_schema(),
        })
    }

    pub fn push(&mut self, batch: RecordBatch, plan: &Plan, account: &mut Account) -> Result<()> {
        let rows = batch.num_rows();
        if account.budget.is_some() {
            self.refuse_growth(
                self.cost.row_bytes.saturating_mul(rows),
                own_bytes_of_all(batch.columns()),
                plan,
                account,
            )?;
        }
        let starts = Boundaries::from(self.finder.next(batch.columns(), rows, &plan.options)?);
        let mut first = 0;
        if self.spilled.is_some() {
            first = starts.partitions.next_one(0);
            self.hold(&batch, &starts, 0..first, plan, account)?;
            if first < rows {
                self.finish(plan, account)?;
            }
        }
        let last_group = starts.partitions.last_one(rows - 1).max(first);
        if starts.partitions.bits().get(last_group) {
            self.hold(&batch, &starts, first..last_group, plan, account)?;
            self.finish(plan, account)?;
        }
        self.hold(&batch, &starts, last_group..rows, plan, account)
    }

    fn refuse_growth(
        &self,
        needed: usize,
        input_bytes: usize,
        plan: &Plan,
        account: &mut Account,
    ) -> Result<()> {
        let is_modest = needed <= input_bytes.saturating_mul(MAX_GROWTH).max(1 << 30);
        if is_modest || account.reserve(needed) {
            return Ok(());
        }
        let advice = format!(
            "that is over {MAX_GROWTH} times the size of the input, which is too much to spill"
        );
        Err(blame(account.exceeded(needed, &advice), plan))
    }

    /// Adds some rows of a batch to the held or the spilled ones.
    fn hold(
        &mut self,
        batch: &RecordBatch,
        starts: &Boundaries,
        rows: Range<usize>,
        plan: &Plan,
        account: &mut Account,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let batch = if rows.len() == batch.num_rows() {
            batch.clone()
        } else {
            batch.slice(rows.start, rows.len())
        };
        if self.spilled.is_none() && self.held.rows() + rows.len() > MAX_ROWS && account.spills() {
            self.spill(plan, account)?;
        }
        if let Some(spilled) = &mut self.spilled {
            return spilled.push(batch).map_err(|error| blame(error, plan));
        }
        check_row_limit(self.held.rows() + rows.len())?;
        self.starts.append(&starts.of_rows(rows));
        if account.budget.is_some() {
            self.work = self.work.saturating_add(self.cost.of_batch(&batch));
        }
        self.held.push(batch, &mut account.ledger);
        if account.reserve(self.needed(account)) {
            return Ok(());
        }
        self.held.unpin(&mut account.ledger)?;
        if account.reserve(self.needed(account)) {
            return Ok(());
        }
        if !account.spills() {
            return Err(blame(
                account.exceeded(self.needed(account), "allow it more, or let it spill"),
                plan,
            ));
        }
        self.spill(plan, account)
    }

    /// What the held rows need besides themselves, from now until their results are taken.
    fn needed(&self, account: &Account) -> usize {
        if account.budget.is_none() || self.held.rows() == 0 {
            return 0;
        }
        let has_pieces = self.windows.iter().any(|window| !window.call.result_type.is_primitive());
        let pieces = if has_pieces { 2 * account.piece_bytes() } else { 0 };
        self.work
            .saturating_add(self.starts.bytes() + account.scratch_bytes(self.held.rows()) + pieces)
    }

    fn take_held(&mut self, account: &mut Account) -> Vec<RecordBatch> {
        self.starts = Boundaries::default();
        self.work = 0;
        std::iter::from_fn(|| self.held.take(usize::MAX, &mut account.ledger)).collect()
    }

    fn spill(&mut self, plan: &Plan, account: &mut Account) -> Result<()> {
        let held = self.take_held(account);
        self.spilled = Some(
            Spilled::new(held, plan, &self.cost, self.is_one_group, account)
                .map_err(|error| blame(error, plan))?,
        );
        Ok(())
    }

    /// Evaluates the rows so far, which are whole groups.
    pub fn finish(&mut self, plan: &Plan, account: &mut Account) -> Result<()> {
        if self.held.rows() > 0 {
            match self.evaluate_held(plan, account)? {
                Some(results) => {
                    let held = self.take_held(account);
                    self.outputs.push_back(Output::in_memory(held, results, plan, account));
                }
                None => self.spill(plan, account)?,
            }
        }
        if let Some(spilled) = self.spilled.take() {
            self.outputs
                .push_back(spilled.finish(plan, account).map_err(|error| blame(error, plan))?);
        }
        account.reserve_up_to(2 * account.piece_bytes() * usize::from(!self.outputs.is_empty()));
        Ok(())
    }

    /// Nothing, if results of a varying size don't fit the budget and the rows must spill.
    fn evaluate_held(
        &mut self,
        plan: &Plan,
        account: &mut Account,
    ) -> Result<Option<Vec<Evaluated>>> {
        let varying =
            self.windows.iter().filter(|it| !it.call.result_type.is_primitive()).count().max(1);
        let mut max_bytes =
            if account.budget.is_some() { account.piece_bytes() / varying } else { usize::MAX };
        loop {
            let mut table = self.table(plan)?;
            let error = match batch::evaluate(
                &self.windows,
                &mut table,
                Delivery::InPieces(max_bytes),
                &plan.options,
            ) {
                Ok(results) => return Ok(Some(results)),
                Err(error) => error,
            };
            let Some(excess) = error.excess().filter(|_| account.budget.is_some()) else {
                return Err(error);
            };
            let needed =
                self.needed(account).saturating_add(excess.needed.saturating_mul(2 * varying));
            // Only the budget's own limit can be raised, not that of offsets.
            if excess.allowed == max_bytes && account.reserve(needed) {
                max_bytes = excess.needed;
            } else if !account.spills() {
                return Err(error);
            } else {
                let input_bytes = self
                    .held
                    .batches()
                    .iter()
                    .map(|batch| own_bytes_of_all(batch.columns()))
                    .sum::<usize>();
                let is_modest =
                    excess.needed <= input_bytes.saturating_mul(MAX_GROWTH).max(1 << 30);
                return if is_modest { Ok(None) } else { Err(error) };
            }
        }
    }

    /// The held rows, with the numbers of their groups and runs.
    fn table(&mut self, plan: &Plan) -> Result<Table> {
        let width = plan.schema.fields().len();
        let mut table = Table::new(self.held.batches(), width)?;
        let rows = table.rows();
        for (extra, starts) in [&self.starts.partitions, &self.starts.peers].into_iter().enumerate()
        {
            let mut operands = self.windows.iter().flat_map(CheckedWindow::operands);
            let column: ArrayRef = if operands.any(|it| it.index() == Some(width + extra)) {
                let mut numbers = Vec::new();
                starts.ranks(1..rows + 1, &mut numbers);
                Arc::new(UInt32Array::from(numbers))
            } else {
                Arc::new(NullArray::new(rows))
            };
            table.add(column, "");
        }
        Ok(table)
    }

    pub fn next_batch(
        &mut self,
        plan: &Plan,
        account: &mut Account,
    ) -> Result<Option<RecordBatch>> {
        while let Some(output) = self.outputs.front_mut() {
            if let Some(batch) = output.next_batch(plan, &self.schema, account)? {
                return Ok(Some(batch));
            }
            self.outputs.pop_front();
            if self.spilled.is_none() {
                account.reserve(self.needed(account));
            }
        }
        Ok(None)
    }

    pub fn bytes(&self) -> usize {
        self.starts.bytes() + self.spilled.as_ref().map_or(0, Spilled::bytes)
    }
}

/// Names the first window in an error that names none, since all of them hold the rows.
pub fn blame(error: Error, plan: &Plan) -> Error {
    match plan.windows.first() {
        Some(window) => error.in_window(&window.name),
        None => error,
    }
}

/// A window's keys, with a column of numbers in place of those that the input is arranged by.
fn remaining_keys(keys: &WindowKeys, arranged: &WindowKeys, width: usize) -> Result<WindowKeys> {
    if let Some(stray) = arranged.partition.iter().find(|key| !keys.partition.contains(key)) {
        return Err(stray.with_column(Error::invalid_window(
            "the input is grouped by this column, but it is no partition key",
        )));
    }
    let numbers = |index| Operand {
        source: Source::Column { index, name: String::new() },
        data_type: DataType::UInt32,
    };
    let group = (!arranged.partition.is_empty()).then(|| numbers(width));
    let others = keys.partition.iter().filter(|key| !arranged.partition.contains(key));
    let order = match keys.order.strip_prefix(&arranged.order[..]) {
        Some(rest) if !arranged.order.is_empty() => {
            let run =
                OrderKey { operand: numbers(width + 1), descending: false, nulls_first: false };
            [&[run], rest].concat()
        }
        _ => keys.order.clone(),
    };
    Ok(WindowKeys { partition: group.into_iter().chain(others.cloned()).collect(), order })
}
