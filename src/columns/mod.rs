//! Between Arrow arrays and the slices that kernels work on.

pub mod bytes;
pub mod decode;
pub mod keys;
pub mod number;
pub mod output;
pub mod sortable;
pub mod stored;
pub mod take;

use crate::kernels::pace::Pace;
use crate::spec::Options;

impl Options {
    pub(crate) fn pace(&self) -> Pace {
        Pace { block: self.block_rows, parallel: self.parallel }
    }
}
