//! Turns an [`Expr`] into nodes of a [`Graph`].

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema};

use super::graph::{Graph, NodeId, NodeKey, NodeKind, Origin};
use super::kernels::{Kernel, UserCast};
use crate::frames::FrameResolver;
use crate::spec::catalog::Family;
use crate::spec::signature::{Param, Returns};
use crate::spec::{
    Arg, Callee, CheckedWindow, Column, Error, Expr, ExprKind, Op, OperandRole, RankedColumns,
    Result, Source, Window, check_nesting, decoded_type,
};

impl Graph {
    /// Checks an expression's types, and gives its node. Errors name the window `result`.
    pub fn add(&mut self, expr: &Expr, result: Option<&str>) -> Result<NodeId> {
        let origin = Origin { expr: expr.clone(), result: result.map(Arc::from) };
        let parts = expr.post_order(&|part| self.lowered.contains_key(&part.address()));
        // The operands of a window join are columns of another table, so it is refused before them.
        let mut windows = parts.iter().filter_map(|part| part.get_window());
        windows.try_for_each(|it| it.over.join.refuse()).map_err(|it| origin.with_result(it))?;
        for part in parts {
            self.lower(part, &origin.result).map_err(|error| origin.with_result(error))?;
        }
        self.lower(expr, &origin.result)
    }

    /// The same for an expression that a window reads.
    pub fn add_operand(&mut self, expr: &Expr, result: &str) -> Result<NodeId> {
        self.add(expr, Some(result))?;
        self.operand(expr, &Some(result.into()))
    }

    /// The same for the condition of a clause, such as WHERE.
    pub fn add_condition(&mut self, expr: &Expr, clause: &str) -> Result<NodeId> {
        let node = self.add(expr, None)?;
        self.boolean(node, clause).map_err(|error| expr.with_expression(error.before_data()))
    }

    fn lower(&mut self, expr: &Expr, result: &Option<Arc<str>>) -> Result<NodeId> {
        if let Some((_, node)) = self.lowered.get(&expr.address()) {
            return Ok(*node);
        }
        let origin = Arc::new(Origin { expr: expr.clone(), result: result.clone() });
        let node = match expr.kind() {
            ExprKind::TooDeep => return Err(Expr::too_deep()),
            ExprKind::Leaf(leaf) => self.leaf(leaf, &origin)?,
            ExprKind::Window(window) => self.window(window, &origin)?,
            ExprKind::Apply(op, operands) => {
                let operands = operands.iter().map(|operand| self.operand(operand, result));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                self.typed(&origin, &operands, &|graph| graph.operation(*op, &operands))?
            }
            ExprKind::Cast { value, to, convert } => {
                let value = self.operand(value, result)?;
                self.typed(&origin, &[value], &|graph| match convert {
                    None => graph.cast(value, to),
                    Some(_) if decoded_type(to) != *to => {
                        Err(Error::invalid_window("a cast gives plain values"))
                    }
                    Some(convert) => {
                        check_nesting(to)?;
                        graph.apply(
                            Kernel::UserCast(UserCast(convert.clone())),
                            &[value],
                            to.clone(),
                        )
                    }
                })?
            }
        };
        self.lowered.insert(expr.address(), (expr.clone(), node));
        Ok(node)
    }

    /// An expression that another step reads.
    fn operand(&mut self, expr: &Expr, result: &Option<Arc<str>>) -> Result<NodeId> {
        let node = self.lower(expr, result)?;
        let family = expr
            .get_window()
            .map(|window| window.call.get_function().map(|it| it.signature().kernel));
        if matches!(family, None | Some(Some(Family::Ranking(_)))) {
            return Ok(node);
        }
        self.origin = Some(Arc::new(Origin { expr: expr.clone(), result: result.clone() }));
        self.without_nan(node)
    }

    fn leaf(&mut self, leaf: &Arg, origin: &Arc<Origin>) -> Result<NodeId> {
        self.origin = Some(origin.clone());
        match leaf.resolve(&self.input)?.source {
            Source::Column { index, .. } => Ok(index),
            Source::Literal(value) => self.literal(value),
        }
    }

    /// Makes the nodes of one operator or cast, and names it in a type error.
    fn typed(
        &mut self,
        origin: &Arc<Origin>,
        operands: &[NodeId],
        make: &dyn Fn(&mut Self) -> Result<NodeId>,
    ) -> Result<NodeId> {
        self.origin = Some(origin.clone());
        let node = make(self).and_then(|node| self.without_nan(node));
        node.map_err(|error| {
            let error = origin.with_names(error);
            match operands.iter().find_map(|&id| self.nodes()[id].column) {
                Some(column) => error.in_column(self.input.field(column).name()),
                None => error,
            }
        })
    }

    pub(super) fn without_nan(&mut self, id: NodeId) -> Result<NodeId> {
        let data_type = self.type_of(id);
        if self.options.computed_nan_as_null && data_type.is_floating() {
            return self.apply(Kernel::NanToNull, &[id], data_type);
        }
        Ok(id)
    }

    fn window(&mut self, window: &Window, origin: &Arc<Origin>) -> Result<NodeId> {
        let mut all_operands = Vec::new();
        let mut columns: Vec<NodeId> = Vec::new();
        let local =
            self.guarded_by_filter(window, &origin.result)?.map_operands(&mut |arg, role| {
                let node = self.operand(&arg.clone().into(), &origin.result)?;
                all_operands.push(node);
                if let Some(value) = self.constant(node).filter(|_| role == OperandRole::Argument) {
                    return Ok(Arg::Literal(value.clone()));
                }
                let position =
                    columns.iter().position(|&known| known == node).unwrap_or_else(|| {
                        columns.push(node);
                        columns.len() - 1
                    });
                Ok(Column::at(position).into())
            })?;
        self.origin = Some(origin.clone());
        self.checked_window(local, columns, all_operands, origin).map_err(|error| {
            match &origin.expr.location {
                Some(location) => error.at(location.span.clone()),
                None => error,
            }
        })
    }

    /// A row that FILTER leaves out must raise no error in an argument, as in `sum(a % b) FILTER (WHERE b <> 0)`.
    fn guarded_by_filter(&mut self, window: &Window, result: &Option<Arc<str>>) -> Result<Window> {
        let mut guarded = window.clone();
        let signature = window.call.get_function().map(|function| function.signature());
        // Such a function reads the current row, whether it passes or not.
        let reads_current_row = signature.is_some_and(|it| it.kernel.reads_current_row());
        let Some(filter) =
            window.call.filter.clone().filter(|_| !reads_current_row).map(Expr::from)
        else {
            return Ok(guarded);
        };
        let condition = self.operand(&filter, result)?;
        let is_count = |position| {
            signature.is_some_and(|it| it.params.get(position) == Some(&Param::Positive))
        };
        let args =
            guarded.call.args.iter_mut().enumerate().filter_map(|(position, arg)| match arg {
                Arg::Column(column) if !is_count(position) => Some(column),
                Arg::Column(_) | Arg::Literal(_) => None,
            });
        for column in args.chain(guarded.call.order_by.iter_mut().map(|key| &mut key.column)) {
            let value = Expr::from(column.clone());
            let node = self.operand(&value, result)?;
            if self.nodes()[node].can_fail && self.type_of(condition) == DataType::Boolean {
                let label = value.label();
                *column = Op::Case.apply([filter.clone(), value]).alias(label).into();
            }
        }
        Ok(guarded)
    }

    /// `window` reads the nodes `columns` by their positions.
    fn checked_window(
        &mut self,
        window: Window,
        mut columns: Vec<NodeId>,
        all_operands: Vec<NodeId>,
        origin: &Origin,
    ) -> Result<NodeId> {
        let identity = match &window.call.callee {
            Callee::BuiltIn(_) => 0,
            Callee::Custom(aggregate) => Arc::as_ptr(aggregate).addr(),
        };
        let key = NodeKey::Window(
            format!("{window} {:?} {identity}", window.call.returning),
            all_operands,
        );
        let window = window
            .alias(origin.result.as_deref().map_or_else(|| origin.expr.label(), str::to_owned));

        let fields = columns.iter().map(|&id| self.operand_field(id));
        let mut ranked = RankedColumns::new(Arc::new(Schema::new(fields.collect::<Fields>())));
        let checked = CheckedWindow::new(&window, &mut ranked, &self.options)?;
        FrameResolver::new(&checked.frame, &self.options)
            .map_err(|error| error.in_window(&checked.name))?;
        let field = checked.decoded_field();

        let picks =
            window.call.get_function().is_some_and(|it| it.signature().returns == Returns::Value);
        let picked = match window.call.args.first() {
            Some(Arg::Column(column)) if picks => {
                column.get_index().map(|position| &self.nodes()[columns[position]])
            }
            Some(_) | None => None,
        };
        let categories = picked
            .filter(|node| node.data_type == *field.data_type())
            .and_then(|node| node.categories);
        for compared in &ranked.columns {
            columns[compared.index] = self.as_ordered_dictionary(columns[compared.index])?;
        }
        let data_type = field.data_type().clone();
        let node = self.find_or_push(
            key,
            NodeKind::Window(Box::new(window), Box::new(field)),
            columns,
            data_type,
        )?;
        self.set_categories(node, categories);
        Ok(node)
    }

    /// The field under which a window is checked. Values that were picked from ordered categories keep
    /// their order.
    fn operand_field(&self, id: NodeId) -> Field {
        let node = &self.nodes()[id];
        match (&node.kind, node.categories) {
            (NodeKind::Input, _) | (_, None) => self.field(id),
            (_, Some(_)) => self
                .field(id)
                .with_data_type(dictionary_of(&node.data_type))
                .with_dict_is_ordered(true),
        }
    }

    fn as_ordered_dictionary(&mut self, id: NodeId) -> Result<NodeId> {
        let node = &self.nodes()[id];
        let Some(column) = node.categories.filter(|_| !matches!(node.kind, NodeKind::Input)) else {
            return Ok(id);
        };
        let data_type = dictionary_of(&node.data_type);
        let ranks = self.apply(Kernel::CategoryRank(column), &[id], DataType::UInt32)?;
        self.apply(Kernel::Categorize(column), &[ranks], data_type)
    }
}

fn dictionary_of(values: &DataType) -> DataType {
    DataType::Dictionary(Box::new(DataType::UInt32), Box::new(values.clone()))
}
