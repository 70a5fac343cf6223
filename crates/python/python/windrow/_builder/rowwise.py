"""Row-by-row steps that turn SQL's answers into pandas'."""

import pyarrow as pa
import pyarrow.compute as pc

# pyarrow can't choose among views.
_WITHOUT_VIEWS = [(pa.string_view(), pa.large_string()), (pa.binary_view(), pa.large_binary())]


def as_floats(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(pa.float64(), safe=False)


def only_where(values: pa.ChunkedArray, flags: pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(values.type, pa.BaseExtensionType):
        stored = pa.chunked_array([it.storage for it in values.chunks], values.type.storage_type)
        return values.type.wrap_array(only_where(stored, flags))
    for view, plain in _WITHOUT_VIEWS:
        if values.type == view:
            values = values.cast(plain)
    return pc.if_else(flags, values, pa.scalar(None, values.type))


def null_with(values: pa.ChunkedArray, other: pa.ChunkedArray) -> pa.ChunkedArray:
    """Null wherever `other` is."""
    is_plain = not (pa.types.is_dictionary(other.type) or pa.types.is_run_end_encoded(other.type))
    return values if is_plain and not other.null_count else only_where(values, pc.is_valid(other))


def or_else(number: int, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The number in place of each null."""
    if not values.null_count:
        return values
    return values.fill_null(pa.scalar(number, values.type))
