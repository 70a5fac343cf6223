//! Checks a call against a schema, and finds its result type.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::{CastOptions, can_cast_types, cast, cast_with_options};
use arrow_schema::{DataType, Field, Schema};

use super::check_window::comparable;
use super::types::{avg_type, common_number_type, sum_type};
use super::{
    Call, Callee, Error, Fraction, Function, Operand, Options, RankType, Result, Source,
    decimal_parts,
};

/// A call whose arguments fit. Bare `variance` and `stddev` are resolved, `lag` and `lead` have
/// an offset, and a literal default has the result's type.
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
}

impl CheckedCall {
    pub fn new(call: &Call, schema: &Schema, options: &Options) -> Result<Self> {
        let mut checked = Self {
            callee: call.callee.clone(),
            args: call.args.iter().map(|arg| arg.resolve(schema)).collect::<Result<_>>()?,
            filter: call.filter.as_ref().map(|column| column.resolve(schema)).transpose()?,
            distinct: call.distinct,
            ignore_nulls: call.ignore_nulls,
            from_last: call.from_last,
            result_type: DataType::Null,
            nullable: true,
        };
        checked.check_modifiers()?;
        checked.result_type = match &call.callee {
            Callee::BuiltIn(function) => checked.check_arguments(*function, options)?,
            Callee::Custom(aggregate) => {
                let types: Vec<_> = checked.args.iter().map(|arg| arg.data_type.clone()).collect();
                let refusal = |error| checked.blame(Error::from(error).before_data());
                aggregate.result_type(&types).map_err(refusal)?
            }
        };
        if let Some(wanted) = &call.returning {
            checked.check_returning(wanted)?;
        }
        Ok(checked)
    }

    pub fn function(&self) -> Option<Function> {
        if let Callee::BuiltIn(function) = self.callee { Some(function) } else { None }
    }

    pub fn uses_frame(&self) -> bool {
        self.function().is_none_or(Function::uses_frame)
    }

    pub fn uses_peers(&self) -> bool {
        use Function::*;
        matches!(self.function(), Some(Rank | DenseRank | PercentRank | CumeDist))
    }

    pub fn has_count_for_each_row(&self) -> bool {
        self.function() == Some(Function::NthValue) && self.args[1].literal().is_none()
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.args.iter().chain(&self.filter)
    }

    /// Names the first argument's column in an error that names none.
    pub fn blame(&self, error: Error) -> Error {
        self.args.iter().fold(error, |error, arg| arg.blame(error))
    }

    fn check_modifiers(&mut self) -> Result<()> {
        use Function::*;
        let function = self.function();
        if matches!(function, Some(Min | Max | BoolAnd | BoolOr | BitAnd | BitOr)) {
            self.distinct = false;
        }
        let takes_distinct = matches!(function, Some(Count | Sum | Avg)) && !self.args.is_empty();
        let misplaced = [
            (self.distinct && !takes_distinct, "DISTINCT"),
            (self.filter.is_some() && !self.uses_frame(), "FILTER"),
            (self.ignore_nulls && function.is_some_and(Function::is_ranking), "IGNORE NULLS"),
            (self.from_last && function != Some(NthValue), "FROM LAST"),
        ];
        if let Some((_, modifier)) = misplaced.iter().find(|(is_misplaced, _)| *is_misplaced) {
            return Err(Error::invalid_window(format!("{} doesn't take {modifier}", self.callee)));
        }
        self.filter.iter().try_for_each(|filter| {
            let fits = matches!(filter.data_type, DataType::Boolean | DataType::Null);
            filter.require(fits, "FILTER takes a boolean column")
        })
    }

    fn check_arguments(&mut self, function: Function, options: &Options) -> Result<DataType> {
        use Function::*;
        check_arity(function, self.args.len())?;
        let first = self.args.first().map_or(DataType::Null, |arg| arg.data_type.clone());
        let takes = |count: usize, fits: fn(&DataType) -> bool, what: &str| {
            self.args.iter().take(count).try_for_each(|arg| {
                let fits = arg.data_type.is_null() || fits(&arg.data_type);
                arg.require(fits, format_args!("{function} takes {what}"))
            })
        };
        let rank_type = match options.rank_type {
            RankType::Int32 => DataType::Int32,
            RankType::Int64 => DataType::Int64,
            RankType::UInt64 => DataType::UInt64,
        };
        self.nullable = !(function.is_ranking() || matches!(function, Count | CollectList));
        Ok(match function {
            RowNumber | Rank | DenseRank => rank_type,
            PercentRank | CumeDist => DataType::Float64,
            Ntile => {
                self.nullable = check_count(&self.args[0], function, options)?.is_none();
                rank_type
            }
            Lag | Lead => {
                if self.args.len() == 1 {
                    let source = Source::Literal(Arc::new(Int64Array::from(vec![1])));
                    self.args.push(Operand { source, data_type: DataType::Int64 });
                }
                check_count(&self.args[1], function, options)?;
                match self.args.get_mut(2) {
                    Some(default) => unify_default(&first, default)?,
                    None => first,
                }
            }
            FirstValue | LastValue => first,
            NthValue => check_count(&self.args[1], function, options).map(|_| first)?,
            Count if self.distinct => comparable(self.args[0].clone()).map(|_| DataType::Int64)?,
            Count => DataType::Int64,
            Sum | Avg => {
                let adds =
                    |kind: &DataType| kind.is_numeric() || matches!(kind, DataType::Duration(_));
                takes(1, adds, "numbers or durations")?;
                if function == Sum { sum_type(&first, options) } else { avg_type(&first, options) }
            }
            Min | Max | Mode => comparable(self.args[0].clone())?.data_type,
            MinBy | MaxBy => comparable(self.args[1].clone()).map(|_| first)?,
            VarSamp | VarPop | Variance | StddevSamp | StddevPop | Stddev | CovarSamp
            | CovarPop | Corr | Median => {
                takes(2, DataType::is_numeric, "numbers")?;
                self.callee = Callee::BuiltIn(match (function, options.population_variance) {
                    (Variance, false) => VarSamp,
                    (Variance, true) => VarPop,
                    (Stddev, false) => StddevSamp,
                    (Stddev, true) => StddevPop,
                    _ => function,
                });
                DataType::Float64
            }
            BoolAnd | BoolOr => takes(1, |kind| *kind == DataType::Boolean, "booleans")
                .map(|()| DataType::Boolean)?,
            BitAnd | BitOr | BitXor => {
                takes(1, DataType::is_integer, "integers").map(|()| first)?
            }
            QuantileCont => {
                takes(1, DataType::is_numeric, "numbers")?;
                self.quantile().map(|_| DataType::Float64)?
            }
            QuantileDisc => self.quantile().and(comparable(self.args[0].clone()))?.data_type,
            ArrayAgg | CollectList => DataType::List(Arc::new(Field::new_list_field(first, true))),
        })
    }

    /// The `q` of a quantile, or one half for a median.
    pub fn quantile(&self) -> Result<Fraction> {
        let Some(q) = self.args.get(1) else { return Ok(Fraction::HALF) };
        let number = q.literal().filter(|_| q.data_type.is_numeric());
        number.and_then(|literal| Fraction::read(literal)).ok_or_else(|| {
            let cause = format!("the fraction of {} must be a literal from 0 to 1", self.callee);
            q.blame(Error::invalid_window(cause))
        })
    }

    fn check_returning(&mut self, wanted: &DataType) -> Result<()> {
        let input = self.args.first().and_then(|arg| decimal_parts(&arg.data_type));
        let most_digits = match wanted.primitive_width() {
            Some(4) => 9,
            Some(8) => 18,
            Some(16) => 38,
            _ => 76,
        };
        let output =
            decimal_parts(wanted).filter(|&(p, s)| (1..=most_digits).contains(&p) && s <= p);
        let fits = match (self.function(), input, output) {
            (Some(Function::Sum), Some((_, from)), Some((_, to))) => to == from,
            (Some(Function::Avg), Some((_, from)), Some((_, to))) => {
                (0..=38).contains(&(to - from))
            }
            _ => *wanted == self.result_type,
        };
        if !fits {
            let cause = format!("this call to {} can't return {wanted}", self.callee);
            return Err(self.blame(Error::invalid_window(cause)));
        }
        self.result_type = wanted.clone();
        Ok(())
    }

    /// Refuses an `n` of `ntile` or `nth_value`, or an offset of `lag` or `lead`, that is too small.
    pub fn check_least_count(function: Function, least: i64, options: &Options) -> Result<()> {
        let cause = match function {
            Function::Lag | Function::Lead if least < 0 && !options.negative_offsets => {
                format!("the offset of {function} must not be negative, but is {least}")
            }
            Function::Ntile | Function::NthValue if least < 1 => {
                format!("the n of {function} must be at least 1, but is {least}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid_data(cause))
    }

    /// Whole numbers as Int64. Past its limits no count or offset behaves any differently.
    pub fn counts(array: &ArrayRef) -> Result<Int64Array> {
        Ok(match array.as_primitive_opt::<arrow_array::types::UInt64Type>() {
            Some(unsigned) => unsigned.unary(|count| count.min(i64::MAX as u64) as i64),
            None => cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
        })
    }

    /// Casts a default to the result's type, and refuses a value that doesn't fit it.
    pub fn cast_strictly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
    }
}

fn check_arity(function: Function, given: usize) -> Result<()> {
    use Function::*;
    let arity: RangeInclusive<usize> = match function {
        RowNumber | Rank | DenseRank | PercentRank | CumeDist => 0..=0,
        Count => 0..=1,
        Lag | Lead => 1..=3,
        NthValue | MinBy | MaxBy | CovarSamp | CovarPop | Corr | QuantileCont | QuantileDisc => {
            2..=2
        }
        _ => 1..=1,
    };
    let wanted = match (*arity.start(), *arity.end()) {
        _ if arity.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, most) if least == most => format!("{most} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(Error::invalid_window(format!("{function} takes {wanted}, not {given}")))
}

/// Checks an argument that counts rows or buckets. Gives its value if it is a non-null literal.
fn check_count(count: &Operand, function: Function, options: &Options) -> Result<Option<i64>> {
    let fits = count.data_type.is_integer() || count.data_type.is_null();
    count.require(fits, format_args!("{function} counts with an integer"))?;
    let literal = count.literal().map(CheckedCall::counts).transpose()?;
    let value = literal.and_then(|literal| literal.iter().next().flatten());
    if let Some(value) = value {
        CheckedCall::check_least_count(function, value, options).map_err(Error::before_data)?;
    }
    Ok(value)
}

/// The type of `lag(value, _, default)`: the value's, unless the default would lose digits in it.
fn unify_default(value: &DataType, default: &mut Operand) -> Result<DataType> {
    let given = default.data_type.clone();
    let survives = |literal: &ArrayRef| {
        let back = cast(literal, value).and_then(|there| cast(&there, &given));
        back.is_ok_and(|back| &back == literal || (value.is_floating() && back.null_count() == 0))
    };
    let result = if value.is_null() {
        given.clone()
    } else if given == *value || given.is_null() || default.literal().is_some_and(survives) {
        value.clone()
    } else if value.is_numeric() && given.is_numeric() {
        common_number_type(value, &given)
    } else {
        value.clone()
    };
    // Text spells a literal of any type. Otherwise a default is of the value's own kind.
    let is_text =
        |kind: &DataType| matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    let same_kind = given.is_numeric() == result.is_numeric()
        && given.is_temporal() == result.is_temporal()
        && is_text(&given) == is_text(&result);
    let converts = (same_kind || (is_text(&given) && default.literal().is_some()))
        && can_cast_types(&given, &result);
    let need = format_args!("the default must fit the value's type {value}");
    default.require(given.is_null() || given == result || converts, need)?;
    if let Source::Literal(literal) = &mut default.source {
        *literal = match given {
            DataType::Null => arrow_array::new_null_array(&result, 1),
            _ => CheckedCall::cast_strictly(literal, &result).map_err(Error::before_data)?,
        };
        default.data_type = result.clone();
    }
    Ok(result)
}
