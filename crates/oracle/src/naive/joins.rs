//! Window joins: a left row's frame is found by comparing each right row with it.

use std::cmp::Ordering;
use std::ops::Range;

use num_traits::ToPrimitive;
use windrow::Function::{Drawdown, RatioToReport, TimeWeightedAvg};
use windrow::{Exclude, Options};

use super::frames::{Limit, Target, first_place};
use super::offsets::Offset;
use super::{Expected, Oracle, Outcome};
use crate::model::{Column, Edge, Query, Table, Unit, Value};

/// Both tables as one, so that their rows can be compared: the right rows, the left rows, and then a
/// row of nulls, which stands for a current row that doesn't exist.
pub(crate) struct JoinedTables {
    all: Table,
    right_rows: usize,
    has_exact_matches: bool,
}

#[derive(Clone)]
pub(super) struct LeftRow {
    pub row: usize,
    /// The places of the right rows with its partition keys.
    pub partition: Range<usize>,
    /// Those of them that have its order keys. The last place before their end is the current row.
    peers: Range<usize>,
    /// Before EXCLUDE.
    pub frame: Range<usize>,
}

impl JoinedTables {
    /// They have the same columns.
    pub fn new(left: &Table, right: &Table, has_exact_matches: bool) -> Self {
        let column = |(left, right): (&Column, &Column)| Column {
            values: [&right.values[..], &left.values, &[Value::Null]].concat(),
            ..right.clone()
        };
        let columns = left.columns.iter().zip(&right.columns).map(column).collect();
        let all = Table { rows: right.rows + left.rows + 1, columns };
        Self { all, right_rows: right.rows, has_exact_matches }
    }

    pub fn left_rows(&self) -> usize {
        self.all.rows - self.right_rows - 1
    }

    /// The oracle of the right rows that have an order key.
    pub fn oracle<'a>(&'a self, query: &'a Query, options: &'a Options) -> Oracle<'a> {
        self.oracle_where(query, options, true)
    }

    fn oracle_where<'a>(
        &'a self,
        query: &'a Query,
        options: &'a Options,
        has_key: bool,
    ) -> Oracle<'a> {
        let mut rows = self.all.sorted_rows(&query.keys(), options);
        rows.retain(|&row| row < self.right_rows && self.has_order_key(query, row) == has_key);
        Oracle::of_sorted_rows(&self.all, query, options, rows)
    }

    fn has_order_key(&self, query: &Query, row: usize) -> bool {
        query.order_by.first().is_none_or(|key| !self.all.columns[key.column].values[row].is_null())
    }

    /// The outcomes at all right rows, if the function is evaluated there first, as a nested window is.
    pub fn nested_outcomes(&self, query: &Query, options: &Options) -> Vec<Outcome<Expected>> {
        let outcomes = |has_key| {
            let oracle = self.oracle_where(query, options, has_key);
            Vec::from_iter(oracle.rows.iter().map(|&row| oracle.evaluate(row)))
        };
        [true, false].into_iter().filter(|_| query.follows_partition()).flat_map(outcomes).collect()
    }

    /// What the window gives for one of the left rows.
    pub fn evaluate(&self, right: &Oracle, left_row: usize) -> Outcome<Expected> {
        let query = right.query;
        let left = self.locate(right, self.right_rows + left_row);
        let current =
            (left.peers.end > left.partition.start).then(|| right.rows[left.peers.end - 1]);
        let or_nulls = current.unwrap_or(self.all.rows - 1);
        let has_column_offset = query.frame_or_default().offsets().any(|it| !it.is_literal());
        let lacks_offset = current.is_none() && has_column_offset;
        let result = match current {
            Some(row) if query.follows_partition() => return right.evaluate(row),
            None if query.follows_partition() => Expected::NULL,
            _ if query.is_shift() => Expected::Exactly(shift(right, &left, or_nulls)?),
            None if query.is_any_of(&[RatioToReport, Drawdown]) => Expected::NULL,
            _ if lacks_offset && query.is_any_of(&[TimeWeightedAvg]) => Expected::NULL,
            _ if lacks_offset => right.over_rows(Vec::new(), or_nulls)?,
            _ => {
                let left = LeftRow { frame: self.frame(right, &left, or_nulls)?, ..left };
                let places = left.frame.clone().filter(|&at| !is_excluded(right, &left, at));
                let rows = places.map(|at| right.rows[at]).collect();
                Oracle { left_row: Some(left), ..right.clone() }.over_rows(rows, or_nulls)?
            }
        };
        Ok(right.as_given(result))
    }

    fn locate(&self, right: &Oracle, row: usize) -> LeftRow {
        let query = right.query;
        let compare =
            |at: usize, keys| self.all.compare_rows(right.rows[at], row, keys, right.options);
        let equal = |places: Range<usize>, keys| {
            let first = |wanted: fn(Ordering) -> bool| {
                first_place(places.clone(), |at| wanted(compare(at, keys)))
            };
            first(Ordering::is_ge)..first(Ordering::is_gt)
        };
        let all = if self.has_order_key(query, row) { 0..right.rows.len() } else { 0..0 };
        let partition = equal(all, &query.partition_by);
        let mut peers = equal(partition.clone(), &query.order_by);
        if !self.has_exact_matches && !query.order_by.is_empty() {
            peers.end = peers.start;
        }
        LeftRow { row, partition, peers, frame: 0..0 }
    }

    fn frame(&self, right: &Oracle, left: &LeftRow, current: usize) -> Outcome<Range<usize>> {
        let query = right.query;
        let frame = query.frame_or_default();
        let first = |target: &Target, wanted: fn(Ordering) -> bool| {
            first_place(left.partition.clone(), |at| wanted(target(at)))
        };
        let start = self.target(right, left, current, &frame.start, Limit::Start)?;
        let end = self.target(right, left, current, &frame.end, Limit::End)?;
        let is_open = |open: bool, edge: &Edge| open && !matches!(edge, Edge::Unbounded);
        let on_start = first(&start, Ordering::is_ge)..first(&start, Ordering::is_gt);
        let start =
            if is_open(query.open_start, &frame.start) { on_start.end } else { on_start.start };
        let end = first(
            &end,
            if is_open(query.open_end, &frame.end) { Ordering::is_ge } else { Ordering::is_gt },
        );
        let adds_prevailing =
            query.adds_prevailing() && on_start.is_empty() && start > left.partition.start;
        Ok(start - usize::from(adds_prevailing)..end.max(start))
    }

    fn target<'a>(
        &self,
        right: &'a Oracle,
        left: &LeftRow,
        current: usize,
        edge: &Edge,
        limit: Limit,
    ) -> Outcome<Target<'a>> {
        let peers = left.peers.clone();
        let past_current = peers.end;
        let offset = match edge {
            Edge::Unbounded => return Ok(Box::new(|_| Ordering::Equal)),
            Edge::Current => None,
            Edge::Preceding(offset) => Some((-1, right.offset(offset, current)?)),
            Edge::Following(offset) => Some((1, right.offset(offset, current)?)),
        };
        let steps = match &offset {
            None => 0,
            Some((sign, Offset::Number(count))) => {
                sign * i128::from(count.to_integer().to_u64().unwrap_or(u64::MAX))
            }
            Some((sign, Offset::Infinite | Offset::Span(_))) => sign * i128::from(u64::MAX),
        };
        // Without a current row, counting starts just before the partition's first row.
        let first = left.partition.start;
        let from_current =
            move |number: &dyn Fn(usize) -> usize, at: usize| match past_current > first {
                true => number(at) as i128 - number(past_current - 1) as i128,
                false => number(at) as i128 - number(first) as i128 + 1,
            };
        let counts_ties_as_later = !self.has_exact_matches;
        Ok(match (right.query.frame_or_default().unit, offset) {
            (Unit::Rows, _) => Box::new(move |at| from_current(&|at| at, at).cmp(&steps)),
            (Unit::Groups, _) => {
                Box::new(move |at| from_current(&|at| right.groups[at], at).cmp(&steps))
            }
            (Unit::Range, None) => Box::new(move |at| (at >= peers.end).cmp(&(at < peers.start))),
            (Unit::Range, Some((sign, offset))) => {
                let by_key = right.range_target(sign, offset, limit, left.row);
                let is_later = move |at| counts_ties_as_later && sign < 0 && at >= past_current;
                Box::new(move |at| if is_later(at) { Ordering::Greater } else { by_key(at) })
            }
        })
    }
}

/// In a RANGE frame, only a peer of the left row is left out.
fn is_excluded(right: &Oracle, left: &LeftRow, at: usize) -> bool {
    let frame = right.query.frame_or_default();
    let first = if frame.unit == Unit::Range { left.peers.start } else { left.partition.start };
    let Some(current) = (first..left.peers.end).next_back() else { return false };
    let is_peer = right.groups[at] == right.groups[current];
    match frame.exclude {
        Exclude::CurrentRow => at == current,
        Exclude::Group => is_peer,
        Exclude::Ties => is_peer && at != current,
        _ => false,
    }
}

fn shift(right: &Oracle, left: &LeftRow, current: usize) -> Outcome<Value> {
    let Some(ahead) = right.rows_ahead_of(current)? else { return Ok(Value::Null) };
    let mut so_far = (left.partition.start..left.peers.end).rev();
    let own = so_far.next();
    let counts = |&at: &usize| !right.query.ignore_nulls || !right.arg(0, right.rows[at]).is_null();
    let skipped = usize::try_from(ahead.abs() - 1).unwrap_or(usize::MAX);
    let source = match ahead {
        0 => own,
        1.. => (left.peers.end..left.partition.end).filter(counts).nth(skipped),
        _ => so_far.filter(counts).nth(skipped),
    };
    Ok(match source {
        Some(source) => right.arg(0, right.rows[source]).clone(),
        None if right.query.args.len() == 3 => right.arg(2, current).clone(),
        None => Value::Null,
    })
}
