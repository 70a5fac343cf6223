//! What a fold keeps for each key, of rows that are no longer buffered.

use std::ops::Range;
use std::sync::Arc;

use crate::frames::TrailingFrame;
use crate::kernels::keyed::{
    Codec, Counted, Decoder, Encoder, FieldCodec, KeyStates, KeyedColumn, Persist, Pivot, Queue,
    Queues, Rings, persist_fields,
};
use crate::spec::Result;

pub struct Carry<S> {
    /// The fold of each key's earlier rows, if frames start unbounded.
    pub(super) totals: Option<KeyedColumn<Counted<S>>>,
    /// Each key's last frame, if frames slide in place, end at their row, and have a few rows each.
    pub(super) rings: Option<Rings<S>>,
    /// The same for all other frames that slide in place.
    pub(super) queues: Option<Queues<Pivot<S>, Counted<S>>>,
    /// Absent if a state refers to rows by number, and so can't outlive them.
    codec: Option<Arc<dyn Codec<S>>>,
    pub bounds: CarryBounds,
    committed_bounds: CarryBounds,
}

/// Upper bounds over all keys, which tell whether a sum may overflow.
#[derive(Clone, Copy, Default)]
pub struct CarryBounds {
    /// On the number of values in a key's state.
    pub values: u64,
    /// On the bit length of each of them.
    pub magnitude_bits: u32,
}

persist_fields!([] CarryBounds { values, magnitude_bits });

impl CarryBounds {
    pub(super) fn raise(&mut self, other: Self) {
        self.values = self.values.max(other.values);
        self.magnitude_bits = self.magnitude_bits.max(other.magnitude_bits);
    }
}

impl<S: Clone> Carry<S> {
    pub(super) fn new(codec: Option<Arc<dyn Codec<S>>>) -> Self {
        let bounds = CarryBounds::default();
        Self { totals: None, rings: None, queues: None, codec, bounds, committed_bounds: bounds }
    }

    pub(super) fn can_keep_states(&self) -> bool {
        self.codec.is_some()
    }

    /// Makes the totals, the rings or the queues that such frames need.
    pub(super) fn start(&mut self, frame: TrailingFrame, empty: Counted<S>) {
        if frame.is_running() {
            self.totals.get_or_insert_with(|| KeyedColumn::new(empty));
        } else if let Some(rows) = frame.ring_rows() {
            self.rings = Some(Rings::new(rows, empty));
        } else {
            self.queues = Some(Queues::new(Pivot { back: empty, suffixes: 0, admitted: 0 }));
        }
    }

    pub fn map<T: Persist>(&self, convert: impl Fn(&S) -> T) -> Carry<T> {
        self.map_counted(&|it| convert(&it.state))
    }

    #[inline(never)]
    pub fn map_counted<T: Persist>(&self, convert: &dyn Fn(&Counted<S>) -> T) -> Carry<T> {
        let counted = |it: &Counted<S>| Counted { state: convert(it), count: it.count };
        let pivot = |it: &Pivot<S>| Pivot {
            back: counted(&it.back),
            suffixes: it.suffixes,
            admitted: it.admitted,
        };
        Carry {
            totals: self.totals.as_ref().map(|totals| totals.map(&counted)),
            rings: self.rings.as_ref().map(|rings| rings.map(&counted)),
            queues: self.queues.as_ref().map(|queues| queues.map(&pivot, &counted)),
            codec: Some(Arc::new(FieldCodec)),
            bounds: self.bounds,
            committed_bounds: self.committed_bounds,
        }
    }
}

/// The codec of what holds a state.
struct Around<'a, S>(&'a dyn Codec<S>);

impl<S> Codec<Counted<S>> for Around<'_, S> {
    fn save(&self, counted: &Counted<S>, out: &mut Encoder) -> Result<()> {
        out.put(&counted.count);
        self.0.save(&counted.state, out)
    }

    fn load(&self, input: &mut Decoder) -> Result<Counted<S>> {
        Ok(Counted { count: input.get()?, state: self.0.load(input)? })
    }
}

impl<S> Codec<Pivot<S>> for Around<'_, S> {
    fn save(&self, pivot: &Pivot<S>, out: &mut Encoder) -> Result<()> {
        out.put(&[pivot.suffixes, pivot.admitted]);
        self.save(&pivot.back, out)
    }

    fn load(&self, input: &mut Decoder) -> Result<Pivot<S>> {
        let [suffixes, admitted] = input.get()?;
        Ok(Pivot { suffixes, admitted, back: self.load(input)? })
    }
}

impl<S: Clone> KeyStates for Carry<S> {
    fn commit(&mut self) {
        self.totals.iter_mut().for_each(KeyedColumn::commit);
        self.rings.iter_mut().for_each(Rings::commit);
        self.queues.iter_mut().for_each(Queues::commit);
        self.committed_bounds = self.bounds;
    }

    fn roll_back(&mut self) {
        self.totals.iter_mut().for_each(KeyedColumn::roll_back);
        self.rings.iter_mut().for_each(Rings::roll_back);
        self.queues.iter_mut().for_each(Queues::roll_back);
        self.bounds = self.committed_bounds;
    }

    fn retain(&mut self, keys: &[u32]) {
        self.totals.iter_mut().for_each(|totals| totals.retain(keys));
        self.rings.iter_mut().for_each(|rings| rings.retain(keys));
        self.queues.iter_mut().for_each(|queues| queues.retain(keys));
    }

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        let Some(codec) = self.codec.as_deref().map(Around) else { return Ok(()) };
        out.put(&self.bounds);
        self.totals.iter().try_for_each(|totals| totals.save_with(&codec, keys, out))?;
        self.rings.iter().try_for_each(|rings| rings.save_with(&codec, keys, out))?;
        self.queues.iter().try_for_each(|queues| queues.save_with(&codec, &codec, keys, out))
    }

    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()> {
        let Some(codec) = self.codec.as_deref().map(Around) else { return Ok(()) };
        self.bounds.raise(input.get()?);
        if let Some(totals) = &mut self.totals {
            totals.load_with(&codec, keys.clone(), input)?;
        }
        if let Some(rings) = &mut self.rings {
            rings.load_with(&codec, keys.clone(), input)?;
        }
        let is_sound = |queue: &Queue<Pivot<S>, Counted<S>>| {
            queue.head.suffixes <= queue.head.admitted && queue.head.admitted <= queue.len()
        };
        match &mut self.queues {
            Some(queues) => queues.load_with(&codec, &codec, is_sound, keys, input),
            None => Ok(()),
        }
    }

    fn bytes(&self) -> usize {
        self.totals.as_ref().map_or(0, KeyedColumn::bytes)
            + self.rings.as_ref().map_or(0, Rings::bytes)
            + self.queues.as_ref().map_or(0, Queues::bytes)
    }
}
