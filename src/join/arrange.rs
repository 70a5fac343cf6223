//! Sorts both tables by the same partitions and keys.

use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array, new_null_array};

use super::definition::{Join, JoinStage};
use super::key_ids::{KeyIds, RightRows};
use super::slices::row_count;
use crate::arrange::{Arranged, Arranger, Table};
use crate::columns::batches::batch_of;
use crate::keys::ids::Ids;
use crate::spec::{Options, OrderKey, Result, check_row_limit};

/// One table, with the way into the windows' order.
pub struct ArrangedTable {
    pub table: Table,
    pub arranged: Arranged,
}

/// In both tables the partitions are in the order of their numbers, and unmatched rows come last.
pub struct ArrangedJoin {
    pub left: ArrangedTable,
    pub right: ArrangedTable,
    /// The partitions of the right table, without that of its unmatched rows.
    pub partition_count: usize,
    /// For each partition of the left table, the number of the right table's.
    pub of_left_partitions: Vec<u32>,
}

impl ArrangedJoin {
    /// There must be a left row.
    pub fn new(
        join: &Join,
        stage: &JoinStage,
        left: &[RecordBatch],
        right: &[RecordBatch],
        wanted: RightRows,
    ) -> Result<Self> {
        let options = join.options();
        check_row_limit(row_count(left).max(row_count(right)))?;
        let mut ids = KeyIds::new(join, stage, left, right, wanted)?;
        if ids.count == 0 {
            // A table needs a row, and this one is in no partition.
            let fields = join.level.schema.fields().iter();
            ids.right_rows =
                vec![batch_of(fields.map(|it| new_null_array(it.data_type(), 1)).collect(), 1)?];
            ids.right = Ids { of_row: vec![0].into(), count: 1 };
        }
        let order = &stage.keys.order;
        Ok(Self {
            left: ArrangedTable::new(left, ids.left, order, false, options)?,
            right: ArrangedTable::new(
                &ids.right_rows,
                ids.right,
                order,
                stage.needs_peers(),
                options,
            )?,
            partition_count: ids.count,
            of_left_partitions: ids.of_left_partitions,
        })
    }
}

impl ArrangedTable {
    fn new(
        batches: &[RecordBatch],
        ids: Ids,
        order: &[OrderKey],
        needs_peers: bool,
        options: &Options,
    ) -> Result<Self> {
        let mut table = Table::new(batches, batches[0].num_columns())?;
        let key = table.add(Arc::new(UInt32Array::new(ids.of_row.clone(), None)), "");
        let arranger = Arranger::new(&mut table, &[key], options)?;
        arranger.reuse_ids(ids);
        let arranged = arranger.ordered_by(&mut table, order, needs_peers)?.arrange();
        Ok(Self { table, arranged })
    }
}
