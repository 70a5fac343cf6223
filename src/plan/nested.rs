//! Plans expressions: sorts their windows into levels, with a projection before each and after the last.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_schema::{Field, Fields, Schema, SchemaRef};

use super::definition::{Plan, WindowPosition, check_schema};
use super::level::Level;
use super::sharing::share_arrangements;
use crate::expr::{Graph, NodeId, NodeKind, Program};
use crate::spec::{Arg, CheckedWindow, Column, Expr, Options, Result, Window, with_fields};

/// The steps of a plan that work row by row.
pub struct Projections {
    /// WHERE: gives one column of booleans.
    pub filter: Option<Arc<Program>>,
    /// For each level: gives the plan's input, and what this level and later ones read.
    pub before: Vec<Arc<Program>>,
    pub rank_filter: Option<(WindowPosition, RangeInclusive<u64>)>,
    /// The rest of QUALIFY: gives one column of booleans.
    pub qualify: Option<Arc<Program>>,
    /// Gives the plan's input and its results.
    pub output: Arc<Program>,
    pub(super) columns_read: BTreeSet<usize>,
    /// What it was planned from.
    pub exprs: Vec<Expr>,
    pub filters: RowFilters,
}

impl fmt::Debug for Projections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projections").finish_non_exhaustive()
    }
}

/// The clauses of a statement that drop rows.
#[derive(Clone, Debug, Default)]
pub struct RowFilters {
    /// WHERE, which has no window.
    pub filter: Option<Expr>,
    /// A rank that QUALIFY limits to a range, which may allow a top-N.
    pub rank_filter: Option<(Expr, RangeInclusive<u64>)>,
    /// The rest of QUALIFY.
    pub qualify: Option<Expr>,
}

/// The nodes that a plan computes.
struct Roots<'a> {
    results: Vec<NodeId>,
    /// One for each result.
    names: Vec<String>,
    filter: Option<NodeId>,
    rank: Option<(NodeId, RangeInclusive<u64>)>,
    qualify: Option<NodeId>,
    /// What they were made from.
    exprs: &'a [Expr],
    filters: &'a RowFilters,
}

impl Plan {
    /// As [`new`](Self::new), with a result for each expression. Needs the feature `expr`.
    ///
    /// Equal subexpressions and equal windows are computed once. A nested window is evaluated over all
    /// rows first, and one that has the keys of an earlier one reuses its grouping and its order.
    pub fn from_exprs(schema: SchemaRef, exprs: &[Expr], options: &Options) -> Result<Self> {
        Self::with_filters(schema, exprs, &RowFilters::default(), options)
    }

    /// Only a stream applies the filters.
    pub(crate) fn with_filters(
        input: SchemaRef,
        exprs: &[Expr],
        filters: &RowFilters,
        options: &Options,
    ) -> Result<Self> {
        Self::with_layout(input, exprs, filters, options, &|_, _| false)
    }

    /// The same plan, with some windows in the last level that they can be in, and not in the first.
    pub(crate) fn deferring(&self, is_deferred: &dyn Fn(&CheckedWindow) -> bool) -> Result<Self> {
        let Some(projections) = self.projections.as_ref().filter(|_| self.levels.len() > 1) else {
            return Ok(self.clone());
        };
        let Projections { exprs, filters, .. } = &**projections;
        let is_at =
            |level: usize, window: usize| is_deferred(&self.levels[level].stages.windows[window]);
        Self::with_layout(self.input.clone(), exprs, filters, self.options(), &is_at)
    }

    /// `is_deferred` takes a window's earliest level, and its position there.
    fn with_layout(
        input: SchemaRef,
        exprs: &[Expr],
        filters: &RowFilters,
        options: &Options,
        is_deferred: &dyn Fn(usize, usize) -> bool,
    ) -> Result<Self> {
        let RowFilters { filter, rank_filter, qualify } = filters;
        if let (None, None, None) = (filter, rank_filter, qualify)
            && let Some(windows) =
                exprs.iter().map(Expr::as_plain_window).collect::<Option<Vec<_>>>()
        {
            return Self::new(input, &windows, options);
        }
        check_schema(&input)?;
        let mut graph = Graph::new(input.clone(), options);
        let filter = filter.as_ref().map(|expr| graph.add_condition(expr, "WHERE")).transpose()?;
        let names = Vec::from_iter(exprs.iter().map(Expr::name));
        let results = exprs.iter().zip(&names).map(|(expr, name)| graph.add(expr, Some(name)));
        let results = results.collect::<Result<Vec<_>>>()?;
        let rank = rank_filter.as_ref().map(|(rank, _)| graph.add(rank, None)).transpose()?;
        let qualify =
            qualify.as_ref().map(|expr| graph.add_condition(expr, "QUALIFY")).transpose()?;

        let rank = rank.zip(rank_filter.as_ref().map(|(_, ranks)| ranks.clone()));
        let roots = Roots { results, names, filter, rank, qualify, exprs, filters };
        Self::of_roots(&graph, input, roots, options, is_deferred)
    }

    /// The plan whose results are these nodes of a graph over `input`.
    pub(crate) fn of_nodes(
        graph: &Graph,
        input: SchemaRef,
        results: Vec<NodeId>,
        filter: Option<NodeId>,
        options: &Options,
    ) -> Result<Self> {
        check_schema(&input)?;
        let names = results.iter().map(|&id| graph.field(id).name().clone()).collect();
        let filters = &RowFilters::default();
        let roots =
            Roots { results, names, filter, rank: None, qualify: None, exprs: &[], filters };
        Self::of_roots(graph, input, roots, options, &|_, _| false)
    }

    fn of_roots(
        graph: &Graph,
        input: SchemaRef,
        roots: Roots,
        options: &Options,
        is_deferred: &dyn Fn(usize, usize) -> bool,
    ) -> Result<Self> {
        let Roots { results, names, filter, rank, qualify, exprs, filters } = roots;
        let rank_node = rank.as_ref().map(|(node, _)| *node);
        let roots = Vec::from_iter(results.iter().copied().chain(rank_node).chain(qualify));
        let mut layout = Layout::new(graph, input.fields().len(), &roots, &BTreeSet::new());
        let mut deferred = BTreeSet::new();
        for (level, windows) in layout.windows.iter().enumerate() {
            let positions = (0..windows.len()).filter(|&window| is_deferred(level, window));
            deferred.extend(positions.map(|window| windows[window]));
        }
        if !deferred.is_empty() {
            layout = Layout::new(graph, input.fields().len(), &roots, &deferred);
        }
        let inputs = Vec::from_iter(0..input.fields().len());
        let mut columns = inputs.clone();
        let mut levels = Vec::new();
        let mut before = Vec::new();
        let mut level_columns = Vec::new();
        for (windows, computed) in layout.windows.iter().zip(&layout.computed) {
            let wanted = [&inputs[..], computed].concat();
            let schema = with_fields(&input, computed.iter().map(|&id| graph.field(id).into()));
            before.push(Program::new(graph, &columns, &wanted, schema.clone()));
            let placed = windows.iter().map(|&id| placed_window(graph, id, &wanted));
            levels.push(Level::new(schema, &placed.collect::<Result<Vec<_>>>()?, options)?);
            columns = [&wanted[..], windows].concat();
            level_columns.push(wanted);
        }
        share_arrangements(&mut levels, &level_columns);

        let fields = Fields::from_iter(
            results.iter().zip(names).map(|(&id, name)| graph.field(id).with_name(name)),
        );
        let schema = with_fields(&input, fields.iter().cloned());
        let condition = |given: &[NodeId], id: NodeId| {
            let field = Field::new("", graph.field(id).data_type().clone(), true);
            Program::new(graph, given, &[id], Arc::new(Schema::new(vec![field])))
        };
        let position = |id: NodeId| {
            let mut levels = layout.windows.iter().enumerate();
            let (level, window) = levels
                .find_map(|(level, windows)| Some((level, windows.binary_search(&id).ok()?)))?;
            Some(WindowPosition {
                level,
                window,
                column: columns.iter().position(|&column| column == id)?,
            })
        };
        let read =
            graph.reachable(&Vec::from_iter(roots.iter().copied().chain(filter)), &|_| false);
        let projections = Projections {
            filter: filter.map(|id| condition(&inputs, id)),
            before,
            rank_filter: rank.and_then(|(node, ranks)| Some((position(node)?, ranks))),
            qualify: qualify.map(|id| condition(&columns, id)),
            output: Program::new(graph, &columns, &[&inputs[..], &results].concat(), schema),
            columns_read: read.into_iter().filter(|&id| id < inputs.len()).collect(),
            exprs: exprs.to_vec(),
            filters: filters.clone(),
        };
        Ok(Self {
            positions: results.iter().copied().map(position).collect(),
            input,
            levels: levels.into(),
            projections: Some(Arc::new(projections)),
            fields,
            given: Expr::windows_in(exprs).into(),
        })
    }
}

/// A window's node as a window over batches whose columns are these nodes, in ascending order.
fn placed_window(graph: &Graph, id: NodeId, columns: &[NodeId]) -> Result<Window> {
    let node = &graph.nodes()[id];
    let NodeKind::Window(window, _) = &node.kind else { unreachable!("it is a window's node") };
    window.map_operands(&mut |arg, _| {
        let Arg::Column(column) = arg else { return Ok(arg.clone()) };
        let operand = node.operands[column.get_index().expect("a node's columns are positions")];
        Ok(Column::at(columns.partition_point(|&earlier| earlier < operand)).into())
    })
}

/// What each level evaluates and is given. Nodes are in ascending order.
struct Layout {
    windows: Vec<Vec<NodeId>>,
    /// The columns besides the plan's input. One that no later step reads is dropped.
    computed: Vec<Vec<NodeId>>,
}

impl Layout {
    /// Projection `n` comes before level `n`, and the last computes the `roots`.
    fn new(
        graph: &Graph,
        input_width: usize,
        roots: &[NodeId],
        deferred: &BTreeSet<NodeId>,
    ) -> Self {
        let nodes = graph.nodes();
        let used = graph.reachable(roots, &|_| false);
        let level_count = roots.iter().map(|&id| nodes[id].level).fold(1, usize::max);
        let mut windows = vec![Vec::new(); level_count];
        // For each node, the first projection that computes it, and the first that writes it out.
        let mut first_computed = vec![level_count; nodes.len()];
        let mut first_written = vec![level_count; nodes.len()];
        for &id in used.iter().rev() {
            let mut projection = first_computed[id];
            if let NodeKind::Window(..) = nodes[id].kind {
                projection = if deferred.contains(&id) { projection } else { nodes[id].level } - 1;
                windows[projection].push(id);
                nodes[id]
                    .operands
                    .iter()
                    .for_each(|&it| first_written[it] = first_written[it].min(projection));
            }
            nodes[id]
                .operands
                .iter()
                .for_each(|&it| first_computed[it] = first_computed[it].min(projection));
        }
        windows.iter_mut().for_each(|level| level.reverse());

        let mut computed = vec![Vec::new(); level_count];
        let mut wanted = roots.to_vec();
        for level in (0..level_count).rev() {
            // An error in a branch that isn't taken must not be raised, so a node that can fail is
            // passed on only if a window reads it anyway.
            let is_given = |id: NodeId| match nodes[id].kind {
                NodeKind::Input | NodeKind::Window(..) => true,
                NodeKind::Literal(_) => false,
                NodeKind::Kernel(_) if nodes[id].can_fail => first_written[id] <= level,
                NodeKind::Kernel(_) => first_computed[id] <= level,
            };
            let passed_on =
                graph.reachable(&wanted, &is_given).into_iter().filter(|&id| is_given(id));
            let passed_on = passed_on.filter(|id| windows[level].binary_search(id).is_err());
            let operands = windows[level].iter().flat_map(|&id| nodes[id].operands.iter().copied());
            wanted = Vec::from_iter(BTreeSet::from_iter(
                passed_on.chain(operands).filter(|&id| id >= input_width),
            ));
            computed[level] = wanted.clone();
        }
        Self { windows, computed }
    }
}
