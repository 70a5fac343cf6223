//! Cases of expressions and nested windows. Each step adds a node that reads earlier ones.

mod builder;
mod edges;
mod kinds;
mod misuse;
mod operands;
mod operations;
mod windows;

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use arrow_schema::DataType;
use windrow::{Function, IntervalOrder, Op, Options, testing};

use super::{Dice, Draft, Size};
use crate::model::{Column, Expressions, SqlWriter, Table, Term, Value};
use builder::Builder;
use kinds::Kind;
pub use misuse::ExpressionMisuse;

const MAX_WINDOW_DEPTH: usize = 3;
/// The values of a longer table come from a seed, since they would use up the input.
const MAX_SMALL_ROWS: usize = 24;
/// The first node and the first input column, which tells the rows apart in a stream's output.
pub(crate) const ROW_NUMBERS: usize = 0;

/// A table, and well-typed expressions over it.
#[derive(Clone)]
pub struct ExpressionCase {
    pub(crate) expressions: Expressions,
    /// The nodes that are asked for.
    pub(crate) results: Vec<usize>,
    /// Present if the case is a statement of SQL.
    pub(crate) clauses: Option<Clauses>,
    pub(crate) options: Options,
    /// Decides how arrays are laid out and batches are cut.
    pub(crate) seed: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Clauses {
    pub filter: Option<usize>,
    pub qualify: Option<usize>,
    pub limit: Option<usize>,
}

impl ExpressionCase {
    /// Expressions for `Plan::from_exprs`.
    pub fn for_plan(input: &mut Unstructured) -> arbitrary::Result<Self> {
        Ok(Self::generate(Dice(input), false))
    }

    /// A statement, which may have WHERE, QUALIFY and LIMIT.
    pub fn for_sql(input: &mut Unstructured) -> arbitrary::Result<Self> {
        Ok(Self::generate(Dice(input), true))
    }

    /// One operator, the comparisons and a cast, on every pair of the edge values of two types.
    pub fn at_the_edges(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut builder = Builder::with_row_numbers(Dice(input), edges::EDGE_ROWS, false);
        builder.edges();
        let nodes = &builder.expressions.nodes;
        let is_computed = |node: &usize| !nodes[*node].term.operands().is_empty();
        let results =
            [ROW_NUMBERS].into_iter().chain((0..nodes.len()).filter(is_computed)).collect();
        Ok(builder.finish(results, None))
    }

    fn generate(mut dice: Dice, is_for_sql: bool) -> Self {
        let rows = if dice.percent(10) { 41 + dice.up_to(110) } else { dice.up_to(MAX_SMALL_ROWS) };
        let mut builder = Builder::with_row_numbers(dice, rows, is_for_sql);
        let window_percent = builder.draft.dice.pick(&[25, 0, 25, 50]);
        for _ in 0..=builder.draft.dice.up_to(9) {
            builder.step(window_percent);
        }
        let clauses = is_for_sql.then(|| builder.clauses());
        let results = builder.results();
        builder.finish(results, clauses)
    }

    /// The operators that its results need.
    pub fn operators(&self) -> Vec<Op> {
        let nodes = self.expressions.reachable(&self.results).into_iter();
        let op = |node: usize| match self.expressions.nodes[node].term {
            Term::Apply(op, _) => Some(op),
            Term::Input(_) | Term::Literal(_) | Term::Cast(_) | Term::Window(_) => None,
        };
        nodes.filter_map(op).collect()
    }

    /// How deep the windows in its results nest.
    pub fn window_depth(&self) -> usize {
        self.results.iter().map(|&node| self.expressions.window_depth(node)).max().unwrap_or(0)
    }

    /// The statement that selects these nodes. In half the cases, it refers to earlier items by name.
    pub(crate) fn statement(&self, results: &[usize], clauses: Clauses) -> String {
        let uses_names = self.seed.is_multiple_of(2);
        let text = |node, items: usize| {
            let named = if uses_names { &results[..items] } else { &[] };
            SqlWriter { expressions: &self.expressions, named }.text(node)
        };
        let items = (0..results.len()).map(|at| format!("{} AS r{at}", text(results[at], at)));
        let mut statement = format!("SELECT {} FROM 'in'", Vec::from_iter(items).join(", "));
        statement.extend(clauses.filter.map(|it| format!(" WHERE {}", text(it, results.len()))));
        statement.extend(clauses.qualify.map(|it| format!(" QUALIFY {}", text(it, results.len()))));
        statement.extend(clauses.limit.map(|rows| format!(" LIMIT {rows}")));
        statement
    }
}

impl<'a> Arbitrary<'a> for ExpressionCase {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        match Dice(input).up_to(9) {
            0..=5 => Self::for_plan(input),
            6..=8 => Self::for_sql(input),
            _ => Self::at_the_edges(input),
        }
    }
}

impl<'a, 'b> Builder<'a, 'b> {
    /// Draws the options, and adds the first node.
    fn with_row_numbers(mut dice: Dice<'a, 'b>, rows: usize, is_for_sql: bool) -> Self {
        let mut options = match dice.pick(&[1, 1, 2, 3, 8, 0]) {
            0 => dice.options(),
            block_rows => testing::with_block_rows(dice.options(), block_rows),
        };
        options.integer_division ^= dice.percent(15);
        options.computed_nan_as_null = dice.percent(25);
        let size = if rows <= MAX_SMALL_ROWS { Size::Small } else { Size::Medium };
        let has_interval_lengths = options.interval_order == IntervalOrder::Length;
        let table = Table { rows, columns: Vec::new() };
        let draft = Draft { dice, size, table, has_interval_lengths };
        let mut builder = Self::new(draft, options, is_for_sql);
        builder.input(Column::plain(DataType::Int64, (0..rows).map(Value::int).collect()));
        builder
    }

    fn finish(mut self, results: Vec<usize>, clauses: Option<Clauses>) -> ExpressionCase {
        let seed = self.draft.dice.bits();
        ExpressionCase {
            expressions: self.expressions,
            results,
            clauses,
            options: self.options,
            seed,
        }
    }

    fn step(&mut self, window_percent: usize) {
        let dice = &mut self.draft.dice;
        let node = if dice.percent(window_percent) {
            self.any_window()
        } else if dice.percent(15) {
            self.cast()
        } else {
            // These have the most rules behind them.
            let more = [Op::Add, Op::Subtract, Op::Multiply, Op::Remainder, Op::Case].repeat(2);
            let op = dice.pick(&Vec::from_iter(Op::all().chain(more)));
            self.operation(op)
        };
        if let Some(failing) = node.filter(|&node| self.answers[node].has_failure())
            && self.draft.dice.percent(60)
        {
            self.guard(failing);
        }
    }

    /// Every computed node that no other reads, and some others. There is at least one.
    fn results(&mut self) -> Vec<usize> {
        let nodes = &self.expressions.nodes;
        let read = Vec::from_iter(nodes.iter().flat_map(|node| node.term.operands()));
        let mut results = Vec::from_iter((0..nodes.len()).filter(|node| match nodes[*node].term {
            Term::Input(_) | Term::Literal(_) => self.draft.dice.percent(3),
            Term::Apply(..) | Term::Cast(_) | Term::Window(_) => {
                !read.contains(node) || self.draft.dice.percent(30)
            }
        }));
        results.extend(results.is_empty().then_some(ROW_NUMBERS));
        results
    }

    fn clauses(&mut self) -> Clauses {
        self.max_window_depth = 0;
        let filter = self.draft.dice.percent(50).then(|| self.condition()).flatten();
        self.max_window_depth = MAX_WINDOW_DEPTH;
        let qualify = match self.draft.dice.up_to(4) {
            0 => None,
            1 => self.condition(),
            _ => self.rank_filter(),
        };
        let rows = self.draft.table.rows;
        let limit = self.draft.dice.percent(30).then(|| self.draft.dice.up_to(rows));
        Clauses { filter, qualify, limit }
    }

    fn condition(&mut self) -> Option<usize> {
        match self.draft.dice.pick(&[None, Some(Op::LessOrEqual), Some(Op::NotEqual)]) {
            None => Some(self.operand(Kind::Flag)),
            Some(op) => self.operation(op),
        }
    }

    /// Tests of one rank against literals, at times with another test.
    fn rank_filter(&mut self) -> Option<usize> {
        let ranks = [Function::RowNumber, Function::Rank, Function::DenseRank];
        let function = self.draft.dice.pick(&ranks);
        let rank = self.window(function)?;
        // A later level needs the rows that the filter drops.
        if self.draft.dice.percent(30) {
            self.window_around(rank);
        }
        let mut tests = Vec::new();
        for _ in 0..self.draft.dice.pick(&[1, 1, 2]) {
            let bound = self.draft.dice.pick(&[2, 1, 1, 3, 5, 0, -1]);
            let mut operands = [rank, self.integer(bound)];
            operands.rotate_left(usize::from(self.draft.dice.percent(25)));
            let ops = [Op::LessOrEqual, Op::Less, Op::Equal, Op::Greater, Op::GreaterOrEqual];
            let op = self.draft.dice.pick(&ops);
            tests.push(self.apply(op, &operands)?);
        }
        if self.draft.dice.percent(40) {
            let position = self.draft.dice.up_to(tests.len());
            tests.insert(position, self.condition()?);
        }
        if tests.len() == 1 { Some(tests[0]) } else { self.apply(Op::And, &tests) }
    }
}

impl fmt::Debug for ExpressionCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Expressions { inputs, nodes } = &self.expressions;
        for (position, expr) in self.expressions.to_exprs().iter().enumerate() {
            writeln!(f, "node {position}: {expr} is {}", nodes[position].data_type)?;
        }
        if let Some(clauses) = self.clauses {
            writeln!(f, "{}", self.statement(&self.results, clauses))?;
        }
        writeln!(f, "results {:?}\n{:?}\n{} rows", self.results, self.options, inputs.rows)?;
        for (position, column) in inputs.columns.iter().enumerate() {
            let shown = &column.values[..inputs.rows.min(40)];
            writeln!(f, "{} {}: {shown:?}", Table::column_name(position), column.stored_as)?;
        }
        Ok(())
    }
}
