//! The typed nodes of all of a plan's expressions, with each distinct one once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, SchemaRef};

use super::categories::CategoryOrders;
use super::kernels::{Kernel, KernelContext, Value};
use crate::spec::{Arg, Error, ErrorKind, Expr, Options, Overflow, Result, Window, decoded_type};

/// Planning takes time and memory for each node.
const MAX_NODES: usize = 1_000_000;

/// A node's position in its graph. The input's columns come first, and operands before their users.
pub type NodeId = usize;

pub struct Graph {
    pub(super) input: SchemaRef,
    pub(super) options: Options,
    nodes: Vec<Node>,
    /// Hash consing: finds the node that an equal subexpression has made.
    known: HashMap<NodeKey, NodeId>,
    /// By their text, which unequal ones may share.
    literals: HashMap<String, Vec<NodeId>>,
    /// The nodes of expressions by their address, so that a shared one is lowered once. Each entry
    /// keeps its expression alive, and with that its address.
    pub(super) lowered: HashMap<usize, (Expr, NodeId)>,
    /// What new nodes are a part of.
    pub(super) origin: Option<Arc<Origin>>,
}

pub struct Node {
    pub kind: NodeKind,
    pub operands: Vec<NodeId>,
    /// Of its values, once they are decoded.
    pub data_type: DataType,
    /// How deep the windows in it nest. It is 0 without a window.
    pub level: usize,
    /// Whether some rows may have an error, which a choice around it could still drop.
    pub can_fail: bool,
    /// The input column of ordered categories that its values are picked from.
    pub(super) categories: Option<usize>,
    /// The first input column that it reads, for errors.
    pub(super) column: Option<usize>,
    pub(super) origin: Option<Arc<Origin>>,
}

pub enum NodeKind {
    Input,
    Literal(ArrayRef),
    Kernel(Kernel),
    /// Its columns are positions among the node's operands.
    Window(Box<Window>, Box<Field>),
}

/// The expression that a node was made for, and the name of the result that has it.
pub struct Origin {
    pub expr: Expr,
    pub result: Option<Arc<str>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum NodeKey {
    Kernel(Kernel, Vec<NodeId>, DataType),
    /// All but its operands as text, and then those, literals included.
    Window(String, Vec<NodeId>),
}

impl Graph {
    pub fn new(input: SchemaRef, options: &Options) -> Self {
        let column = |(index, field): (usize, &Arc<Field>)| Node {
            kind: NodeKind::Input,
            operands: Vec::new(),
            data_type: decoded_type(field.data_type()),
            level: 0,
            can_fail: false,
            categories: (field.dict_is_ordered() == Some(true)).then_some(index),
            column: Some(index),
            origin: None,
        };
        Self {
            nodes: input.fields().iter().enumerate().map(column).collect(),
            input,
            options: options.clone(),
            known: HashMap::new(),
            literals: HashMap::new(),
            lowered: HashMap::new(),
            origin: None,
        }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The field of a node's column. Its name is for errors.
    pub fn field(&self, id: NodeId) -> Field {
        let node = &self.nodes[id];
        let name = node.origin.as_ref().map(|origin| origin.expr.label()).unwrap_or_default();
        match &node.kind {
            NodeKind::Input => self.input.field(id).clone(),
            NodeKind::Window(_, field) => field.as_ref().clone().with_name(name),
            NodeKind::Literal(_) | NodeKind::Kernel(_) => {
                Field::new(name, node.data_type.clone(), true).with_dict_is_ordered(true)
            }
        }
    }

    /// Whether a node's values are picked from ordered categories.
    pub fn has_categories(&self, id: NodeId) -> bool {
        self.nodes[id].categories.is_some()
    }

    /// Some nodes and all that they read, in ascending order, but not what an `is_leaf` node reads.
    pub fn reachable(&self, roots: &[NodeId], is_leaf: &dyn Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut found = BTreeSet::new();
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            if found.insert(id) && !is_leaf(id) {
                pending.extend(&self.nodes[id].operands);
            }
        }
        found.into_iter().collect()
    }

    pub(super) fn type_of(&self, id: NodeId) -> DataType {
        self.nodes[id].data_type.clone()
    }

    pub(super) fn constant(&self, id: NodeId) -> Option<&ArrayRef> {
        if let NodeKind::Literal(value) = &self.nodes[id].kind { Some(value) } else { None }
    }

    pub(super) fn literal(&mut self, value: ArrayRef) -> Result<NodeId> {
        let text = format!("{} {}", value.data_type(), Arg::Literal(value.clone()));
        let mut alike = self.literals.get(&text).into_iter().flatten().copied();
        if let Some(id) = alike.find(|&id| self.constant(id) == Some(&value)) {
            return Ok(id);
        }
        let data_type = value.data_type().clone();
        let id = self.push(NodeKind::Literal(value), Vec::new(), data_type)?;
        self.literals.entry(text).or_default().push(id);
        Ok(id)
    }

    pub(super) fn null(&mut self, data_type: &DataType) -> Result<NodeId> {
        self.literal(new_null_array(data_type, 1))
    }

    /// A kernel's node. On literals it is run at once, unless it fails: no row may ever need it.
    pub(super) fn apply(
        &mut self,
        kernel: Kernel,
        operands: &[NodeId],
        to: DataType,
    ) -> Result<NodeId> {
        let literals = operands.iter().map(|&id| self.constant(id).cloned().map(Value::column));
        if let Some(literals) =
            literals.collect::<Option<Vec<_>>>().filter(|_| kernel.category_column().is_none())
        {
            let categories = &CategoryOrders::default();
            let context = KernelContext { rows: 1, options: &self.options, categories };
            if let Ok((value, None)) = kernel.run(&literals, &to, &context) {
                return self.literal(value);
            }
        }
        let key = NodeKey::Kernel(kernel.clone(), operands.to_vec(), to.clone());
        self.find_or_push(key, NodeKind::Kernel(kernel), operands.to_vec(), to)
    }

    pub(super) fn find_or_push(
        &mut self,
        key: NodeKey,
        kind: NodeKind,
        operands: Vec<NodeId>,
        data_type: DataType,
    ) -> Result<NodeId> {
        if let Some(&id) = self.known.get(&key) {
            return Ok(id);
        }
        let id = self.push(kind, operands, data_type)?;
        self.known.insert(key, id);
        Ok(id)
    }

    /// Says that a node's values are picked from an input column of ordered categories.
    pub(super) fn set_categories(&mut self, id: NodeId, categories: Option<usize>) {
        if self.constant(id).is_none() {
            self.nodes[id].categories = self.nodes[id].categories.or(categories);
        }
    }

    fn push(
        &mut self,
        kind: NodeKind,
        operands: Vec<NodeId>,
        data_type: DataType,
    ) -> Result<NodeId> {
        if self.nodes.len() - self.input.fields().len() == MAX_NODES {
            let cause = format!("the expressions are past the limit of {MAX_NODES} distinct steps");
            return Err(Error::new(ErrorKind::Limit, cause));
        }
        let each = || operands.iter().map(|&id| &self.nodes[id]);
        let deepest = each().map(|operand| operand.level).max().unwrap_or(0);
        let (level, can_fail) = match &kind {
            NodeKind::Input | NodeKind::Literal(_) => (0, false),
            NodeKind::Kernel(kernel) => (
                deepest,
                kernel.overflow() == Some(Overflow::Error)
                    || each().any(|operand| operand.can_fail),
            ),
            NodeKind::Window(..) => (deepest + 1, false),
        };
        let column = each().find_map(|operand| operand.column);
        let origin = self.origin.clone();
        self.nodes.push(Node {
            kind,
            operands,
            data_type,
            level,
            can_fail,
            categories: None,
            column,
            origin,
        });
        Ok(self.nodes.len() - 1)
    }
}

impl Origin {
    /// Names the expression, its place and its result in an error.
    pub fn with_names(&self, error: Error) -> Error {
        self.with_result(self.expr.with_expression(error))
    }

    pub fn with_result(&self, error: Error) -> Error {
        match &self.result {
            Some(name) => error.in_window(name),
            None => error,
        }
    }
}
