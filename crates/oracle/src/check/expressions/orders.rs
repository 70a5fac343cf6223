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
    Some((InputOrder::sorted(), sorted_by(unsorted, Query::keys, is_sorted_for)?))
}

/// Sorted by the order keys of the first window, if no row is then late for any window.
pub(super) fn in_time_order<'a>(unsorted: &ExpressionJudge<'a>) -> Option<ExpressionJudge<'a>> {
    sorted_by(unsorted, |window| window.order_by.clone(), is_in_order_for)
}

fn sorted_by<'a>(
    unsorted: &ExpressionJudge<'a>,
    keys_of_first: fn(&Query) -> Vec<Key>,
    suits: fn(&Query, &ExpressionJudge) -> bool,
) -> Option<ExpressionJudge<'a>> {
    let case = unsorted.case;
    let windows = case.expressions.windows(&unsorted.roots());
    let keys = windows.first().map(|first| keys_of_first(first)).unwrap_or_default();
    let key_nodes = Vec::from_iter(keys.iter().map(|key| key.column));
    let all_rows = Vec::from_iter(0..case.expressions.inputs.rows);
    let (table, _) = evaluate_expressions(&case.expressions, &key_nodes, &all_rows, &case.options)?;
    let judge =
        ExpressionJudge::new(case, unsorted.results, table.sorted_rows(&keys, &case.options))?;
    // A key that fails has no place in any order.
    let holds = !judge.fails_before_results && windows.iter().all(|it| suits(it, &judge));
    holds.then_some(judge)
}

/// Whether the rows of each partition come in the window's order.
fn is_in_order_for(window: &Query, judge: &ExpressionJudge) -> bool {
    let compare = |a, b, keys: &[Key]| judge.table.compare_rows(a, b, keys, &judge.case.options);
    (1..judge.table.rows).all(|row| {
        let before = (0..row).rfind(|&it| compare(it, row, &window.partition_by).is_eq());
        before.is_none_or(|before| compare(before, row, &window.order_by).is_le())
    })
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
