//! Late materialization: only row positions are permuted, and values are gathered at the end.

use std::ops::Range;
use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::chunked::Chunked;
use super::decode::{decode, dictionary_keys};
use super::fit::Fit;
use super::size::widest_row;
use super::take::{Room, interleave, take_within};
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::buffers;
use crate::runtime::schedule::Schedule;
use crate::spec::{Result, check_row_limit, decoded_type};

/// A column stored as decoded values plus each row's position among them. For a dictionary array
/// the positions come from its keys, so its values aren't expanded until they are gathered.
#[derive(Clone)]
pub struct Indirect {
    pub values: Chunked<ArrayRef>,
    pub positions: UInt32Array,
    pub data_type: DataType,
    /// An upper bound on a value's size in bytes, if the type has a cheap one. Computed lazily.
    widest: OnceLock<Option<usize>>,
}

impl Indirect {
    /// `chunks` must not be empty. A null row is sure to get a null position only if `shows_nulls`.
    pub fn of(chunks: &Chunked<ArrayRef>, shows_nulls: bool, schedule: Schedule) -> Result<Self> {
        let parts = chunks.parts();
        let data_type = decoded_type(parts[0].data_type());
        let is_dictionary = matches!(parts[0].data_type(), DataType::Dictionary(..));
        let nulls = if shows_nulls || is_dictionary { nulls_of(chunks) } else { None };
        if !is_dictionary {
            let values =
                schedule.map(parts.iter().collect(), decode).into_iter().collect::<Result<_>>()?;
            let rows = buffers::collect(schedule, 0..chunks.len(), &|rows, sink| {
                sink.extend(rows.start as u32..rows.end as u32)
            });
            let positions = UInt32Array::new(rows, nulls);
            return Ok(Self {
                values: chunks.with_parts(values),
                positions,
                data_type,
                widest: OnceLock::new(),
            });
        }
        let dictionaries =
            Dictionaries::of(parts.iter().map(|part| part.as_any_dictionary().values()))?;
        let keys: Vec<_> = parts.iter().map(dictionary_keys).collect::<Result<_>>()?;
        let positions = buffers::collect(schedule, 0..chunks.len(), &|rows, sink| {
            for (part, rows) in chunks.pieces(rows) {
                let entries = &dictionaries.entries[part];
                // A null row's key is arbitrary, so clamp it to the dictionary.
                let last = entries.len().saturating_sub(1) as u32;
                sink.extend(
                    keys[part][rows].iter().map(|key| entries.start as u32 + last.min(*key)),
                );
            }
        });
        let values = dictionaries.distinct.iter().map(decode).collect::<Result<Vec<_>>>()?;
        let values = Chunked::new(values, |values| values.len());
        Ok(Self {
            values,
            positions: UInt32Array::new(positions, nulls),
            data_type,
            widest: OnceLock::new(),
        })
    }

    /// The rows of one array, in the order of `positions`.
    pub fn of_array(array: ArrayRef, positions: ScalarBuffer<u32>) -> Self {
        let data_type = array.data_type().clone();
        let values = Chunked::new([array], |array| array.len());
        Self {
            values,
            positions: UInt32Array::new(positions, None),
            data_type,
            widest: OnceLock::new(),
        }
    }

    pub fn with_positions(&self, positions: &ArrayRef) -> Self {
        Self { positions: positions.as_primitive().clone(), ..self.clone() }
    }

    /// The values of some rows, as one array.
    pub fn pick(&self, rows: Range<usize>, max_bytes: usize) -> Result<Fit<ArrayRef>> {
        let positions = self.positions.slice(rows.start, rows.len());
        let parts = self.values.parts();
        let widest = self.widest.get_or_init(|| {
            parts.iter().try_fold(0, |most, part| Some(widest_row(part)?.max(most)))
        });
        let surely_fits = widest
            .is_some_and(|widest| widest.saturating_mul(rows.len()) <= max_bytes.min(64 << 20));
        let room = if surely_fits { Room::Enough } else { Room::AtMost(max_bytes) };
        match parts {
            _ if positions.null_count() == positions.len() => {
                return Ok(Fit::Fits(new_null_array(&self.data_type, rows.len())));
            }
            [only] => return take_within(only, &positions, room),
            _ => {}
        }
        let locate = |position: u32| self.values.locate(position as usize);
        let mut picks: Vec<_> =
            positions.iter().map(|at| at.map_or((parts.len(), 0), locate)).collect();
        // Arrow's `interleave` has a cost per input array, so pass only the arrays that are used.
        let mut used = Vec::from_iter(0..=parts.len());
        if picks.len() < 4 * parts.len() {
            used = picks.iter().map(|pick| pick.0).collect();
            used.sort_unstable();
            used.dedup();
            picks.iter_mut().for_each(|pick| pick.0 = used.partition_point(|&part| part < pick.0));
        }
        let null = new_null_array(&self.data_type, 1);
        let arrays: Vec<_> =
            used.into_iter().map(|part| parts.get(part).unwrap_or(&null).as_ref()).collect();
        interleave(&arrays, &picks, room)
    }
}

/// The dictionaries of a column's batches. One that consecutive batches share is stored once.
pub struct Dictionaries {
    pub distinct: Vec<ArrayRef>,
    /// For each batch, the range of its dictionary in the concatenation of `distinct`.
    pub entries: Vec<Range<usize>>,
}

impl Dictionaries {
    pub fn of<'a>(each: impl Iterator<Item = &'a ArrayRef>) -> Result<Self> {
        let mut distinct: Vec<ArrayRef> = Vec::new();
        let mut entries = Vec::new();
        let mut last = 0..0;
        for values in each {
            if !distinct.last().is_some_and(|known| known.to_data().ptr_eq(&values.to_data())) {
                distinct.push(values.clone());
                last = last.end..last.end + values.len();
            }
            entries.push(last.clone());
        }
        check_row_limit(last.end)?;
        Ok(Self { distinct, entries })
    }
}

/// Which rows of a column are null, if any is.
pub fn nulls_of(chunks: &Chunked<ArrayRef>) -> Option<NullBuffer> {
    let each: Vec<_> = chunks.parts().iter().map(|part| part.logical_nulls()).collect();
    join_nulls(&chunks.with_parts(each))
}

pub fn join_nulls(each: &Chunked<Option<NullBuffer>>) -> Option<NullBuffer> {
    each.parts().iter().flatten().find(|nulls| nulls.null_count() > 0)?;
    if let [only] = each.parts() {
        return only.clone();
    }
    let mut valid = Bits::default();
    for (part, nulls) in each.parts().iter().enumerate() {
        match nulls {
            Some(nulls) => valid.extend(nulls.inner().bit_chunks().iter_padded(), nulls.len()),
            None => valid.extend_with(true, each.rows_of(part).len()),
        }
    }
    Some(NullBuffer::new(valid.into()))
}

/// A window's results in input order, which may be too large to be one array.
#[derive(Clone)]
pub enum ResultColumn {
    Whole(ArrayRef),
    Indirect(Indirect),
}

impl ResultColumn {
    /// Materializes `rows`. `max_bytes` applies only if they must be copied.
    pub fn rows(&self, rows: Range<usize>, max_bytes: usize) -> Result<Fit<ArrayRef>> {
        match self {
            Self::Whole(array) => Ok(Fit::Fits(array.slice(rows.start, rows.len()))),
            Self::Indirect(column) => column.pick(rows, max_bytes),
        }
    }

    /// The arrays that it holds.
    pub fn arrays(&self) -> Vec<ArrayRef> {
        match self {
            Self::Whole(array) => vec![array.clone()],
            Self::Indirect(column) => {
                let positions = std::sync::Arc::new(column.positions.clone()) as ArrayRef;
                column.values.parts().iter().cloned().chain([positions]).collect()
            }
        }
    }
}
