//! A quantile of each whole partition, by selection.

use std::ops::Range;

use arrow_schema::DataType;

use crate::columns::number::{is_narrow, unit_of};
use crate::eval::{EvalContext, FillBlock, Form, Inputs, Kernel, Layout};
use crate::functions::holistic::fractions;
use crate::functions::holistic::ordinals::{Ordinal, load};
use crate::functions::holistic::quantile::rank_of;
use crate::kernels::order_stats::select::{select_pair, select_pair_in_parallel};
use crate::spec::catalog::{Family, Quantile};
use crate::spec::{CheckedCall, Fraction, Result};

/// A partition with more than this many tasks' worth of rows is selected in parallel.
const MAX_TASKS_ON_ONE_THREAD: usize = 4;

pub fn takes(member: Quantile, call: &CheckedCall) -> bool {
    let data_type = &call.args[0].data_type;
    let is_number = is_narrow(data_type) || matches!(data_type, DataType::Decimal128(..));
    is_number && !matches!(data_type, DataType::Interval(_)) && !fractions::is_needed(member, call)
}

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Result<Box<dyn Kernel>> {
    let arg = &call.args[0];
    inputs.require(arg, Form::ChunkedNumbers);

    let target = Target {
        fraction: call.quantiles()?[0],
        interpolates: call.family() == Some(Family::Quantile(Quantile::Continuous)),
        unit: unit_of(&arg.data_type),
    };
    Ok(if is_narrow(&arg.data_type) {
        Box::new(Selection::<i64> { target, first_partition: 0, answers: Vec::new() })
    } else {
        Box::new(Selection::<i128> { target, first_partition: 0, answers: Vec::new() })
    })
}

#[derive(Clone, Copy)]
struct Target {
    fraction: Fraction,
    interpolates: bool,
    unit: f64,
}

struct Selection<T> {
    target: Target,
    /// The index of the partition that `answers[0]` belongs to.
    first_partition: usize,
    /// For each partition with values: the one at the quantile, and the interpolated result.
    answers: Vec<Option<(T, f64)>>,
}

impl Target {
    fn answer<T: Ordinal>(
        self,
        context: EvalContext,
        rows: Range<usize>,
        scratch: &mut Vec<T>,
    ) -> Option<(T, f64)> {
        let schedule = context.schedule();
        let count = context.inputs.mask.rank(rows.end) - context.inputs.mask.rank(rows.start);
        if count == 0 {
            return None;
        }
        let (k, rest) = rank_of(self.fraction, count, self.interpolates);
        let pair = if rows.len() > MAX_TASKS_ON_ONE_THREAD * schedule.task_rows() {
            select_pair_in_parallel(
                rows,
                &|rows, out| load(context, 0, rows, out),
                count,
                k,
                schedule,
            )
        } else {
            scratch.clear();
            load(context, 0, rows, scratch);
            select_pair(scratch, k)
        };
        Some((pair[0], T::interpolate(pair, rest, &context.call.args[0].data_type) / self.unit))
    }
}

impl<T: Ordinal> Kernel for Selection<T> {
    fn prepare(&mut self, context: EvalContext, rows: &Range<usize>) -> Layout {
        let schedule = context.schedule();
        let partitions = &context.frames.boundaries.partitions;
        self.first_partition = partitions.rank(rows.start + 1) - 1;
        // Each task takes the partitions that start in it.
        let tasks = schedule.tasks(partitions.last_one(rows.start)..rows.end);
        let parts = schedule.map(tasks, |task| {
            let mut edges = Vec::new();
            partitions
                .selects(partitions.rank(task.start)..partitions.rank(task.end) + 1, &mut edges);
            let mut scratch = Vec::new();
            let answer = |edges: &[u32]| {
                self.target.answer(context, edges[0] as usize..edges[1] as usize, &mut scratch)
            };
            edges.windows(2).map(answer).collect::<Vec<_>>()
        });
        self.answers = parts.concat();
        Layout::Blocks(schedule.block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mut numbers = Vec::new();
        Box::new(move |block, writer| {
            let rows = block.rows();
            context.frames.boundaries.partitions.ranks(rows.start + 1..rows.end + 1, &mut numbers);
            let answer = |number: &u32| self.answers[*number as usize - 1 - self.first_partition];
            let answers = numbers.iter().map(|number| answer(number).unwrap_or_default());
            if self.target.interpolates {
                writer.values.extend(answers.map(|answer| answer.1));
            } else {
                T::write(answers.map(|answer| answer.0), &context.call.result_type, writer);
            }
            if context.inputs.mask.bitmap().is_some() {
                writer.validity.extend_where(&numbers, |number| answer(number).is_some());
            }
            Ok(())
        })
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        context.whole_history(row)
    }

    fn bytes(&self) -> usize {
        size_of::<Option<(T, f64)>>() * self.answers.capacity()
    }
}
