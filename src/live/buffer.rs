//! Windows that need their keys' rows side by side, and that share the rows that those keep.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, UInt64Array, new_empty_array};
use arrow_schema::DataType;

use super::dedicated::Dedicated;
use super::kept_rows::KeptRows;
use super::key_groups::KeyGroups;
use super::readiness::{LaterRows, Readiness};
use crate::columns::decode::decode;
use crate::columns::scatter_gather::take_in_parallel;
use crate::columns::take::concat;
use crate::eval::Evaluation;
use crate::frames::FrameResolver;
use crate::functions::keyed::{counts_later_peers, follows_from_kept_rows};
use crate::functions::unfused;
use crate::kernels::keyed::{Decoder, KeyStates};
use crate::spec::{CheckedFrame, CheckedWindow, FrameUnit, Operand, Options, Result};

/// A key gets an evaluator of its own if it keeps more than so many rows for each new one, and an
/// eighth of a block besides. Gathering those for each batch would cost more than a call to that does.
const MAX_KEPT_ROWS_PER_NEW_ROW: usize = 8;

pub struct Buffer {
    /// The windows' positions in their level.
    pub positions: Vec<usize>,
    /// They read the columns of the kept rows, and have order keys only if they need peers.
    pub(super) windows: Vec<CheckedWindow>,
    /// The level's columns that the kept rows have. If rows may wait, their arrival numbers follow.
    columns: Vec<usize>,
    pub readiness: Readiness,
    /// For the keys whose rows are gathered. They carry what is left of evicted rows.
    pub calls: Vec<Evaluation>,
    pub kept: KeptRows,
    /// A cache: each can be made again from its key's kept rows.
    pub(super) dedicated: HashMap<u32, Dedicated>,
    pub dedicated_bytes: usize,
    /// The keys whose evaluators have changed since the last commit.
    pub(super) changed: Vec<u32>,
    pub(super) options: Options,
}

/// One batch, as a stage gives it to its buffers.
pub struct NewRows<'a> {
    pub columns: &'a [ArrayRef],
    pub groups: &'a KeyGroups,
    /// The number of the first row among all that came to the level.
    pub first_arrival: u64,
    /// Where each row was before the batch was sorted, if it was.
    pub sorted_from: Option<&'a [u32]>,
    /// The number of the stage's keys, if rows may be final that got no new ones.
    pub keys_to_release: Option<usize>,
    pub later: &'a (dyn Fn(u32) -> LaterRows + Sync),
    /// The most that one result may take.
    pub max_bytes: usize,
}

/// A key that has work to do.
pub(super) struct ActiveKey<'a> {
    pub key: u32,
    /// Its rows in the batch.
    pub new_rows: &'a [u32],
    pub later: LaterRows,
}

/// The results that a batch has made final.
pub struct FinalResults {
    /// One for each window. Unless rows may wait, they are in the order of the batch.
    pub columns: Vec<ArrayRef>,
    /// If rows may wait: the arrival number of each.
    pub arrivals: Vec<u64>,
}

/// Results as they are made, of which some are wanted.
pub(super) struct ResultParts {
    /// For each window.
    parts: Vec<Vec<ArrayRef>>,
    len: usize,
    /// The wanted rows among those of the parts.
    sources: Vec<u32>,
    arrivals: Vec<u64>,
}

impl ResultParts {
    /// Notes that these rows of the next part are the results of a key's rows. `arrivals` has a number
    /// for each row of that part if rows may wait. Otherwise they are the key's new rows.
    pub fn want(&mut self, rows: Range<usize>, active: &ActiveKey, arrivals: Option<&[u64]>) {
        let sources = (self.len + rows.start) as u32..(self.len + rows.end) as u32;
        match arrivals {
            Some(arrivals) => {
                self.sources.extend(sources);
                self.arrivals.extend(&arrivals[rows]);
            }
            None => {
                let pairs = active.new_rows.iter().zip(sources);
                pairs.for_each(|(&row, source)| self.sources[row as usize] = source);
            }
        }
    }

    pub fn push(&mut self, columns: Vec<ArrayRef>) {
        self.len += columns[0].len();
        self.parts.iter_mut().zip(columns).for_each(|(parts, column)| parts.push(column));
    }
}

impl Buffer {
    pub fn new(all: &[CheckedWindow], positions: Vec<usize>, options: &Options) -> Result<Self> {
        let needs_peers = positions.iter().any(|&position| all[position].uses_peers());
        let mut windows = Vec::from_iter(positions.iter().map(|&position| all[position].clone()));
        let readiness = Readiness::of(&windows, options);
        for window in &mut windows {
            window.keys.partition.clear();
            window.keys.order.retain(|_| needs_peers);
            if counts_later_peers(&window.call) {
                window.frame = CheckedFrame { unit: FrameUnit::Range, ..CheckedFrame::CURRENT_ROW };
            }
        }
        let operands = || windows.iter().flat_map(CheckedWindow::operands);
        let columns = Vec::from_iter(BTreeSet::from_iter(operands().filter_map(Operand::index)));
        let operand = |&column: &usize| operands().find(|it| it.index() == Some(column));
        let types = columns.iter().filter_map(operand).map(|operand| operand.data_type.clone());
        let types = types.chain(readiness.looks_ahead.then_some(DataType::UInt64)).collect();
        let position = |column| columns.partition_point(|&earlier| earlier < column);
        let windows =
            Vec::from_iter(windows.iter().map(|window| window.with_columns_at(&position)));
        let resolver = FrameResolver::new(&windows[0].frame, options)?;
        let calls = windows.iter().map(|window| Ok(unfused(window, options)?.by_key(&resolver)));
        Ok(Self {
            calls: calls.collect::<Result<_>>()?,
            positions,
            windows,
            columns,
            readiness,
            kept: KeptRows::new(types),
            dedicated: HashMap::new(),
            dedicated_bytes: 0,
            changed: Vec::new(),
            options: options.clone(),
        })
    }

    pub fn update(&mut self, new: &NewRows) -> Result<FinalResults> {
        let rows = new.groups.rows.len();
        let columns = self.new_columns(new)?;
        let may_dedicate = self.windows.iter().all(follows_from_kept_rows);
        let is_wide = |active: &ActiveKey| {
            let most =
                MAX_KEPT_ROWS_PER_NEW_ROW * active.new_rows.len() + self.options.block_rows / 8;
            may_dedicate && self.kept.of(active.key).len as usize > most
        };
        let (wide, narrow): (Vec<_>, Vec<_>) =
            self.active_keys(new)?.into_iter().partition(is_wide);
        let mut results = ResultParts {
            parts: vec![Vec::new(); self.windows.len()],
            len: 0,
            sources: vec![0; if self.readiness.looks_ahead { 0 } else { rows }],
            arrivals: Vec::new(),
        };
        if !narrow.is_empty() {
            self.update_gathered(&narrow, &columns, new.max_bytes, &mut results)?;
        }
        if !wide.is_empty() {
            self.update_dedicated(&wide, &columns, new.max_bytes, &mut results)?;
        }
        let column = |(parts, window): (&Vec<ArrayRef>, &CheckedWindow)| {
            if parts.is_empty() {
                return Ok(new_empty_array(&window.call.result_type));
            }
            let taken = concat(parts)
                .and_then(|all| take_in_parallel(&all, &results.sources, self.options.schedule()));
            taken.map_err(|error| window.call.with_column(error).in_window(&window.name))
        };
        let columns = results.parts.iter().zip(&self.windows).map(column).collect::<Result<_>>()?;
        Ok(FinalResults { columns, arrivals: results.arrivals })
    }

    /// The batch in the form of the kept rows.
    fn new_columns(&self, new: &NewRows) -> Result<Vec<ArrayRef>> {
        let arrivals = || {
            let arrival = |row| {
                new.first_arrival + u64::from(new.sorted_from.map_or(row, |it| it[row as usize]))
            };
            let rows = 0..new.groups.rows.len() as u32;
            Ok(Arc::new(UInt64Array::from_iter_values(rows.map(arrival))) as ArrayRef)
        };
        let columns = self.columns.iter().map(|&column| decode(&new.columns[column]));
        columns.chain(self.readiness.looks_ahead.then(arrivals)).collect()
    }

    /// The keys of the batch, and then those whose waiting rows are due. Float results depend on this
    /// order, so it must not depend on the ids, which a merge or a restore may change.
    fn active_keys<'a>(&self, new: &NewRows<'a>) -> Result<Vec<ActiveKey<'a>>> {
        let groups = new.groups;
        let active = |key, new_rows| ActiveKey { key, new_rows, later: (new.later)(key) };
        let mut keys =
            Vec::from_iter(groups.iter().map(|(key, rows)| active(key, &groups.rows[rows])));
        let Some(key_count) = new.keys_to_release.filter(|_| self.readiness.looks_ahead) else {
            return Ok(keys);
        };
        let in_batch = BTreeSet::from_iter(&groups.keys);
        let is_due = |&key: &u32| {
            let kept = self.kept.of(key);
            let is_reached = || match (new.later)(key) {
                LaterRows::NoEarlier { watermark, .. } => kept.due <= watermark,
                LaterRows::None => true,
            };
            kept.waiting > 0 && is_reached() && !in_batch.contains(&key)
        };
        let due = Vec::from_iter((0..key_count as u32).filter(is_due));
        let last_rows = Vec::from_iter(due.iter().filter_map(|&key| self.kept.last_row(key)));
        let arrivals = self.kept.store.take_columns(&[self.columns.len()], &last_rows)?;
        let mut due = Vec::from_iter(self.arrivals(&arrivals).unwrap_or_default().iter().zip(due));
        due.sort_unstable();
        keys.extend(due.into_iter().map(|(_, key)| active(key, &[])));
        Ok(keys)
    }

    /// The last column of some kept rows, if that is their arrival numbers.
    pub(super) fn arrivals<'a>(&self, columns: &'a [ArrayRef]) -> Option<&'a [u64]> {
        let last = columns.last().filter(|_| self.readiness.looks_ahead)?;
        Some(last.as_primitive::<UInt64Type>().values())
    }

    pub(super) fn needs_peers(&self) -> bool {
        self.windows.iter().any(CheckedWindow::uses_peers)
    }

    /// Whether a key has no row that waits.
    pub fn is_settled(&self, key: u32) -> bool {
        self.kept.of(key).waiting == 0
    }

    pub(super) fn drop_dedicated(&mut self, key: u32) -> Option<Dedicated> {
        let dedicated = self.dedicated.remove(&key)?;
        self.dedicated_bytes -= dedicated.bytes;
        Some(dedicated)
    }

    /// Drops the evaluators that no longer fit their keys' rows.
    pub fn end_transaction(&mut self, is_committed: bool) {
        for key in std::mem::take(&mut self.changed).into_iter().filter(|_| !is_committed) {
            self.drop_dedicated(key);
        }
    }

    /// Keeps only these keys, as [`KeyStates::retain`] does.
    pub fn retain(&mut self, keys: &[u32]) {
        self.kept.retain(keys);
        let renumbered = |(key, it)| Some((keys.binary_search(&key).ok()? as u32, it));
        self.dedicated = self.dedicated.drain().filter_map(renumbered).collect();
        self.dedicated_bytes = self.dedicated.values().map(|it: &Dedicated| it.bytes).sum();
    }

    /// Reads the kept rows of these new keys, whose arrival numbers then count from `first_arrival`.
    pub fn load(
        &mut self,
        keys: Range<usize>,
        first_arrival: u64,
        input: &mut Decoder,
    ) -> Result<()> {
        let looks_ahead = self.readiness.looks_ahead;
        self.kept.load_with(keys, looks_ahead, input, &|columns| {
            if let Some(arrivals) = columns.last_mut().filter(|_| looks_ahead) {
                let numbers = arrivals.as_primitive::<UInt64Type>().values().iter();
                let moved = numbers.map(|number| number.wrapping_add(first_arrival));
                *arrivals = Arc::new(UInt64Array::from_iter_values(moved));
            }
        })
    }
}
