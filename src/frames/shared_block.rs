//! Caches one block's frames, so that windows with the same frame resolve them once.

use std::ops::Range;

use super::block::Block;
use super::source::Frames;
use crate::kernels::bitmap::Mask;
use crate::kernels::slide::Piece;

/// The frames of a task's current block. Each representation is computed on first use.
pub struct BlockFrames<'a> {
    frames: Frames<'a>,
    rows: Range<usize>,
    compact: Block,
    has_compact: bool,
    listed: Block,
    has_listed: bool,
}

impl<'a> BlockFrames<'a> {
    pub fn new(frames: Frames<'a>) -> Self {
        Self {
            frames,
            rows: 0..0,
            compact: Block::default(),
            has_compact: false,
            listed: Block::default(),
            has_listed: false,
        }
    }

    pub fn move_to(&mut self, rows: Range<usize>) {
        self.rows = rows;
        self.has_compact = false;
        self.has_listed = false;
    }

    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// The frames in the cheapest representation that fits them.
    pub fn compact(&mut self) -> &Block {
        if !std::mem::replace(&mut self.has_compact, true) {
            self.frames.fill_runs(self.rows.clone(), &mut self.compact);
        }
        &self.compact
    }

    /// The frames as index vectors of row numbers.
    pub fn listed(&mut self) -> &[Piece] {
        if !std::mem::replace(&mut self.has_listed, true) {
            self.frames.fill(self.rows.clone(), &mut self.listed);
        }
        &self.listed.pieces
    }

    /// The frames as index vectors whose bounds index only the rows that `mask` selects: the
    /// non-null, unfiltered rows.
    pub fn ranked<'b>(&'b mut self, mask: &Mask, scratch: &'b mut RankScratch) -> &'b [Piece] {
        let listed = self.listed();
        if mask.bitmap().is_none() {
            return listed;
        }
        scratch.pieces.resize_with(listed.len(), Piece::default);
        for (ranks, rows) in scratch.pieces.iter_mut().zip(listed) {
            for (ranks, rows) in [(&mut ranks.0, &rows.0), (&mut ranks.1, &rows.1)] {
                ranks.clone_from(rows);
                mask.rank_each(ranks, &mut scratch.table);
            }
        }
        &scratch.pieces
    }
}

#[derive(Default)]
pub struct RankScratch {
    pieces: Vec<Piece>,
    table: Vec<u32>,
}
