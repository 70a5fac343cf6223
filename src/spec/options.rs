//! The rules on which engines differ, and their presets.

use std::str::FromStr;

use super::error::Error;

/// A preset of [`Options`]. It changes results, not what is accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// The SQL standard, and PostgreSQL where the standard is silent.
    #[default]
    Standard,
    /// Presto and Trino.
    Presto,
    /// Spark 4 in ANSI mode.
    Spark,
    /// Hive 4.
    Hive,
    /// DuckDB 2.
    DuckDb,
}

impl Dialect {
    /// All dialects.
    pub const ALL: &[Self] = &[Self::Standard, Self::DuckDb, Self::Presto, Self::Spark, Self::Hive];

    /// The name that it is parsed from, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Presto => "presto",
            Self::Spark => "spark",
            Self::Hive => "hive",
            Self::DuckDb => "duckdb",
        }
    }
}

/// From its [`name`](Dialect::name), in any letter case.
impl FromStr for Dialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|dialect| dialect.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(|dialect| dialect.name())).join(" or ");
            Error::invalid_window(format!("unknown dialect `{name}`; a dialect is {names}"))
        })
    }
}

/// The rules on which engines differ. Start from a [`Dialect`], and set any of them on its own.
///
/// ```
/// # use windrow::{Dialect, Options, Overflow};
/// let mut spark_without_ansi = Options::new(Dialect::Spark);
/// spark_without_ansi.integer_overflow = Overflow::Wrap;
/// spark_without_ansi.decimal_overflow = Overflow::Null;
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// Where nulls go for an order key that doesn't say.
    pub null_order: NullOrder,
    /// How floats compare as keys, under DISTINCT and in `min`, `max` and the quantiles.
    pub float_order: FloatOrder,
    /// How intervals compare, in the same places.
    pub interval_order: IntervalOrder,
    /// The type of `row_number`, `rank`, `dense_rank` and `ntile`.
    pub rank_type: RankType,
    /// Whether a sum of unsigned integers is UInt64, not Int64.
    pub unsigned_sum: bool,
    /// Whether a sum or an average of Float32 is Float32, not Float64. It is added in Float64
    /// either way.
    pub float32_sum: bool,
    /// The type of a sum of decimals.
    pub decimal_sum: DecimalSum,
    /// The type of an average of decimals.
    pub decimal_avg: DecimalAvg,
    /// How an average of decimals or durations is rounded.
    pub decimal_rounding: Rounding,
    /// What a sum of integers or durations, or arithmetic on them, gives when it doesn't fit.
    pub integer_overflow: Overflow,
    /// What a decimal result gives when it doesn't fit its precision.
    pub decimal_overflow: Overflow,
    /// Whether bare `variance` and `stddev` are those of a population, not of a sample.
    pub population_variance: bool,
    /// Whether bare `skewness` is that of a population, not of a sample.
    pub population_skewness: bool,
    /// Whether bare `kurtosis` is that of a population, not of a sample.
    pub population_kurtosis: bool,
    /// Whether `fill` extrapolates before a partition's first non-null value and after its last. If
    /// not, the nulls there stay.
    pub fill_extrapolates: bool,
    /// Whether a negative `lag` or `lead` offset reverses the direction. If not, it is an error.
    pub negative_offsets: bool,
    /// Whether a day on a zoned timestamp follows the calendar. If not, it is 24 hours.
    pub calendar_days: bool,
    /// Whether each full 24 hours of an offset count as a day, so that 36 hours are a day and 12
    /// hours.
    pub hours_carry_to_days: bool,
    /// Whether NaN is the least value in `max`, which then gives it only if a frame has no other.
    pub nan_least_in_max: bool,
    /// Whether `/` on two integers gives an integer, cut towards zero. If not, it gives Float64.
    pub integer_division: bool,
    /// Whether each step of an expression gives null in place of NaN, as does a window whose result
    /// another step reads. For the input's own NaNs, see [`Call::nan_as_null`](super::Call::nan_as_null).
    pub computed_nan_as_null: bool,
    /// Whether large inputs are split over the current rayon pool. If not, all work stays on the
    /// calling thread. Results are the same bits either way.
    pub parallel: bool,
    /// Whether to ask Linux for huge pages behind large buffers. They make the first touch of a
    /// result several times cheaper, but a host may have its own policy.
    pub huge_pages: bool,
    /// The rows that a kernel handles at a time. Tests shrink it to reach block and task edges.
    pub(crate) block_rows: usize,
    /// For tests: the name of a strategy to use wherever it applies.
    pub(crate) forced_strategy: Option<&'static str>,
    /// For tests: the name of an arrangement to use wherever it applies.
    pub(crate) forced_arrangement: Option<&'static str>,
    /// A memory budget lowers this, because each thread needs scratch.
    pub(crate) max_threads: usize,
    /// For tests: use a hash function under which most keys collide.
    pub(crate) weak_hash: bool,
}

impl Options {
    /// The dialect's rules.
    pub fn new(dialect: Dialect) -> Self {
        let standard = Self {
            null_order: NullOrder::Largest,
            float_order: FloatOrder::Sql,
            interval_order: IntervalOrder::Length,
            rank_type: RankType::Int64,
            unsigned_sum: true,
            float32_sum: false,
            decimal_sum: DecimalSum::MaxPrecision,
            decimal_avg: DecimalAvg::Float64,
            decimal_rounding: Rounding::HalfUp,
            integer_overflow: Overflow::Error,
            decimal_overflow: Overflow::Error,
            population_variance: false,
            population_skewness: false,
            population_kurtosis: false,
            fill_extrapolates: true,
            negative_offsets: true,
            calendar_days: true,
            hours_carry_to_days: false,
            nan_least_in_max: false,
            integer_division: false,
            computed_nan_as_null: false,
            parallel: true,
            huge_pages: true,
            block_rows: 1024,
            forced_strategy: None,
            forced_arrangement: None,
            max_threads: usize::MAX,
            weak_hash: false,
        };
        match dialect {
            Dialect::Standard => standard,
            Dialect::Presto => Self {
                null_order: NullOrder::Last,
                unsigned_sum: false,
                float32_sum: true,
                decimal_avg: DecimalAvg::SameType,
                population_skewness: true,
                negative_offsets: false,
                calendar_days: false,
                nan_least_in_max: true,
                integer_division: true,
                ..standard
            },
            Dialect::Spark => Self {
                null_order: NullOrder::Smallest,
                rank_type: RankType::Int32,
                unsigned_sum: false,
                decimal_sum: DecimalSum::TenMoreDigits,
                decimal_avg: DecimalAvg::FourMoreDigits,
                population_skewness: true,
                population_kurtosis: true,
                hours_carry_to_days: true,
                ..standard
            },
            Dialect::Hive => Self {
                null_order: NullOrder::Largest,
                decimal_avg: DecimalAvg::KeepWholeDigits,
                integer_overflow: Overflow::Wrap,
                decimal_overflow: Overflow::Null,
                population_variance: true,
                population_skewness: false,
                population_kurtosis: false,
                negative_offsets: false,
                calendar_days: false,
                hours_carry_to_days: false,
                ..Self::new(Dialect::Spark)
            },
            Dialect::DuckDb => Self { null_order: NullOrder::Last, ..standard },
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Dialect::Standard)
    }
}

/// Where nulls go for an order key that doesn't say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NullOrder {
    /// Last when ascending, first when descending.
    Largest,
    /// First when ascending, last when descending.
    Smallest,
    /// First in both directions.
    First,
    /// Last in both directions.
    Last,
}

impl NullOrder {
    pub(crate) fn nulls_first(self, descending: bool) -> bool {
        match self {
            Self::Largest => descending,
            Self::Smallest => !descending,
            Self::First => true,
            Self::Last => false,
        }
    }
}

/// How floats compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatOrder {
    /// All NaNs are one value, above infinity, and -0.0 equals 0.0.
    Sql,
    /// IEEE 754's total order, as in Arrow's own kernels: floats are equal if their bits are.
    Total,
}

/// How intervals compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IntervalOrder {
    /// By their length, with 30 days a month and 24 hours a day.
    Length,
    /// By months, then days, then the rest, as in Arrow's own kernels.
    Fields,
}

/// The type of the ranking functions that give integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RankType {
    /// Int32. A larger rank is an error.
    Int32,
    /// Int64.
    Int64,
    /// UInt64.
    UInt64,
}

/// The type of a sum of decimal(p, s). The maximum precision is 38, or 76 for Decimal256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DecimalSum {
    /// (38, s).
    MaxPrecision,
    /// (p + 10, s), capped at the maximum precision.
    TenMoreDigits,
}

/// The type of an average of decimal(p, s). The maximum precision is 38, or 76 for Decimal256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DecimalAvg {
    /// Float64.
    Float64,
    /// (p, s).
    SameType,
    /// (p + 4, s + 4), each capped at the maximum precision.
    FourMoreDigits,
    /// Up to four more fractional digits, as many as fit beside the p - s integer digits.
    KeepWholeDigits,
}

/// How a quotient is rounded to the result's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// To the nearest, and halves away from zero.
    HalfUp,
    /// Towards zero.
    Truncate,
}

/// What a result gives when its true value doesn't fit its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// An error of kind [`Overflow`](super::ErrorKind::Overflow).
    Error,
    /// The low bits. A decimal's precision is not checked.
    Wrap,
    /// Null.
    Null,
}
