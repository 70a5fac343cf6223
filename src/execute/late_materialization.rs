//! Late materialization: text and nested values that a call only copies or compares are replaced by
//! their positions or their dictionary codes.
//!
//! Those numbers are moved and evaluated, and each result's value is fetched once, at the end, from
//! the batch where it lies. A dictionary is thus never decoded for its input rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::DataType;

use crate::arrange::Table;
use crate::columns::bytes::is_bytes;
use crate::columns::chunked::Chunked;
use crate::columns::number::is_number;
use crate::columns::source::{Indirect, ResultColumn};
use crate::columns::take::take_nullable;
use crate::keys::ids::Ids;
use crate::spec::signature::{Param, Returns};
use crate::spec::{
    CheckedCall, CheckedWindow, Error, Operand, Options, Result, Source, convert_default,
};

/// A window whose call may have been pointed at columns that were added to the table.
pub struct RewrittenWindow {
    pub position: usize,
    pub window: CheckedWindow,
    materializer: Option<Materializer>,
}

impl RewrittenWindow {
    pub fn new(position: usize, window: CheckedWindow) -> Self {
        Self { position, window, materializer: None }
    }

    pub fn with_name(&self, error: Error) -> Error {
        error.in_window(&self.window.name)
    }

    pub fn defer_values(&mut self, table: &mut Table, options: &Options) -> Result<()> {
        let materializer = replace_values(&mut self.window.call, table, options);
        self.materializer = materializer.map_err(|error| self.with_name(error))?;
        Ok(())
    }

    pub fn materialized(&self, column: Result<ResultColumn>, rows: usize) -> Result<ResultColumn> {
        let column = match &self.materializer {
            Some(materializer) => column.and_then(|column| materializer.values_of(column, rows)),
            None => column,
        };
        column.map_err(|error| self.with_name(error))
    }
}

/// What turns a rewritten call's results into the real ones.
struct Materializer {
    values: Indirect,
    /// If results are ranks: the position of a value with each rank.
    position_of_rank: Option<ArrayRef>,
}

impl Materializer {
    fn values_of(&self, numbers: ResultColumn, rows: usize) -> Result<ResultColumn> {
        let mut positions = numbers.rows(0..rows, usize::MAX)?.or_refuse()?;
        if let Some(position_of_rank) = &self.position_of_rank {
            positions = take_nullable(position_of_rank, positions.as_primitive())?;
        }
        Ok(ResultColumn::Indirect(self.values.with_positions(&positions)))
    }
}

/// What is moved into the window's order for one of a call's arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum ArgumentForm {
    /// Its own values.
    Values,
    /// The position of each value, which the call only copies or tests for null.
    Positions,
    /// A dictionary code for each text, which the call compares.
    Codes,
}

pub fn argument_form(call: &CheckedCall, position: usize) -> ArgumentForm {
    let Some(signature) = call.function().map(|function| function.signature()) else {
        return ArgumentForm::Values;
    };
    let arg = &call.args[position];
    let is_plain =
        is_number(&arg.data_type) || matches!(arg.data_type, DataType::Null | DataType::Boolean);
    let can_defer = gives_value(call) || signature.returns == Returns::Count;
    match signature.params.get(position) {
        _ if is_plain || !can_defer || arg.index().is_none() => ArgumentForm::Values,
        Some(Param::Any) if !call.distinct => ArgumentForm::Positions,
        Some(Param::Any | Param::Ordered) if is_bytes(&arg.data_type) => ArgumentForm::Codes,
        Some(_) | None => ArgumentForm::Values,
    }
}

/// Whether the call's result is one of the values of its first argument.
fn gives_value(call: &CheckedCall) -> bool {
    let returns = call.function().map(|function| function.signature().returns);
    returns == Some(Returns::Value) && !call.lists_results()
}

/// Rewrites the call, and adds the columns that it then reads to the table.
fn replace_values(
    call: &mut CheckedCall,
    table: &mut Table,
    options: &Options,
) -> Result<Option<Materializer>> {
    let Some(signature) = call.function().map(|function| function.signature()) else {
        return Ok(None);
    };
    let mut materializer = None;
    for position in 0..call.args.len() {
        let arg = call.args[position].clone();
        let Source::Column { index, name } = &arg.source else { continue };
        let is_result = gives_value(call) && position == 0;
        let column: ArrayRef = match argument_form(call, position) {
            ArgumentForm::Values => continue,
            ArgumentForm::Positions => {
                let shows_nulls = call.ignore_nulls || !is_result;
                let mut values =
                    Indirect::of(&table.chunks(*index), shows_nulls, options.schedule())?;
                let positions = values.positions.clone();
                if is_result {
                    if let Some(default) =
                        signature.params.iter().position(|&it| it == Param::Default)
                        && let Some(default) = call.args.get_mut(default)
                    {
                        *default = add_default(default, &mut values, table, options)?;
                    }
                    materializer = Some(Materializer { values, position_of_rank: None });
                }
                Arc::new(positions)
            }
            ArgumentForm::Codes => {
                let is_ordered = signature.params[position] == Param::Ordered;
                let (codes, nulls) = table.text_codes(&arg, is_ordered, options)?;
                if is_result {
                    let values = Indirect::of(&table.chunks(*index), true, options.schedule())?;
                    let position_of_rank =
                        Some(position_of_each_rank(&codes, &values.positions, options));
                    materializer = Some(Materializer { values, position_of_rank });
                }
                Arc::new(UInt32Array::new(codes.of_row, nulls))
            }
        };
        call.args[position] = table.add(column, name);
    }
    if materializer.is_some() {
        call.result_type = DataType::UInt32;
    }
    Ok(materializer)
}

fn position_of_each_rank(ranks: &Ids, positions: &UInt32Array, options: &Options) -> ArrayRef {
    let first_rows = ranks.first_rows(options.schedule());
    let position = |row: u32| positions.values().get(row as usize).copied().unwrap_or(0);
    let mut of_rank: Vec<u32> = first_rows.iter().map(|&row| position(row)).collect();
    // Nulls share rank 0 with the empty string, so its first row may be a null.
    if let Some(nulls) = positions.nulls()
        && let Some(row) = nulls.valid_indices().find(|&row| ranks.of_row[row] == 0)
    {
        of_rank[0] = positions.value(row);
    }
    Arc::new(UInt32Array::from(of_rank))
}

/// Appends a default's values to `values`, and gives the operand for their positions.
fn add_default(
    default: &Operand,
    values: &mut Indirect,
    table: &mut Table,
    options: &Options,
) -> Result<Operand> {
    let first = values.values.len() as u32;
    let (more, operand) = match &default.source {
        Source::Literal(literal) => {
            let source = Source::Literal(Arc::new(UInt32Array::from(vec![first])));
            (vec![literal.clone()], Operand { source, data_type: DataType::UInt32 })
        }
        Source::Column { index, name } => {
            let own = Indirect::of(&table.chunks(*index), false, options.schedule())?;
            let converted =
                own.values.parts().iter().map(|part| convert_default(part, &values.data_type));
            let more =
                converted.collect::<Result<_>>().map_err(|error| default.with_column(error))?;
            let positions = own.positions.unary::<_, UInt32Type>(|position| first + position);
            (more, table.add(Arc::new(positions), name))
        }
    };
    values.values =
        Chunked::new(values.values.parts().iter().cloned().chain(more), |part| part.len());
    Ok(operand)
}
