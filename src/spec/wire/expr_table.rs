//! Expressions as a flat table, in which an entry refers to earlier ones by their positions.
//!
//! So an operand that is shared is stored once, and no message can make a reader recurse.
//! `(x + 1) * (x + 1)` is `0: x`, `1: 1`, `2: + [0, 1]`, `3: * [2, 2]`.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Version;
use super::literal::IpcStream;
use super::window::{WireArg, WireCall};
use crate::spec::{Column, Expr, ExprKind, Op};

/// Needs the feature `serde`. A user's aggregate or cast is an error.
impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let refuse = |cause| ser::Error::custom(format_args!("`{}`: {cause}", self.label()));
        let mut exprs = WriteExprs::default();
        exprs.add(self).map_err(refuse)?;
        WireExpr { version: Version, exprs: exprs.table }.serialize(serializer)
    }
}

/// Needs the feature `serde`. Whatever this release doesn't know is an error.
impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let WireExpr { version: Version, exprs } = WireExpr::deserialize(deserializer)?;
        let ReadExprs(mut exprs) = ReadExprs::new(exprs).map_err(de::Error::custom)?;
        exprs.pop().ok_or_else(|| de::Error::custom("the table of expressions is empty"))
    }
}

/// The expression is the table's last entry.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Expr", deny_unknown_fields)]
struct WireExpr {
    version: Version,
    exprs: ExprTable,
}

pub(super) type ExprTable = Vec<Entry>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Leaf(WireArg),
    Window(WireCall<NoTable>),
    /// An operator's name, and its operands.
    Apply(String, Vec<usize>),
    Cast(usize, IpcStream),
    Alias(usize, String),
}

/// A window in a table has no table of its own.
#[derive(Serialize, Deserialize)]
pub(super) enum NoTable {}

#[derive(Default)]
pub(super) struct WriteExprs {
    table: ExprTable,
    position_by_address: HashMap<usize, usize>,
}

impl WriteExprs {
    /// Adds an expression after its operands, and gives its position.
    pub fn add(&mut self, expr: &Expr) -> Result<usize, String> {
        for part in expr.post_order(&|part| self.position_by_address.contains_key(&part.address()))
        {
            let entry = self.encode(part.kind())?;
            let position = self.push(entry);
            self.position_by_address.insert(part.address(), position);
        }
        let position = self.position_by_address[&expr.address()];
        Ok(match &expr.alias {
            Some(alias) => self.push(Entry::Alias(position, alias.to_string())),
            None => position,
        })
    }

    pub fn into_table(self) -> Option<ExprTable> {
        (!self.table.is_empty()).then_some(self.table)
    }

    fn push(&mut self, entry: Entry) -> usize {
        self.table.push(entry);
        self.table.len() - 1
    }

    fn encode(&mut self, kind: &ExprKind) -> Result<Entry, String> {
        Ok(match kind {
            ExprKind::Leaf(leaf) => Entry::Leaf(WireArg::encode(leaf, self)?),
            ExprKind::Window(window) => Entry::Window(WireCall::encode(window, self)?),
            ExprKind::Apply(op, operands) => {
                let operands = operands.iter().map(|operand| self.add(operand));
                Entry::Apply(op.name().to_owned(), operands.collect::<Result<_, _>>()?)
            }
            ExprKind::Cast { value, to, convert: None } => {
                Entry::Cast(self.add(value)?, IpcStream::from_type(to)?)
            }
            ExprKind::Cast { convert: Some(_), .. } => {
                return Err("a user-defined cast can't be serialized".to_owned());
            }
            ExprKind::TooDeep => return Err(Expr::too_deep().to_string()),
        })
    }
}

#[derive(Default)]
pub(super) struct ReadExprs(Vec<Expr>);

impl ReadExprs {
    pub fn new(table: ExprTable) -> Result<Self, String> {
        let mut exprs = Self::default();
        for entry in table {
            let expr = exprs.decode(entry)?;
            exprs.0.push(expr);
        }
        Ok(exprs)
    }

    pub fn column(&self, position: usize) -> Result<Column, String> {
        self.get(position).map(Column::from)
    }

    fn get(&self, position: usize) -> Result<Expr, String> {
        self.0
            .get(position)
            .cloned()
            .ok_or_else(|| format!("expression {position} is used before it is defined"))
    }

    fn decode(&self, entry: Entry) -> Result<Expr, String> {
        Ok(match entry {
            Entry::Leaf(leaf) => leaf.decode(self)?.into(),
            Entry::Window(window) => window.decode(self)?.into(),
            Entry::Apply(name, operands) => {
                let op =
                    Op::from_name(&name).ok_or_else(|| format!("unknown operator `{name}`"))?;
                op.apply(
                    operands
                        .into_iter()
                        .map(|operand| self.get(operand))
                        .collect::<Result<Vec<_>, _>>()?,
                )
            }
            Entry::Cast(value, to) => self.get(value)?.cast(to.to_type()?),
            Entry::Alias(value, name) => self.get(value)?.alias(name),
        })
    }
}
