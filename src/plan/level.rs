//! The windows that are evaluated together, because none of them reads another's result.

use std::sync::Arc;

use arrow_schema::{Fields, SchemaRef};

use super::stages::Stages;
use crate::frames::FrameResolver;
use crate::functions::{FusedArray, shortcut};
use crate::spec::{CheckedWindow, Options, OrderKey, RankedColumns, Result, Window, with_fields};

/// One level of nesting. Its windows read only columns, and its input begins with the plan's own.
#[derive(Clone, Debug)]
pub struct Level {
    /// The columns that the windows read: the input's, and then the ranks of ordered categories.
    pub schema: SchemaRef,
    pub ranked: RankedColumns,
    pub stages: Arc<Stages>,
    pub options: Options,
    /// The result's field for each window.
    pub fields: Fields,
    /// Whether it is one window over numbers, with no keys and with nothing to choose.
    pub is_one_series: bool,
}

impl Level {
    pub fn new(schema: SchemaRef, windows: &[Window], options: &Options) -> Result<Self> {
        let mut ranked = RankedColumns::new(schema.clone());
        let check = |window| {
            let checked = CheckedWindow::new(window, &mut ranked, options)?;
            FrameResolver::new(&checked.frame, options)
                .map_err(|error| error.in_window(&checked.name))?;
            Ok(checked)
        };
        let windows: Vec<_> = windows.iter().map(check).collect::<Result<_>>()?;
        let fields = windows.iter().map(CheckedWindow::decoded_field).collect();
        let schema = ranked.extend(&schema);
        let series = one_series(&windows, &schema, options);
        let is_one_series = series.is_some();
        let fused = series.and_then(|window| FusedArray::new(window, options));
        let stages = Arc::new(Stages { fused, ..Stages::new(windows) });
        Ok(Self { schema, ranked, stages, options: options.clone(), fields, is_one_series })
    }

    pub fn input_schema(&self) -> &SchemaRef {
        self.ranked.input()
    }

    /// The same level for a stream, whose input is promised to be in the order of `keys`. It points
    /// those at the ranks of their ordered categories.
    pub fn ranking_also(mut self, keys: &mut [OrderKey]) -> Self {
        self.ranked.rank_keys(keys, false, None);
        self.schema = self.ranked.extend(self.input_schema());
        self
    }

    /// The number of columns in a batch that has its ranks.
    pub fn width(&self) -> usize {
        self.schema.fields().len()
    }

    /// The input's fields, then one for each window.
    pub fn output_schema(&self) -> SchemaRef {
        with_fields(self.input_schema(), self.fields.iter().cloned())
    }

    /// The same while the batches still have their ranks.
    pub fn ranked_output_schema(&self) -> SchemaRef {
        let results = self.stages.windows.iter().map(|window| window.field().into());
        with_fields(&self.schema, results)
    }
}

fn one_series<'a>(
    windows: &'a [CheckedWindow],
    schema: &SchemaRef,
    options: &Options,
) -> Option<&'a CheckedWindow> {
    let [window] = windows else { return None };
    let mut columns = window.operands().filter_map(|operand| operand.index());
    let is_series = window.keys.partition.is_empty()
        && window.keys.order.is_empty()
        && columns.all(|index| schema.field(index).data_type().is_numeric())
        && window.call.result_type.is_numeric()
        && shortcut(window).is_none()
        && options.forced_arrangement.is_none();
    is_series.then_some(window)
}
