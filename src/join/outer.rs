//! Rewrites the expressions around joined windows to read those windows' results as columns.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Schema};

use crate::spec::{Arg, Column, Error, Expr, ExprKind, Op, Options, Result};

/// Columns are given by position, since a result may have the name of one of the left table's.
pub struct OuterRewriter<'a> {
    left: &'a Schema,
    options: &'a Options,
    /// The column of each joined window, by the window's address.
    results: HashMap<usize, usize>,
    /// By their address, as operands.
    rewritten: HashMap<usize, Expr>,
    /// The addresses of those whose values are picked from a right table's ordered categories.
    categories: HashSet<usize>,
}

impl<'a> OuterRewriter<'a> {
    pub fn new(left: &'a Schema, options: &'a Options) -> Self {
        Self {
            left,
            options,
            results: HashMap::new(),
            rewritten: HashMap::new(),
            categories: HashSet::new(),
        }
    }

    /// Says that a joined window's results are the column at `position`.
    pub fn add_result(
        &mut self,
        window: &Expr,
        position: usize,
        data_type: &DataType,
        has_categories: bool,
    ) {
        let mut operand = Expr::from(Column::at(position));
        // A NaN that a step gives may have to be null for the next, and a cast is such a step.
        if self.options.computed_nan_as_null && data_type.is_floating() {
            operand = operand.cast(data_type.clone());
        }
        self.results.insert(window.address(), position);
        self.rewritten.insert(window.address(), operand);
        self.categories.extend(has_categories.then(|| window.address()));
    }

    pub fn rewrite(&mut self, root: &Expr) -> Result<Expr> {
        if let Some(&position) = self.results.get(&root.address()) {
            return Ok(Column::at(position).into());
        }
        for expr in root.post_order(&|expr| self.rewritten.contains_key(&expr.address())) {
            self.follow_categories(expr)?;
            let rewritten = Expr::new(self.with_operands(expr.kind())?);
            self.rewritten.insert(expr.address(), rewritten);
        }
        self.operand(root)
    }

    /// The rewritten form of an expression that has one, with the name and the place of the original.
    fn operand(&self, expr: &Expr) -> Result<Expr> {
        if let ExprKind::Leaf(_) = expr.kind() {
            return self.with_operands(expr.kind()).map(Expr::new);
        }
        let mut rewritten = self.rewritten[&expr.address()].clone().alias(expr.label());
        rewritten.location = expr.location.clone();
        Ok(rewritten)
    }

    fn with_operands(&self, kind: &ExprKind) -> Result<ExprKind> {
        Ok(match kind {
            ExprKind::Leaf(Arg::Column(column)) => {
                let index = column.resolve(self.left)?.index().expect("it is a column");
                ExprKind::Leaf(Column::at(index).into())
            }
            ExprKind::Leaf(literal @ Arg::Literal(_)) => ExprKind::Leaf(literal.clone()),
            ExprKind::Window(window) => {
                window.over.join.refuse()?;
                let window = window
                    .map_operands(&mut |arg, _| self.operand(&arg.clone().into()).map(Arg::from));
                ExprKind::Window(Box::new(window?))
            }
            ExprKind::Apply(op, operands) => ExprKind::Apply(
                *op,
                operands.iter().map(|it| self.operand(it)).collect::<Result<_>>()?,
            ),
            ExprKind::Cast { value, to, convert } => ExprKind::Cast {
                value: self.operand(value)?,
                to: to.clone(),
                convert: convert.clone(),
            },
            ExprKind::TooDeep => return Err(Expr::too_deep()),
        })
    }

    /// The order of a right table's categories doesn't reach the left rows, so whatever could depend on
    /// it is refused.
    fn follow_categories(&mut self, expr: &Expr) -> Result<()> {
        let children = expr.kind().children();
        if !children.iter().any(|child| self.categories.contains(&child.address())) {
            return Ok(());
        }
        match expr.kind() {
            ExprKind::Apply(Op::Case | Op::Coalesce | Op::NullIf, _) => {
                self.categories.insert(expr.address());
                Ok(())
            }
            ExprKind::Window(_)
            | ExprKind::Apply(Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual, _) => {
                let cause = "the right table's ordered categories have their order only inside the \
                    window over that table; compare them there, or cast them to text";
                Err(expr.with_expression(Error::invalid_window(cause)))
            }
            ExprKind::Apply(..) | ExprKind::Cast { .. } | ExprKind::Leaf(_) | ExprKind::TooDeep => {
                Ok(())
            }
        }
    }
}
