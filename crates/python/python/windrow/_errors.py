"""The exceptions."""

import pyarrow as pa

CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, ArithmeticError)
"""How pyarrow, NumPy and Python say that they can't convert or compare some values."""


class Error(Exception):
    """The base of windrow's exceptions. `window` and `column` name those at fault, or are None."""

    def __init__(self, message: str, window: str | None = None, column: str | None = None) -> None:
        super().__init__(message)
        self.window = window
        self.column = column


class InvalidWindowError(Error, ValueError):
    """A window or a statement is malformed, or doesn't fit the table."""


class InvalidDataError(Error, ValueError):
    """The rows can't be used: a negative offset, say, or objects of mixed types."""


class ResultOverflowError(Error, OverflowError):
    """A result doesn't fit its type."""


class LimitError(Error, MemoryError):
    """The work needs more memory than it may have, or is past another documented limit."""


class SpillError(Error, OSError):
    """A spill file can't be written or read."""


class VersionError(Error, ImportError):
    """The table's library is too old."""


def column_error(kind: type[Error], window: str | None, column: str, cause: object) -> Error:
    """An error in the form that the library's have."""
    place = f"column `{column}`" if window is None else f"window `{window}`, column `{column}`"
    # A name or a value may hold control characters, which a terminal would obey.
    message = "".join(it if it.isprintable() else repr(it)[1:-1] for it in f"{place}: {cause}")
    return kind(message, window, column)
