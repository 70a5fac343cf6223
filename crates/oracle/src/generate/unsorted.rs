//! Cases whose rows come as users have them: interleaved, in some order or nearly so.

use arbitrary::{Arbitrary, Unstructured};
use arrow_schema::DataType;
use fastrand::Rng;
use windrow::{Exclude, Function, testing};

use super::key_shapes::{KeyShape, text};
use super::{Case, Dice, Size};
use crate::model::{Callee, Column, Edge, Frame, Key, Operand, Query, Unit};

/// With a weak hash, a table of distinct keys takes quadratic time.
pub(crate) const MAX_ROWS_WITH_WEAK_HASH: usize = 600;

/// How a table's rows lie, by the keys of its first window.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Shuffled,
    Sorted,
    /// Each partition's rows are together, in no order.
    Grouped,
    /// The order keys follow the trend through the whole input.
    InInput(Trend),
    /// They follow it only within each partition.
    InPartitions(Trend),
}

#[derive(Clone, Copy)]
pub(super) enum Trend {
    Rising,
    Falling,
    /// Rising, but for a few rows that come late.
    Late,
}

/// A case for the checks of rows in any order.
#[derive(Debug)]
pub struct Unsorted(pub Case);

impl<'a> Arbitrary<'a> for Unsorted {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let size = if dice.percent(10) { Size::Medium } else { Size::Small };
        let generate = if dice.percent(30) { Case::whole_partitions } else { Case::unsorted };
        generate(input, size).map(Self)
    }
}

impl Case {
    /// Any windows, over rows in one of the layouts that spare some of a sort.
    pub fn unsorted(input: &mut Unstructured, size: Size) -> arbitrary::Result<Self> {
        let rng = &mut Rng::with_seed(Dice(input).bits());
        Ok(Self::generate(input, size)?.with_other_keys(rng).in_some_layout(rng))
    }

    /// The same, with each frame a whole partition.
    pub fn whole_partitions(input: &mut Unstructured, size: Size) -> arbitrary::Result<Self> {
        let rng = &mut Rng::with_seed(Dice(input).bits());
        let case = Self::generate(input, size)?.over_whole_partitions(rng);
        Ok(case.with_other_keys(rng).in_some_layout(rng))
    }

    /// Floats that aim at the error bounds, in whole partitions whose rows are interleaved.
    pub fn hostile_partitions(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let rng = &mut Rng::with_seed(Dice(input).bits());
        let mut case = Self::hostile_floats(input)?.over_whole_partitions(rng);
        let key = case.add_key(KeyShape::Hot.column(&DataType::Int64, case.table.rows, rng));
        case.queries.iter_mut().for_each(|query| query.partition_by = vec![key]);
        case.has_one_order = case.has_same_keys();
        Ok(case)
    }

    /// Any functions over frames that run from their partition's start, in partitions that are
    /// interleaved and each in order.
    pub fn running_frames(input: &mut Unstructured, size: Size) -> arbitrary::Result<Self> {
        let rng = &mut Rng::with_seed(Dice(input).bits());
        let is_hostile = size != Size::Small && rng.u8(..4) == 0;
        let mut case =
            if is_hostile { Self::hostile_floats(input)? } else { Self::generate(input, size)? };
        let shape = [KeyShape::Hot, KeyShape::Tens][rng.usize(..2)];
        let key = case.add_key(shape.column(&text(rng), case.table.rows, rng));
        for query in &mut case.queries {
            query.partition_by = vec![key];
            query.frame = Some(Frame { end: Edge::Current, ..whole_partition(Unit::Rows) });
            query.open_start = false;
            query.open_end = false;
            query.end_at_row = false;
            query.include_prevailing = false;
        }
        let layout = if rng.bool() { Layout::InPartitions } else { Layout::InInput };
        Ok(case.laid_out(layout(Trend::Rising), rng))
    }

    fn over_whole_partitions(mut self, rng: &mut Rng) -> Self {
        for query in self.queries.iter_mut().filter(|query| query.uses_frame()) {
            let unit = [Unit::Rows, Unit::Range][rng.usize(..2)];
            query.frame = Some(whole_partition(unit));
            query.open_start = false;
            query.open_end = false;
            query.end_at_row = false;
            query.include_prevailing = false;
            if takes_any_order(query) && rng.u8(..3) == 0 {
                query.order_by.clear();
                query.frame = None;
            }
            let sums = [Function::Count, Function::Sum, Function::Avg];
            // Sums of intervals don't take DISTINCT.
            let takes_distinct =
                |arg: &Operand| !matches!(arg.data_type(&self.table), DataType::Interval(_));
            query.distinct |= query.is_any_of(&sums)
                && query.args.first().is_some_and(takes_distinct)
                && rng.u8(..3) == 0;
        }
        self
    }

    /// By chance, gives all windows partition keys of a chosen shape, and a first order key of text.
    pub(super) fn with_other_keys(mut self, rng: &mut Rng) -> Self {
        let rows = self.table.rows;
        if rng.u8(..3) > 0 {
            let mut keys = Vec::new();
            for _ in 0..[1, 1, 1, 2, 3][rng.usize(..5)] {
                let shape = KeyShape::ALL[rng.usize(..KeyShape::ALL.len())];
                let stored_as = if rng.u8(..3) == 0 { DataType::Int64 } else { text(rng) };
                keys.push(self.add_key(shape.column(&stored_as, rows, rng)));
            }
            self.queries.iter_mut().for_each(|query| query.partition_by = keys.clone());
        }
        if rng.u8(..3) == 0 {
            let shape = [KeyShape::Tens, KeyShape::Unique][rng.usize(..2)];
            let key = self.add_key(shape.column(&text(rng), rows, rng));
            let key = Key { descending: rng.bool(), ..key };
            for query in self.queries.iter_mut().filter(|query| takes_any_order(query)) {
                query.order_by.truncate(rng.usize(..2));
                query.order_by.insert(0, key);
            }
        }
        self
    }

    fn in_some_layout(mut self, rng: &mut Rng) -> Self {
        if self.table.rows <= MAX_ROWS_WITH_WEAK_HASH && rng.bool() {
            self.options = testing::with_weak_hash(self.options);
        }
        let trend = [Trend::Rising, Trend::Falling, Trend::Late][rng.usize(..3)];
        let layout = match rng.u8(..12) {
            0 => Layout::Sorted,
            1 => Layout::Grouped,
            2 | 3 => Layout::Shuffled,
            4..=7 => Layout::InInput(trend),
            _ => Layout::InPartitions(trend),
        };
        self.laid_out(layout, rng)
    }

    pub(super) fn add_key(&mut self, column: Column) -> Key {
        self.table.columns.push(column);
        Key { column: self.table.columns.len() - 1, descending: false, nulls_first: None }
    }

    pub(super) fn laid_out(mut self, layout: Layout, rng: &mut Rng) -> Self {
        let rows = self.rows_in(layout, rng);
        self.table.columns.iter_mut().for_each(|column| column.values = column.pick(&rows));
        self.has_one_order = self.has_same_keys();
        self
    }

    fn has_same_keys(&self) -> bool {
        let first = &self.queries[0];
        let is_like_first =
            |it: &Query| it.partition_by == first.partition_by && it.order_by == first.order_by;
        self.queries.iter().all(is_like_first)
    }

    fn rows_in(&self, layout: Layout, rng: &mut Rng) -> Vec<usize> {
        let first = &self.queries[0];
        let sorted_by = |keys: &[Key]| self.table.sorted_rows(keys, &self.options);
        match layout {
            Layout::Shuffled => {
                let mut rows = Vec::from_iter(0..self.table.rows);
                rng.shuffle(&mut rows);
                rows
            }
            Layout::Sorted => sorted_by(&first.keys()),
            Layout::Grouped => {
                let mut partitions = self.partitions(&sorted_by(&first.partition_by));
                rng.shuffle(&mut partitions);
                partitions.concat()
            }
            Layout::InInput(trend) => trend.apply(sorted_by(&first.order_by), rng),
            Layout::InPartitions(trend) => {
                let partitions = self.partitions(&sorted_by(&first.keys()));
                let rows = trend.apply(partitions.concat(), rng);
                interleave(&partitions, &rows, rng)
            }
        }
    }

    fn partitions(&self, grouped_rows: &[usize]) -> Vec<Vec<usize>> {
        let keys = &self.queries[0].partition_by;
        let tie =
            |a: &usize, b: &usize| self.table.compare_rows(*a, *b, keys, &self.options).is_eq();
        grouped_rows.chunk_by(tie).map(<[_]>::to_vec).collect()
    }
}

impl Trend {
    fn apply(self, mut rising: Vec<usize>, rng: &mut Rng) -> Vec<usize> {
        let rows = rising.len();
        match self {
            Self::Rising => {}
            Self::Falling => rising.reverse(),
            Self::Late if rows == 0 => {}
            Self::Late => {
                for _ in 0..=rows / 100 {
                    let place = rng.usize(..rows);
                    let delay = rng.usize(1..=[3, 30, 3000][place % 3]);
                    rising[place..rows.min(place + delay + 1)].rotate_left(1);
                }
            }
        }
        rising
    }
}

/// Mixes the partitions by chance. The rows of each keep the order that they have in `rows`.
fn interleave(partitions: &[Vec<usize>], rows: &[usize], rng: &mut Rng) -> Vec<usize> {
    let mut partition_of = vec![0; rows.len()];
    for (partition, rows) in partitions.iter().enumerate() {
        rows.iter().for_each(|&row| partition_of[row] = partition);
    }
    let mut stacks = vec![Vec::new(); partitions.len()];
    rows.iter().rev().for_each(|&row| stacks[partition_of[row]].push(row));
    let mut turns = partition_of;
    rng.shuffle(&mut turns);
    turns.into_iter().map(|partition| stacks[partition].pop().expect("a row a turn")).collect()
}

pub(super) fn whole_partition(unit: Unit) -> Frame {
    Frame { unit, start: Edge::Unbounded, end: Edge::Unbounded, exclude: Exclude::NoOthers }
}

/// Whether the query stays valid whatever its order keys are.
fn takes_any_order(query: &Query) -> bool {
    use Function::*;
    let frame = query.frame_or_default();
    let measures_keys = frame.unit == Unit::Range && frame.offsets().next().is_some();
    let is_plain = query.callee == Callee::Fingerprint
        || query.is_ranking()
        || query.is_any_of(&[Sum, Avg, Count, Min, Max, MinBy, MaxBy, Lag, FirstValue, Median]);
    is_plain && !measures_keys
}
