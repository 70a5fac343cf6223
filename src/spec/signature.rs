//! What a function's declaration in the [catalog](super::catalog) is made of.

/// A function's names, arguments, modifiers and result, and the kernel that computes it.
///
/// `K` names the kernel. The parser, the checker and the evaluator know a function only by this.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature<K> {
    /// Its own name, then those that other engines use for it.
    pub names: &'static [&'static str],
    pub kernel: K,
    pub params: &'static [Param],
    /// How many of the last `params` a call may leave out.
    pub optional: usize,
    pub returns: Returns,
    pub modifiers: Modifiers,
}

/// What an argument may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Param {
    /// Values of any type, which are only copied or counted.
    Any,
    /// Values of a type with an order.
    Ordered,
    /// Values that are tested for equality.
    Equatable,
    Number,
    /// Numbers or durations.
    Magnitude,
    /// Numbers, durations, intervals or booleans.
    Summable,
    /// Numbers, durations, dates, times or timestamps: types with a distance between values.
    Linear,
    /// `Linear` types, or intervals.
    Averageable,
    /// Text, or values that have only one spelling as text.
    Text,
    /// A literal of text.
    Separator,
    /// A distance along the order key, written as a RANGE offset is.
    Gap,
    Boolean,
    Integer,
    /// An integer of at least 1: the `n` of `ntile` or `nth_value`.
    Positive,
    /// An integer that counts rows from the current one. It is 1 if it is left out.
    Offset,
    /// The value to return in place of the first argument when the offset row doesn't exist.
    Default,
    /// A literal from 0 to 1, or a list of them. A list makes the result a list.
    Fraction,
}

/// How the result's type follows from the arguments and the options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Returns {
    /// The options' rank type. Null only where an argument is.
    Rank,
    /// Float64, and never null.
    Share,
    /// Int64, and never null.
    Count,
    Int64,
    Float64,
    Boolean,
    /// The first argument's type, widened to hold a default.
    Value,
    Sum,
    Average,
    /// Float64 for numbers, a timestamp for dates, and otherwise the first argument's type.
    Interpolated,
    /// The type of one value of the first argument minus another.
    Difference,
    /// Float64 for numbers, and a duration for times of all kinds.
    Distance,
    Text,
    /// A list of the first argument's values, and null over no rows.
    List,
    /// The same, but empty over no rows.
    ListOrEmpty,
    /// A map from the first argument's values to UInt64 counts, and null over no rows.
    Histogram,
}

/// Which clauses a call may have. A function that uses its frame also takes FILTER and EXCLUDE.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Modifiers {
    pub reads: Reads,
    pub distinct: Support,
    pub ignore_nulls: Support,
    pub from_last: Support,
    /// ORDER BY inside the call. Where it is honored, it makes a rank or a shift use its frame.
    pub order_by: Support,
}

/// The rows that a result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reads {
    /// Those of the partition, by their position.
    Partition,
    /// Those of the partition, by their peer group.
    Peers,
    /// Those of the partition, by their distance along an order key.
    Neighbors,
    Frame,
}

/// What a modifier does to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Support {
    Refused,
    /// It is accepted, since it can't change the result.
    Harmless,
    Honored,
    /// It takes effect whether the call has it or not.
    Implied,
}

impl Modifiers {
    pub const AGGREGATE: Self = Self {
        reads: Reads::Frame,
        distinct: Support::Refused,
        ignore_nulls: Support::Harmless,
        from_last: Support::Refused,
        order_by: Support::Harmless,
    };
    /// An aggregate that may depend on the order of its rows, which is always the window's.
    pub const IN_WINDOW_ORDER: Self = Self { order_by: Support::Refused, ..Self::AGGREGATE };
    /// With IGNORE NULLS, a null row doesn't decay the weights of earlier rows.
    pub const DECAYING: Self = Self { ignore_nulls: Support::Honored, ..Self::IN_WINDOW_ORDER };
    pub const ALWAYS_DISTINCT: Self = Self { distinct: Support::Implied, ..Self::AGGREGATE };
    pub const WITH_DISTINCT: Self = Self { distinct: Support::Honored, ..Self::AGGREGATE };
    /// An aggregate that a repeated value doesn't change.
    pub const IDEMPOTENT: Self = Self { distinct: Support::Harmless, ..Self::AGGREGATE };
    /// A function that returns values from its frame unchanged, including nulls.
    pub const KEEPS_NULLS: Self =
        Self { ignore_nulls: Support::Honored, order_by: Support::Honored, ..Self::AGGREGATE };
    pub const ANY_VALUE: Self = Self { ignore_nulls: Support::Implied, ..Self::KEEPS_NULLS };
    pub const LIST: Self = Self { order_by: Support::Honored, ..Self::WITH_DISTINCT };
    /// An ORDER BY decides among values that are equally frequent.
    pub const MODE: Self = Self::LIST;
    pub const LIST_WITH_NULLS: Self = Self { ignore_nulls: Support::Honored, ..Self::LIST };
    pub const SET: Self = Self { distinct: Support::Implied, ..Self::LIST };
    pub const NTH: Self = Self { from_last: Support::Honored, ..Self::KEEPS_NULLS };
    pub const SHIFT: Self = Self { reads: Reads::Partition, ..Self::KEEPS_NULLS };
    pub const CHANGE: Self = Self { order_by: Support::Refused, ..Self::SHIFT };
    pub const ALONG_KEY: Self =
        Self { reads: Reads::Neighbors, order_by: Support::Honored, ..Self::AGGREGATE };
    pub const BY_POSITION: Self =
        Self { reads: Reads::Partition, ignore_nulls: Support::Refused, ..Self::IN_WINDOW_ORDER };
    pub const BY_PEERS: Self = Self { reads: Reads::Peers, ..Self::BY_POSITION };

    /// For a ranking function that ranks within its frame when the call has its own ORDER BY.
    pub const fn or_in_frame(self) -> Self {
        Self { order_by: Support::Honored, ..self }
    }

    /// The modifiers of a call that has an ORDER BY of its own.
    pub fn with_order_by(self) -> Self {
        match (self.order_by, self.reads) {
            (Support::Honored, Reads::Partition | Reads::Peers) => {
                Self { reads: Reads::Frame, ignore_nulls: Support::Honored, ..self }
            }
            _ => self,
        }
    }
}

impl<K> Signature<K> {
    /// An aggregate without arguments that gives Float64, until the other methods say otherwise.
    pub const fn new(names: &'static [&'static str], kernel: K) -> Self {
        Self {
            names,
            kernel,
            params: &[],
            optional: 0,
            returns: Returns::Float64,
            modifiers: Modifiers::AGGREGATE,
        }
    }

    pub fn takes(self, params: &'static [Param]) -> Self {
        Self { params, ..self }
    }

    pub fn optional(self, optional: usize) -> Self {
        Self { optional, ..self }
    }

    pub fn returns(self, returns: Returns) -> Self {
        Self { returns, ..self }
    }

    pub fn modifiers(self, modifiers: Modifiers) -> Self {
        Self { modifiers, ..self }
    }
}
