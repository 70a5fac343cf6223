//! The binder: turns parsed syntax into a `Window` by resolving its names against a schema.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_schema::Schema;

use super::call::WindowCall;
use super::error::{ParseError, Result, excerpt};
use super::literal::Term;
use super::names::{Name, Names};
use super::over::{BoundClause, KeyClause, NamedWindows, OverClause, WindowKey};
use crate::spec::catalog::{Family, RunCount};
use crate::spec::signature::Param;
use crate::spec::{Arg, Bound, Column, Frame, FrameUnit, Function, Over, SortKey, Window};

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

impl Usage {
    fn of_argument(function: Function, position: usize) -> Self {
        match function.signature().params.get(position) {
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

/// Maps a column's position and usage to the name under which windows read it.
pub(super) type Namer<'a> = &'a mut dyn FnMut(usize, Usage) -> String;

pub(super) struct Binder<'a> {
    text: &'a str,
    schema: &'a Schema,
    columns: Names,
    /// The most demanding use of each column so far.
    pub usage: BTreeMap<usize, Usage>,
    /// Without it, windows read columns by their names in the schema.
    pub namer: Option<Namer<'a>>,
}

impl<'a> Binder<'a> {
    pub fn new(text: &'a str, schema: &'a Schema) -> Self {
        let mut columns = Names::default();
        for (position, field) in schema.fields().iter().enumerate() {
            columns.insert(field.name(), position);
        }
        Self { text, schema, columns, usage: BTreeMap::new(), namer: None }
    }

    /// Checks the columns of named windows. They count as used only once a call names them.
    pub fn check(&mut self, named: &NamedWindows) -> Result<()> {
        let before = self.usage.clone();
        let namer = self.namer.take();
        named.definitions.iter().try_for_each(|over| self.over(over, false).map(drop))?;
        self.namer = namer;
        self.usage = before;
        Ok(())
    }

    pub fn position(&self, name: &Name) -> Result<usize> {
        let name_at = |position| format!("\"{}\"", self.schema.field(position).name());
        let shown = || excerpt(&name.text);
        let cause = match self.columns.find(name) {
            &[position] => return Ok(position),
            [] => {
                let names: Vec<_> = (0..self.schema.fields().len()).map(name_at).collect();
                format!("no column `{}`; the input has: {}", shown(), names.join(", "))
            }
            several => {
                let names: Vec<_> = several.iter().copied().map(name_at).collect();
                format!("the column `{}` is ambiguous; it matches: {}", shown(), names.join(", "))
            }
        };
        Err(self.error(&name.span, cause))
    }

    pub fn error(&self, span: &Range<usize>, cause: impl Into<String>) -> ParseError {
        ParseError::new(self.text, span, cause)
    }

    pub fn window(&mut self, syntax: &WindowCall) -> Result<Window> {
        let mut call = syntax.settings.clone();
        for (position, arg) in syntax.args.iter().enumerate() {
            call = call.arg(self.arg(arg, Usage::of_argument(syntax.function, position))?);
        }
        let family = syntax.function.signature().kernel;
        let key_usage = if family == Family::Fill { Usage::Computation } else { Usage::Order };
        for key in &syntax.order_by {
            call = call.order_by(sort_key(self.column(&key.column, key_usage)?, key));
        }
        let measures_key = call.half_life.is_some()
            || (family == Family::Fill && syntax.order_by.is_empty())
            || matches!(family, Family::TimeWeightedAvg | Family::Run(RunCount::Sessions));
        if let Some(name) = &syntax.filter {
            call = call.filter(self.column(name, Usage::Computation)?);
        }
        call.distinct = syntax.distinct;
        call.ignore_nulls = syntax.ignore_nulls == Some(true);
        call.from_last = syntax.from_last == Some(true);
        Ok(call.over(self.over(&syntax.over, measures_key)?))
    }

    fn over(&mut self, syntax: &OverClause, call_measures_key: bool) -> Result<Over> {
        let mut over = Over::new();
        for key in syntax.partition_by.iter() {
            over.partition_by.extend(self.key(key, Usage::Value)?);
        }
        let is_measured =
            call_measures_key || syntax.frame.as_ref().is_some_and(|frame| frame.measures_key());
        let usage = if is_measured { Usage::Computation } else { Usage::Order };
        for key in syntax.order_by.iter() {
            over.order_by.extend(self.key(&key.column, usage)?.map(|column| sort_key(column, key)));
        }
        if let Some(frame) = &syntax.frame {
            // Under constant keys, a partition is one peer group.
            let has_only_constants = over.order_by.is_empty() && !syntax.order_by.is_empty();
            let (unit, start, end) = if has_only_constants && frame.spans_peers() {
                (FrameUnit::Range, Bound::UnboundedPreceding, Bound::UnboundedFollowing)
            } else {
                (frame.unit, self.bound(&frame.start)?, self.bound(&frame.end)?)
            };
            over = over.frame(Frame {
                unit,
                start,
                end,
                exclude: frame.exclude,
                open_start: frame.open_start,
                open_end: frame.open_end,
                end_at_row: frame.end_at_row,
            });
        }
        Ok(over)
    }

    /// `None` for a constant key, which affects neither partitioning nor order.
    fn key(&mut self, key: &WindowKey, usage: Usage) -> Result<Option<Column>> {
        match key {
            WindowKey::Column(name) => self.column(name, usage).map(Some),
            WindowKey::Constant(Some(name)) if !self.columns.find(name).is_empty() => {
                let cause = "this is a string, and so a constant; the column takes double quotes";
                Err(self.error(&name.span, cause))
            }
            WindowKey::Constant(_) => Ok(None),
        }
    }

    fn bound(&mut self, edge: &BoundClause) -> Result<Bound> {
        let mut offset = |term| self.arg(term, Usage::Computation);
        Ok(match edge {
            BoundClause::Preceding(None) => Bound::UnboundedPreceding,
            BoundClause::Preceding(Some(term)) => Bound::Preceding(offset(term)?),
            BoundClause::CurrentRow => Bound::CurrentRow,
            BoundClause::Following(Some(term)) => Bound::Following(offset(term)?),
            BoundClause::Following(None) => Bound::UnboundedFollowing,
        })
    }

    fn arg(&mut self, term: &Term, usage: Usage) -> Result<Arg> {
        Ok(match term {
            Term::Column(name) => Arg::Column(self.column(name, usage)?),
            Term::Literal(value) => Arg::Literal(value.clone()),
        })
    }

    fn column(&mut self, name: &Name, usage: Usage) -> Result<Column> {
        let position = self.position(name)?;
        let most = self.usage.entry(position).or_insert(usage);
        *most = usage.max(*most);
        Ok(match &mut self.namer {
            Some(namer) => namer(position, usage).as_str().into(),
            None => self.schema.field(position).name().as_str().into(),
        })
    }
}

fn sort_key<C>(column: Column, key: &KeyClause<C>) -> SortKey {
    SortKey { column, descending: key.descending, nulls_first: key.nulls_first }
}
