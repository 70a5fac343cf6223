//! The one table of the fractions into which memory is split.

/// A part of a stream's budget or, while it spills, of the allowance that it has reserved for that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    /// The keys of the partitions that have ended, so that a repeat is noticed.
    OrderCheck,
    /// The candidates of a top-N, once it has begun to pass rows on to be spilled.
    TopNCandidates,
    /// The threads' scratch. There are no more threads than fit in it.
    ThreadScratch,
    /// Results of a varying size that are made at once.
    ResultBatch,
    /// What a stream that spills leaves of the free bytes, if its budget has clones.
    OtherStreams,
    /// One slice of a batch that is taken in.
    InputSlice,
    /// Encoded blocks that wait to be written.
    WriteBuffer,
    /// The blocks that were read last, from runs that are read side by side.
    ReadBuffer,
    /// Rows that are hash partitioned or sorted together, with the work on them.
    SortLoad,
    /// Their texts, as they are copied into the new order.
    MovedRows,
    /// A hash partition that is evaluated in memory, with the work on it.
    PartitionInMemory,
    /// The merge that gives a large partition's rows in order.
    PartitionMerge,
    /// The same for each of a window join's two tables.
    #[cfg(feature = "expr")]
    JoinMerge,
    /// The new rows that a window join in time order takes at once, with the work on them.
    #[cfg(feature = "expr")]
    JoinStep,
    /// The windows that a large partition's rows stream through.
    StreamedWindows,
    /// A spilled group that is being read back. The input that arrives meanwhile needs the rest.
    Replay,
    /// The part of [`Self::Replay`] that merges results into input order.
    ReplayMerge,
}

const WHOLE: usize = 64;

impl Share {
    /// In 64ths.
    const fn parts(self) -> usize {
        match self {
            Self::OrderCheck => 16,
            Self::TopNCandidates => 16,
            Self::ThreadScratch => 8,
            Self::ResultBatch => 4,
            Self::OtherStreams => 32,
            Self::InputSlice => 2,
            Self::WriteBuffer => 4,
            Self::ReadBuffer => 4,
            Self::SortLoad => 40,
            Self::MovedRows => 8,
            Self::PartitionInMemory => 48,
            Self::PartitionMerge => 20,
            #[cfg(feature = "expr")]
            Self::JoinMerge => 10,
            #[cfg(feature = "expr")]
            Self::JoinStep => 8,
            Self::StreamedWindows => 30,
            Self::Replay => 32,
            Self::ReplayMerge => 24,
        }
    }

    pub fn of(self, bytes: usize) -> usize {
        (bytes as u128 * self.parts() as u128 / WHOLE as u128) as usize
    }

    /// The fewest bytes of which this share is `bytes`.
    pub fn whole_for(self, bytes: usize) -> usize {
        bytes.div_ceil(self.parts()).saturating_mul(WHOLE)
    }

    /// The fewest bytes of which `bytes` are left besides this share.
    pub fn whole_besides(self, bytes: usize) -> usize {
        bytes.div_ceil(WHOLE - self.parts()).saturating_mul(WHOLE)
    }
}

#[cfg(test)]
mod tests {
    use super::Share::*;
    use super::*;

    /// For each phase of the work, what it may use and the shares that are in use together.
    const PHASES: &[(&str, usize, &[Share])] = &[
        (
            "in memory",
            WHOLE,
            &[OrderCheck, TopNCandidates, ThreadScratch, ResultBatch, ResultBatch],
        ),
        (
            "partitioning or sorting",
            WHOLE,
            &[ReadBuffer, ReadBuffer, InputSlice, InputSlice, SortLoad, MovedRows, WriteBuffer],
        ),
        (
            "a hash partition",
            WHOLE,
            &[ReadBuffer, PartitionInMemory, ResultBatch, ResultBatch, WriteBuffer],
        ),
        (
            "a large partition",
            WHOLE,
            &[ReadBuffer, PartitionMerge, InputSlice, StreamedWindows, ResultBatch, WriteBuffer],
        ),
        #[cfg(feature = "expr")]
        (
            "a large key of a window join",
            WHOLE,
            &[
                ReadBuffer,
                JoinMerge,
                JoinMerge,
                InputSlice,
                StreamedWindows,
                ResultBatch,
                WriteBuffer,
            ],
        ),
        ("beginning to spill", WHOLE - ThreadScratch.parts(), &[OrderCheck, OtherStreams]),
        ("reading back", Replay.parts(), &[ReplayMerge, ReadBuffer, ReadBuffer]),
    ];

    #[test]
    fn the_shares_of_each_phase_add_up_to_no_more_than_it_has() {
        for (phase, available, shares) in PHASES {
            let used: usize = shares.iter().map(|share| share.parts()).sum();
            assert!(used <= *available, "{phase} takes {used} of {available} parts");
        }
    }

    #[test]
    fn a_whole_has_room_for_what_it_was_sized_for() {
        for share in PHASES.iter().flat_map(|(_, _, shares)| *shares) {
            for bytes in [1, 63, 1000, 123_456_789] {
                assert!(share.of(share.whole_for(bytes)) >= bytes);
                let whole = share.whole_besides(bytes);
                assert!(whole - share.of(whole) >= bytes);
            }
        }
    }
}
