//! Promises of order that hold for all levels of nested windows, and the rows that keep them.

use fastrand::Rng;
use windrow::InputOrder;

use super::judge::ExpressionJudge;
use crate::model::{Key, Query, Table, Term};
use crate::naive::evaluate_expressions;

/// Grouped by input columns that partition every window, and sorted by the first one's order keys.
pub(super) fn grouped<'a>(
    unsorted: &ExpressionJudge<'a>,
    rng: &mut Rng,
) -> Option<(InputOrder, ExpressionJudge<'a>)> {
    let case = unsorted.case;
    let expressions = &case.expressions;
    let windows = expressions.windows(&unsorted.roots());
    let first = windows.first()?;
    let as_input = |key: &Key| match expressions.nodes[key.column].term {
        Term::Input(column) => Some(Key { column, ..*key }),
        Term::Literal(_) | Term::Apply(..) | Term::Cast(_) | Term::Window(_) => None,
    };
    let is_in_all = |key: &&Key| windows.iter().all(|it| it.partition_by.contains(key));
    let grouped = Vec::from_iter(first.partition_by.iter().filter(is_in_all).filter_map(as_input));
    let sorted = first.order_by.iter().map_while(as_input).take(rng.usize(..3));
    let sorted = Vec::from_iter(sorted);
    if grouped.is_empty() && sorted.is_empty() {
        return None;
    }
    let rows = expressions.inputs.sorted_rows(&[&grouped[..], &sorted].concat(), &case.options);
    let order = InputOrder::grouped_by(grouped.iter().map(|key| Table::column_name(key.column)))
        .sorted_by(sorted.iter().map(Key::sort_key));
    Some((order, ExpressionJudge::new(case, unsorted.results, rows)?))
}

/// Sorted by the keys of the first window, if that suits all the others too.
pub(super) fn sorted<'a>(
    unsorted: &ExpressionJudge<'a>,
) -> Option<(InputOrder, ExpressionJudge<'a>)> {
    let case = unsorted.case;
    let windows = case.expressions.windows(&unsorted.roots());
    let keys = windows.first().map(|first| first.keys()).unwrap_or_default();
    let key_nodes = Vec::from_iter(keys.iter().map(|key| key.column));
    let all_rows = Vec::from_iter(0..case.expressions.inputs.rows);
    let (table, _) = evaluate_expressions(&case.expressions, &key_nodes, &all_rows, &case.options)?;
    let judge =
        ExpressionJudge::new(case, unsorted.results, table.sorted_rows(&keys, &case.options))?;
    // A key that fails has no place in any order.
    let holds = !judge.fails_before_results && windows.iter().all(|it| is_sorted_for(it, &judge));
    holds.then_some((InputOrder::sorted(), judge))
}

/// Whether the rows of each partition come together and in the window's order.
fn is_sorted_for(window: &Query, judge: &ExpressionJudge) -> bool {
    let compare = |a, b, keys: &[Key]| judge.table.compare_rows(a, b, keys, &judge.case.options);
    let is_same_partition = |a, b| compare(a, b, &window.partition_by).is_eq();
    (1..judge.table.rows).all(|row| match is_same_partition(row - 1, row) {
        true => compare(row - 1, row, &window.order_by).is_le(),
        false => !(0..row).any(|earlier| is_same_partition(earlier, row)),
    })
}
