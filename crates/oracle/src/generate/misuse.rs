//! Cases that break the rules.

use arbitrary::{Arbitrary, Unstructured};
use windrow::{Exclude, Function};

use super::{Case, Dice, Draft, Size};
use crate::model::{Callee, Edge, Frame, Key, Query, Unit};

/// A case whose windows may not fit its table, and what else a careless caller might hand over.
#[derive(Debug)]
pub struct Misuse {
    pub(crate) case: Case,
    /// Its table is of another schema.
    pub(crate) stranger: Case,
    pub(crate) starts: Vec<u32>,
    pub(crate) ends: Vec<u32>,
}

impl<'a> Arbitrary<'a> for Misuse {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let mut case = Case::arbitrary(input)?;
        let mut draft = Draft {
            dice: Dice(input),
            size: Size::Small,
            table: case.table.clone(),
            has_interval_lengths: true,
        };
        for _ in 0..draft.dice.up_to(2) {
            draft.damage(&mut case.queries[0]);
        }
        let Draft { mut dice, table, .. } = draft;
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for _ in 0..dice.up_to(6) {
            let [a, b] = [(); 2].map(|()| dice.count(table.rows).min(u32::MAX.into()) as u32);
            let is_reversed = dice.percent(5);
            starts.push(if is_reversed { a.max(b) } else { a.min(b) });
            ends.extend((!dice.percent(3)).then_some(if is_reversed {
                a.min(b)
            } else {
                a.max(b)
            }));
        }
        case.table = table;
        Ok(Self { case, stranger: Case::generate(input, Size::Small)?, starts, ends })
    }
}

impl Draft<'_, '_> {
    fn damage(&mut self, query: &mut Query) {
        let column = self.dice.up_to(self.table.columns.len());
        let key = Key { column, descending: false, nulls_first: None };
        match self.dice.up_to(12) {
            0 => query.callee = Callee::BuiltIn(self.dice.pick(&Vec::from_iter(Function::all()))),
            1 => query.args.push(self.anything()),
            2 | 3 => {
                query.args.pop();
                query.args.push(self.anything());
            }
            4 => query.filter = Some(column),
            5 => query.order_by = vec![key; self.dice.up_to(2)],
            6 => query.partition_by.push(key),
            7 => query.returning = Some(self.dice.number_type()),
            8 => {
                let flags = [&mut query.distinct, &mut query.ignore_nulls, &mut query.from_last];
                *flags[self.dice.up_to(2)] = true;
            }
            9 => query.call_order_by.push(key),
            10 => match self.dice.up_to(2) {
                0 => query.min_count = self.dice.pick(&[1, usize::MAX]),
                1 => query.alpha = Some(self.dice.pick(&[0.5, 0.0, 2.0, f64::NAN])),
                _ => query.half_life = Some(self.anything()),
            },
            11 => {
                let flags = [&mut query.open_start, &mut query.open_end, &mut query.end_at_row];
                *flags[self.dice.up_to(2)] = true;
            }
            _ => {
                let [start, end] = [(); 2].map(|()| match self.dice.up_to(3) {
                    0 => Edge::Preceding(self.anything()),
                    1 => Edge::Following(self.anything()),
                    2 => Edge::Current,
                    _ => Edge::Unbounded,
                });
                let unit = self.dice.pick(&[Unit::Rows, Unit::Range, Unit::Groups]);
                query.frame = Some(Frame { unit, start, end, exclude: Exclude::NoOthers });
            }
        }
    }
}
