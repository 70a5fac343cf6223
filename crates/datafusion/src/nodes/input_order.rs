//! What the order of a node's input is good for.

use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlanProperties;

use crate::run::Arrival;
use crate::translate::DataFusionNode;

pub(super) fn arrival(original: &DataFusionNode) -> Result<Arrival> {
    if original.has_sorted_input()? {
        return Ok(Arrival::Sorted);
    }
    let keys = original.windows[0].partition_by();
    let (sorted, _) = original.input.equivalence_properties().find_longest_permutation(keys)?;
    let is_shared = |key: &&_| original.windows.iter().all(|it| it.partition_by().contains(key));
    let shared = sorted.iter().map(|key| &key.expr).take_while(is_shared);
    let columns: Vec<Column> = shared.map_while(|key| key.downcast_ref().cloned()).collect();
    Ok(if columns.is_empty() { Arrival::Unsorted } else { Arrival::Grouped(columns) })
}

/// The fullest order that the input has and that is enough for the windows.
///
/// A node that keeps its rows' order has to require all of it, and not just its keys. A window
/// without keys numbers rows as they come, and an ORDER BY above may have lost its sort because
/// the rows were in that order already. A second pass of the optimizer knows of neither.
pub(super) fn order_to_keep(original: &DataFusionNode) -> Result<Option<LexOrdering>> {
    let properties = original.input.equivalence_properties();
    let whole = original.input.output_ordering();
    for order in whole.into_iter().chain(properties.oeq_class().iter()) {
        let mut alone = properties.clone();
        alone.clear_orderings();
        alone.add_ordering(order.clone());
        let required = original.required_order().into_iter().flatten();
        if alone.ordering_satisfy_requirement(required)?
            && properties.ordering_satisfy(order.clone())?
        {
            return Ok(Some(order.clone()));
        }
    }
    Ok(None)
}
