//! The algorithms that can evaluate a run of frames, and the cost rules that choose among them.
//!
//! [`Strategy::can_run`] says where an algorithm is correct, and [`Strategy::pays`] where it is
//! likely to be fastest. The `strategies` benchmark times each against the others that can run.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::run::{Edge, Run};

/// An algorithm for many frames at once. Earlier ones are preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// For sums, means and extremes of floats within 255 rows, and their forward fill, in
    /// partitions of 128 rows or more. Shifted vector passes over the column where it lies, which
    /// also skip NaN, apply the minimum count and write NaN (`functions/fused/`).
    Fused,
    /// For variance, covariance and regression, over frames of one width. Stripes of sums around an
    /// anchor value.
    AnchoredStripes,
    /// For integer and decimal sums, `bit_xor`. Difference of wrapping prefix sums.
    PrefixSums,
    /// For frames that lie end to end. Each is folded on its own.
    Adjacent,
    /// For plain numbers, over frames of one width. A suffix joined to a prefix, for four stripes
    /// of rows at once.
    Stripes,
    /// For plain numbers, where only the starts are irregular. As `Stripes`, with the prefix in a
    /// register.
    MovingEnd,
    /// For plain numbers, within 16 rows. One vector pass for each distance.
    Shifts,
    /// For extremes, `bit_and` and `bit_or`, within 127 rows. Two overlapping entries.
    SparseTable,
    /// For any fold, over short frames. Scans that restart without a branch.
    ManyPivots,
    /// For any fold. Suffixes and prefixes around the rows that a group of frames shares.
    AroundCore,
    /// For frames wider than a few blocks, or with one start. As `AroundCore`, with the core from a
    /// tree of totals. Variances run in stripes around it.
    WideCore,
    /// For a few scattered frames over many rows. A tree of totals alone.
    SegmentTree,
    /// For scattered frames: column offsets, or a caller's ranges. Blocked disjoint sparse table.
    DisjointTable,
    /// For one quantile of numbers, or a rank, over up to 128 rows. A sorted copy of the frame,
    /// kept without a branch, for four stripes of rows at once. A rank compares with each of the
    /// frame's values.
    NarrowLanes,
    /// For holistic functions, where a stream's frames outlast its batches. A state that grows.
    LastingState,
    /// For holistic functions, over frames that move forward. A state over values that were ranked
    /// or coded once.
    SlidingState,
    /// For holistic functions, over scattered frames. All of a task's frames at once.
    Offline,
}

/// A fused kernel starts anew in each partition, which shorter ones don't repay.
const MIN_FUSED_PARTITION_ROWS: usize = 128;
/// Below this width, a pivot's mispredicted branch costs more than scans that have no branch.
const NARROWEST_AROUND_CORE: usize = 24;
/// Up to this reach, one SIMD pass per row of reach beats two scalar scans.
const WIDEST_BY_SHIFTS: usize = 16;
/// Wider frames need more levels of a sparse table than two scans around a pivot cost.
const WIDEST_BY_SPARSE_TABLE: usize = 127;
/// Each stripe reads one frame width of extra values, so stripes pay only if a run is at least this
/// many frame widths long.
const MIN_WIDTHS_IN_STRIPES: usize = 2;
/// Shorter runs don't repay loading their values separately from the rest of the block.
const MIN_IN_ANCHORED_STRIPES: usize = 128;
/// Variance's error bound lets this many blocks of values share one anchor, the value that is
/// subtracted from them to avoid cancellation.
pub const MAX_BLOCKS_AT_ANCHOR: usize = 4;
/// The values of a narrow run are loaded at once, and this many blocks of them stay in cache.
pub const MAX_BLOCKS_LOADED: usize = 3;
/// A disjoint sparse table's cost per row of span is about 1/32 of a segment tree's cost per frame.
const MAX_TABLE_ROWS_PER_FRAME: usize = 32;
/// For wider frames, one pass over the frame per row costs more than ranking the values.
const WIDEST_IN_LANES: usize = 128;
/// With more items per frame evaluated, rebuilding the state for each batch of a stream costs more
/// than keeping a slower state across batches.
const MAX_ITEMS_PER_FRAME: usize = 4;

/// The properties of a set of frames, and of their function, that decide the strategy.
pub enum FrameShape<'a> {
    /// All frames of a call that has a fused kernel, which pads each partition by `padding` rows.
    Fusable {
        rows: usize,
        partitions: usize,
        padding: usize,
    },
    Forward(&'a ForwardShape<'a>),
    /// A fold over `frames` frames in any order, which together cover `span` rows.
    Scattered {
        frames: usize,
        span: usize,
    },
    /// A holistic function, over frames that together cover `items` non-null, unfiltered rows. Only
    /// an evaluation's last task may keep its state for the next evaluation.
    Holistic {
        frames: usize,
        items: usize,
        /// The most rows in a frame, if the function can run in narrow lanes.
        widest_in_lanes: Option<usize>,
        is_scattered: bool,
        is_last_task: bool,
        /// Whether an earlier evaluation shows that the rows come in batches.
        is_later_batch: bool,
    },
}

/// What an operation offers besides being associative.
#[derive(Clone, Copy)]
pub struct Properties {
    pub vectorizes: bool,
    pub idempotent: bool,
    pub invertible: bool,
    pub has_anchored_stripes: bool,
}

/// A fold over frames whose bounds never move backward.
pub struct ForwardShape<'a> {
    run: Run<'a>,
    operation: Properties,
    block_rows: usize,
    /// `reach` and `widest` each take a pass over the run, so they are computed lazily.
    reach: OnceCell<Range<i64>>,
    widest: OnceCell<usize>,
}

impl<'a> ForwardShape<'a> {
    pub fn new(run: Run<'a>, operation: Properties, block_rows: usize) -> Self {
        Self { run, operation, block_rows, reach: OnceCell::new(), widest: OnceCell::new() }
    }

    #[inline(never)]
    pub fn span(&self) -> Range<usize> {
        self.run.span()
    }

    #[inline(never)]
    pub fn reach(&self) -> Range<i64> {
        self.reach.get_or_init(|| self.run.reach()).clone()
    }

    #[inline(never)]
    pub fn widest(&self) -> usize {
        *self.widest.get_or_init(|| self.run.widest())
    }

    fn fits_cache(&self) -> bool {
        self.run.span().len() <= MAX_BLOCKS_LOADED * self.block_rows
    }

    fn start_moves(&self) -> bool {
        self.run.start.at(0) != self.run.start.at(self.run.len - 1)
    }

    /// Whether the frames have one non-zero width and advance a row at a time, with at least one
    /// frame for each of the four stripes.
    pub fn slides(&self) -> bool {
        matches!((self.run.start, self.run.end), (Edge::Moving(start), Edge::Moving(end)) if start < end)
            && self.run.len >= 4
    }

    /// Whether most of a sample of its frames are too short to repay a pivot each.
    fn is_mostly_short(&self) -> bool {
        const SAMPLE: usize = 9;
        let rows = (1..=SAMPLE).map(|step| step * self.run.len / (SAMPLE + 1));
        2 * rows.filter(|&row| self.run.width(row) < NARROWEST_AROUND_CORE).count() > SAMPLE
    }
}

impl Strategy {
    pub const ALL: [Self; 17] = [
        Self::Fused,
        Self::AnchoredStripes,
        Self::PrefixSums,
        Self::Adjacent,
        Self::Stripes,
        Self::MovingEnd,
        Self::Shifts,
        Self::SparseTable,
        Self::ManyPivots,
        Self::AroundCore,
        Self::WideCore,
        Self::SegmentTree,
        Self::DisjointTable,
        Self::NarrowLanes,
        Self::LastingState,
        Self::SlidingState,
        Self::Offline,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fused => "fused",
            Self::AnchoredStripes => "anchored stripes",
            Self::PrefixSums => "prefix sums",
            Self::Adjacent => "adjacent frames",
            Self::Stripes => "stripes",
            Self::MovingEnd => "moving end",
            Self::Shifts => "shifts",
            Self::SparseTable => "sparse table",
            Self::ManyPivots => "many pivots",
            Self::AroundCore => "around a core",
            Self::WideCore => "wide core",
            Self::SegmentTree => "segment tree",
            Self::DisjointTable => "disjoint table",
            Self::NarrowLanes => "narrow lanes",
            Self::LastingState => "lasting state",
            Self::SlidingState => "sliding state",
            Self::Offline => "offline",
        }
    }

    /// Whether it gives the right answers for this shape, in bounded memory.
    fn can_run(self, shape: &FrameShape) -> bool {
        let narrow = |test: fn(&ForwardShape) -> bool| matches!(shape, FrameShape::Forward(it) if it.fits_cache() && test(it));
        match self {
            Self::Fused => matches!(shape, FrameShape::Fusable { .. }),
            Self::AnchoredStripes => matches!(shape, FrameShape::Forward(it)
                if it.operation.has_anchored_stripes
                    && it.slides()
                    && it.run.width(0) <= MAX_BLOCKS_AT_ANCHOR * it.block_rows),
            Self::PrefixSums => narrow(|it| it.operation.invertible),
            Self::Adjacent => narrow(|it| it.run.lies_end_to_end()),
            Self::Stripes => narrow(|it| it.operation.vectorizes && it.slides()),
            Self::MovingEnd => narrow(|it| {
                it.operation.vectorizes
                    && matches!((it.run.start, it.run.end), (Edge::Listed(_), Edge::Moving(_)))
            }),
            Self::Shifts => narrow(|it| {
                it.operation.vectorizes
                    && it.reach().end - it.reach().start <= WIDEST_BY_SHIFTS as i64
            }),
            Self::SparseTable => narrow(|it| {
                it.operation.vectorizes
                    && it.operation.idempotent
                    && (1..=WIDEST_BY_SPARSE_TABLE).contains(&it.widest())
            }),
            Self::ManyPivots | Self::AroundCore => narrow(|_| true),
            Self::WideCore => matches!(shape, FrameShape::Forward(_)),
            Self::SegmentTree | Self::DisjointTable => {
                matches!(shape, FrameShape::Scattered { .. })
            }
            Self::NarrowLanes => matches!(*shape,
                FrameShape::Holistic { widest_in_lanes: Some(widest), is_scattered: false, .. }
                if widest <= 4 * WIDEST_IN_LANES),
            Self::LastingState => {
                matches!(
                    shape,
                    FrameShape::Holistic { is_scattered: false, is_last_task: true, .. }
                )
            }
            Self::SlidingState => matches!(shape, FrameShape::Holistic { is_scattered: false, .. }),
            Self::Offline => matches!(shape, FrameShape::Holistic { .. }),
        }
    }

    /// Whether it is likely to beat the later strategies. This looks at a few frames at most.
    fn pays(self, shape: &FrameShape) -> bool {
        // If the start is fixed, all frames are prefixes of the last, and `WideCore` needs one
        // scan.
        let narrow = |test: fn(&ForwardShape) -> bool| matches!(shape, FrameShape::Forward(it) if it.start_moves() && test(it));
        let is_long = |it: &ForwardShape| it.run.len >= MIN_WIDTHS_IN_STRIPES * it.run.width(0);
        fn is_listed_within(shape: &ForwardShape, widest: usize) -> bool {
            matches!(shape.run.start, Edge::Listed(_)) && shape.run.width(0) <= widest
        }
        match self {
            Self::Fused => matches!(*shape, FrameShape::Fusable { rows, partitions, padding }
                if partitions <= 1 + rows / padding.max(MIN_FUSED_PARTITION_ROWS)),
            Self::AnchoredStripes => {
                narrow(is_long)
                    && narrow(|it| it.run.len > MIN_IN_ANCHORED_STRIPES.min(it.block_rows / 4))
            }
            Self::PrefixSums | Self::Adjacent | Self::AroundCore => narrow(|_| true),
            Self::Stripes => narrow(is_long),
            Self::MovingEnd => narrow(|it| {
                it.run.width(0).max(it.run.width(it.run.len - 1)) >= NARROWEST_AROUND_CORE
            }),
            Self::Shifts => narrow(|it| is_listed_within(it, WIDEST_BY_SHIFTS)),
            Self::SparseTable => narrow(|it| is_listed_within(it, WIDEST_BY_SPARSE_TABLE / 2)),
            Self::ManyPivots => narrow(|it| it.is_mostly_short()),
            Self::SegmentTree => matches!(*shape, FrameShape::Scattered { frames, span }
                if span > MAX_TABLE_ROWS_PER_FRAME * frames),
            Self::NarrowLanes => {
                matches!(*shape, FrameShape::Holistic { widest_in_lanes: Some(widest), frames, .. }
                if widest <= WIDEST_IN_LANES && frames >= MIN_WIDTHS_IN_STRIPES * widest)
            }
            Self::LastingState => {
                matches!(*shape, FrameShape::Holistic { frames, items, is_later_batch: true, .. }
                if items > MAX_ITEMS_PER_FRAME * frames)
            }
            Self::WideCore | Self::DisjointTable | Self::SlidingState | Self::Offline => true,
        }
    }
}

/// Picks strategies for one call, and remembers which it picked.
#[derive(Default)]
pub struct Chooser {
    /// Used wherever it can run, for tests and benchmarks.
    forced: Option<Strategy>,
    used: AtomicU32,
}

impl Chooser {
    pub fn forcing(name: Option<&str>) -> Self {
        let forced = Strategy::ALL.into_iter().find(|strategy| Some(strategy.name()) == name);
        Self { forced, used: AtomicU32::new(0) }
    }

    pub fn choose(&self, shape: &FrameShape) -> Strategy {
        let best = || Strategy::ALL.into_iter().find(|it| it.pays(shape) && it.can_run(shape));
        let strategy = self.forced.filter(|forced| forced.can_run(shape)).or_else(best);
        let strategy = strategy.expect("each shape has a last resort");
        self.record(strategy);
        strategy
    }

    /// Whether to take a fused kernel, in place of one that chooses a strategy for each block.
    pub fn fuses(&self, shape: &FrameShape) -> bool {
        let fuses = match self.forced {
            Some(forced) => forced == Strategy::Fused,
            None => Strategy::Fused.pays(shape),
        };
        if fuses {
            self.record(Strategy::Fused);
        }
        fuses
    }

    fn record(&self, strategy: Strategy) {
        // Most calls only read, so threads don't fight over the cache line.
        if self.used.load(Relaxed) >> strategy as u32 & 1 == 0 {
            self.used.fetch_or(1 << strategy as u32, Relaxed);
        }
    }

    pub fn used(&self) -> impl Iterator<Item = Strategy> + use<> {
        let used = self.used.load(Relaxed);
        Strategy::ALL.into_iter().filter(move |&strategy| used >> strategy as u32 & 1 == 1)
    }
}
