//! User-defined aggregates.

use std::any::Any;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::{ArrowError, DataType};

use crate::columns::output::Writer;
use crate::columns::take::concat_within;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel, Output};
use crate::kernels::bitmap::Mask;
use crate::kernels::fold::Fold;
use crate::kernels::keyed::{Codec, Decoder, Encoder};
use crate::spec::{Call, Callee, CheckedCall, CustomAggregate, Error, Options, Result};

/// A user-defined aggregate: an associative way to combine states.
///
/// It needs no inverse and needn't be commutative. It gets every frame, FILTER, EXCLUDE, threads
/// and streaming from the fold that the built-in aggregates use, at a few calls of
/// [`combine`](Self::combine) a row whatever the frame's width. Rows with a null argument are
/// skipped. Make a call to it with [`Call::aggregate`].
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{cast::AsArray, types::Float64Type, ArrayRef, Float64Array, record_batch};
/// # use arrow_schema::{ArrowError, DataType};
/// # use windrow::{Aggregate, Call, Options, Over, Plan};
/// struct Product;
///
/// impl Aggregate for Product {
///     type State = f64;
///
///     fn name(&self) -> &str {
///         "product"
///     }
///     fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError> {
///         match args {
///             [DataType::Float64] => Ok(DataType::Float64),
///             _ => Err(ArrowError::InvalidArgumentError("product takes one Float64".into())),
///         }
///     }
///     fn identity(&self) -> f64 {
///         1.0
///     }
///     fn lift(&self, args: &[ArrayRef], row: usize) -> f64 {
///         args[0].as_primitive::<Float64Type>().value(row)
///     }
///     fn combine(&self, earlier: &f64, later: &f64) -> f64 {
///         earlier * later
///     }
///     fn finish(&self, states: &[f64]) -> Result<ArrayRef, ArrowError> {
///         Ok(Arc::new(Float64Array::from(states.to_vec())))
///     }
/// }
///
/// let batch = record_batch!(("growth", Float64, [2.0, 3.0, 4.0]))?;
/// let window = Call::aggregate(Product).arg("growth").over(Over::new().order_by("growth"));
/// let columns = Plan::new(batch.schema(), &[window], &Options::default())?.evaluate(&batch)?;
/// assert_eq!(columns[0].as_primitive::<Float64Type>().values(), &[2.0, 6.0, 24.0]);
/// # Ok::<(), ArrowError>(())
/// ```
pub trait Aggregate: Send + Sync + 'static {
    /// The partial aggregate of a range of consecutive rows.
    type State: Clone + Send + Sync + 'static;

    /// The name that errors and default column names use.
    fn name(&self) -> &str;

    /// The result's type for arguments of these types, or why they don't fit.
    fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError>;

    /// The state of no rows. Combining with it changes nothing.
    fn identity(&self) -> Self::State;

    /// The state of one row, in which no argument is null. Dictionary-encoded and run-end-encoded
    /// arguments arrive decoded.
    fn lift(&self, args: &[ArrayRef], row: usize) -> Self::State;

    /// Replaces each of `states` by the state of the row at the same place in `rows`, which ascend.
    /// This is for an aggregate that gains from taking a block of rows at once.
    fn lift_rows(&self, args: &[ArrayRef], rows: &[u32], states: &mut [Self::State]) {
        for (state, &row) in states.iter_mut().zip(rows) {
            *state = self.lift(args, row as usize);
        }
    }

    /// Merges the states of two row ranges, of which the first comes earlier in the window's order.
    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State;

    /// One result for each state. A frame without rows has the identity.
    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef, ArrowError>;

    /// A state as bytes, which must be the same on every CPU. With this and
    /// [`restore_state`](Self::restore_state), a [`Live`](crate::Live) that has the aggregate can be
    /// saved, split and merged. Without them, that is an error.
    fn save_state(&self, _state: &Self::State) -> Result<Vec<u8>, ArrowError> {
        Err(not_saved(self.name(), "save_state"))
    }

    /// The state that [`save_state`](Self::save_state) gave these bytes for.
    fn restore_state(&self, _bytes: &[u8]) -> Result<Self::State, ArrowError> {
        Err(not_saved(self.name(), "restore_state"))
    }
}

fn not_saved(aggregate: &str, method: &str) -> ArrowError {
    ArrowError::InvalidArgumentError(format!("the aggregate {aggregate} has no `{method}`"))
}

impl Call {
    /// A call to a user-defined aggregate, with no arguments yet.
    pub fn aggregate(aggregate: impl Aggregate) -> Self {
        Self::to(Callee::Custom(Arc::new(Erased(Box::new(Arc::new(aggregate))))))
    }
}

/// Type-erases an aggregate, so that `spec` can store it as a `CustomAggregate` and `kernel` can
/// downcast it to one known type.
struct Erased(Box<dyn Factory>);

trait Factory: CustomAggregate {
    fn kernel(&self, options: &Options) -> Box<dyn Kernel>;
}

impl CustomAggregate for Erased {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError> {
        self.0.result_type(args)
    }
}

impl<A: Aggregate> CustomAggregate for Arc<A> {
    fn name(&self) -> &str {
        A::name(self)
    }

    fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError> {
        A::result_type(self, args)
    }
}

impl<A: Aggregate> Factory for Arc<A> {
    fn kernel(&self, options: &Options) -> Box<dyn Kernel> {
        FoldKernel::with_codec(Combine(self.clone()), Arc::new(Combine(self.clone())), options)
    }
}

pub fn kernel(
    aggregate: &Arc<dyn CustomAggregate>,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    call.args.iter().for_each(|arg| inputs.require(arg, Form::Arrays));
    let erased = (aggregate.as_ref() as &dyn Any).downcast_ref::<Erased>();
    erased
        .map(|erased| erased.0.kernel(options))
        .ok_or_else(|| Error::invalid_window("unknown aggregate"))
}

struct Combine<A>(Arc<A>);

impl<A: Aggregate> Combine<A> {
    /// Loads the rows from `first` on, which begin at `place` in `args`.
    fn load_chunk(
        &self,
        args: &[ArrayRef],
        place: usize,
        mask: &Mask,
        first: usize,
        out: &mut [A::State],
    ) {
        let counted = (0..out.len()).filter(|&at| mask.get(first + at));
        let mut rows = Vec::with_capacity(out.len());
        rows.extend(counted.map(|at| (place + at) as u32));
        if !rows.is_empty() {
            self.0.lift_rows(args, &rows, &mut out[..rows.len()]);
        }
        if rows.len() < out.len() {
            out[rows.len()..].fill(self.0.identity());
            // From the last on, each state moves to its own row, past the null and filtered ones.
            for (at, &row) in rows.iter().enumerate().rev() {
                out.swap(at, row as usize - place);
            }
        }
    }
}

impl<A: Aggregate> Fold for Combine<A> {
    type Value = A::State;
    type State = A::State;

    fn blank(&self) -> A::State {
        self.0.identity()
    }

    fn lift(&self, value: &A::State) -> A::State {
        value.clone()
    }

    fn combine(&self, earlier: &A::State, later: &A::State) -> A::State {
        self.0.combine(earlier, later)
    }
}

impl<A: Aggregate> Codec<A::State> for Combine<A> {
    fn save(&self, state: &A::State, out: &mut Encoder) -> Result<()> {
        out.put_bytes(&self.0.save_state(state)?);
        Ok(())
    }

    fn load(&self, input: &mut Decoder) -> Result<A::State> {
        Ok(self.0.restore_state(input.get_bytes()?)?)
    }
}

impl<A: Aggregate> FoldAggregate for Combine<A> {
    type Value = A::State;
    type State = A::State;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = A::State, State = A::State> {
        Self(self.0.clone())
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [A::State]) {
        let inputs = context.inputs;
        if inputs.len() == 0 {
            return self.load_chunk(&[], 0, &inputs.mask, first, out);
        }
        let mut done = 0;
        while done < out.len() {
            // All arguments came in the same batches, so their chunks line up.
            let (chunk, place) = inputs.column(0).locate(first + done);
            let of_chunk = |arg| inputs.column(arg).chunks()[chunk].1.clone();
            let args: Vec<_> = (0..inputs.len()).map(of_chunk).collect();
            let end = out.len().min(done + args[0].len() - place);
            self.load_chunk(&args, place, &inputs.mask, first + done, &mut out[done..end]);
            done = end;
        }
    }

    fn write(
        &self,
        context: EvalContext,
        states: &[A::State],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let array = self.0.finish(states)?;
        let wanted = &context.call.result_type;
        if array.len() != states.len() || array.data_type() != wanted {
            let name = self.0.name();
            let given = array.data_type();
            let cause = format!(
                "{name} gave {} values of {given} for {} of {wanted}",
                array.len(),
                states.len()
            );
            return Err(Error::invalid_data(cause));
        }
        writer.arrays.push(array);
        Ok(())
    }

    fn output<'a>(&self, _: EvalContext<'a>) -> Output<'a> {
        Output::varying(0, |written| concat_within(&written.arrays, usize::MAX))
    }
}
