//! A window expression, and its translation to windrow's builders.

use std::cmp::Ordering;

use arrow_schema::DataType;
use fastrand::Rng;
use windrow::{Arg, Bound, Call, Exclude, Function, NullOrder, Options, Over, RankTies, SortKey};

use super::{Fingerprint, Key, Table, Value, encode};

#[derive(Clone)]
pub(crate) struct Query {
    pub callee: Callee,
    pub args: Vec<Operand>,
    pub filter: Option<usize>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub from_last: bool,
    pub returning: Option<DataType>,
    /// The ORDER BY inside the call.
    pub call_order_by: Vec<Key>,
    pub min_count: usize,
    pub nan_as_null: bool,
    pub non_finite_as_null: bool,
    pub null_as_nan: bool,
    pub alpha: Option<f64>,
    pub half_life: Option<Operand>,
    pub adjust: bool,
    pub bias: bool,
    pub ties: RankTies,
    pub as_fraction: bool,
    /// Their directions say only how sorted input is laid out.
    pub partition_by: Vec<Key>,
    pub order_by: Vec<Key>,
    pub frame: Option<Frame>,
    pub open_start: bool,
    pub open_end: bool,
    pub end_at_row: bool,
    pub include_prevailing: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Callee {
    BuiltIn(Function),
    Fingerprint,
}

#[derive(Clone)]
pub(crate) enum Operand {
    Column(usize),
    Literal(Value, DataType),
}

#[derive(Clone)]
pub(crate) struct Frame {
    pub unit: Unit,
    pub start: Edge,
    pub end: Edge,
    pub exclude: Exclude,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Rows,
    Range,
    Groups,
}

#[derive(Clone)]
pub(crate) enum Edge {
    Unbounded,
    Preceding(Operand),
    Current,
    Following(Operand),
}

impl Query {
    pub fn new(callee: Callee) -> Self {
        Self {
            callee,
            args: Vec::new(),
            filter: None,
            distinct: false,
            ignore_nulls: false,
            from_last: false,
            returning: None,
            call_order_by: Vec::new(),
            min_count: 0,
            nan_as_null: false,
            non_finite_as_null: false,
            null_as_nan: false,
            alpha: None,
            half_life: None,
            adjust: true,
            bias: false,
            ties: RankTies::Min,
            as_fraction: false,
            partition_by: Vec::new(),
            order_by: Vec::new(),
            frame: None,
            open_start: false,
            open_end: false,
            end_at_row: false,
            include_prevailing: false,
        }
    }

    pub fn is_any_of(&self, functions: &[Function]) -> bool {
        matches!(self.callee, Callee::BuiltIn(function) if functions.contains(&function))
    }

    pub fn is_ranking(&self) -> bool {
        use Function::*;
        self.is_any_of(&[RowNumber, Rank, DenseRank, PercentRank, CumeDist, Ntile])
    }

    /// Whether it needs the current row's place in an order of its own table's rows.
    pub fn is_refused_in_joins(&self) -> bool {
        self.is_ranking() || self.is_placed_in_frame()
    }

    pub fn uses_frame(&self) -> bool {
        self.is_placed_in_frame()
            || !(self.is_ranking() || self.is_shift() || self.follows_partition())
    }

    pub fn is_shift(&self) -> bool {
        self.is_any_of(&[Function::Lag, Function::Lead])
    }

    /// Whether it is a rank, `lag` or `lead` with an ORDER BY of its own.
    pub fn is_placed_in_frame(&self) -> bool {
        !self.call_order_by.is_empty() && (self.is_ranking() || self.is_shift())
    }

    /// Whether it compares each row with others of its partition, whatever the frame.
    pub fn follows_partition(&self) -> bool {
        use Function::*;
        self.is_any_of(&[Fill, Diff, PctChange, SessionNumber, Streak])
            || self.is_any_of(&[ConditionalTrueEvent, ConditionalChangeEvent])
    }

    /// Whether a frame's rows alone don't decide the result.
    pub fn reads_current_row(&self) -> bool {
        self.is_placed_in_frame()
            || self.is_any_of(&[Function::RatioToReport, Function::Drawdown])
            || (self.is_any_of(&[Function::NthValue]) && !self.args[1].is_literal())
    }

    pub fn gives_lists(&self) -> bool {
        use Function::*;
        self.is_any_of(&[ArrayAgg, CollectList, CollectSet, StringAgg, Histogram])
    }

    /// Whether it is `min(x, n)` or `max(x, n)`.
    pub fn lists_extremes(&self) -> bool {
        self.is_any_of(&[Function::Min, Function::Max]) && self.args.len() == 2
    }

    /// Whether it measures distances along the window's first order key.
    pub fn measures_key(&self) -> bool {
        self.half_life.is_some() || self.is_any_of(&[Function::TimeWeightedAvg])
    }

    /// A time-weighted average has the value that prevails at its start without the clause.
    pub fn adds_prevailing(&self) -> bool {
        self.include_prevailing && !self.is_any_of(&[Function::TimeWeightedAvg])
    }

    pub fn keys(&self) -> Vec<Key> {
        [self.partition_by.as_slice(), &self.order_by].concat()
    }

    pub fn frame_or_default(&self) -> &Frame {
        self.frame.as_ref().unwrap_or(&Frame {
            unit: Unit::Range,
            start: Edge::Unbounded,
            end: Edge::Current,
            exclude: Exclude::NoOthers,
        })
    }

    pub fn call(&self) -> Call {
        let mut call = match self.callee {
            Callee::BuiltIn(function) => Call::new(function),
            Callee::Fingerprint => Call::aggregate(Fingerprint),
        };
        call = self.args.iter().fold(call, |call, arg| call.arg(arg.to_arg()));
        call = self.filter.into_iter().map(Table::column_name).fold(call, Call::filter);
        call = self.returning.clone().into_iter().fold(call, Call::returning);
        call = self.call_order_by.iter().map(Key::sort_key).fold(call, Call::order_by);
        call = call.min_count(self.min_count).adjust(self.adjust).bias(self.bias).ties(self.ties);
        if let Some(alpha) = self.alpha {
            call = call.alpha(alpha);
        }
        if let Some(half_life) = &self.half_life {
            call = call.half_life(half_life.to_arg());
        }
        call = if self.nan_as_null { call.nan_as_null() } else { call };
        call = if self.non_finite_as_null { call.non_finite_as_null() } else { call };
        call = if self.null_as_nan { call.null_as_nan() } else { call };
        call = if self.as_fraction { call.as_fraction() } else { call };
        call = if self.distinct { call.distinct() } else { call };
        call = if self.ignore_nulls { call.ignore_nulls() } else { call };
        if self.from_last { call.from_last() } else { call }
    }

    pub fn over(&self) -> Over {
        let partition_by = self.partition_by.iter().map(|key| Table::column_name(key.column));
        let over = partition_by.fold(Over::new(), Over::partition_by);
        let over = self.order_by.iter().map(Key::sort_key).fold(over, Over::order_by);
        let Some(mut frame) = self.frame.as_ref().map(Frame::to_frame) else { return over };
        frame = if self.open_start { frame.open_start() } else { frame };
        frame = if self.open_end { frame.open_end() } else { frame };
        frame = if self.include_prevailing { frame.include_prevailing() } else { frame };
        over.frame(if self.end_at_row { frame.end_at_row() } else { frame })
    }
}

impl Operand {
    pub fn value<'a>(&'a self, table: &'a Table, row: usize) -> &'a Value {
        match self {
            Self::Column(index) => &table.columns[*index].values[row],
            Self::Literal(value, _) => value,
        }
    }

    pub fn data_type<'a>(&'a self, table: &'a Table) -> &'a DataType {
        match self {
            Self::Column(index) => &table.columns[*index].data_type,
            Self::Literal(_, data_type) => data_type,
        }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(..))
    }

    fn to_arg(&self) -> Arg {
        match self {
            Self::Column(index) => Table::column_name(*index).into(),
            Self::Literal(value, data_type) => {
                Arg::Literal(encode(std::slice::from_ref(value), data_type, &mut Rng::with_seed(0)))
            }
        }
    }
}

impl Key {
    pub fn compare(&self, a: &Value, b: &Value, options: &Options) -> Ordering {
        let nulls_first = self.nulls_first.unwrap_or(match options.null_order {
            NullOrder::Largest => self.descending,
            NullOrder::Smallest => !self.descending,
            other => other == NullOrder::First,
        });
        match (a.is_null() || b.is_null(), self.descending) {
            (true, _) if nulls_first => b.is_null().cmp(&a.is_null()),
            (true, _) => a.is_null().cmp(&b.is_null()),
            (false, false) => a.compare(b, options),
            (false, true) => b.compare(a, options),
        }
    }

    pub fn sort_key(&self) -> SortKey {
        let name = Table::column_name(self.column);
        let key = if self.descending { SortKey::desc(name) } else { SortKey::asc(name) };
        match self.nulls_first {
            None => key,
            Some(true) => key.nulls_first(),
            Some(false) => key.nulls_last(),
        }
    }
}

impl Frame {
    pub fn offsets(&self) -> impl Iterator<Item = &Operand> {
        [&self.start, &self.end].into_iter().filter_map(|edge| match edge {
            Edge::Preceding(offset) | Edge::Following(offset) => Some(offset),
            Edge::Unbounded | Edge::Current => None,
        })
    }

    fn to_frame(&self) -> windrow::Frame {
        let bound = |edge: &Edge, unbounded| match edge {
            Edge::Unbounded => unbounded,
            Edge::Preceding(offset) => Bound::Preceding(offset.to_arg()),
            Edge::Current => Bound::CurrentRow,
            Edge::Following(offset) => Bound::Following(offset.to_arg()),
        };
        let between = match self.unit {
            Unit::Rows => windrow::Frame::rows,
            Unit::Range => windrow::Frame::range,
            Unit::Groups => windrow::Frame::groups,
        };
        let start = bound(&self.start, Bound::UnboundedPreceding);
        between(start, bound(&self.end, Bound::UnboundedFollowing)).exclude(self.exclude)
    }
}
