//! A table, its queries and their options.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use windrow::*;

use super::data_types::is_ordered;
use super::frames::is_range_key;
use super::{Dice, Draft};
use crate::model::{Key, Operand, Query, Table};

/// A table, and up to three windows that fit it, but for a rare bad offset.
#[derive(Clone)]
pub struct Case {
    pub(crate) table: Table,
    pub(crate) queries: Vec<Query>,
    pub(crate) options: Options,
    /// Whether the first query's order is also that of the others.
    pub(crate) has_one_order: bool,
    /// Decides how arrays are laid out and batches are cut.
    pub(crate) seed: u64,
}

/// How large a case's table and blocks are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// Up to 40 rows, mostly in blocks of 1 to 8.
    Small,
    /// Up to 600 rows, in blocks of 4 to 64.
    Medium,
    /// Thousands of rows, mostly in blocks of the default size.
    Large,
}

impl Case {
    /// A case of this size.
    pub fn generate(input: &mut Unstructured, size: Size) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let (rows, block_rows) = match size {
            Size::Small => (dice.up_to(40), dice.pick(&[1, 2, 3, 4, 5, 8, 0])),
            Size::Medium => (41 + dice.up_to(559), dice.pick(&[16, 64, 16, 64, 4, 7, 0])),
            Size::Large => (2000 + dice.up_to(4000), dice.pick(&[0, 0, 0, 64, 16])),
        };
        let options = match (dice.options(), block_rows) {
            (options, 0) => options,
            (options, rows) => testing::with_block_rows(options, rows),
        };
        let seed = dice.bits();
        let has_interval_lengths = options.interval_order == IntervalOrder::Length;
        let table = Table { rows, columns: Vec::new() };
        let mut draft = Draft { dice, size, table, has_interval_lengths };
        let (queries, has_one_order) = draft.queries(&options);
        Ok(Self { table: draft.table, queries, options, has_one_order, seed })
    }

    /// The same case, with this strategy taken wherever it can run.
    #[must_use]
    pub fn forcing(self, strategy: &str) -> Self {
        Self { options: testing::with_strategy(self.options, strategy), ..self }
    }

    /// The same case, with its rows arranged in this way wherever they can be.
    #[must_use]
    pub fn arranged(self, arrangement: &str) -> Self {
        Self { options: testing::with_arrangement(self.options, arrangement), ..self }
    }

    pub(crate) fn windows(&self) -> Vec<Window> {
        let window = |(index, query): (usize, &Query)| {
            query.call().over(query.over()).alias(format!("w{index}"))
        };
        self.queries.iter().enumerate().map(window).collect()
    }
}

impl<'a> Arbitrary<'a> for Case {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        match Dice(input).up_to(19) {
            19 => Self::common_shape(input),
            18 => Self::generate(input, Size::Medium),
            _ => Self::generate(input, Size::Small),
        }
    }
}

impl Draft<'_, '_> {
    fn queries(&mut self, options: &Options) -> (Vec<Query>, bool) {
        let first = self.keys();
        let mut has_one_order = true;
        let mut is_sorted = self.dice.percent(15);
        let mut queries: Vec<Query> = Vec::new();
        for _ in 0..=self.dice.pick(&[0, 0, 0, 1, 2]) {
            let (mut partition_by, mut order_by) = first.clone();
            match self.dice.up_to(5) {
                _ if queries.is_empty() => {}
                4 => {
                    // Fewer keys make more ties, and those follow the order of the input.
                    is_sorted = true;
                    order_by.truncate(self.dice.up_to(1));
                    if order_by.is_empty() {
                        partition_by.truncate(self.dice.up_to(2));
                    }
                }
                5 => ((partition_by, order_by), has_one_order) = (self.keys(), false),
                _ => {}
            }
            let frame = match queries.last() {
                Some(last) if last.order_by == order_by && self.dice.percent(30) => {
                    last.frame.clone()
                }
                _ => (!self.dice.percent(10)).then(|| self.frame(&order_by)),
            };
            let call = self.call(&order_by);
            let mut query = Query { partition_by, order_by, frame, ..call };
            self.frame_ends(&mut query);
            queries.push(query);
        }
        if is_sorted {
            let rows = self.table.sorted_rows(&queries[0].keys(), options);
            self.table.columns.iter_mut().for_each(|column| column.values = column.pick(&rows));
        }
        (queries, has_one_order)
    }

    fn keys(&mut self) -> (Vec<Key>, Vec<Key>) {
        let partition_by = (0..self.dice.pick(&[0, 0, 1, 1, 1, 2])).map(|_| self.partition_key());
        let partition_by = partition_by.collect();
        let mut order_by = match self.dice.up_to(9) {
            0..=3 => {
                let number = self.dice.number_type();
                vec![self.order_key(number, is_range_key)]
            }
            4 | 5 => {
                let is_interval = self.dice.percent(15);
                let time =
                    if is_interval { self.dice.interval_type() } else { self.dice.temporal_type() };
                vec![self.order_key(time, |_| false)]
            }
            choice => (0..choice - 6)
                .map(|_| {
                    let data_type = self.dice.ordered_type();
                    self.order_key(data_type, is_ordered)
                })
                .collect(),
        };
        // A key of numbers or times, for RANGE offsets, with another that breaks its ties.
        if order_by.len() == 1 && self.dice.percent(15) {
            let data_type = self.dice.ordered_type();
            order_by.push(self.order_key(data_type, is_ordered));
        }
        (partition_by, order_by)
    }
}

impl Dice<'_, '_> {
    pub fn options(&mut self) -> Options {
        use {DecimalAvg::*, Dialect::*, NullOrder::*};
        let mut options = Options::new(self.pick(&[Standard, Presto, Spark, Hive, DuckDb]));
        if self.percent(50) {
            let overflows = [Overflow::Error, Overflow::Wrap, Overflow::Null];
            options.null_order = self.pick(&[Largest, Smallest, First, Last]);
            options.float_order = self.pick(&[FloatOrder::Sql, FloatOrder::Total]);
            options.interval_order = self.pick(&[IntervalOrder::Length, IntervalOrder::Fields]);
            options.rank_type = self.pick(&[RankType::Int64, RankType::Int32, RankType::UInt64]);
            options.decimal_sum = self.pick(&[DecimalSum::MaxPrecision, DecimalSum::TenMoreDigits]);
            options.decimal_avg = self.pick(&[Float64, SameType, FourMoreDigits, KeepWholeDigits]);
            options.decimal_rounding = self.pick(&[Rounding::HalfUp, Rounding::Truncate]);
            options.integer_overflow = self.pick(&overflows);
            options.decimal_overflow = self.pick(&overflows);
            options.unsigned_sum = self.percent(50);
            options.float32_sum = self.percent(50);
            options.population_variance = self.percent(50);
            options.population_skewness = self.percent(50);
            options.population_kurtosis = self.percent(50);
            options.fill_extrapolates = self.percent(50);
            options.negative_offsets = self.percent(80);
            options.calendar_days = self.percent(70);
            options.hours_carry_to_days = self.percent(30);
            options.nan_least_in_max = self.percent(30);
        }
        options.parallel = self.percent(50);
        self.sometimes_forcing(options)
    }

    /// These options, at times with a strategy that is taken wherever it can run.
    pub fn sometimes_forcing(&mut self, options: Options) -> Options {
        if !self.percent(20) {
            return options;
        }
        testing::with_strategy(options, self.pick(&Vec::from_iter(testing::strategies())))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, query) in self.queries.iter().enumerate() {
            write!(f, "w{index}: {} {}", query.call(), query.over())?;
            query.returning.iter().try_for_each(|it| write!(f, " returning {it}"))?;
            for operand in query.args.iter().chain(query.frame_or_default().offsets()) {
                if let Operand::Literal(value, data_type) = operand {
                    write!(f, "; {value:?} is {data_type}")?;
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "{:?}\n{} rows", self.options, self.table.rows)?;
        for (index, column) in self.table.columns.iter().enumerate() {
            let shown = &column.values[..self.table.rows.min(40)];
            writeln!(f, "{} {}: {shown:?}", Table::column_name(index), column.stored_as)?;
        }
        Ok(())
    }
}
