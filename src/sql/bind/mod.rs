//! The binder: turns parsed syntax into expressions by resolving its names against a schema.

mod windows;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Date32Type;
use arrow_cast::parse::Parser;
use arrow_schema::Schema;

use crate::spec::{Arg, Expr, MAX_EXPR_DEPTH, Op, SourceLocation, is_text};
use crate::sql::error::{ParseError, Result, excerpt};
use crate::sql::names::{Name, Names};
use crate::sql::over::NamedWindows;
use crate::sql::term::{Term, TermKind};
use crate::sql::tokens::MAX_NESTING;
use crate::sql::usage::{ColumnUse, Usage};

/// An item or a named window is bound again for each kind of use, so this bounds the work.
const MAX_BOUND_TERMS: usize = 1_000_000;

/// Gives what one use of a column reads, unless that is the column itself.
pub(super) type Casts<'a> = &'a mut dyn FnMut(&ColumnUse) -> Option<Expr>;

/// A table that a window may be over. One without a name takes all windows that name none.
pub(super) struct Table<'a> {
    name: Option<&'a str>,
    schema: &'a Schema,
    columns: Names,
}

impl<'a> Table<'a> {
    pub fn new(name: Option<&'a str>, schema: &'a Schema) -> Self {
        let mut columns = Names::default();
        for (position, field) in schema.fields().iter().enumerate() {
            columns.insert(field.name(), position);
        }
        Self { name, schema, columns }
    }
}

pub(super) struct Binder<'a> {
    text: &'a Arc<str>,
    pub schema: &'a Schema,
    named: &'a NamedWindows,
    casts: Option<Casts<'a>>,
    /// The statement's source, and then those of its window joins.
    tables: Vec<Table<'a>>,
    /// The position of the one in which names are looked up now.
    table: usize,
    /// Whether a key of a window join is being looked up in the statement's source.
    is_in_left_key: bool,
    /// The names of the items so far, by their positions in `items`.
    aliases: Names,
    /// Each with its [`demand`](Self::demand).
    items: Vec<(Term, Usage)>,
    pub uses: BTreeSet<ColumnUse>,
    /// By a term's address and use. Without it, each reference to an item or a named window would copy it.
    bound: HashMap<(usize, ColumnUse), Expr>,
    /// The numbers of [`ColumnUse::meeting`], by their terms' addresses.
    meetings: HashMap<usize, usize>,
    /// The terms that are being bound, and how many of those are windows.
    depth: usize,
    window_depth: usize,
    /// Whether a name that is both a column's and an item's is refused. If not, it means the column.
    pub refuses_shadowed_items: bool,
}

impl<'a> Binder<'a> {
    pub fn new(
        text: &'a Arc<str>,
        schema: &'a Schema,
        named: &'a NamedWindows,
        casts: Option<Casts<'a>>,
    ) -> Self {
        Self {
            text,
            schema,
            named,
            casts,
            tables: vec![Table::new(None, schema)],
            table: 0,
            is_in_left_key: false,
            aliases: Names::default(),
            items: Vec::new(),
            uses: BTreeSet::new(),
            bound: HashMap::new(),
            meetings: HashMap::new(),
            depth: 0,
            window_depth: 0,
            refuses_shadowed_items: false,
        }
    }

    pub fn joining(mut self, tables: impl IntoIterator<Item = Table<'a>>) -> Self {
        self.tables.extend(tables);
        self
    }

    /// Gives the uses, and checks the named windows. Those count as used only once a call names them.
    pub fn finish(mut self) -> Result<Vec<ColumnUse>> {
        let uses = Vec::from_iter(std::mem::take(&mut self.uses));
        self.casts = None;
        self.refuses_shadowed_items = false;
        for over in &self.named.definitions {
            // One that builds on it, or a window that it is nested in, decides which table it is over.
            let tables = if over.table.is_some() { 0..1 } else { 0..self.tables.len() };
            let outcomes = tables.map(|table| {
                let bind = |binder: &mut Self| binder.over_its_table(over, false, |_| Ok(()));
                self.in_table(table, bind).map(drop)
            });
            outcomes
                .reduce(|first, next| first.or_else(|error| next.map_err(|_| error)))
                .transpose()?;
        }
        Ok(uses)
    }

    /// Lets later items and the clauses refer to an item by its name.
    pub fn add_item(&mut self, name: &str, term: &Term) {
        let demand = self.demand(term);
        self.aliases.insert(name, self.items.len());
        self.items.push((term.clone(), demand));
    }

    pub fn position(&self, name: &Name) -> Result<usize> {
        let Table { schema, columns, name: table } = &self.tables[self.table];
        let name_at = |position| format!("\"{}\"", schema.field(position).name());
        let shown = || excerpt(&name.text);
        let cause = match columns.find(name) {
            &[position] => return Ok(position),
            [] => {
                let names: Vec<_> = (0..schema.fields().len()).map(name_at).collect();
                let table = match table {
                    Some(name) => format!("the table `{}`", excerpt(name)),
                    None if self.table > 0 => "the right table".to_owned(),
                    None => "the input".to_owned(),
                };
                format!("no column `{}`; {table} has: {}", shown(), names.join(", "))
            }
            several => {
                let names: Vec<_> = several.iter().copied().map(name_at).collect();
                format!("the column `{}` is ambiguous; it matches: {}", shown(), names.join(", "))
            }
        };
        Err(self.error(&name.span, cause))
    }

    /// The item that a name refers to, unless it means a column.
    pub fn item(&self, name: &Name) -> Result<Option<&(Term, Usage)>> {
        match (self.aliases.find(name), self.tables[0].columns.find(name)) {
            // Items belong to the statement's own rows.
            _ if self.table > 0 => Ok(None),
            ([], _) => Ok(None),
            (&[item], []) => Ok(Some(&self.items[item])),
            (_, [_, ..]) if !self.refuses_shadowed_items => Ok(None),
            _ => {
                let cause = "several results or columns have this name; give the result another";
                Err(self.error(&name.span, format!("`{}`: {cause}", excerpt(&name.text))))
            }
        }
    }

    pub fn error(&self, span: &Range<usize>, cause: impl Into<String>) -> ParseError {
        ParseError::new(self.text, span, cause)
    }

    /// `used` says what is done with the term's value.
    pub fn term(&mut self, term: &Term, used: ColumnUse) -> Result<Expr> {
        let used = if passes_values_on(term) { used } else { ColumnUse::COMPUTED };
        let used = ColumnUse { table: self.table, ..used };
        if let Some(expr) = self.bound.get(&(term.address(), used)) {
            return Ok(expr.clone());
        }
        self.check_limits(term)?;
        self.depth += 1;
        let mut expr = match term.kind() {
            TermKind::Column(name) => self.name(name, used),
            TermKind::Literal(value) => Ok(Arg::Literal(value.clone()).into()),
            TermKind::Window(call) => self.window(call, used),
            TermKind::Apply(op, operands) => self.operation(term, *op, operands, used),
            TermKind::Cast(value, to) => {
                let usage = if is_text(to) { Usage::Value } else { Usage::Computation };
                self.term(value, ColumnUse::operand(usage)).map(|value| value.cast(to.clone()))
            }
        }?;
        self.depth -= 1;
        if expr.is_too_deep() {
            return Err(self.error(&term.span, Expr::too_deep().to_string()));
        }
        expr.location.get_or_insert_with(|| {
            Arc::new(SourceLocation { text: self.text.clone(), span: term.span.clone() })
        });
        self.bound.insert((term.address(), used), expr.clone());
        Ok(expr)
    }

    /// Items and named windows that refer to one another go further than their own text does.
    fn check_limits(&self, term: &Term) -> Result<()> {
        let cause = if self.depth == MAX_EXPR_DEPTH {
            Expr::too_deep().to_string()
        } else if self.window_depth > MAX_NESTING {
            format!("windows nest past the limit of {MAX_NESTING}")
        } else if self.bound.len() >= MAX_BOUND_TERMS {
            format!("the statement is past its limit of {MAX_BOUND_TERMS} subexpressions")
        } else {
            return Ok(());
        };
        Err(self.error(&term.span, cause))
    }

    fn name(&mut self, name: &Name, used: ColumnUse) -> Result<Expr> {
        if let Some((item, _)) = self.item(name)?.cloned() {
            return self.with_columns_first(|binder| binder.term(&item, used));
        }
        let used = ColumnUse { column: self.position(name)?, ..used };
        self.uses.insert(used);
        let cast = self.casts.as_mut().and_then(|casts| casts(&used));
        Ok(cast.unwrap_or_else(|| {
            self.tables[used.table].schema.field(used.column).name().as_str().into()
        }))
    }

    fn with_columns_first<T>(&mut self, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.refuses_shadowed_items, false);
        let bound = bind(self);
        self.refuses_shadowed_items = outer;
        bound
    }

    fn in_table<T>(&mut self, table: usize, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.table, table);
        let bound = bind(self);
        self.table = outer;
        bound
    }

    /// The number of the place where a term brings values together.
    fn meeting(&mut self, term: &Term) -> usize {
        let count = self.meetings.len();
        *self.meetings.entry(term.address()).or_insert(count)
    }

    fn operation(
        &mut self,
        term: &Term,
        op: Op,
        operands: &[Term],
        used: ColumnUse,
    ) -> Result<Expr> {
        let meeting = used.meeting.or(Some(self.meeting(term)));
        // Values that meet must be read alike, so each counts as the most demanding of them.
        let alike = |least: Usage| {
            let usage =
                values_of(op, operands).map(|value| self.demand(value)).fold(least, Usage::max);
            ColumnUse { meeting, ..ColumnUse::operand(usage) }
        };
        let operand_use = match op {
            Op::Equal | Op::NotEqual | Op::In => {
                ColumnUse { is_equated: true, ..alike(Usage::Value) }
            }
            Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual => alike(Usage::Order),
            Op::Case | Op::Coalesce | Op::NullIf => {
                ColumnUse { is_equated: used.is_equated, ..alike(used.usage) }
            }
            Op::IsNull => ColumnUse::operand(Usage::Value),
            _ => ColumnUse::COMPUTED,
        };
        let mut bound = Vec::new();
        for (position, operand) in operands.iter().enumerate() {
            let is_test = is_case_test(op, position, operands.len());
            bound
                .push(self.term(operand, if is_test { ColumnUse::COMPUTED } else { operand_use })?);
        }
        Ok(op.apply(bound))
    }

    /// What a term asks of a value that it is compared with or may stand in for. Text asks nothing,
    /// unless it is a date, which as text would equal no date in another spelling.
    fn demand(&self, term: &Term) -> Usage {
        let most = |terms: &mut dyn Iterator<Item = &Term>| {
            terms.map(|term| self.demand(term)).fold(Usage::Value, Usage::max)
        };
        match term.kind() {
            TermKind::Column(name) => {
                self.item(name).ok().flatten().map_or(Usage::Value, |&(_, demand)| demand)
            }
            TermKind::Literal(value) if spells_date(value) => Usage::Order,
            TermKind::Literal(value)
                if is_text(value.data_type()) || value.data_type().is_null() =>
            {
                Usage::Value
            }
            TermKind::Cast(_, to) if is_text(to) => Usage::Value,
            TermKind::Window(call) if call.picks() => {
                most(&mut call.args.iter().take(1)).max(Usage::of_argument(call, 0))
            }
            TermKind::Apply(op, operands) if passes_values_on(term) => {
                most(&mut values_of(*op, operands))
            }
            TermKind::Literal(_)
            | TermKind::Cast(..)
            | TermKind::Window(_)
            | TermKind::Apply(..) => Usage::Computation,
        }
    }
}

/// Whether a term's values are those of a column in it, so that what is done with them concerns that column.
fn passes_values_on(term: &Term) -> bool {
    match term.kind() {
        TermKind::Column(_) => true,
        TermKind::Window(call) => call.picks(),
        TermKind::Apply(op, _) => matches!(op, Op::Case | Op::Coalesce | Op::NullIf),
        TermKind::Literal(_) | TermKind::Cast(..) => false,
    }
}

/// Whether the operand at this position, of `count`, follows a WHEN.
fn is_case_test(op: Op, position: usize, count: usize) -> bool {
    op == Op::Case && position.is_multiple_of(2) && position + 1 < count
}

/// An operator's operands, without the tests of a CASE.
fn values_of(op: Op, operands: &[Term]) -> impl Iterator<Item = &Term> {
    let is_value = move |&position: &usize| !is_case_test(op, position, operands.len());
    (0..operands.len()).filter(is_value).map(|position| &operands[position])
}

/// Whether a literal is text with a date or a timestamp in ISO form. `20250131` may be any code.
fn spells_date(literal: &dyn Array) -> bool {
    let text = literal.as_string_opt::<i32>().and_then(|texts| texts.iter().next()?);
    text.is_some_and(|text| text.contains('-') && Date32Type::parse(text).is_some())
}
