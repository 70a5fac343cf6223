//! The functions of how often each value occurs: `mode`, `entropy` and `histogram`.

use super::{Expected, Oracle};
use crate::model::Value;

impl Oracle<'_> {
    /// For each distinct value, ascending, its rows in the order that they are given in.
    fn rows_by_value(&self, mut rows: Vec<usize>) -> Vec<Vec<usize>> {
        rows.sort_by(|&a, &b| self.compare_arg(0, a, b));
        rows.chunk_by(|&a, &b| self.compare_arg(0, a, b).is_eq()).map(Vec::from).collect()
    }

    pub(super) fn mode(&self, mut rows: Vec<usize>) -> Expected {
        let query = self.query;
        rows.sort_by(|&a, &b| self.compare_in_call_order(a, b));
        let groups = self.rows_by_value(rows.clone());
        let count = |group: &Vec<usize>| if query.distinct { 1 } else { group.len() };
        let most = groups.iter().map(count).max();
        let mut tied =
            Vec::from_iter(groups.iter().filter(|it| Some(count(it)) == most).map(|it| it[0]));
        let winner = if query.distinct || !query.call_order_by.is_empty() {
            tied.sort_unstable();
            rows.iter().find(|row| tied.binary_search(row).is_ok())
        } else {
            tied.first()
        };
        winner.map_or(Expected::NULL, |&row| Expected::TiedWith(self.arg(0, row).clone()))
    }

    pub(super) fn entropy(&self, rows: Vec<usize>) -> Expected {
        let n = rows.len() as f64;
        let mut counts = Vec::from_iter(self.rows_by_value(rows).iter().map(Vec::len));
        if counts.len() <= 1 {
            return Expected::Exactly(Value::Float(0.0));
        }
        // Equal counts share a term, so that the sum has few terms and so few roundings.
        counts.sort_unstable();
        let term = |equal: &[usize]| {
            let share = equal[0] as f64 / n;
            -(equal.len() as f64) * share * share.log2()
        };
        let entropy: f64 = counts.chunk_by(|a, b| a == b).map(term).sum();
        let error = 16.0 * f64::EPSILON * (1.0 + entropy);
        Expected::Between(entropy - error, entropy + error)
    }

    pub(super) fn histogram(&self, rows: Vec<usize>) -> Expected {
        let entry = |group: Vec<usize>| {
            Value::List(vec![self.arg(0, group[0]).clone(), Value::int(group.len())])
        };
        Expected::TiedWith(Value::List(self.rows_by_value(rows).into_iter().map(entry).collect()))
    }
}
