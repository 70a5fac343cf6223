//! Expressions as plain data.

mod op;
mod text;

use std::collections::HashSet;
use std::ops::{self, Range};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, DataType};

pub use op::Op;

use super::arg::Reference;
use super::{Arg, Column, Error, ErrorKind, Window};

/// Printing and dropping an expression recurse once for each level.
pub(crate) const MAX_EXPR_DEPTH: usize = 256;

/// A value for each row, computed from columns, literals and windows. Needs the feature `expr`.
///
/// It can stand wherever a [`Column`] or an [`Arg`] can, and so can a [`Window`], so windows nest.
/// [`Plan::from_exprs`](crate::Plan::from_exprs) evaluates it. A clone is cheap.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Expr, Function, Options, Over, Plan};
///
/// let batch = record_batch!(("day", Int32, [1, 2, 3]), ("sales", Int64, [10, 40, 50]))?;
/// let by_day = Over::new().order_by("day");
/// let change = Expr::from("sales") - Call::new(Function::Lag).arg("sales").over(by_day.clone());
/// let best_so_far = Call::new(Function::Max).arg(change.clone()).over(by_day);
///
/// let plan = Plan::from_exprs(batch.schema(), &[change, best_so_far.into()], &Options::default())?;
/// let columns = plan.evaluate(&batch)?;
/// let values = |at: usize| Vec::from_iter(columns[at].as_primitive::<Int64Type>());
/// assert_eq!(values(0), [None, Some(30), Some(10)]);
/// assert_eq!(values(1), [None, Some(30), Some(30)]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Expr {
    node: Arc<ExprNode>,
    pub(crate) alias: Option<Arc<str>>,
    pub(crate) location: Option<Arc<SourceLocation>>,
}

struct ExprNode {
    kind: ExprKind,
    depth: usize,
    /// Its nodes, with a shared one counted at each use.
    tree_size: usize,
    has_window: bool,
}

pub(crate) enum ExprKind {
    /// A column of the input, or a literal.
    Leaf(Arg),
    Window(Box<Window>),
    Apply(Op, Vec<Expr>),
    Cast {
        value: Expr,
        to: DataType,
        convert: Option<Converter>,
    },
    /// Takes the place of an expression past [`MAX_EXPR_DEPTH`], which a plan refuses.
    TooDeep,
}

pub(crate) type Converter = Arc<dyn Fn(&ArrayRef) -> Result<ArrayRef, ArrowError> + Send + Sync>;

/// Where an expression stands in SQL text.
pub(crate) struct SourceLocation {
    pub text: Arc<str>,
    pub span: Range<usize>,
}

impl Expr {
    pub(crate) fn new(kind: ExprKind) -> Self {
        let mut node =
            ExprNode { kind: ExprKind::TooDeep, depth: 1, tree_size: 1, has_window: false };
        for child in kind.children() {
            node.depth = node.depth.max(child.node.depth + 1);
            node.tree_size = node.tree_size.saturating_add(child.node.tree_size);
            node.has_window |= child.node.has_window;
        }
        node.has_window |= matches!(kind, ExprKind::Window(_));
        if node.depth <= MAX_EXPR_DEPTH {
            node.kind = kind;
        }
        Self { node: Arc::new(node), alias: None, location: None }
    }

    /// `CAST(self AS to)`. A value that the type can't hold is an error.
    pub fn cast(self, to: DataType) -> Self {
        Self::new(ExprKind::Cast { value: self, to, convert: None })
    }

    /// A cast by the caller's own rules, such as a file's spelling of numbers. It can't be serialized.
    ///
    /// `convert` gets some rows at a time, on any thread, and gives as many values of the type `to`.
    pub fn cast_with(
        self,
        to: DataType,
        convert: impl Fn(&ArrayRef) -> Result<ArrayRef, ArrowError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(ExprKind::Cast { value: self, to, convert: Some(Arc::new(convert)) })
    }

    /// `AS name`: names the result's field, and the expression in errors.
    pub fn alias(mut self, name: impl Into<String>) -> Self {
        self.alias = Some(name.into().into());
        self
    }

    /// The alias or, without one, the expression as text.
    pub fn name(&self) -> String {
        self.own_name().map_or_else(|| self.to_string(), str::to_owned)
    }

    /// The window, if the expression is one and nothing around it.
    pub fn get_window(&self) -> Option<&Window> {
        if let ExprKind::Window(window) = self.kind() { Some(window) } else { None }
    }

    pub(crate) fn own_name(&self) -> Option<&str> {
        self.alias.as_deref().or_else(|| self.get_window()?.get_alias())
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.node.kind
    }

    pub(crate) fn has_window(&self) -> bool {
        self.node.has_window
    }

    /// Is the same for all clones, and for no other expression that is alive.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.node).addr()
    }

    /// The window with this expression's name, if it reads only columns and literals.
    pub(crate) fn as_plain_window(&self) -> Option<Window> {
        let window = self.get_window().filter(|window| window.exprs().next().is_none())?.clone();
        Some(match &self.alias {
            Some(alias) => window.alias(&**alias),
            None => window,
        })
    }

    /// Its distinct subexpressions and itself, each after its operands, but none inside one that
    /// `is_done`. A walk in this order needs no deep recursion.
    pub(crate) fn post_order(&self, is_done: &dyn Fn(&Self) -> bool) -> Vec<&Self> {
        let mut seen = HashSet::new();
        let mut order = Vec::new();
        let mut pending = vec![(self, false)];
        while let Some((expr, are_operands_done)) = pending.pop() {
            if are_operands_done {
                order.push(expr);
            } else if !is_done(expr) && seen.insert(expr.address()) {
                pending.push((expr, true));
                pending
                    .extend(expr.kind().children().into_iter().rev().map(|child| (child, false)));
            }
        }
        order
    }

    /// The windows in some expressions, with the inner ones first. Clones count once.
    pub(crate) fn windows_in(exprs: &[Self]) -> Vec<Window> {
        let mut seen = HashSet::new();
        let mut windows = Vec::new();
        for root in exprs {
            for expr in
                root.post_order(&|expr| !expr.has_window() || seen.contains(&expr.address()))
            {
                seen.insert(expr.address());
                windows.extend(expr.get_window().cloned());
            }
        }
        windows
    }

    #[cfg(feature = "sql")]
    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.kind(), ExprKind::TooDeep)
    }

    pub(crate) fn too_deep() -> Error {
        let cause = format!("the expression nests past the limit of {MAX_EXPR_DEPTH} levels");
        Error::new(ErrorKind::Limit, cause)
    }
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Leaf(_) | Self::TooDeep => Vec::new(),
            Self::Window(window) => window.exprs().collect(),
            Self::Apply(_, operands) => operands.iter().collect(),
            Self::Cast { value, .. } => vec![value],
        }
    }
}

impl Op {
    /// The operator applied to these operands. A plan checks their number and their types.
    pub fn apply(self, operands: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
        Expr::new(ExprKind::Apply(self, operands.into_iter().map(Into::into).collect()))
    }
}

/// Expressions are equal if one is a clone of the other.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Expr {}

impl From<Arg> for Expr {
    fn from(arg: Arg) -> Self {
        match arg {
            Arg::Column(Column(Reference::Expr(expr))) => expr,
            leaf => Self::new(ExprKind::Leaf(leaf)),
        }
    }
}

impl From<Window> for Expr {
    fn from(window: Window) -> Self {
        Self::new(ExprKind::Window(Box::new(window)))
    }
}

impl From<Expr> for Column {
    fn from(expr: Expr) -> Self {
        match expr.kind() {
            ExprKind::Leaf(Arg::Column(column)) => column.clone(),
            _ => Self(Reference::Expr(expr)),
        }
    }
}

impl From<Expr> for Arg {
    fn from(expr: Expr) -> Self {
        match expr.kind() {
            ExprKind::Leaf(leaf) => leaf.clone(),
            _ => Self::Column(expr.into()),
        }
    }
}

impl From<Window> for Column {
    fn from(window: Window) -> Self {
        Expr::from(window).into()
    }
}

impl From<Window> for Arg {
    fn from(window: Window) -> Self {
        Expr::from(window).into()
    }
}

macro_rules! from_leaf {
    ($($leaf:ty),+) => {$(
        /// As it converts to an [`Arg`].
        impl From<$leaf> for Expr {
            fn from(leaf: $leaf) -> Self {
                Arg::from(leaf).into()
            }
        }
    )+};
}

from_leaf!(Column, &str, String, i64, f64, arrow_buffer::IntervalMonthDayNano);

macro_rules! binary_operators {
    ($($rust:ident::$method:ident => $op:ident),+) => {$(
        impl<T: Into<Expr>> ops::$rust<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Op::$op.apply([self, other.into()])
            }
        }
    )+};
}

binary_operators!(
    Add::add => Add,
    Sub::sub => Subtract,
    Mul::mul => Multiply,
    Div::div => Divide,
    Rem::rem => Remainder
);

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Op::Negate.apply([self])
    }
}
