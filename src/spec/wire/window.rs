//! A window as its function's name, its arguments and a list of clauses.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::expr_table::{ExprTable, ReadExprs, WriteExprs};
use super::literal::IpcStream;
use super::{Version, check_no_repeats};
use crate::spec::arg::Reference;
use crate::spec::{
    Arg, Bound, Call, Callee, Column, Exclude, Frame, FrameUnit, Function, JoinClauses, Over,
    RankTies, SortKey, Window,
};

/// Needs the feature `serde`. A window with a user's aggregate is an error.
impl Serialize for Window {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let refuse = |cause| ser::Error::custom(format_args!("window `{}`: {cause}", self.name()));
        let mut exprs = WriteExprs::default();
        let WireCall { function, args, mut clauses } =
            WireCall::encode(self, &mut exprs).map_err(refuse)?;
        clauses.extend(exprs.into_table().map(Clause::Exprs));
        WireWindow { version: Version, function, args, clauses }.serialize(serializer)
    }
}

/// Needs the feature `serde`. Whatever this release doesn't know is an error.
impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let WireWindow { version: Version, function, args, mut clauses } =
            WireWindow::deserialize(deserializer)?;
        let table = clauses.iter_mut().find_map(|clause| {
            if let Clause::Exprs(table) = clause { Some(std::mem::take(table)) } else { None }
        });
        let exprs = table.map(ReadExprs::new).transpose().map_err(de::Error::custom)?;
        WireCall { function, args, clauses }
            .decode(&exprs.unwrap_or_default())
            .map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Window", deny_unknown_fields)]
struct WireWindow {
    version: Version,
    function: String,
    args: Vec<WireArg>,
    clauses: Vec<Clause<ExprTable>>,
}

/// A window without its version. `Table` is what its `Exprs` clause holds, if it can have one.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WireCall<Table> {
    function: String,
    args: Vec<WireArg>,
    clauses: Vec<Clause<Table>>,
}

/// An optional part of a window.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Clause<Table> {
    Distinct,
    Filter(WireColumn),
    IgnoreNulls,
    FromLast,
    Returning(IpcStream),
    PartitionBy(Vec<WireColumn>),
    OrderBy(Vec<WireSortKey>),
    Frame(WireFrame),
    Alias(String),
    CallOrderBy(Vec<WireSortKey>),
    MinCount(usize),
    NanAsNull,
    /// As a literal, which keeps every bit in any format.
    Alpha(IpcStream),
    HalfLife(WireArg),
    Unadjusted,
    Ties(#[serde(with = "WireRankTies")] RankTies),
    AsFraction,
    Biased,
    /// The expressions that its columns refer to.
    Exprs(Table),
    NonFiniteAsNull,
    NullAsNan,
    FromTable(String),
    LeftKeys(Vec<WireColumn>),
    WithoutExactMatches,
}

impl<Table> WireCall<Table> {
    pub fn encode(window: &Window, exprs: &mut WriteExprs) -> Result<Self, String> {
        let Window { call, over, alias } = window;
        let Call {
            callee,
            args,
            filter,
            distinct,
            ignore_nulls,
            from_last,
            returning,
            order_by: call_order_by,
            min_count,
            nan_as_null,
            non_finite_as_null,
            null_as_nan,
            alpha,
            half_life,
            adjust,
            bias,
            ties,
            as_fraction,
        } = call;
        let Over { partition_by, order_by, frame, join } = over;
        let JoinClauses { table, left_keys, without_exact_matches } = join;
        let function = match callee {
            Callee::BuiltIn(function) => function.to_string(),
            Callee::Custom(_) => {
                return Err(format!("the user-defined aggregate `{callee}` can't be serialized"));
            }
        };
        let args = try_map(args, |arg| WireArg::encode(arg, exprs))?;
        let filter = filter.as_ref().map(|column| WireColumn::encode(column, exprs)).transpose()?;
        let partition_by = try_map(partition_by, |column| WireColumn::encode(column, exprs))?;
        let order_by = try_map(order_by, |key| WireSortKey::encode(key, exprs))?;
        let call_order_by = try_map(call_order_by, |key| WireSortKey::encode(key, exprs))?;
        let frame = frame.as_ref().map(|frame| WireFrame::encode(frame, exprs)).transpose()?;
        let half_life = half_life.as_ref().map(|arg| WireArg::encode(arg, exprs)).transpose()?;
        let left_keys = try_map(left_keys, |column| WireColumn::encode(column, exprs))?;
        let clauses = [
            distinct.then_some(Clause::Distinct),
            filter.map(Clause::Filter),
            ignore_nulls.then_some(Clause::IgnoreNulls),
            from_last.then_some(Clause::FromLast),
            returning.as_ref().map(IpcStream::from_type).transpose()?.map(Clause::Returning),
            (!partition_by.is_empty()).then_some(Clause::PartitionBy(partition_by)),
            (!order_by.is_empty()).then_some(Clause::OrderBy(order_by)),
            frame.map(Clause::Frame),
            alias.clone().map(Clause::Alias),
            (!call_order_by.is_empty()).then_some(Clause::CallOrderBy(call_order_by)),
            (*min_count > 0).then_some(Clause::MinCount(*min_count)),
            nan_as_null.then_some(Clause::NanAsNull),
            alpha.map(IpcStream::from_float).transpose()?.map(Clause::Alpha),
            half_life.map(Clause::HalfLife),
            (!adjust).then_some(Clause::Unadjusted),
            bias.then_some(Clause::Biased),
            (*ties != RankTies::Min).then_some(Clause::Ties(*ties)),
            as_fraction.then_some(Clause::AsFraction),
            non_finite_as_null.then_some(Clause::NonFiniteAsNull),
            null_as_nan.then_some(Clause::NullAsNan),
            table.clone().map(Clause::FromTable),
            (!left_keys.is_empty()).then_some(Clause::LeftKeys(left_keys)),
            without_exact_matches.then_some(Clause::WithoutExactMatches),
        ];
        Ok(Self { function, args, clauses: clauses.into_iter().flatten().collect() })
    }

    pub fn decode(self, exprs: &ReadExprs) -> Result<Window, String> {
        let Self { function, args, clauses } = self;
        check_no_repeats(&clauses, "clauses")?;
        let function = Function::from_name(&function)
            .ok_or_else(|| format!("unknown function `{function}`"))?;
        let mut window = Call::new(function).over(Over::new());
        let Window { call, over, alias } = &mut window;
        call.args = try_map(args, |arg| arg.decode(exprs))?;
        for clause in clauses {
            match clause {
                Clause::Distinct => call.distinct = true,
                Clause::Filter(column) => call.filter = Some(column.decode(exprs)?),
                Clause::IgnoreNulls => call.ignore_nulls = true,
                Clause::FromLast => call.from_last = true,
                Clause::Returning(stream) => call.returning = Some(stream.to_type()?),
                Clause::PartitionBy(keys) => {
                    over.partition_by = try_map(keys, |key| key.decode(exprs))?;
                }
                Clause::OrderBy(keys) => {
                    over.order_by = try_map(keys, |key| key.decode(exprs))?;
                }
                Clause::Frame(frame) => over.frame = Some(frame.decode(exprs)?),
                Clause::Alias(name) => *alias = Some(name),
                Clause::CallOrderBy(keys) => {
                    call.order_by = try_map(keys, |key| key.decode(exprs))?;
                }
                Clause::MinCount(count) => call.min_count = count,
                Clause::NanAsNull => call.nan_as_null = true,
                Clause::NonFiniteAsNull => call.non_finite_as_null = true,
                Clause::NullAsNan => call.null_as_nan = true,
                Clause::Alpha(stream) => call.alpha = Some(stream.to_float()?),
                Clause::HalfLife(distance) => call.half_life = Some(distance.decode(exprs)?),
                Clause::Unadjusted => call.adjust = false,
                Clause::Biased => call.bias = true,
                Clause::Ties(ties) => call.ties = ties,
                Clause::AsFraction => call.as_fraction = true,
                Clause::FromTable(table) => over.join.table = Some(table),
                Clause::LeftKeys(keys) => {
                    over.join.left_keys = try_map(keys, |key| key.decode(exprs))?;
                }
                Clause::WithoutExactMatches => over.join.without_exact_matches = true,
                // They were read first, since the other clauses refer to them.
                Clause::Exprs(_) => {}
            }
        }
        Ok(window)
    }
}

fn try_map<T, U>(
    items: impl IntoIterator<Item = T>,
    convert: impl FnMut(T) -> Result<U, String>,
) -> Result<Vec<U>, String> {
    items.into_iter().map(convert).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WireColumn {
    Name(String),
    Index(usize),
    /// A position in the table of expressions.
    Expr(usize),
}

impl WireColumn {
    #[cfg_attr(not(feature = "expr"), expect(unused_variables))]
    fn encode(column: &Column, exprs: &mut WriteExprs) -> Result<Self, String> {
        let Column(reference) = column;
        Ok(match reference {
            Reference::Name(name) => Self::Name(name.clone()),
            Reference::Index(index) => Self::Index(*index),
            #[cfg(feature = "expr")]
            Reference::Expr(expr) => Self::Expr(exprs.add(expr)?),
        })
    }

    fn decode(self, exprs: &ReadExprs) -> Result<Column, String> {
        match self {
            Self::Name(name) => Ok(name.into()),
            Self::Index(index) => Ok(Column::at(index)),
            Self::Expr(position) => exprs.column(position),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WireArg {
    Column(WireColumn),
    Literal(IpcStream),
}

impl WireArg {
    pub fn encode(arg: &Arg, exprs: &mut WriteExprs) -> Result<Self, String> {
        Ok(match arg {
            Arg::Column(column) => Self::Column(WireColumn::encode(column, exprs)?),
            Arg::Literal(value) => Self::Literal(IpcStream::from_literal(value)?),
        })
    }

    pub fn decode(self, exprs: &ReadExprs) -> Result<Arg, String> {
        Ok(match self {
            Self::Column(column) => Arg::Column(column.decode(exprs)?),
            Self::Literal(stream) => Arg::Literal(stream.to_literal()?),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WireSortKey {
    column: WireColumn,
    descending: bool,
    nulls_first: Option<bool>,
}

impl WireSortKey {
    fn encode(key: &SortKey, exprs: &mut WriteExprs) -> Result<Self, String> {
        let SortKey { ref column, descending, nulls_first } = *key;
        Ok(Self { column: WireColumn::encode(column, exprs)?, descending, nulls_first })
    }

    fn decode(self, exprs: &ReadExprs) -> Result<SortKey, String> {
        let Self { column, descending, nulls_first } = self;
        Ok(SortKey { column: column.decode(exprs)?, descending, nulls_first })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WireFrame {
    #[serde(with = "WireFrameUnit")]
    unit: FrameUnit,
    start: WireBound,
    end: WireBound,
    clauses: Vec<WireFrameClause>,
}

/// An optional part of a frame.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WireFrameClause {
    Exclude(#[serde(with = "WireExclude")] Exclude),
    OpenStart,
    OpenEnd,
    EndAtRow,
    IncludePrevailing,
}

impl WireFrame {
    fn encode(frame: &Frame, exprs: &mut WriteExprs) -> Result<Self, String> {
        let Frame {
            unit,
            ref start,
            ref end,
            exclude,
            open_start,
            open_end,
            end_at_row,
            include_prevailing,
        } = *frame;
        let mut clauses = Vec::new();
        if exclude != Exclude::NoOthers {
            clauses.push(WireFrameClause::Exclude(exclude));
        }
        clauses.extend(open_start.then_some(WireFrameClause::OpenStart));
        clauses.extend(open_end.then_some(WireFrameClause::OpenEnd));
        clauses.extend(end_at_row.then_some(WireFrameClause::EndAtRow));
        clauses.extend(include_prevailing.then_some(WireFrameClause::IncludePrevailing));
        Ok(Self {
            unit,
            start: WireBound::encode(start, exprs)?,
            end: WireBound::encode(end, exprs)?,
            clauses,
        })
    }

    fn decode(self, exprs: &ReadExprs) -> Result<Frame, String> {
        let Self { unit, start, end, clauses } = self;
        check_no_repeats(&clauses, "frame.clauses")?;
        let mut frame = Frame::new(unit, start.decode(exprs)?, end.decode(exprs)?);
        for clause in clauses {
            match clause {
                WireFrameClause::Exclude(exclude) => frame.exclude = exclude,
                WireFrameClause::OpenStart => frame.open_start = true,
                WireFrameClause::OpenEnd => frame.open_end = true,
                WireFrameClause::EndAtRow => frame.end_at_row = true,
                WireFrameClause::IncludePrevailing => frame.include_prevailing = true,
            }
        }
        Ok(frame)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WireBound {
    UnboundedPreceding,
    Preceding(WireArg),
    CurrentRow,
    Following(WireArg),
    UnboundedFollowing,
}

impl WireBound {
    fn encode(bound: &Bound, exprs: &mut WriteExprs) -> Result<Self, String> {
        Ok(match bound {
            Bound::UnboundedPreceding => Self::UnboundedPreceding,
            Bound::Preceding(offset) => Self::Preceding(WireArg::encode(offset, exprs)?),
            Bound::CurrentRow => Self::CurrentRow,
            Bound::Following(offset) => Self::Following(WireArg::encode(offset, exprs)?),
            Bound::UnboundedFollowing => Self::UnboundedFollowing,
        })
    }

    fn decode(self, exprs: &ReadExprs) -> Result<Bound, String> {
        Ok(match self {
            Self::UnboundedPreceding => Bound::UnboundedPreceding,
            Self::Preceding(offset) => Bound::Preceding(offset.decode(exprs)?),
            Self::CurrentRow => Bound::CurrentRow,
            Self::Following(offset) => Bound::Following(offset.decode(exprs)?),
            Self::UnboundedFollowing => Bound::UnboundedFollowing,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FrameUnit", rename_all = "snake_case")]
enum WireFrameUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Exclude", rename_all = "snake_case")]
enum WireExclude {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RankTies", rename_all = "snake_case")]
enum WireRankTies {
    Min,
    Average,
    Max,
}
