//! Windows that were checked against a schema.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Fields, SchemaRef};

use super::level::Level;
#[cfg(feature = "expr")]
use super::nested::Projections;
use crate::spec::{
    CheckedWindow, Column, Error, Operand, Options, Result, SortKey, Window, check_nesting,
    check_row_limit, with_fields,
};

/// Windows that were checked against a schema, ready for any number of batches or streams.
///
/// Windows with the same keys share the work of grouping and sorting the rows. A clone is cheap.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Function, Options, Over, Plan};
///
/// let batch = record_batch!(("day", Int32, [2, 3, 1]), ("sales", Int64, [20, 30, 10]))?;
/// let so_far = Call::new(Function::Sum).arg("sales").over(Over::new().order_by("day"));
///
/// let plan = Plan::new(batch.schema(), &[so_far], &Options::default())?;
/// let columns = plan.evaluate(&batch)?;
/// assert_eq!(columns[0].as_primitive::<Int64Type>().values(), &[30, 60, 10]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) input: SchemaRef,
    /// From the innermost windows to the outermost. There is at least one.
    pub(crate) levels: Arc<[Level]>,
    /// Absent if all results are windows that read only columns and literals.
    #[cfg(feature = "expr")]
    pub(crate) projections: Option<Arc<Projections>>,
    pub(super) fields: Fields,
    /// For each result, unless it is another expression.
    pub(super) positions: Arc<[Option<WindowPosition>]>,
    /// The windows as the caller gave them.
    pub(super) given: Arc<[Window]>,
}

/// Where a plan has a window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowPosition {
    pub level: usize,
    /// Among that level's windows.
    pub window: usize,
    /// That of its results, in the batches that the last level gives.
    pub column: usize,
}

impl Plan {
    /// Checks the windows against the schema. An error names the first that doesn't fit.
    pub fn new(schema: SchemaRef, windows: &[Window], options: &Options) -> Result<Self> {
        #[cfg(feature = "expr")]
        if windows.iter().any(|window| window.exprs().next().is_some()) {
            let exprs = Vec::from_iter(windows.iter().cloned().map(Into::into));
            return Ok(Self {
                given: windows.into(),
                ..Self::from_exprs(schema, &exprs, options)?
            });
        }
        check_schema(&schema)?;
        let level = Level::new(schema.clone(), windows, options)?;
        let position = |window| {
            Some(WindowPosition { level: 0, window, column: schema.fields().len() + window })
        };
        Ok(Self {
            fields: level.fields.clone(),
            positions: (0..windows.len()).map(position).collect(),
            input: schema,
            levels: Arc::new([level]),
            #[cfg(feature = "expr")]
            projections: None,
            given: windows.into(),
        })
    }

    /// The plan of one level's windows alone.
    pub(crate) fn of_level(level: &Level) -> Self {
        Self {
            input: level.input_schema().clone(),
            levels: Arc::new([level.clone()]),
            #[cfg(feature = "expr")]
            projections: None,
            fields: level.fields.clone(),
            positions: Arc::new([]),
            given: Arc::new([]),
        }
    }

    /// The result's field for each window or expression.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// The windows, as they were given. Of expressions, these are the windows in them.
    pub fn windows(&self) -> &[Window] {
        &self.given
    }

    /// The options that it runs under.
    pub fn options(&self) -> &Options {
        &self.levels[0].options
    }

    /// The schema that the windows were checked against.
    pub fn input_schema(&self) -> &SchemaRef {
        &self.input
    }

    /// The positions of the input columns whose values it reads, ascending and without repeats.
    /// The offsets of a frame that the function ignores, as `rank` does, aren't read.
    pub fn columns_read(&self) -> Vec<usize> {
        let mut positions = BTreeSet::new();
        for level in self.levels.iter() {
            let operands = level.stages.windows.iter().flat_map(CheckedWindow::operands);
            positions.extend(operands.filter_map(|operand| self.input_position(level, operand)));
        }
        #[cfg(feature = "expr")]
        positions.extend(self.projections.iter().flat_map(|it| &it.columns_read));
        positions.into_iter().collect()
    }

    /// The input positions of a window's partition keys, or `None` if there is no such window or a
    /// key is computed.
    pub fn partition_keys(&self, window: usize) -> Option<Vec<usize>> {
        let (level, window) = self.window_at(self.position(window)?);
        window.keys.partition.iter().map(|key| self.input_position(level, key)).collect()
    }

    /// A window's order keys, or `None` if there is no such window or a key is computed. Each names its column by
    /// position and says where its nulls go, so an engine can sort for [`InputOrder::sorted`](crate::InputOrder::sorted).
    /// It must sort an ordered dictionary in the order of its categories.
    pub fn order_keys(&self, window: usize) -> Option<Vec<SortKey>> {
        let (level, window) = self.window_at(self.position(window)?);
        let keys = window.keys.order.iter().map(|key| {
            let column = Column::at(self.input_position(level, &key.operand)?);
            Some(SortKey { column, descending: key.descending, nulls_first: Some(key.nulls_first) })
        });
        keys.collect()
    }

    fn input_position(&self, level: &Level, operand: &Operand) -> Option<usize> {
        level.ranked.input_index(operand).filter(|&index| index < self.input.fields().len())
    }

    /// Where the window is that gives this result, if one does.
    pub(crate) fn position(&self, result: usize) -> Option<WindowPosition> {
        *self.positions.get(result)?
    }

    pub(crate) fn window_at(&self, position: WindowPosition) -> (&Level, &CheckedWindow) {
        let level = &self.levels[position.level];
        (level, &level.stages.windows[position.window])
    }

    /// The input's fields, then one for each result.
    pub(crate) fn output_schema(&self) -> SchemaRef {
        with_fields(&self.input, self.fields.iter().cloned())
    }

    pub(crate) fn check_batch(&self, batch: &RecordBatch) -> Result<()> {
        let fields = self.input_schema().fields();
        let given = batch.num_columns();
        if given != fields.len() {
            return Err(Error::invalid_data(format!(
                "the batch has {given} columns, but the schema has {}",
                fields.len()
            )));
        }
        match fields
            .iter()
            .zip(batch.columns())
            .find(|(field, column)| field.data_type() != column.data_type())
        {
            Some((field, column)) => {
                let cause = format!(
                    "the batch holds {}, but the schema says {}",
                    column.data_type(),
                    field.data_type()
                );
                Err(Error::invalid_data(cause).in_column(field.name()))
            }
            None => check_row_limit(batch.num_rows()),
        }
    }
}

pub(super) fn check_schema(schema: &SchemaRef) -> Result<()> {
    let mut fields = schema.fields().iter();
    fields.try_for_each(|field| {
        check_nesting(field.data_type()).map_err(|error| error.in_column(field.name()))
    })
}
