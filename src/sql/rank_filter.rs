//! Finds the part of a QUALIFY that limits a rank to a range, so that it can run as a top-N.

use std::ops::RangeInclusive;

use crate::spec::{Arg, Distance, Expr, ExprKind, Function, Op, RankTies};

pub(super) type RankFilter = (Expr, RangeInclusive<u64>);

/// A filter on one rank, and the rest of the condition. A rank with an upper bound goes first.
pub(super) fn split_rank_filter(condition: Expr) -> (Option<RankFilter>, Option<Expr>) {
    let mut tests = Vec::new();
    collect_conjuncts(&condition, &mut tests);
    let filters = Vec::from_iter(tests.iter().map(|test| as_rank_filter(test)));
    let Some((rank, _)) = filters.iter().flatten().min_by_key(|(_, ranks)| *ranks.end()) else {
        return (None, Some(condition));
    };
    let mut kept = 1..=u64::MAX;
    let mut rest = Vec::new();
    for (test, filter) in tests.into_iter().zip(&filters) {
        match filter {
            Some((other, ranks)) if other == rank => {
                kept = *kept.start().max(ranks.start())..=*kept.end().min(ranks.end());
            }
            Some(_) | None => rest.push(test.clone()),
        }
    }
    let rest = if rest.len() < 2 { rest.pop() } else { Some(Op::And.apply(rest)) };
    (Some((rank.clone(), kept)), rest)
}

/// The list has a bound, since items that each refer to the one before twice would double it each time.
fn collect_conjuncts<'a>(condition: &'a Expr, tests: &mut Vec<&'a Expr>) {
    const MAX_CONJUNCTS: usize = 4096;
    match condition.kind() {
        ExprKind::Apply(Op::And, operands) if tests.len() < MAX_CONJUNCTS => {
            operands.iter().for_each(|operand| collect_conjuncts(operand, tests));
        }
        _ => tests.push(condition),
    }
}

fn as_rank_filter(test: &Expr) -> Option<RankFilter> {
    let ExprKind::Apply(op, operands) = test.kind() else { return None };
    let (rank, n, is_rank_first) = match &operands[..] {
        [rank, n] if is_rank(rank) => (rank, whole_number(n)?, true),
        [n, rank] if is_rank(rank) => (rank, whole_number(n)?, false),
        _ => return None,
    };
    let ranks = match (op, is_rank_first) {
        (Op::Equal, _) => n..=n,
        (Op::Less, true) | (Op::Greater, false) => 1..=n.saturating_sub(1),
        (Op::LessOrEqual, true) | (Op::GreaterOrEqual, false) => 1..=n,
        (Op::Greater, true) | (Op::Less, false) => n.saturating_add(1)..=u64::MAX,
        (Op::GreaterOrEqual, true) | (Op::LessOrEqual, false) => n..=u64::MAX,
        _ => return None,
    };
    Some((rank.clone(), ranks))
}

fn is_rank(expr: &Expr) -> bool {
    expr.get_window().is_some_and(|window| {
        let call = &window.call;
        matches!(
            call.get_function(),
            Some(Function::RowNumber | Function::Rank | Function::DenseRank)
        ) && call.order_by.is_empty()
            && call.ties == RankTies::Min
    })
}

/// A literal of at least 0. It saturates, since no rank is so large.
fn whole_number(expr: &Expr) -> Option<u64> {
    let ExprKind::Leaf(Arg::Literal(value)) = expr.kind() else { return None };
    let number = Distance::read(value, 0).ok().filter(|_| value.data_type().is_numeric())?;
    u64::try_from(number.count().ok()?).ok()
}
