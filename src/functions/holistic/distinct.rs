//! count, sum and avg with DISTINCT.

use std::marker::PhantomData;
use std::ops::Range;

use arrow_schema::DataType;

use crate::columns::output::Writer;
use crate::eval::{EvalContext, Form, GrowingState, Holistic, Inputs, Kernel, SlidingKernel};
use crate::functions::aggregate::sum::result::SumResult;
use crate::functions::aggregate::sum::totals::{Halves, Total, TwoScales};
use crate::kernels::distinct_totals::distinct_totals;
use crate::kernels::point_tree::PointTree;
use crate::kernels::sides::all_sides;
use crate::kernels::slide::{Piece, SlidingState, step_by_step};
use crate::keys::comparable::{ComparableColumn, RowCodes};
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Summation;
use crate::spec::{CheckedCall, Options, Result};

pub fn count_kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::Comparable);
    SlidingKernel::boxed(Distinct::<i64, false>(None, PhantomData))
}

pub fn sum_kernel(
    member: Summation,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    let arg = &call.args[0];
    inputs.require(arg, Form::Comparable);
    inputs.add(arg, Form::Numbers);
    let result = Some(SumResult::new(member, call, options));
    // Each adds in a type that nothing can overflow.
    if matches!(arg.data_type, DataType::Decimal128(..) | DataType::Decimal256(..)) {
        SlidingKernel::boxed(Distinct::<Halves, true>(result, PhantomData))
    } else if arg.data_type.is_floating() {
        SlidingKernel::boxed(Distinct::<TwoScales, true>(result, PhantomData))
    } else {
        SlidingKernel::boxed(Distinct::<i128, true>(result, PhantomData))
    }
}

/// Counts distinct values and, if it `ADDS`, sums them in `T` for the given result.
struct Distinct<T, const ADDS: bool>(Option<SumResult>, PhantomData<T>);

/// The frame's count of each distinct value, by dictionary code, with a segment tree that sums the
/// values present.
#[derive(Default)]
struct Multiset<T: Total, const ADDS: bool> {
    coder: RowCodes,
    counts: Vec<u32>,
    distinct: u64,
    values: Vec<T>,
    sums: PointTree<T>,
}

/// Increments a value's count, and returns whether it was 0.
#[inline(always)]
fn add_one(count: &mut u32) -> bool {
    std::mem::replace(count, *count + 1) == 0
}

/// Decrements a value's count, and returns whether it is now 0.
#[inline(always)]
fn take_one(count: &mut u32) -> bool {
    std::mem::replace(count, *count - 1) == 1
}

impl<T: Total, const ADDS: bool> SlidingState for Multiset<T, ADDS> {
    type Answer = (T, u64);

    #[inline(always)]
    fn insert(&mut self, item: usize) {
        let code = self.coder.codes[item] as usize;
        let is_new = add_one(&mut self.counts[code]);
        self.distinct += u64::from(is_new);
        if ADDS && is_new {
            self.sums.set(code, self.values[code], T::add);
        }
    }

    #[inline(always)]
    fn remove(&mut self, item: usize) {
        let code = self.coder.codes[item] as usize;
        let is_gone = take_one(&mut self.counts[code]);
        self.distinct -= u64::from(is_gone);
        if ADDS && is_gone {
            self.sums.set(code, T::default(), T::add);
        }
    }

    /// A count alone can keep its state in registers.
    #[inline(always)]
    fn step_on(&mut self, held: Range<usize>, out: &mut [(T, u64)]) {
        if ADDS {
            return step_by_step(self, held, out);
        }
        let codes = &self.coder.codes;
        let counts = &mut self.counts[..];
        let mut distinct = self.distinct;
        for (slot, (&old, &new)) in
            out.iter_mut().zip(codes[held.start..].iter().zip(&codes[held.end..]))
        {
            distinct -= u64::from(take_one(&mut counts[old as usize]));
            distinct += u64::from(add_one(&mut counts[new as usize]));
            slot.1 = distinct;
        }
        self.distinct = distinct;
    }

    #[inline(always)]
    fn answer(&mut self, _: usize) -> (T, u64) {
        (if ADDS { self.sums.root() } else { T::default() }, self.distinct)
    }
}

impl<T: Total, const ADDS: bool> GrowingState for Multiset<T, ADDS> {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        self.coder.extend(ComparableColumn::of(context.inputs.column(0)), rows, context.options);
        self.counts.resize(self.coder.examples.len(), 0);
        if ADDS {
            for &row in &self.coder.examples[self.values.len()..] {
                let mut value = [T::default()];
                T::load_values(context.inputs.column(1).numbers(), row as usize, &mut value);
                self.values.extend(value);
            }
            self.sums.grow(self.values.len(), T::add);
        }
    }

    fn bytes(&self) -> usize {
        self.coder.bytes()
            + self.sums.bytes()
            + 4 * self.counts.capacity()
            + size_of::<T>() * self.values.capacity()
    }
}

impl<T: Total, const ADDS: bool> Holistic for Distinct<T, ADDS> {
    type Answer = (T, u64);
    type Fixed = Multiset<T, ADDS>;
    type Growing = Multiset<T, ADDS>;

    const IGNORES_REPEATS: bool = true;

    fn fixed(&self, context: EvalContext, _: Range<usize>, rows: Vec<u32>) -> Self::Fixed {
        self.growing().admitting(context, &rows)
    }

    fn growing(&self) -> Self::Growing {
        Multiset::default()
    }

    fn offline(
        &self,
        context: EvalContext,
        task: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<(T, u64)> {
        let set = self.fixed(context, task, rows);
        let codes = &set.coder.codes;
        let frames = all_sides(pieces);
        if !ADDS {
            let counts =
                distinct_totals(codes, &frames, |_| 1_u32, |a, b| a + b, context.schedule());
            return counts.into_iter().map(|count| (T::default(), count.into())).collect();
        }
        let weight = |item: usize| (set.values[codes[item] as usize], 1);
        let add = |a: (T, u64), b: (T, u64)| (a.0.add(b.0), a.1 + b.1);
        distinct_totals(codes, &frames, weight, add, context.schedule())
    }

    fn write(
        &self,
        _: EvalContext,
        _: Range<usize>,
        answers: &[(T, u64)],
        writer: &mut Writer,
    ) -> Result<()> {
        if let Some(result) = &self.0 {
            let (totals, counts): (Vec<T>, Vec<u64>) = answers.iter().copied().unzip();
            return result.write(&totals, Some(&counts), writer);
        }
        vectorized!(writer.values.extend(answers.iter().map(|&(_, count)| count)));
        Ok(())
    }
}
