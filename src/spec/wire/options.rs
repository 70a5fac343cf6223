//! Options as a list of settings.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Version, check_no_repeats};
use crate::spec::{
    DecimalAvg, DecimalSum, FloatOrder, IntervalOrder, NullOrder, Options, Overflow, RankType,
    Rounding,
};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Options", deny_unknown_fields)]
struct WireOptions {
    version: Version,
    settings: Vec<Setting>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Setting {
    NullOrder(#[serde(with = "WireNullOrder")] NullOrder),
    FloatOrder(#[serde(with = "WireFloatOrder")] FloatOrder),
    RankType(#[serde(with = "WireRankType")] RankType),
    UnsignedSum(bool),
    Float32Sum(bool),
    DecimalSum(#[serde(with = "WireDecimalSum")] DecimalSum),
    DecimalAvg(#[serde(with = "WireDecimalAvg")] DecimalAvg),
    DecimalRounding(#[serde(with = "WireRounding")] Rounding),
    IntegerOverflow(#[serde(with = "WireOverflow")] Overflow),
    DecimalOverflow(#[serde(with = "WireOverflow")] Overflow),
    PopulationVariance(bool),
    NegativeOffsets(bool),
    CalendarDays(bool),
    Parallel(bool),
    HugePages(bool),
    IntervalOrder(#[serde(with = "WireIntervalOrder")] IntervalOrder),
    PopulationSkewness(bool),
    PopulationKurtosis(bool),
    FillExtrapolates(bool),
    HoursCarryToDays(bool),
    NanLeastInMax(bool),
    IntegerDivision(bool),
    ComputedNanAsNull(bool),
}

/// What `integer_division` is where it isn't stored. Presto's options were stored without it, and must
/// stay Presto's. No other dialect has these two settings.
fn implied_integer_division(options: &Options) -> bool {
    options.float32_sum && options.decimal_avg == DecimalAvg::SameType
}

/// Needs the feature `serde`.
impl Serialize for Options {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            null_order,
            float_order,
            rank_type,
            unsigned_sum,
            float32_sum,
            decimal_sum,
            decimal_avg,
            decimal_rounding,
            integer_overflow,
            decimal_overflow,
            population_variance,
            negative_offsets,
            calendar_days,
            parallel,
            huge_pages,
            interval_order,
            population_skewness,
            population_kurtosis,
            fill_extrapolates,
            hours_carry_to_days,
            nan_least_in_max,
            integer_division,
            computed_nan_as_null,
            // Hooks for tests aren't stored.
            block_rows: _,
            forced_strategy: _,
            forced_arrangement: _,
            max_threads: _,
            weak_hash: _,
        } = *self;
        let mut settings = vec![
            Setting::NullOrder(null_order),
            Setting::FloatOrder(float_order),
            Setting::RankType(rank_type),
            Setting::UnsignedSum(unsigned_sum),
            Setting::Float32Sum(float32_sum),
            Setting::DecimalSum(decimal_sum),
            Setting::DecimalAvg(decimal_avg),
            Setting::DecimalRounding(decimal_rounding),
            Setting::IntegerOverflow(integer_overflow),
            Setting::DecimalOverflow(decimal_overflow),
            Setting::PopulationVariance(population_variance),
            Setting::NegativeOffsets(negative_offsets),
            Setting::CalendarDays(calendar_days),
            Setting::Parallel(parallel),
            Setting::HugePages(huge_pages),
        ];
        let unusual = [
            (interval_order != IntervalOrder::Length)
                .then_some(Setting::IntervalOrder(interval_order)),
            population_skewness.then_some(Setting::PopulationSkewness(true)),
            population_kurtosis.then_some(Setting::PopulationKurtosis(true)),
            (!fill_extrapolates).then_some(Setting::FillExtrapolates(false)),
            hours_carry_to_days.then_some(Setting::HoursCarryToDays(true)),
            nan_least_in_max.then_some(Setting::NanLeastInMax(true)),
            (integer_division != implied_integer_division(self))
                .then_some(Setting::IntegerDivision(integer_division)),
            computed_nan_as_null.then_some(Setting::ComputedNanAsNull(true)),
        ];
        settings.extend(unusual.into_iter().flatten());
        WireOptions { version: Version, settings }.serialize(serializer)
    }
}

/// Needs the feature `serde`. A setting that is absent is as in [`Options::default`], except that
/// Presto's options divide integers as Presto does.
impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let WireOptions { version: Version, settings } = WireOptions::deserialize(deserializer)?;
        check_no_repeats(&settings, "settings").map_err(de::Error::custom)?;
        let mut options = Self::default();
        let mut integer_division = None;
        for setting in settings {
            match setting {
                Setting::NullOrder(value) => options.null_order = value,
                Setting::FloatOrder(value) => options.float_order = value,
                Setting::RankType(value) => options.rank_type = value,
                Setting::UnsignedSum(value) => options.unsigned_sum = value,
                Setting::Float32Sum(value) => options.float32_sum = value,
                Setting::DecimalSum(value) => options.decimal_sum = value,
                Setting::DecimalAvg(value) => options.decimal_avg = value,
                Setting::DecimalRounding(value) => options.decimal_rounding = value,
                Setting::IntegerOverflow(value) => options.integer_overflow = value,
                Setting::DecimalOverflow(value) => options.decimal_overflow = value,
                Setting::PopulationVariance(value) => options.population_variance = value,
                Setting::NegativeOffsets(value) => options.negative_offsets = value,
                Setting::CalendarDays(value) => options.calendar_days = value,
                Setting::Parallel(value) => options.parallel = value,
                Setting::HugePages(value) => options.huge_pages = value,
                Setting::IntervalOrder(value) => options.interval_order = value,
                Setting::PopulationSkewness(value) => options.population_skewness = value,
                Setting::PopulationKurtosis(value) => options.population_kurtosis = value,
                Setting::FillExtrapolates(value) => options.fill_extrapolates = value,
                Setting::HoursCarryToDays(value) => options.hours_carry_to_days = value,
                Setting::NanLeastInMax(value) => options.nan_least_in_max = value,
                Setting::IntegerDivision(value) => integer_division = Some(value),
                Setting::ComputedNanAsNull(value) => options.computed_nan_as_null = value,
            }
        }
        options.integer_division = integer_division.unwrap_or(implied_integer_division(&options));
        Ok(options)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "NullOrder", rename_all = "snake_case")]
enum WireNullOrder {
    Largest,
    Smallest,
    First,
    Last,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FloatOrder", rename_all = "snake_case")]
enum WireFloatOrder {
    Sql,
    Total,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "IntervalOrder", rename_all = "snake_case")]
enum WireIntervalOrder {
    Length,
    Fields,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RankType", rename_all = "snake_case")]
enum WireRankType {
    Int32,
    Int64,
    #[serde(rename = "uint64")]
    UInt64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DecimalSum", rename_all = "snake_case")]
enum WireDecimalSum {
    MaxPrecision,
    TenMoreDigits,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DecimalAvg", rename_all = "snake_case")]
enum WireDecimalAvg {
    Float64,
    SameType,
    FourMoreDigits,
    KeepWholeDigits,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Rounding", rename_all = "snake_case")]
enum WireRounding {
    HalfUp,
    Truncate,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Overflow", rename_all = "snake_case")]
enum WireOverflow {
    Error,
    Wrap,
    Null,
}
