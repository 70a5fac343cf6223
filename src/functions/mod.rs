//! The functions, one file a family: each picks a kernel for its types and builds the array.

mod answers;
mod count;
mod custom;
mod distinct;
mod extremes;
mod float_lanes;
mod folding;
mod holistic;
mod inputs;
mod lanewise;
mod lists;
mod mode;
mod moments;
mod offset;
mod quantile;
mod ranking;
mod sliding_variance;
mod sum;
mod sum_result;
mod totals;
mod value;

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

pub use custom::Aggregate;
use inputs::{Form, Inputs};

use crate::columns::decode::Read;
use crate::columns::number::is_narrow;
use crate::frames::Frames;
use crate::kernels::pace::Pace;
use crate::spec::{Callee, CheckedCall, Function, Options, Result};

/// A call with the rows that it holds. The batch level appends once and evaluates all rows; a
/// stream appends, evaluates and retires in turn.
pub struct Evaluation {
    call: CheckedCall,
    options: Options,
    inputs: Inputs,
    evaluator: Box<dyn Evaluator>,
}

/// All that an evaluator reads.
#[derive(Clone, Copy)]
struct View<'a> {
    call: &'a CheckedCall,
    options: &'a Options,
    inputs: &'a Inputs,
    frames: Frames<'a>,
}

/// One family of functions. All but `evaluate` serves streams, and adds to what the frame says.
trait Evaluator: Send {
    /// The results of some rows, of which there is at least one.
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef>;

    /// The first of some rows of the last partition whose result a later row could change.
    fn first_incomplete(&self, _view: View, rows: Range<usize>) -> usize {
        rows.end
    }

    /// The first row that must stay for the sake of `row` and all rows after it.
    fn first_needed(&self, _view: View, row: usize) -> usize {
        row
    }

    /// All rows before `history.end` are about to go, and the rest to be renumbered. `history` is
    /// those of the partition that goes on. Gives the rows of it that should stay nonetheless.
    fn retire(&mut self, _view: View, _history: Range<usize>) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn bytes(&self) -> usize {
        0
    }
}

impl View<'_> {
    fn pace(self) -> Pace {
        self.options.pace()
    }

    fn partition_start(self, row: usize) -> usize {
        self.frames.boundaries.partitions.last_one(row)
    }

    /// For a function that can't sum up the history of a frame that starts unbounded.
    fn whole_history(self, row: usize) -> usize {
        if self.frames.starts_unbounded() { self.partition_start(row) } else { row }
    }

    /// How many of `rows` lie in the first partition, which may go on from retired rows.
    fn continuing(self, rows: &Range<usize>) -> usize {
        self.frames.boundaries.partitions.next_one(1).clamp(rows.start, rows.end) - rows.start
    }
}

impl Evaluation {
    pub fn new(call: &CheckedCall, options: &Options) -> Result<Self> {
        let mut inputs = Inputs::new(call.filter.clone());
        let evaluator = match &call.callee {
            Callee::BuiltIn(function) => built_in(*function, call, options, &mut inputs)?,
            Callee::Custom(aggregate) => custom::evaluator(aggregate, call, options, &mut inputs)?,
        };
        Ok(Self { call: call.clone(), options: options.clone(), inputs, evaluator })
    }

    pub fn append(&mut self, read: &Read, rows: usize) -> Result<()> {
        self.inputs.append(read, rows, &self.options)
    }

    fn parts<'a>(&'a mut self, frames: Frames<'a>) -> (&'a mut dyn Evaluator, View<'a>) {
        (
            self.evaluator.as_mut(),
            View { call: &self.call, options: &self.options, inputs: &self.inputs, frames },
        )
    }

    pub fn evaluate(&mut self, frames: Frames, rows: Range<usize>) -> Result<ArrayRef> {
        if rows.is_empty() {
            return Ok(arrow_array::new_empty_array(&self.call.result_type));
        }
        let (evaluator, view) = self.parts(frames);
        evaluator.evaluate(view, rows).map_err(|error| view.call.blame(error))
    }

    pub fn first_incomplete(&mut self, frames: Frames, rows: Range<usize>) -> usize {
        let (evaluator, view) = self.parts(frames);
        evaluator.first_incomplete(view, rows)
    }

    pub fn first_needed(&mut self, frames: Frames, row: usize) -> usize {
        let (evaluator, view) = self.parts(frames);
        evaluator.first_needed(view, row)
    }

    /// Drops the rows before `history.end` but for those that stand in for `history`, and gives
    /// the ranges that stay.
    pub fn retire(&mut self, frames: Frames, history: Range<usize>) -> Result<Vec<Range<usize>>> {
        let (evaluator, view) = self.parts(frames);
        let mut kept = evaluator.retire(view, history.clone());
        kept.push(history.end..frames.boundaries.len());
        self.inputs.keep(&kept)?;
        Ok(kept)
    }

    /// Lets go of the arrays that it was given, where it can.
    pub fn own_rows(&mut self) {
        self.inputs.own();
    }

    pub fn bytes(&self) -> usize {
        self.inputs.bytes() + self.evaluator.bytes()
    }
}

/// Picks a function's evaluator, and declares the inputs that it reads, in the order it reads them.
fn built_in(
    function: Function,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Evaluator>> {
    use Function::*;
    let args = &call.args;
    let first_type = args.first().map_or(&DataType::Null, |arg| &arg.data_type);
    let has_lanes =
        is_narrow(first_type) || matches!(first_type, DataType::Boolean | DataType::Decimal128(..));
    Ok(match function {
        RowNumber | Rank | DenseRank | PercentRank | CumeDist | Ntile => {
            ranking::evaluator(function, call, inputs)?
        }
        Lag | Lead => offset::evaluator(function, call, inputs)?,
        FirstValue | LastValue | NthValue => value::evaluator(function, call, inputs)?,
        Count | Sum | Avg if call.distinct => {
            inputs.require(&args[0], Form::Keys);
            distinct::evaluator(function, call, inputs)
        }
        Count => {
            args.iter().for_each(|arg| inputs.require(arg, Form::Presence));
            Box::new(count::Counter::default())
        }
        Sum | Avg => {
            inputs.require(&args[0], Form::Stretches);
            sum::evaluator(first_type, options)
        }
        Min | Max | BitAnd | BitOr | BitXor if !has_lanes => {
            inputs.require(&args[0], Form::Keys);
            inputs.add(&args[0], Form::Values);
            extremes::evaluator(function == Min, options)
        }
        MinBy | MaxBy => {
            inputs.require(&args[1], Form::Keys);
            inputs.add(&args[0], Form::Values);
            extremes::evaluator(function == MinBy, options)
        }
        Min | Max | BoolAnd | BoolOr | BitAnd | BitOr | BitXor => {
            inputs.require(&args[0], Form::Stretches);
            lanewise::evaluator(function, first_type, options)
        }
        VarSamp | VarPop | Variance | StddevSamp | StddevPop | Stddev | CovarSamp | CovarPop
        | Corr => {
            args.iter().for_each(|arg| inputs.require(arg, Form::Stretches));
            moments::evaluator(function, options)
        }
        Median | QuantileCont | QuantileDisc => {
            let interpolates = function != QuantileDisc;
            inputs.require(&args[0], Form::Keys);
            inputs.add(&args[0], if interpolates { Form::Numbers } else { Form::Values });
            quantile::evaluator(call.quantile()?, interpolates)
        }
        Mode => {
            inputs.require(&args[0], Form::Keys);
            inputs.add(&args[0], Form::Values);
            mode::evaluator()
        }
        ArrayAgg | CollectList => {
            inputs.add_values(&args[0], first_type, call.ignore_nulls || function == CollectList);
            Box::new(lists::Lists)
        }
    })
}
