//! Two tables for a window join.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use fastrand::Rng;

use crate::Case;
use crate::model::{Column, Table};

/// A case whose windows are over its table, at the rows of a left table with the same columns.
#[derive(Clone)]
pub struct JoinCase {
    pub(crate) right: Case,
    pub(crate) left: Table,
    pub(crate) has_exact_matches: bool,
}

impl JoinCase {
    /// Gives each of a case's rows to either table, to both or to neither, so that keys both match and miss.
    pub fn of(mut case: Case) -> Self {
        let mut rng = Rng::with_seed(case.seed);
        let mut some_rows = |shares: &[f64]| {
            let share = shares[rng.usize(..shares.len())];
            Vec::from_iter((0..case.table.rows).filter(|_| rng.f64() < share))
        };
        let left = some_rows(&[0.03, 0.3, 0.6, 1.0]);
        let right = some_rows(&[0.05, 0.4, 0.7, 0.9, 1.0]);
        let left = with_rows(&case.table, &left);
        case.table = with_rows(&case.table, &right);
        // One rank has the whole plan refused, so most cases do without theirs.
        if rng.f64() < 0.9 && case.queries.iter().any(|query| !query.is_refused_in_joins()) {
            case.queries.retain(|query| !query.is_refused_in_joins());
        }
        Self { right: case, left, has_exact_matches: rng.f64() < 0.7 }
    }

    /// The same with both tables in the order of the first order key, if all windows have the same one.
    /// Rows in which that is null stay where they are.
    pub(crate) fn in_time_order(&self) -> Option<Self> {
        let queries = &self.right.queries;
        let key = *queries[0].order_by.first()?;
        if queries.iter().any(|query| query.order_by.first() != Some(&key)) {
            return None;
        }
        // A nested window needs nulls where its order has them.
        let moves_nulls = queries.iter().any(|query| query.follows_partition());
        let sorted = |table: &Table| {
            let is_moved =
                |row: &usize| moves_nulls || !table.columns[key.column].values[*row].is_null();
            let mut moved =
                table.sorted_rows(&[key], &self.right.options).into_iter().filter(is_moved);
            let rows =
                (0..table.rows).map(|row| if is_moved(&row) { moved.next() } else { Some(row) });
            with_rows(table, &Vec::from_iter(rows.flatten()))
        };
        let right = Case { table: sorted(&self.right.table), ..self.right.clone() };
        Some(Self { right, left: sorted(&self.left), ..*self })
    }
}

fn with_rows(table: &Table, rows: &[usize]) -> Table {
    let column = |column: &Column| Column { values: column.pick(rows), ..column.clone() };
    Table { rows: rows.len(), columns: table.columns.iter().map(column).collect() }
}

impl<'a> Arbitrary<'a> for JoinCase {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        input.arbitrary().map(Self::of)
    }
}

impl fmt::Debug for JoinCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.right)?;
        writeln!(f, "exact matches: {}; {} left rows", self.has_exact_matches, self.left.rows)?;
        for (index, column) in self.left.columns.iter().enumerate() {
            writeln!(
                f,
                "{}: {:?}",
                Table::column_name(index),
                &column.values[..self.left.rows.min(40)]
            )?;
        }
        Ok(())
    }
}
