//! An expression as SQL text, and in errors.

use std::fmt;

use super::{Expr, ExprKind, Op};
use crate::spec::quoting::{excerpt, line_and_column};
use crate::spec::{Arg, Error, type_name};

/// A larger expression prints as `...`. Shared operands can double its text at each level.
const MAX_PRINTED_NODES: usize = 10_000;

impl Expr {
    /// A short name for errors: its alias, or else the start of its text.
    pub(crate) fn label(&self) -> String {
        self.own_name().map_or_else(|| self.short_text(), str::to_owned)
    }

    fn short_text(&self) -> String {
        match &self.location {
            Some(location) => {
                let text = excerpt(&location.text[location.span.clone()]);
                text.split_whitespace().collect::<Vec<_>>().join(" ")
            }
            None => excerpt(&self.to_string()),
        }
    }

    /// Names this expression in an error, with its place if it came from SQL text.
    pub(crate) fn with_expression(&self, error: Error) -> Error {
        let Some(location) = &self.location else {
            return error.in_expression(format_args!("`{}`", self.label()));
        };
        let (line, column) = line_and_column(&location.text, location.span.start);
        let text = self.short_text();
        error
            .in_expression(format_args!("`{text}` at line {line}, column {column}"))
            .at(location.span.clone())
    }

    /// Whether its text can stand beside an operator without parentheses.
    fn is_atomic(&self) -> bool {
        match self.kind() {
            ExprKind::Apply(op, _) => op.is_function() || *op == Op::Case,
            ExprKind::Leaf(_) | ExprKind::Window(_) | ExprKind::Cast { .. } | ExprKind::TooDeep => {
                true
            }
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            _ if self.node.tree_size > MAX_PRINTED_NODES => f.write_str("..."),
            ExprKind::TooDeep => f.write_str("..."),
            ExprKind::Leaf(leaf) => leaf.fmt(f),
            ExprKind::Window(window) => window.fmt(f),
            ExprKind::Apply(op, operands) => write_operation(f, *op, operands),
            ExprKind::Cast { value, to, .. } => write!(f, "CAST({value} AS {})", type_name(to)),
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An operand of an operator, in parentheses unless it needs none.
struct Grouped<'a>(&'a Expr);

impl fmt::Display for Grouped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_atomic() { self.0.fmt(f) } else { write!(f, "({})", self.0) }
    }
}

fn write_operation(f: &mut fmt::Formatter<'_>, op: Op, operands: &[Expr]) -> fmt::Result {
    match (op, operands) {
        _ if op.is_function() || !op.operand_counts().contains(&operands.len()) => {
            write!(f, "{op}")?;
            write_list(f, operands)
        }
        // Two minus signs in a row would start a comment.
        (Op::Negate, [value]) if matches!(value.kind(), ExprKind::Leaf(Arg::Literal(_))) => {
            write!(f, "-({value})")
        }
        (Op::Negate, [value]) => write!(f, "-{}", Grouped(value)),
        (Op::Not, [value]) => write!(f, "NOT {}", Grouped(value)),
        (Op::IsNull, [value]) => write!(f, "{} IS NULL", Grouped(value)),
        (Op::In, [value, list @ ..]) => {
            write!(f, "{} IN ", Grouped(value))?;
            write_list(f, list)
        }
        (Op::Case, _) => {
            f.write_str("CASE")?;
            for branch in operands.chunks(2) {
                match branch {
                    [test, value] => write!(f, " WHEN {test} THEN {value}")?,
                    _ => write!(f, " ELSE {}", branch[0])?,
                }
            }
            f.write_str(" END")
        }
        _ => {
            write!(f, "{}", Grouped(&operands[0]))?;
            operands[1..].iter().try_for_each(|operand| write!(f, " {op} {}", Grouped(operand)))
        }
    }
}

fn write_list(f: &mut fmt::Formatter<'_>, items: &[Expr]) -> fmt::Result {
    f.write_str("(")?;
    for (position, item) in items.iter().enumerate() {
        write!(f, "{}{item}", if position == 0 { "" } else { ", " })?;
    }
    f.write_str(")")
}
