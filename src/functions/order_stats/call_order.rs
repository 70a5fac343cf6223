//! Compares and sorts rows by a call's own ORDER BY, as opposed to the window's.

use std::cmp::Ordering;

use arrow_schema::SortOptions;

use crate::eval::{EvalContext, Form, Inputs};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::sort::radix::{self, Keyed};
use crate::keys::comparable::ComparableColumn;
use crate::runtime::schedule::Schedule;
use crate::spec::OrderKey;

/// At least one input in [`Form::Comparable`], each with its direction.
#[derive(Clone)]
pub struct CallOrder {
    keys: Vec<(usize, SortOptions)>,
}

impl CallOrder {
    /// Adds the keys of an ORDER BY to the inputs.
    pub fn declare(keys: &[OrderKey], inputs: &mut Inputs) -> Self {
        let mut add = |key: &OrderKey| {
            inputs.add(&key.operand, Form::Comparable);
            (inputs.len() - 1, SortOptions::new(key.descending, key.nulls_first))
        };
        Self { keys: keys.iter().map(&mut add).collect() }
    }

    pub fn by_input(input: usize, options: SortOptions) -> Self {
        Self { keys: vec![(input, options)] }
    }

    /// Ascending by an input whose null rows are masked out, so that null order doesn't matter.
    pub fn ascending(input: usize) -> Self {
        Self::by_input(input, SortOptions::default())
    }

    /// This order, within each run of rows that tie in `first`.
    pub fn within(&self, first: Self) -> Self {
        Self { keys: [first.keys, self.keys.clone()].concat() }
    }

    /// If its one key is a number of up to 64 bits: that key's ordinals, and the bits to flip so
    /// that they ascend. `None` too if a null would have a rank.
    pub fn only_ordinals<'a>(&self, context: EvalContext<'a>) -> Option<(&'a [i64], i64)> {
        let &[(input, options)] = &self.keys[..] else { return None };
        let column = context.inputs.column(input);
        let ComparableColumn::Narrow(ordinals) = ComparableColumn::of(column) else { return None };
        let ranks_nulls = column.valid.bitmap().is_some() && !context.call.ignore_nulls;
        (!ranks_nulls).then_some((ordinals, if options.descending { !0 } else { 0 }))
    }

    pub fn read<'a>(&self, context: EvalContext<'a>) -> RowComparator<'a> {
        let read = |&(input, options): &(usize, SortOptions)| {
            let column = context.inputs.column(input);
            CallOrderKey {
                values: ComparableColumn::of(column),
                valid: column.valid.bitmap(),
                options,
            }
        };
        RowComparator { keys: self.keys.iter().map(read).collect(), schedule: context.schedule() }
    }
}

struct CallOrderKey<'a> {
    values: ComparableColumn<'a>,
    valid: Option<&'a Bitmap>,
    options: SortOptions,
}

impl CallOrderKey<'_> {
    #[inline(always)]
    fn is_valid(&self, row: usize) -> bool {
        self.valid.is_none_or(|valid| valid.bits().get(row))
    }

    #[inline(always)]
    fn compare(&self, a: usize, b: usize) -> Ordering {
        let reversed_if = |flag: bool, order: Ordering| if flag { order.reverse() } else { order };
        match (self.is_valid(a), self.is_valid(b)) {
            (true, true) => {
                let prefixes = self.values.prefix(a).cmp(&self.values.prefix(b));
                let order = prefixes.then_with(|| self.values.break_tie(a, b));
                reversed_if(self.options.descending, order)
            }
            (has_a, has_b) => reversed_if(!self.options.nulls_first, has_a.cmp(&has_b)),
        }
    }
}

pub struct RowComparator<'a> {
    keys: Vec<CallOrderKey<'a>>,
    schedule: Schedule,
}

impl RowComparator<'_> {
    #[inline(always)]
    pub fn compare(&self, a: u32, b: u32) -> Ordering {
        let mut orders = self.keys.iter().map(|key| key.compare(a as usize, b as usize));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Sorts stably, and returns indices into `rows`. Adjacent results have equal keys if and only
    /// if their rows tie.
    pub fn sort(&self, rows: &[u32]) -> Vec<Keyed> {
        let first = &self.keys[0];
        let flip = if first.options.descending { i64::MAX } else { i64::MIN };
        let keyed = |prefix: i64, place: u32| Keyed { key: (prefix ^ flip) as u64, row: place };
        let places = rows.iter().map(|&row| row as usize).zip(0..rows.len() as u32);
        let mut sorted: Vec<Keyed> = match first.values {
            ComparableColumn::Narrow(keys) => {
                places.map(|(row, at)| keyed(keys[row], at)).collect()
            }
            values => places.map(|(row, at)| keyed(values.prefix(row), at)).collect(),
        };
        let mut nulls = Vec::new();
        if first.valid.is_some() {
            let is_null = |item: &mut Keyed| !first.is_valid(rows[item.row as usize] as usize);
            nulls.extend(sorted.extract_if(.., is_null));
        }
        radix::sort(&mut sorted, &mut Vec::new(), self.schedule);

        let neighbor = if first.options.nulls_first { sorted.first() } else { sorted.last() };
        let null_key = neighbor.map_or(0, |item| item.key ^ 1);
        let seam = if first.options.nulls_first { 0 } else { sorted.len() };
        sorted.splice(seam..seam, nulls.iter().map(|&item| Keyed { key: null_key, ..item }));
        if self.keys.len() > 1 || !matches!(first.values, ComparableColumn::Narrow(_)) {
            self.break_ties(rows, &mut sorted);
        }
        sorted
    }

    /// Sorts each run of equal prefixes by the full keys, and replaces each key by the number of
    /// its peer group.
    fn break_ties(&self, rows: &[u32], sorted: &mut [Keyed]) {
        let compare =
            |a: &Keyed, b: &Keyed| self.compare(rows[a.row as usize], rows[b.row as usize]);
        let mut group = 0;
        for run in sorted.chunk_by_mut(|a, b| a.key == b.key) {
            run.sort_by(compare);
            for tied in run.chunk_by_mut(|a, b| compare(a, b).is_eq()) {
                tied.iter_mut().for_each(|item| item.key = group);
                group += 1;
            }
        }
    }
}
