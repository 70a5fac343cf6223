//! `lag`, `first_value` and `last_value` of numbers as a fold, for rows that aren't side by side.

use std::hint::select_unpredictable;

use crate::columns::number::{Number, with_number};
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel};
use crate::kernels::fold::Fold;
use crate::kernels::keyed::persist_fields;
use crate::spec::{CheckedCall, Options, Result};

/// Gives the first or the last of each frame's values, which must have the result's type. `lag` is
/// the last value of a frame that ends before its row.
pub fn kernel(
    wants_last: bool,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    if call.ignore_nulls {
        inputs.require(&call.args[0], Form::ChunkedNumbers);
    } else {
        inputs.add(&call.args[0], Form::ChunkedNumbers);
    }
    call.args.get(2).map(|default| inputs.add_default(default, &call.result_type)).transpose()?;
    Ok(FoldKernel::boxed(PickValue { wants_last }, options))
}

#[derive(Clone, Copy)]
struct Picked {
    /// The bits of its number.
    ordinal: i64,
    /// A whole word, so that a state is copied without a stall.
    kind: i64,
}

impl Picked {
    #[inline(always)]
    fn if_else(&self, condition: bool, other: &Self) -> Self {
        Self {
            ordinal: select_unpredictable(condition, self.ordinal, other.ordinal),
            kind: select_unpredictable(condition, self.kind, other.kind),
        }
    }
}

const NO_ROW: i64 = 0;
const NULL: i64 = 1;
const VALUE: i64 = 2;

persist_fields!([] Picked { ordinal, kind });

#[derive(Clone, Copy)]
struct PickValue {
    wants_last: bool,
}

impl Fold for PickValue {
    type Value = Picked;
    type State = Picked;

    #[inline(always)]
    fn blank(&self) -> Picked {
        Picked { ordinal: 0, kind: NO_ROW }
    }

    #[inline(always)]
    fn lift(&self, value: &Picked) -> Picked {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &Picked, later: &Picked) -> Picked {
        let later_wins =
            if self.wants_last { later.kind != NO_ROW } else { earlier.kind == NO_ROW };
        later.if_else(later_wins, earlier)
    }
}

impl PickValue {
    fn load_input(context: EvalContext, input: usize, first: usize, out: &mut [Picked]) {
        let column = context.inputs.column(input);
        column.load(first, out, |numbers, first, out| {
            with_number!(numbers.data_type, T => {
                for (slot, value) in out.iter_mut().zip(&numbers.typed::<T>()[first..]) {
                    *slot = Picked { ordinal: value.ordinal(), kind: VALUE };
                }
            });
        });
        column.valid.blank(first, out, Picked { ordinal: 0, kind: NULL });
    }
}

impl FoldAggregate for PickValue {
    type Value = Picked;
    type State = Picked;

    const CAN_REDUCE: bool = false;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Picked, State = Picked> {
        *self
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Picked]) {
        Self::load_input(context, 0, first, out);
        context.inputs.mask.blank(first, out, self.blank());
    }

    fn write(
        &self,
        context: EvalContext,
        picks: &[Picked],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let mut default = [self.blank()];
        if context.inputs.len() > 1 {
            Self::load_input(context, 1, 0, &mut default);
        }
        let or_default = |it: &Picked| default[0].if_else(it.kind == NO_ROW, it);
        with_number!(&context.call.result_type, T => {
            writer.values.extend(picks.iter().map(|it| T::from_ordinal(or_default(it).ordinal)));
        });
        if picks.iter().fold(VALUE, |all, it| all & it.kind) == VALUE {
            writer.validity.extend_with(true, picks.len());
        } else {
            writer.validity.extend_where(picks, |it| or_default(it).kind == VALUE);
        }
        Ok(())
    }
}
