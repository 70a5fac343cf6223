//! Checks a call against its function's signature and a schema, and finds its result type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Schema};

use super::catalog::{Direction, Ewm, Family, RunCount};
use super::check_args::{
    check_argument, check_arity, fractions, list_length, separator, unify_default,
};
use super::check_key::{check_distance, comparable};
use super::ranked_columns::RankedResult;
use super::signature::{Modifiers, Param, Reads, Returns, Support};
use super::types::{
    avg_type, difference_type, histogram_type, interpolated_type, is_linear, is_text, sum_type,
};
use super::{
    Call, Callee, Distance, Error, Fraction, Function, Operand, Options, OrderKey, RankTies,
    RankType, Result, Source, Tick, decimal_parts, list_items,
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
    pub nan_as_null: bool,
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
            nan_as_null: call.nan_as_null,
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

    fn check_modifiers(&mut self) -> Result<()> {
        let is_ordered = !self.order_by.is_empty();
        let modifiers = match self.function() {
            Some(function) if is_ordered => function.signature().modifiers.with_order_by(),
            Some(function) => function.signature().modifiers,
            None => Modifiers::IN_WINDOW_ORDER,
        };
        self.reads = modifiers.reads;
        let distinct = match modifiers.distinct {
            _ if matches!(self.family, Some(Family::TopValues(_))) => Support::Refused,
            Support::Honored if self.args.is_empty() => Support::Refused,
            support => support,
        };
        let honored_if = |is_so| if is_so { Support::Honored } else { Support::Refused };
        let with_frame = honored_if(self.uses_frame());
        let is_rank = self.function() == Some(Function::Rank);
        let with_rank = honored_if(is_rank);
        let with_frame_rank = honored_if(is_ordered && is_rank);
        let takes_effect = |is_given: bool, support: Support, modifier: &str| match support {
            Support::Refused if is_given => {
                Err(Error::invalid_window(format!("{} doesn't take {modifier}", self.callee)))
            }
            Support::Refused | Support::Harmless => Ok(false),
            Support::Honored => Ok(is_given),
            Support::Implied => Ok(true),
        };
        self.distinct = takes_effect(self.distinct, distinct, "DISTINCT")?;
        takes_effect(self.filter.is_some(), with_frame, "FILTER")?;
        takes_effect(self.min_count > 0, with_frame, "min_count")?;
        takes_effect(self.ties != RankTies::Min, with_rank, "ties; rank(ORDER BY x) does")?;
        takes_effect(self.as_fraction, with_frame_rank, "as_fraction; rank(ORDER BY x) does")?;
        if !takes_effect(is_ordered, modifiers.order_by, "ORDER BY")? {
            self.order_by.clear();
        }
        self.ignore_nulls =
            takes_effect(self.ignore_nulls, modifiers.ignore_nulls, "IGNORE NULLS")?;
        self.from_last = takes_effect(self.from_last, modifiers.from_last, "FROM LAST")?;
        if let Some(filter) = &self.filter {
            let fits = matches!(filter.data_type, DataType::Boolean | DataType::Null);
            filter.require(fits, "FILTER takes a boolean column")?;
        }
        if self.distinct && self.function() == Some(Function::Mode) {
            // As `family_of` says, the result is the first value.
            self.distinct = false;
            self.ignore_nulls = true;
        }
        if self.distinct && self.order_by.iter().any(|key| Some(&key.operand) != self.args.first())
        {
            let cause =
                format!("{} of distinct values can be ordered only by those values", self.callee);
            return Err(self.with_column(Error::invalid_window(cause)));
        }
        if self.distinct {
            self.order_by.truncate(1);
        }
        Ok(())
    }

    fn check_decay(&mut self, alpha: Option<f64>) -> Result<()> {
        let refuse = |cause: &str| Err(Error::invalid_window(format!("{} {cause}", self.callee)));
        let has_bias = |member| matches!(member, Ewm::Variance | Ewm::Deviation | Ewm::Covariance);
        if self.bias && !matches!(self.family(), Some(Family::Ewm(member)) if has_bias(member)) {
            return refuse("doesn't take bias");
        }
        if self.family == Some(Family::EwmSum) {
            if self.half_life.is_some() || !self.adjust {
                return refuse("doesn't take half_life or adjust");
            }
            if alpha.is_none() {
                return refuse("needs alpha");
            }
        } else if !matches!(self.family(), Some(Family::Ewm(_))) {
            if alpha.is_some() || self.half_life.is_some() || !self.adjust {
                return refuse("doesn't take alpha, half_life or adjust");
            }
            return Ok(());
        }
        self.decay = Some(match (alpha, &self.half_life) {
            (Some(alpha), None) if 0.0 < alpha && alpha <= 1.0 => Decay::Alpha(alpha),
            (Some(alpha), None) => {
                return refuse(&format!("needs an alpha above 0 and at most 1, not {alpha}"));
            }
            (None, Some(half_life)) => {
                let distance = half_life.literal().and_then(|it| Distance::read(it, 0).ok());
                let is_usable = |distance: &Distance| {
                    distance.months() == 0 && !distance.steps(Tick::ONE).is_zero()
                };
                match distance.filter(is_usable) {
                    Some(distance) => Decay::HalfLife(distance),
                    None => {
                        return refuse(
                            "needs a half_life that is a literal above 0, without months",
                        );
                    }
                }
            }
            (None, None) | (Some(_), Some(_)) => return refuse("needs either alpha or half_life"),
        });
        Ok(())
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

    fn find_result(&mut self, function: Function, options: &Options) -> Result<()> {
        let signature = function.signature();
        let first = self.args.first().map_or(DataType::Null, |arg| arg.data_type.clone());
        let default = signature.params.iter().position(|&param| param == Param::Default);
        self.result_type = match signature.returns {
            Returns::Rank if self.as_fraction || self.ties == RankTies::Average => {
                DataType::Float64
            }
            Returns::Rank => match options.rank_type {
                RankType::Int32 => DataType::Int32,
                RankType::Int64 => DataType::Int64,
                RankType::UInt64 => DataType::UInt64,
            },
            Returns::Share | Returns::Float64 => DataType::Float64,
            Returns::Count | Returns::Int64 => DataType::Int64,
            Returns::Boolean => DataType::Boolean,
            Returns::Value => match default.and_then(|position| self.args.get_mut(position)) {
                Some(default) => unify_default(&first, default)?,
                None => first,
            },
            Returns::Sum => sum_type(&first, options),
            Returns::Average => avg_type(&first, options),
            Returns::Interpolated => interpolated_type(&first),
            Returns::Difference => difference_type(&first),
            Returns::Distance if first.is_temporal() => difference_type(&first),
            Returns::Distance => DataType::Float64,
            Returns::Text if is_text(&first) => first,
            Returns::Text => DataType::Utf8,
            Returns::List | Returns::ListOrEmpty => {
                DataType::List(Arc::new(Field::new_list_field(first, true)))
            }
            Returns::Histogram => histogram_type(first),
        };
        if self.lists_results() {
            self.result_type = DataType::new_list(self.result_type.clone(), true);
        }
        self.nullable = match signature.returns {
            _ if self.min_count > 0 => true,
            // A frame may be empty, or the current row's key null.
            Returns::Rank | Returns::Share if self.uses_frame() => true,
            Returns::Rank => self.args.iter().any(|arg| !arg.is_never_null()),
            Returns::Share | Returns::Count | Returns::ListOrEmpty => false,
            Returns::Float64
            | Returns::Int64
            | Returns::Histogram
            | Returns::Boolean
            | Returns::Value
            | Returns::Sum
            | Returns::Average
            | Returns::Interpolated
            | Returns::Difference
            | Returns::Distance
            | Returns::Text
            | Returns::List => true,
        };
        Ok(())
    }

    /// A result that copies or lists a column's values keeps that column's extension type.
    fn keep_extension(&mut self, schema: &Schema) {
        let Some(index) = self.args.first().and_then(Operand::index) else { return };
        let field = schema.field(index);
        let entry = |key: &str| Some((key.to_owned(), field.metadata().get(key)?.clone()));
        let keys = [EXTENSION_TYPE_NAME_KEY, EXTENSION_TYPE_METADATA_KEY];
        let extension: HashMap<_, _> = keys.into_iter().filter_map(entry).collect();
        match (self.returns(), &self.result_type) {
            (Some(Returns::Value), result) if result == field.data_type() => {
                self.extension = extension;
            }
            (Some(Returns::List | Returns::ListOrEmpty), DataType::List(item))
                if item.data_type() == field.data_type() =>
            {
                let item = item.as_ref().clone().with_metadata(extension);
                self.result_type = DataType::List(Arc::new(item));
            }
            _ => {}
        }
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

    fn check_returning(&mut self, wanted: &DataType) -> Result<()> {
        let input = self.args.first().and_then(|arg| decimal_parts(&arg.data_type));
        let max_digits = match wanted.primitive_width() {
            Some(4) => 9,
            Some(8) => 18,
            Some(16) => 38,
            _ => 76,
        };
        let output =
            decimal_parts(wanted).filter(|&(p, s)| (1..=max_digits).contains(&p) && s <= p);
        let fits = match (self.returns(), input, output) {
            (Some(Returns::Sum), Some((_, from)), Some((_, to))) => to == from,
            (Some(Returns::Average), Some((_, from)), Some((_, to))) => {
                (0..=38).contains(&(to - from))
            }
            _ => *wanted == self.result_type,
        };
        if !fits {
            let cause = format!("this call to {} can't return {wanted}", self.callee);
            return Err(self.with_column(Error::invalid_window(cause)));
        }
        self.result_type = wanted.clone();
        Ok(())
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
