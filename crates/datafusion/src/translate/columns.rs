//! The columns that windrow reads: the node's input, then the expressions computed from it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::is_volatile;

/// An expression that windrow needs as a column.
#[derive(Debug)]
pub(crate) struct Computed {
    pub expr: Arc<dyn PhysicalExpr>,
    /// The FILTER column that picks the rows to compute it for. It might fail on the others.
    pub only_where: Option<usize>,
}

/// Gives each expression a place among the columns that windrow sees.
pub(crate) struct Columns {
    pub schema: SchemaRef,
    pub computed: Vec<Computed>,
}

impl Columns {
    /// The position of the column that holds `expr`. A new expression is added after the others.
    pub fn place(&mut self, expr: &Arc<dyn PhysicalExpr>, only_where: Option<usize>) -> usize {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return column.index();
        }
        // Two calls of `random()` are equal as expressions, but are two columns.
        let is_same = |known: &Computed| known.expr.eq(expr) && known.only_where == only_where;
        let known = self.computed.iter().position(is_same).filter(|_| !is_volatile(expr));
        let place = known.unwrap_or_else(|| {
            self.computed.push(Computed { expr: Arc::clone(expr), only_where });
            self.computed.len() - 1
        });
        self.schema.fields().len() + place
    }

    /// Every field is nullable, since DataFusion's batches may hold nulls that they don't declare.
    /// None is an ordered dictionary, since the sorts around the node compare those by their values.
    pub fn schema_with_computed(&self) -> Result<SchemaRef> {
        let given = self.schema.fields().iter().map(|field| {
            Ok(field.as_ref().clone().with_nullable(true).with_dict_is_ordered(false))
        });
        let computed = self.computed.iter().map(|Computed { expr, .. }| {
            Ok(Field::new(expr.to_string(), expr.data_type(&self.schema)?, true))
        });
        Ok(Arc::new(Schema::new(given.chain(computed).collect::<Result<Vec<_>>>()?)))
    }
}
