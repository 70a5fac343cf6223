//! Turns syntax into the spec, by finding its names in a schema.

use std::collections::BTreeMap;

use arrow_schema::Schema;

use super::call::WindowCall;
use super::error::{ParseError, Result, excerpt};
use super::literal::Term;
use super::names::{Name, Names};
use super::over::{Edge, NamedWindows, OverClause};
use crate::spec::{Arg, Bound, Call, Column, Frame, Function, Over, SortKey, Window};

/// What windows do with a column, from the least demanding use to the most. A reader of untyped
/// text, such as CSV, can tell from it which columns may stay text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Usage {
    /// Its values are copied, counted or tested for equality.
    Value,
    /// Its values are put in order.
    Order,
    /// Its values are computed with, so text won't do.
    Computation,
}

impl Usage {
    fn of_argument(function: Function, position: usize) -> Self {
        use Function::*;
        match (function, position) {
            (Min | Max | Mode | QuantileDisc, 0) | (MinBy | MaxBy, 1) => Self::Order,
            (Lag | Lead | FirstValue | LastValue | NthValue | MinBy | MaxBy, 0)
            | (Lag | Lead, 2)
            | (Count | ArrayAgg | CollectList, _) => Self::Value,
            _ => Self::Computation,
        }
    }
}

pub(super) struct Binder<'a> {
    text: &'a str,
    schema: &'a Schema,
    columns: Names,
    /// The most demanding use of each column so far.
    pub usage: BTreeMap<usize, Usage>,
}

impl<'a> Binder<'a> {
    pub fn new(text: &'a str, schema: &'a Schema) -> Self {
        let mut columns = Names::default();
        for (position, field) in schema.fields().iter().enumerate() {
            columns.insert(field.name(), position);
        }
        Self { text, schema, columns, usage: BTreeMap::new() }
    }

    /// Checks the columns of named windows. They count as used only once a call names them.
    pub fn check(&mut self, named: &NamedWindows) -> Result<()> {
        let before = self.usage.clone();
        named.definitions.iter().try_for_each(|over| self.over(over).map(drop))?;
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
        Err(ParseError::new(self.text, &name.span, cause))
    }

    pub fn window(&mut self, syntax: &WindowCall) -> Result<Window> {
        let mut call = Call::new(syntax.function);
        for (position, arg) in syntax.args.iter().enumerate() {
            call = call.arg(self.arg(arg, Usage::of_argument(syntax.function, position))?);
        }
        if let Some(name) = &syntax.filter {
            call = call.filter(self.column(name, Usage::Computation)?);
        }
        call.distinct = syntax.distinct;
        call.ignore_nulls = syntax.ignore_nulls == Some(true);
        call.from_last = syntax.from_last == Some(true);
        Ok(call.over(self.over(&syntax.over)?))
    }

    fn over(&mut self, syntax: &OverClause) -> Result<Over> {
        let mut over = Over::new();
        for name in syntax.partition_by.iter() {
            over = over.partition_by(self.column(name, Usage::Value)?);
        }
        let is_measured = syntax.frame.as_ref().is_some_and(|frame| frame.measures_key());
        let usage = if is_measured { Usage::Computation } else { Usage::Order };
        for key in syntax.order_by.iter() {
            let (descending, nulls_first) = (key.descending, key.nulls_first);
            let column = self.column(&key.column, usage)?;
            over = over.order_by(SortKey { column, descending, nulls_first });
        }
        if let Some(frame) = &syntax.frame {
            let (start, end) = (self.bound(&frame.start)?, self.bound(&frame.end)?);
            over = over.frame(Frame::new(frame.unit, start, end).exclude(frame.exclude));
        }
        Ok(over)
    }

    fn bound(&mut self, edge: &Edge) -> Result<Bound> {
        let mut offset = |term| self.arg(term, Usage::Computation);
        Ok(match edge {
            Edge::Preceding(None) => Bound::UnboundedPreceding,
            Edge::Preceding(Some(term)) => Bound::Preceding(offset(term)?),
            Edge::CurrentRow => Bound::CurrentRow,
            Edge::Following(Some(term)) => Bound::Following(offset(term)?),
            Edge::Following(None) => Bound::UnboundedFollowing,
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
        Ok(self.schema.field(position).name().as_str().into())
    }
}
