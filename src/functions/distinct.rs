//! count, sum and avg with DISTINCT.

use std::marker::PhantomData;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::answers::Answers;
use super::holistic::{Holistic, OpenBag, Sliding};
use super::inputs::{Form, Inputs};
use super::sum_result::SumResult;
use super::totals::{Halves, Total, TwoScales};
use super::{Evaluator, View};
use crate::columns::keys::{Coder, Keys};
use crate::kernels::point_tree::PointTree;
use crate::kernels::radix::{self, Keyed};
use crate::kernels::simd::vectorized;
use crate::kernels::slide::{Bag, Piece, in_nearby_order, step_by_step};
use crate::spec::{CheckedCall, Function, Result};

pub fn evaluator(
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Box<dyn Evaluator> {
    if function == Function::Count {
        return Sliding::boxed(Distinct::<i64, false>(PhantomData));
    }
    inputs.add(&call.args[0], Form::Numbers);
    // Each adds in a type that nothing can overflow.
    match &call.args[0].data_type {
        DataType::Decimal128(..) | DataType::Decimal256(..) => {
            Sliding::boxed(Distinct::<Halves, true>(PhantomData))
        }
        other if other.is_floating() => Sliding::boxed(Distinct::<TwoScales, true>(PhantomData)),
        _ => Sliding::boxed(Distinct::<i128, true>(PhantomData)),
    }
}

/// Counts distinct values and, if it `ADDS`, sums them in `T`.
struct Distinct<T, const ADDS: bool>(PhantomData<T>);

/// How often each distinct value is held, with a tree of sums over those that are.
#[derive(Default)]
struct Multiset<T: Total, const ADDS: bool> {
    coder: Coder,
    counts: Vec<u32>,
    distinct: u64,
    values: Vec<T>,
    sums: PointTree<T>,
}

/// Whether it is the first.
#[inline(always)]
fn add_one(count: &mut u32) -> bool {
    std::mem::replace(count, *count + 1) == 0
}

/// Whether it was the last.
#[inline(always)]
fn take_one(count: &mut u32) -> bool {
    std::mem::replace(count, *count - 1) == 1
}

impl<T: Total, const ADDS: bool> Bag for Multiset<T, ADDS> {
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
        let (codes, counts, mut distinct) =
            (&self.coder.codes, &mut self.counts[..], self.distinct);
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

impl<T: Total, const ADDS: bool> OpenBag for Multiset<T, ADDS> {
    fn admit(&mut self, view: View, rows: &[u32]) {
        self.coder.extend(Keys::of(view.inputs.column(0)), rows);
        self.counts.resize(self.coder.examples.len(), 0);
        if ADDS {
            for &row in &self.coder.examples[self.values.len()..] {
                let mut value = [T::default()];
                T::load(view.inputs.column(1).numbers(), row as usize, &mut value);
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
    type Closed = Multiset<T, ADDS>;
    type Open = Multiset<T, ADDS>;

    fn closed(&self, view: View, rows: Vec<u32>) -> Self::Closed {
        self.open().admitting(view, &rows)
    }

    fn open(&self) -> Self::Open {
        Multiset::default()
    }

    /// Sweeps the frames in the order of their ends. A tree over the items holds each value only
    /// at its last occurrence so far, so the total from a frame's start on is its answer.
    fn scattered(&self, view: View, rows: Vec<u32>, pieces: &[Piece]) -> Vec<(T, u64)> {
        let mut set = self.closed(view, rows);
        let [(starts, ends)] = pieces else { return in_nearby_order(&mut set, pieces) };
        let mut by_end: Vec<_> =
            ends.iter().zip(0..).map(|(&end, row)| Keyed { key: end.into(), row }).collect();
        radix::sort(&mut by_end, &mut Vec::new(), view.pace());

        let add = |a: (T, u64), b: (T, u64)| (if ADDS { a.0.add(b.0) } else { a.0 }, a.1 + b.1);
        let (mut tree, mut last_seen) = (PointTree::default(), vec![None; set.counts.len()]);
        tree.grow(set.coder.codes.len(), add);
        let (mut answers, mut swept) = (vec![Default::default(); ends.len()], 0);
        for Keyed { key: end, row } in by_end {
            for item in swept..end as usize {
                let code = set.coder.codes[item] as usize;
                if let Some(earlier) = last_seen[code].replace(item) {
                    tree.set(earlier, Default::default(), add);
                }
                tree.set(item, (set.values.get(code).copied().unwrap_or_default(), 1), add);
            }
            swept = end as usize;
            answers[row as usize] = tree.total(starts[row as usize] as usize..swept, add);
        }
        answers
    }

    fn finish(&self, view: View, answers: Answers<(T, u64)>) -> Result<ArrayRef> {
        let result = SumResult::new(view);
        answers.into_numbers(&view.call.result_type, &|answers, _, writer| {
            if ADDS {
                let (totals, counts): (Vec<T>, Vec<u64>) = answers.iter().copied().unzip();
                return result.write(&totals, Some(&counts), writer);
            }
            vectorized!(writer.values.extend(answers.iter().map(|&(_, count)| count)));
            Ok(())
        })
    }
}
