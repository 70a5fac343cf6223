//! Expressions over a table, and their translation to windrow's builders.

use std::collections::BTreeSet;

use arrow_schema::DataType;
use fastrand::Rng;
use windrow::{Arg, Bound, Call, Expr, Op, Over, SortKey, Window};

use super::{Callee, Edge, Key, Operand, Query, Table, Unit, Value, encode};

/// A list of nodes, of which each reads only earlier ones. One that is read twice is shared.
#[derive(Clone)]
pub(crate) struct Expressions {
    pub inputs: Table,
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub term: Term,
    pub data_type: DataType,
}

#[derive(Clone)]
pub(crate) enum Term {
    /// The input column at this position.
    Input(usize),
    Literal(Value),
    Apply(Op, Vec<usize>),
    /// To the node's type.
    Cast(usize),
    /// Its columns are nodes. Of the call's settings it has only FILTER, DISTINCT, IGNORE NULLS and
    /// ORDER BY.
    Window(Box<Query>),
}

impl Term {
    /// The nodes that it reads.
    pub fn operands(&self) -> Vec<usize> {
        match self {
            Self::Input(_) | Self::Literal(_) => Vec::new(),
            Self::Apply(_, operands) => operands.clone(),
            Self::Cast(value) => vec![*value],
            Self::Window(query) => {
                let args = query.args.iter().chain(query.frame_or_default().offsets());
                let columns = args.filter_map(|arg| match arg {
                    Operand::Column(node) => Some(*node),
                    Operand::Literal(..) => None,
                });
                let keys = query.keys().into_iter().chain(query.call_order_by.clone());
                columns.chain(keys.map(|key| key.column)).chain(query.filter).collect()
            }
        }
    }

    pub fn as_window(&self) -> Option<&Query> {
        if let Self::Window(query) = self { Some(query) } else { None }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }
}

impl Expressions {
    /// These nodes and all that they read.
    pub fn reachable(&self, roots: &[usize]) -> BTreeSet<usize> {
        let mut found = BTreeSet::from_iter(roots.iter().copied());
        for node in (0..self.nodes.len()).rev() {
            if found.contains(&node) {
                found.extend(self.nodes[node].term.operands());
            }
        }
        found
    }

    /// The windows that these nodes need, with the inner ones first.
    pub fn windows(&self, roots: &[usize]) -> Vec<&Query> {
        let nodes = self.reachable(roots).into_iter();
        nodes.filter_map(|node| self.nodes[node].term.as_window()).collect()
    }

    /// How deep the windows in a node nest.
    pub fn window_depth(&self, node: usize) -> usize {
        let term = &self.nodes[node].term;
        let inner = term.operands().into_iter().map(|it| self.window_depth(it)).max();
        inner.unwrap_or(0) + usize::from(term.as_window().is_some())
    }

    /// The nodes in its text, where a shared one counts at each use.
    pub fn tree_size(&self, node: usize) -> usize {
        let operands = self.nodes[node].term.operands();
        1 + operands.into_iter().map(|it| self.tree_size(it)).sum::<usize>()
    }

    /// One for each node.
    pub fn to_exprs(&self) -> Vec<Expr> {
        let mut exprs: Vec<Expr> = Vec::new();
        for node in &self.nodes {
            exprs.push(match &node.term {
                Term::Input(position) => Table::column_name(*position).into(),
                Term::Literal(value) => literal(value, &node.data_type).into(),
                Term::Apply(op, operands) => op.apply(operands.iter().map(|&it| exprs[it].clone())),
                Term::Cast(value) => exprs[*value].clone().cast(node.data_type.clone()),
                Term::Window(query) => window(query, &exprs).into(),
            });
        }
        exprs
    }
}

fn literal(value: &Value, data_type: &DataType) -> Arg {
    Arg::Literal(encode(std::slice::from_ref(value), data_type, &mut Rng::with_seed(0)))
}

fn window(query: &Query, exprs: &[Expr]) -> Window {
    let Callee::BuiltIn(function) = query.callee else { panic!("a node's function is built in") };
    let arg = |operand: &Operand| match operand {
        Operand::Column(node) => exprs[*node].clone().into(),
        Operand::Literal(value, data_type) => literal(value, data_type),
    };
    let key = |key: &Key| sort_key(key, exprs[key.column].clone());
    let mut call = query.args.iter().map(arg).fold(Call::new(function), Call::arg);
    call = query.filter.iter().map(|&node| exprs[node].clone()).fold(call, Call::filter);
    call = query.call_order_by.iter().map(key).fold(call, Call::order_by);
    call = if query.distinct { call.distinct() } else { call };
    call = if query.ignore_nulls { call.ignore_nulls() } else { call };

    let partition_by = query.partition_by.iter().map(|key| exprs[key.column].clone());
    let over = partition_by.fold(Over::new(), Over::partition_by);
    let over = query.order_by.iter().map(key).fold(over, Over::order_by);
    let Some(frame) = &query.frame else { return call.over(over) };
    let bound = |edge: &Edge, unbounded| match edge {
        Edge::Unbounded => unbounded,
        Edge::Preceding(offset) => Bound::Preceding(arg(offset)),
        Edge::Current => Bound::CurrentRow,
        Edge::Following(offset) => Bound::Following(arg(offset)),
    };
    let between = match frame.unit {
        Unit::Rows => windrow::Frame::rows,
        Unit::Range => windrow::Frame::range,
        Unit::Groups => windrow::Frame::groups,
    };
    let start = bound(&frame.start, Bound::UnboundedPreceding);
    let end = bound(&frame.end, Bound::UnboundedFollowing);
    call.over(over.frame(between(start, end).exclude(frame.exclude)))
}

/// The key's direction and place for nulls, on another column.
fn sort_key(key: &Key, column: Expr) -> SortKey {
    let sorted = if key.descending { SortKey::desc(column) } else { SortKey::asc(column) };
    match key.nulls_first {
        None => sorted,
        Some(true) => sorted.nulls_first(),
        Some(false) => sorted.nulls_last(),
    }
}
