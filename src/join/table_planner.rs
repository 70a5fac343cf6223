//! Plans the windows over one right table: what each table must compute for them, and their [`Join`].

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::definition::Join;
use super::key_types::{cast_exactly, compared_types};
use super::plan::JoinedTable;
use crate::expr::{Graph, NodeId, NodeKind};
use crate::plan::Plan;
use crate::spec::catalog::Family;
use crate::spec::signature::Reads;
use crate::spec::{
    Arg, Call, Column, Error, Expr, Function, Op, Options, Result, Window, type_name,
};

pub struct TablePlanner {
    schema: SchemaRef,
    graph: Graph,
    /// Each distinct key's node in the left table's graph, and in this one.
    pub keys: Vec<[NodeId; 2]>,
    pub windows: Vec<PlannedWindow>,
    casts: KeyCasts,
}

/// The casts of keys, by their table, their node and their type. Two casts are the same node only if
/// one is a clone of the other.
type KeyCasts = HashMap<(usize, NodeId, DataType), Expr>;

#[derive(PartialEq)]
pub struct PlannedWindow {
    node: NodeId,
    /// Its partition keys and then its order keys, as positions in [`TablePlanner::keys`].
    keys: Vec<usize>,
    without_exact_matches: bool,
}

impl TablePlanner {
    pub fn new(schema: SchemaRef, options: &Options) -> Self {
        let graph = Graph::new(schema.clone(), options);
        Self { schema, graph, keys: Vec::new(), windows: Vec::new(), casts: KeyCasts::new() }
    }

    /// Gives the window's position among this table's. Errors name the result `name`.
    pub fn add(&mut self, expr: &Expr, name: &str, left: &mut Graph) -> Result<usize> {
        let mut window = expr.get_window().expect("only a window is joined").clone();
        let join = std::mem::take(&mut window.over.join);
        let mut window = at_current_row(window)?;
        let partition_count = window.over.partition_by.len();
        let order = window.over.order_by.iter_mut().map(|key| &mut key.column);
        let columns = Vec::from_iter(window.over.partition_by.iter_mut().chain(order));
        if !join.left_keys.is_empty() && join.left_keys.len() != columns.len() {
            return Err(Error::invalid_window(format!(
                "it has {} keys, but {} are given for the left table",
                columns.len(),
                join.left_keys.len()
            )));
        }
        let mut keys = Vec::new();
        for (position, column) in columns.into_iter().enumerate() {
            let left_key = join.left_keys.get(position).unwrap_or(column).clone();
            let key = KeyPair {
                exprs: [left_key.into(), column.clone().into()],
                is_ordered: position >= partition_count,
            };
            let (nodes, right_key) = key.add([left, &mut self.graph], &mut self.casts, name)?;
            *column = right_key.into();
            keys.push(position_or_add(&mut self.keys, nodes));
        }
        let mut over_right = Expr::from(window);
        over_right.location = expr.location.clone();
        let node = self.graph.add(&over_right, Some(name))?;
        let planned =
            PlannedWindow { node, keys, without_exact_matches: join.without_exact_matches };
        Ok(position_or_add(&mut self.windows, planned))
    }

    pub fn result_field(&self, window: usize) -> Field {
        self.graph.field(self.windows[window].node)
    }

    pub fn has_categories(&self, window: usize) -> bool {
        self.graph.has_categories(self.windows[window].node)
    }

    pub fn finish(self, options: &Options) -> Result<JoinedTable> {
        let mut arguments = Vec::new();
        let windows = self.windows.iter().map(|window| self.placed(window, &mut arguments));
        let windows = windows.collect::<Result<Vec<_>>>()?;
        let columns = self.keys.iter().map(|[_, right]| *right).chain(arguments).collect();
        let operands = Plan::of_nodes(&self.graph, self.schema, columns, None, options)?;
        let schema = Arc::new(Schema::new(operands.fields().clone()));
        let join = Join::new(schema, self.keys.len(), &windows, options)?;
        let input_width = operands.input_schema().fields().len();
        let key_columns =
            self.keys.iter().map(|&[_, right]| (right < input_width).then_some(right));
        Ok(JoinedTable { key_columns: key_columns.collect(), operands, join })
    }

    /// The window over batches that have the keys, and then the nodes of `arguments`, which it extends.
    fn placed(&self, planned: &PlannedWindow, arguments: &mut Vec<NodeId>) -> Result<Window> {
        let node = &self.graph.nodes()[planned.node];
        let NodeKind::Window(window, _) = &node.kind else { unreachable!("it is a window's node") };
        let mut window = Window::clone(window);
        let mut partition_by = std::mem::take(&mut window.over.partition_by);
        let mut order_by = std::mem::take(&mut window.over.order_by);
        let mut window = window.map_operands(&mut |arg, _| {
            let Arg::Column(column) = arg else { return Ok(arg.clone()) };
            let operand =
                node.operands[column.get_index().expect("a node's columns are positions")];
            Ok(Column::at(self.keys.len() + position_or_add(arguments, operand)).into())
        })?;
        let columns = partition_by.iter_mut().chain(order_by.iter_mut().map(|key| &mut key.column));
        columns.zip(&planned.keys).for_each(|(column, &key)| *column = Column::at(key));
        window.over.partition_by = partition_by;
        window.over.order_by = order_by;
        window.over.join.without_exact_matches = planned.without_exact_matches;
        Ok(window)
    }
}

fn position_or_add<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// Refuses a function that needs the left row's own place among the right rows. One that follows the
/// right rows from one to the next, such as `diff`, becomes a nested window that is read at the current row.
fn at_current_row(window: Window) -> Result<Window> {
    let Some(function) = window.call.get_function() else { return Ok(window) };
    let signature = function.signature();
    match signature.kernel {
        Family::Ranking(_) => Err(Error::invalid_window(format!(
            "{function} is a row's place among the rows of its own table, and a left row has none among \
             the right ones; count those before it with count(*)"
        ))),
        Family::Shift(_) if !window.call.order_by.is_empty() => {
            Err(Error::invalid_window(format!(
                "{function} with an ORDER BY of its own counts from the row's place in that order, and a \
             left row has none among the right ones"
            )))
        }
        Family::Shift(_) => Ok(window),
        _ if signature.modifiers.reads == Reads::Frame => Ok(window),
        _ => {
            let mut nested = window.clone();
            // A row without an order key is next to no other.
            let first_key = window.over.order_by.first().map(|key| key.column.clone());
            nested.over.partition_by.extend(first_key.map(|key| Op::IsNull.apply([key]).into()));
            let mut call = Call::new(Function::Lag).arg(nested).arg(0);
            call.null_as_nan = window.call.null_as_nan;
            Ok(Window { call, ..window })
        }
    }
}

/// The name and the parameters of a field's extension type, which may give its numbers another meaning.
fn extension_of(field: &Field) -> Option<[String; 2]> {
    let parameters = field.extension_type_metadata().unwrap_or_default();
    Some([field.extension_type_name()?, parameters].map(str::to_owned))
}

const SIDES: [&str; 2] = ["left", "right"];

/// One key, as the left and the right table spell it.
struct KeyPair {
    exprs: [Expr; 2],
    is_ordered: bool,
}

impl KeyPair {
    /// Adds the key to both tables' graphs, in types that compare. Gives its nodes, and the right
    /// table's expression.
    fn add(
        self,
        graphs: [&mut Graph; 2],
        casts: &mut KeyCasts,
        name: &str,
    ) -> Result<([NodeId; 2], Expr)> {
        let mut labels = self.exprs.each_ref().map(Expr::label);
        let mut nodes = [0; 2];
        let mut failure = None;
        for side in 0..2 {
            match graphs[side].add_operand(&self.exprs[side], name) {
                Ok(node) => {
                    nodes[side] = node;
                    labels[side] = graphs[side].field(node).name().clone();
                }
                Err(error) => failure = Some((side, error)),
            }
        }
        let [left, right] = &labels;
        let unmatched = format!(
            "the left table's key `{left}` can't be matched with the right table's `{right}`"
        );
        if let Some((side, error)) = failure {
            return Err(
                error.in_expression(format_args!("{unmatched}; in the {} table", SIDES[side]))
            );
        }
        let refusal =
            |cause: &str| Error::invalid_window(format!("{unmatched}: {cause}")).in_column(right);
        if self.is_ordered && (0..2).any(|side| graphs[side].has_categories(nodes[side])) {
            return Err(refusal("ordered categories have an order only within their own table"));
        }
        let extensions = [0, 1].map(|side| extension_of(&graphs[side].field(nodes[side])));
        let types = [0, 1].map(|side| graphs[side].nodes()[nodes[side]].data_type.clone());
        match &extensions {
            [Some(left), Some(right)] if left != right => {
                return Err(refusal("they have different extension types"));
            }
            // A pandas period of the year 2025 is stored as 55.
            [Some([name, _]), None] | [None, Some([name, _])]
                if types.iter().all(DataType::is_numeric) =>
            {
                return Err(refusal(&format!("only one of them has the extension type {name}")));
            }
            [Some(_) | None, Some(_) | None] => {}
        }
        let compared = compared_types(&types[0], &types[1]).map_err(|cause| {
            let [left, right] = types.each_ref().map(type_name);
            refusal(&format!("they are {left} and {right}, and {cause}"))
        })?;
        let mut exprs = self.exprs;
        for side in (0..2).filter(|&side| types[side] != compared[side]) {
            let cast = || cast_exactly(exprs[side].clone().alias(&labels[side]), &compared[side]);
            exprs[side] = casts
                .entry((side, nodes[side], compared[side].clone()))
                .or_insert_with(cast)
                .clone();
            nodes[side] = graphs[side].add_operand(&exprs[side], name)?;
        }
        let [_, right] = exprs;
        Ok((nodes, right))
    }
}
