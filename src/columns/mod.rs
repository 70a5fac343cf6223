//! Between Arrow arrays and the slices that kernels work on.

pub mod buffer;
pub mod bytes;
pub mod categories;
pub mod chunked;
pub mod coder;
pub mod compact;
pub mod decode;
pub mod footprint;
pub mod interval;
pub mod keys;
pub mod neighbors;
pub mod number;
pub mod output;
pub mod size;
pub mod sortable;
pub mod source;
pub mod take;

use crate::kernels::schedule::Schedule;
use crate::spec::Options;

impl Options {
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule { block: self.block_rows, parallel: self.parallel, huge_pages: self.huge_pages }
    }
}
