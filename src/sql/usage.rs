//! What a statement does with each column, for a caller that must choose the column's type.

use super::call::WindowCall;
use crate::spec::catalog::Family;
use crate::spec::list_items;
use crate::spec::signature::{Param, Returns, Support};

/// What windows do with a column, from the least demanding use to the most. A reader of untyped
/// text, such as CSV, can tell from it which columns may stay text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Usage {
    /// Its values are copied, counted or tested for equality.
    Value,
    /// Its values are sorted or compared by order.
    Order,
    /// Its values are used in a computation, so they can't stay text.
    Computation,
}

/// One way in which a statement uses a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ColumnUse {
    /// The table that has the column: 0 for the statement's source, and from 1 on for each of
    /// [`Query::joined_sources`](super::Query::joined_sources).
    pub table: usize,
    /// The column's position in that table's schema.
    pub column: usize,
    /// What is done with its values. Those that `lag` or CASE pass on count by what is done with the
    /// result, so both uses of `x` in `x - lag(x)` are computations.
    pub usage: Usage,
    /// Whether it is a key of `PARTITION BY`.
    pub is_partition_key: bool,
    /// Whether its values are tested for equality.
    pub is_equated: bool,
    /// Whether a window's results are some of its values.
    pub is_picked: bool,
    /// Whether its values meet others, or become a part of something else. If not, any codes with the
    /// same order serve as well, and a result that is picked from it is a whole item of the statement.
    pub needs_values: bool,
    /// The number of the comparison, CASE, `coalesce`, `nullif` or key of a window join in which its
    /// values meet others. Uses that have the same one need types of one kind.
    pub meeting: Option<usize>,
}

impl ColumnUse {
    /// The use of a whole item. While names are bound, a use stands for that of any column in its place.
    pub(super) const ITEM: Self = Self {
        table: 0,
        column: 0,
        usage: Usage::Value,
        is_partition_key: false,
        is_equated: false,
        is_picked: false,
        needs_values: false,
        meeting: None,
    };
    pub(super) const PARTITION_KEY: Self =
        Self { is_partition_key: true, is_equated: true, ..Self::ITEM };
    pub(super) const ORDER_KEY: Self = Self { usage: Usage::Order, ..Self::ITEM };
    pub(super) const COMPUTED: Self = Self::operand(Usage::Computation);

    pub(super) const fn operand(usage: Usage) -> Self {
        Self { usage, needs_values: true, ..Self::ITEM }
    }

    /// The use of an argument, where this is the use of the call's result.
    pub(super) fn of_argument(self, call: &WindowCall, position: usize) -> Self {
        let Some(function) = call.function else { return Self::COMPUTED };
        let signature = function.signature();
        let usage = Usage::of_argument(call, position);
        let is_default = signature.params.get(position) == Some(&Param::Default);
        if call.picks() && (position == 0 || is_default) {
            let has_default =
                signature.params.iter().take(call.args.len()).any(|&param| param == Param::Default);
            return Self {
                usage: usage.max(self.usage),
                is_equated: self.is_equated,
                is_picked: true,
                meeting: self.meeting,
                needs_values: self != Self::ITEM || has_default || usage == Usage::Computation,
                ..Self::ITEM
            };
        }
        let is_counted = signature.kernel == Family::Count;
        let is_equated = signature.params.get(position) == Some(&Param::Equatable)
            || (is_counted && (call.distinct || signature.modifiers.distinct == Support::Implied));
        let is_key = matches!(signature.kernel, Family::ExtremeBy(_));
        let gives_number =
            matches!(signature.returns, Returns::Count | Returns::Int64 | Returns::Float64);
        let needs_values = usage == Usage::Computation || !(gives_number || is_key);
        Self { usage, is_equated, needs_values, ..Self::ITEM }
    }
}

impl Usage {
    pub(super) fn of_argument(call: &WindowCall, position: usize) -> Self {
        match call.params().get(position) {
            Some(
                Param::Any | Param::Default | Param::Equatable | Param::Text | Param::Separator,
            ) => Self::Value,
            Some(Param::Ordered) => Self::Order,
            Some(
                Param::Number
                | Param::Magnitude
                | Param::Summable
                | Param::Linear
                | Param::Averageable
                | Param::Gap
                | Param::Boolean
                | Param::Integer
                | Param::Positive
                | Param::Offset
                | Param::Fraction,
            )
            | None => Self::Computation,
        }
    }
}

impl WindowCall {
    /// Whether its results are values of its first argument.
    pub(super) fn picks(&self) -> bool {
        let Some(function) = self.function else { return false };
        let signature = function.signature();
        let gives_list = match (signature.kernel, &self.args[..]) {
            (Family::Extreme(_), [_, _]) => true,
            (Family::Quantile(_), [_, q]) => q.literal().and_then(list_items).is_some(),
            _ => false,
        };
        signature.returns == Returns::Value && !gives_list
    }
}
