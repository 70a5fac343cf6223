//! Checks a call against its function's signature and a schema.

mod modifiers;
mod result_type;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_schema::{DataType, Schema};

use super::catalog::{Direction, Family, RunCount};
use super::check_args::{check_argument, check_arity, fractions, list_length, separator};
use super::check_key::{check_distance, comparable};
use super::ranked_columns::RankedResult;
use super::signature::{Param, Reads, Returns};
use super::types::is_linear;
use super::{
    Call, Callee, Distance, Error, Fraction, Function, Operand, Options, OrderKey, RankTies,
    Result, Source, list_items,
};

/// A validated call. An omitted offset is filled in, a literal default is cast to the result type,
/// and modifiers that have no effect are cleared.
#[derive(Clone, Debug)]
pub(crate) struct CheckedCall {
    pub callee: Callee,
    pub args: Vec<Operand>,
    pub filter: Option<Operand>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub from_last: bool,
    pub result_type: DataType,
    pub nullable: bool,
    /// The field metadata that names the result's extension type, if it has one.
    pub extension: HashMap<String, String>,
    /// The call's own ORDER BY.
    pub order_by: Vec<OrderKey>,
    pub min_count: usize,
    /// Present if NaN is read as null, as is any float of a greater magnitude than this. It is
    /// infinity unless the infinities are null too.
    pub max_magnitude: Option<f64>,
    pub null_as_nan: bool,
    /// Every exponentially weighted function has one.
    pub decay: Option<Decay>,
    pub adjust: bool,
    pub bias: bool,
    pub ties: RankTies,
    pub as_fraction: bool,
    /// The window's first order key, if the function measures distances along it.
    pub along: Option<OrderKey>,
    /// Present if the kernel returns ranks of ordered categories, which must be decoded to values.
    pub ranked_result: Option<RankedResult>,
    half_life: Option<Operand>,
    reads: Reads,
    family: Option<Family>,
}

/// How fast the weights of an exponentially weighted function fall.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Decay {
    /// Above 0, and at most 1.
    Alpha(f64),
    /// A distance along [`CheckedCall::along`]. It is above 0, and has no months.
    HalfLife(Distance),
}

impl CheckedCall {
    /// Has `first_value`, `last_value` or `nth_value` count from the frame's other end.
    pub fn count_from_other_end(&mut self) {
        self.from_last = !(self.from_last || self.family == Some(Family::Nth(Direction::Backward)));
        self.family = Some(Family::Nth(Direction::Forward));
    }

    /// Checks all but the order key, which [`Self::along`] must check next.
    pub fn new(call: &Call, schema: &Schema, options: &Options) -> Result<Self> {
        let order_by = call.order_by.iter().map(|key| OrderKey::new(key, schema, options));
        let mut checked = Self {
            callee: call.callee.clone(),
            args: call.args.iter().map(|arg| arg.resolve(schema)).collect::<Result<_>>()?,
            filter: call.filter.as_ref().map(|column| column.resolve(schema)).transpose()?,
            distinct: call.distinct,
            ignore_nulls: call.ignore_nulls,
            from_last: call.from_last,
            result_type: DataType::Null,
            nullable: true,
            extension: HashMap::new(),
            order_by: order_by.collect::<Result<_>>()?,
            min_count: call.min_count,
            max_magnitude: match call.non_finite_as_null {
                true => Some(f64::MAX),
                false => call.nan_as_null.then_some(f64::INFINITY),
            },
            null_as_nan: call.null_as_nan,
            decay: None,
            adjust: call.adjust,
            bias: call.bias,
            ties: call.ties,
            as_fraction: call.as_fraction,
            along: None,
            ranked_result: None,
            half_life: call.half_life.as_ref().map(|arg| arg.resolve(schema)).transpose()?,
            reads: Reads::Frame,
            family: family_of(call),
        };
        checked.check_modifiers()?;
        checked.check_decay(call.alpha)?;
        match &call.callee {
            Callee::BuiltIn(function) => {
                checked.check_arguments(*function, options)?;
                checked.check_fill_key(schema)?;
                checked.find_result(*function, options)?;
                checked.keep_extension(schema);
            }
            Callee::Custom(aggregate) => {
                let types: Vec<_> = checked.args.iter().map(|arg| arg.data_type.clone()).collect();
                let refusal = |error| checked.with_column(Error::from(error).before_data());
                checked.result_type = aggregate.result_type(&types).map_err(refusal)?;
            }
        }
        if let Some(wanted) = &call.returning {
            checked.check_returning(wanted)?;
        }
        Ok(checked)
    }

    /// Whether it measures distances along the window's first order key.
    pub fn measures_distances(&self) -> bool {
        self.half_life.is_some()
            || (self.family == Some(Family::Fill) && !self.measures_own_key())
            || matches!(
                self.family,
                Some(Family::Run(RunCount::Sessions) | Family::TimeWeightedAvg)
            )
    }

    /// Whether it measures distances along the key of its own ORDER BY.
    pub fn measures_own_key(&self) -> bool {
        self.family == Some(Family::Fill) && !self.order_by.is_empty()
    }

    fn check_fill_key(&self, schema: &Schema) -> Result<()> {
        if !self.measures_own_key() {
            return Ok(());
        }
        let [key] = &self.order_by[..] else {
            let cause = format!("{} needs exactly one ORDER BY key", self.callee);
            return Err(Error::invalid_window(cause));
        };
        // Ordered categories without distances of their own are a distance of 1 apart.
        let is_ordered = |index| schema.field(index).dict_is_ordered() == Some(true);
        if key.operand.index().is_some_and(is_ordered) && !key.operand.data_type.is_temporal() {
            return Ok(());
        }
        self.check_measurable(key)
    }

    fn check_measurable(&self, key: &OrderKey) -> Result<()> {
        let key_type = &key.operand.data_type;
        let need = format_args!("{} needs a key of numbers, dates or times", self.callee);
        key.operand.require(is_linear(key_type) || key_type.is_null(), need)
    }

    /// Takes the window's first order key, if the function measures distances along it.
    pub fn along(mut self, order: &[OrderKey]) -> Result<Self> {
        if !self.measures_distances() {
            return Ok(self);
        }
        let is_time_weighted = self.family == Some(Family::TimeWeightedAvg);
        let key = match order {
            [key] => key,
            [key, ..] if self.half_life.is_some() || is_time_weighted => key,
            [] if is_time_weighted => {
                let cause = format!("{} needs an ORDER BY key", self.callee);
                return Err(Error::invalid_window(cause));
            }
            [] if self.half_life.is_some() => {
                return Err(Error::invalid_window("half_life needs an ORDER BY key"));
            }
            _ => {
                let cause = format!("{} needs exactly one ORDER BY key", self.callee);
                return Err(Error::invalid_window(cause));
            }
        };
        if let Some(gap) = self.arg_for(Param::Gap) {
            check_distance("a gap", gap, &key.operand)?;
        } else {
            self.check_measurable(key)?;
        }
        if let Some(half_life) = &self.half_life {
            check_distance("a half_life", half_life, &key.operand)?;
        }
        self.along = Some(key.clone());
        Ok(self)
    }

    pub fn function(&self) -> Option<Function> {
        match self.callee {
            Callee::BuiltIn(function) => Some(function),
            Callee::Custom(_) => None,
        }
    }

    pub fn family(&self) -> Option<Family> {
        self.family
    }

    fn returns(&self) -> Option<Returns> {
        self.function().map(|function| function.signature().returns)
    }

    /// The argument that has this role, if the call gives one.
    pub fn arg_for(&self, wanted: Param) -> Option<&Operand> {
        let params = self.function()?.signature().params;
        self.args.get(params.iter().position(|&param| param == wanted)?)
    }

    pub fn uses_frame(&self) -> bool {
        self.reads == Reads::Frame
    }

    pub fn uses_peers(&self) -> bool {
        self.reads == Reads::Peers
    }

    /// Whether a result depends on the current row itself, and not only on the rows of its frame.
    pub fn reads_current_row(&self) -> bool {
        self.family.is_some_and(Family::reads_current_row)
            || self.arg_for(Param::Positive).is_some_and(|n| n.literal().is_none())
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let keys = self.order_by.iter().chain(&self.along).map(|key| &key.operand);
        self.args.iter().chain(&self.filter).chain(keys)
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let keys = self.order_by.iter_mut().chain(&mut self.along).map(|key| &mut key.operand);
        self.args.iter_mut().chain(&mut self.filter).chain(keys)
    }

    /// Names the first argument's column in an error that names none.
    pub fn with_column(&self, error: Error) -> Error {
        self.args.iter().fold(error, |error, arg| arg.with_column(error))
    }

    fn check_arguments(&mut self, function: Function, options: &Options) -> Result<()> {
        let params = function.signature().params;
        check_arity(function, self.args.len())?;
        if params.get(self.args.len()) == Some(&Param::Offset) {
            let source = Source::Literal(Arc::new(Int64Array::from(vec![1])));
            self.args.push(Operand { source, data_type: DataType::Int64 });
        }
        if self.distinct {
            comparable(self.args[0].clone())?;
        }
        let mut args = self.args.iter().zip(params);
        args.try_for_each(|(arg, &param)| check_argument(function, param, arg, options))?;
        if let Some(Family::TopValues(_)) = self.family {
            self.list_length()?;
        }
        Ok(())
    }

    /// The fractions of a quantile, of which there is at least one, or one half for a median.
    pub fn quantiles(&self) -> Result<Vec<Fraction>> {
        match (self.function(), self.arg_for(Param::Fraction)) {
            (Some(function), Some(q)) => fractions(function, q),
            _ => Ok(vec![Fraction::HALF]),
        }
    }

    pub fn has_fraction_list(&self) -> bool {
        self.arg_for(Param::Fraction).and_then(Operand::literal).and_then(list_items).is_some()
    }

    /// Whether an argument turns the result into a list of what the signature returns.
    pub fn lists_results(&self) -> bool {
        self.has_fraction_list() || matches!(self.family, Some(Family::TopValues(_)))
    }

    /// The `n` of `min(x, n)` or `max(x, n)`.
    pub fn list_length(&self) -> Result<usize> {
        list_length(&self.callee, &self.args[1])
    }

    /// The type of one quantile: the result's or, with a list of fractions, that of its items.
    pub fn item_type(&self) -> &DataType {
        match &self.result_type {
            DataType::List(item) if self.has_fraction_list() => item.data_type(),
            other => other,
        }
    }

    /// Whether a frame without values gives an empty list, and not null. Such a list has no nulls.
    pub fn is_list_or_empty(&self) -> bool {
        self.returns() == Some(Returns::ListOrEmpty)
    }

    /// What `string_agg` puts between its values.
    pub fn separator(&self) -> &str {
        self.arg_for(Param::Separator).and_then(separator).unwrap_or(",")
    }
}

/// The kernel in the function's signature, unless the form of the call needs another.
fn family_of(call: &Call) -> Option<Family> {
    Some(match call.get_function()?.signature().kernel {
        Family::Extreme(extreme) if call.args.len() == 2 => Family::TopValues(extreme),
        // Distinct values all tie, and as in DuckDB the first one wins.
        Family::Mode if call.distinct => Family::Nth(Direction::Forward),
        family => family,
    })
}
