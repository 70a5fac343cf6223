//! Fused kernels for the commonest windows over floats: moving sums, means and extremes, and the
//! forward fill. Over a single array, shifts and the exponential mean have one too.
//!
//! A general kernel takes a pass for each concern: it masks NaN, loads a block, folds it, counts
//! the values of each frame and applies the minimum count. For these cheap functions, those passes
//! cost several times the arithmetic. A fused kernel reads the column where it lies, and does all
//! of that while a block is in the first-level cache.
//!
//! If partitions are short, or if an extreme meets a NaN that isn't read as null or a -0.0, the
//! call starts over in the general kernel, which reads the same inputs. A sum never does that for a
//! value: the general kernel adds in another order, and no value may change the bits of another
//! frame.

mod across;
mod column;
mod exponential;
mod float;
mod forward_fill;
mod moving;
mod shift;
mod whole_array;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_schema::DataType;
use column::Argument;
use float::Float;
use forward_fill::ForwardFill;
use moving::{Best, Moving, Total};
pub use whole_array::FusedArray;

use crate::columns::output::Writer;
use crate::eval::{EvalContext, FillBlock, Kernel, Layout};
use crate::frames::FrameResolver;
use crate::kernels::fixed_width::MAX_WIDTH;
use crate::kernels::strategy::FrameShape;
use crate::spec::catalog::{Direction, Extreme, Family, Summation};
use crate::spec::{CheckedCall, CheckedFrame, FrameUnit, Options};

/// Makes the general kernel of a call.
pub type General = fn(&CheckedCall, &Options) -> Box<dyn Kernel>;

/// Writes the results of some rows of one partition, or returns false if their values need the
/// general kernel.
type WriteRows<'a> = Box<dyn FnMut(Range<usize>, &Range<usize>, &mut Writer) -> bool + 'a>;

type WriteMatrixRows<'a> = Box<dyn Fn(Range<usize>, &mut Writer) -> bool + Sync + 'a>;

trait Algorithm: Send + Sync {
    /// How many more rows it reads for each partition and each task.
    fn padding(&self) -> usize {
        0
    }

    fn start_task<'a>(&'a self, argument: Argument<'a>) -> WriteRows<'a>;

    /// Once it has refused a whole array: up to which row its results must stand all the same,
    /// because the general kernel would round them otherwise.
    fn first_refused(&self, _argument: Argument) -> usize {
        0
    }

    /// Its kernel for the rows of a matrix with so many columns, if it has one. That writes some of
    /// them, or returns false as [`WriteRows`] does.
    fn across<'a>(
        &'a self,
        _argument: Argument<'a>,
        _columns: usize,
    ) -> Option<WriteMatrixRows<'a>> {
        None
    }

    /// As [`Kernel::evict`].
    fn evict(&self, _argument: Argument, _history: Range<usize>) -> Vec<Range<usize>> {
        Vec::new()
    }
}

/// The fused kernel for a call, if it has one.
pub fn kernel(
    call: &CheckedCall,
    frame: &CheckedFrame,
    options: &Options,
    general: General,
) -> Option<Box<dyn Kernel>> {
    let algorithm = algorithm(call, frame, options)?;
    Some(Box::new(Fused { algorithm, general, needs_general: AtomicBool::new(false) }))
}

fn algorithm(
    call: &CheckedCall,
    frame: &CheckedFrame,
    options: &Options,
) -> Option<Box<dyn Algorithm>> {
    let is_plain = frame.unit == FrameUnit::Rows && !call.distinct && call.order_by.is_empty();
    let has_one = matches!(call.family()?, Family::Sum(_) | Family::Extreme(_) | Family::Nth(_));
    let of_type = match &call.args[..] {
        _ if !(is_plain && has_one) => return None,
        [arg] if arg.data_type == DataType::Float64 => algorithm_of::<f64>,
        [arg] if arg.data_type == DataType::Float32 => algorithm_of::<f32>,
        _ => return None,
    };
    of_type(call, &FrameResolver::new(frame, options).ok()?)
}

/// `T` is the argument's type.
fn algorithm_of<T: Float>(call: &CheckedCall, frame: &FrameResolver) -> Option<Box<dyn Algorithm>> {
    let offsets = frame.row_offsets()?;
    if call.family() == Some(Family::Nth(Direction::Backward)) {
        let is_running = frame.starts_unbounded() && offsets.end == 1;
        let is_fill = is_running && call.ignore_nulls && call.min_count <= 1;
        return is_fill.then(ForwardFill::<T>::boxed);
    }
    if !(1..=MAX_WIDTH).contains(&frame.widest()) || frame.starts_unbounded() {
        return None;
    }
    Some(match (call.family()?, call.result_type == DataType::Float32) {
        (Family::Sum(Summation::Mean), false) => Moving::<Total<f64, true>>::boxed(offsets),
        (Family::Sum(Summation::Mean), true) => Moving::<Total<f32, true>>::boxed(offsets),
        (Family::Sum(Summation::Total), false) => Moving::<Total<f64, false>>::boxed(offsets),
        (Family::Sum(Summation::Total), true) => Moving::<Total<f32, false>>::boxed(offsets),
        (Family::Extreme(Extreme::Greatest), _) => Moving::<Best<T, true>>::boxed(offsets),
        (Family::Extreme(Extreme::Least), _) => Moving::<Best<T, false>>::boxed(offsets),
        _ => return None,
    })
}

struct Fused {
    algorithm: Box<dyn Algorithm>,
    general: General,
    needs_general: AtomicBool,
}

impl Kernel for Fused {
    fn prepare(&mut self, context: EvalContext, _: &Range<usize>) -> Layout {
        let starts = &context.frames.boundaries.partitions;
        let padding = self.algorithm.padding();
        let shape = FrameShape::Fusable { rows: starts.len(), partitions: starts.ones(), padding };
        *self.needs_general.get_mut() |= !context.chooser.fuses(&shape);
        Layout::Blocks(context.schedule().block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mut write = self.algorithm.start_task(context.into());
        let mut partition = 0..0;
        Box::new(move |block, writer| {
            let Range { mut start, end } = block.rows();
            while start < end {
                if start >= partition.end {
                    partition = context.frames.boundaries.partitions.segment(start);
                }
                if !write(start..end.min(partition.end), &partition, writer) {
                    self.needs_general.store(true, Relaxed);
                    break;
                }
                start = partition.end;
            }
            Ok(())
        })
    }

    fn is_too_narrow(&self, _: EvalContext) -> bool {
        self.needs_general.load(Relaxed)
    }

    fn widened(&self, context: EvalContext) -> Option<Box<dyn Kernel>> {
        Some((self.general)(context.call, context.options))
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        self.algorithm.evict(context.into(), history)
    }
}
