"""The format of a saved state, which every later release must read.

It is `windrow python live`, a version of 32 bits, a JSON header after its length, the library's
state, and a CRC-32. The header has the expressions or the statement, and the first batch's types.

The names of the classes below, of their fields and of their members are a part of it.
"""

import base64
import json
import struct
import zlib
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any

import pyarrow as pa

from .. import _spec
from .._errors import CONVERSION_ERRORS, InvalidDataError
from .._inputs import refusing
from .._tables.numpy import import_scalar
from .._uses import Use
from .request import Columns, Request, Select
from .sample import Sample, SampleColumn

_MAGIC = b"windrow python live"
_VERSION = 1
# The version, and the length of the header.
_PREFIX = struct.Struct("<IQ")
_CHECKSUM = struct.Struct("<I")


@dataclass(slots=True)
class Header:
    """All but the library's own state."""

    request: Request
    # Those that were advanced to before the first rows.
    times: tuple[pa.Scalar, ...] = ()
    is_finished: bool = False
    sample: Sample | None = None
    rows: int = 0


_NODES = (_spec.Name, _spec.Cast, _spec.Used, _spec.Call, _spec.Apply, _spec.Named)
_PARTS = (_spec.Constant, _spec.Span, _spec.Key, _spec.Bound, _spec.Frame, _spec.Method)
_ENUMS = (_spec.Implicit, _spec.Numbers, Use)
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (*_NODES, *_PARTS, *_ENUMS, Header, Columns, Select, Sample, SampleColumn)
}


def write(header: Header, state: bytes) -> bytes:
    text = json.dumps(_encoded(header), separators=(",", ":")).encode()
    body = b"".join([_MAGIC, _PREFIX.pack(_VERSION, len(text)), text, state])
    return body + _CHECKSUM.pack(zlib.crc32(body))


def read(saved: bytes) -> tuple[Header, bytes]:
    saved = bytes(memoryview(saved))
    start = len(_MAGIC) + _PREFIX.size
    if not saved.startswith(_MAGIC) or len(saved) < start + _CHECKSUM.size:
        raise InvalidDataError("these bytes are no state that `Live.save` gave")
    version, length = _PREFIX.unpack_from(saved, len(_MAGIC))
    if version != _VERSION:
        cause = f"has format version {version}, and this windrow reads version {_VERSION}"
        raise InvalidDataError(f"the saved state {cause}")
    body = memoryview(saved)[: -_CHECKSUM.size]
    if _CHECKSUM.pack(zlib.crc32(body)) != saved[len(body) :]:
        raise InvalidDataError("the saved state is damaged: its checksum is wrong")
    try:
        header = _decoded(json.loads(saved[start : start + length]))
    except (*CONVERSION_ERRORS, LookupError, RecursionError, OSError) as error:
        raise InvalidDataError(f"the saved state is damaged: {error!r}") from error
    return header, bytes(body[start + length :])


def as_restored(request: Request) -> Request:
    """With its constants in the types that they have after a restore, so that the plan is the same."""
    return _decoded(_encoded(Header(request))).request


def _encoded(header: Header) -> list[Any]:
    """A list of the nodes, each after those that it reads, and then the header. So nothing nests deep."""
    request = header.request
    roots = [node for _, node in request.results] if isinstance(request, Columns) else []
    numbers: dict[int, int] = {}
    items = []
    for node, _ in _spec.walk(roots, set()):
        items.append(_encode(node, numbers))
        numbers[id(node)] = len(numbers)
    return [*items, _encode(header, numbers)]


def _encode(value: Any, numbers: dict[int, int], is_constant: bool = False) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is tuple:
        return [_encode(item, numbers) for item in value]
    if id(value) in numbers:
        return {"node": numbers[id(value)]}
    if _CLASSES.get(kind.__name__) is kind:
        if isinstance(value, Enum):
            return {"enum": kind.__name__, "name": value.name}
        is_constant = kind is _spec.Constant
        encoded = {
            it.name: _encode(getattr(value, it.name), numbers, is_constant) for it in fields(value)
        }
        return {"class": kind.__name__, "fields": encoded}
    if isinstance(value, pa.ChunkedArray):
        return {"column": _ipc_text(value.chunk(0))}
    with refusing(None, "(constant)" if is_constant else str(value)):
        text = _ipc_text(pa.repeat(import_scalar(value), 1))
    return {"scalar" if is_constant or isinstance(value, pa.Scalar) else "object": text}


def _decoded(items: list[Any]) -> Header:
    nodes: list[Any] = []
    for item in items:
        nodes.append(_decode(item, nodes))
    if not isinstance(nodes[-1], Header):
        raise TypeError("it has no header")
    return nodes[-1]


def _decode(item: Any, nodes: list[Any]) -> Any:
    match item:
        case list():
            return tuple(_decode(it, nodes) for it in item)
        case {"node": number}:
            return nodes[number]
        case {"enum": kind, "name": name}:
            return _CLASSES[kind][name]
        case {"class": kind, "fields": dict(values)}:
            return _CLASSES[kind](**{name: _decode(it, nodes) for name, it in values.items()})
        case {"column": text}:
            return _ipc_column(text)
        case {"scalar": text}:
            return _ipc_column(text)[0]
        case {"object": text}:
            return _ipc_column(text)[0].as_py()
        case _:
            return item


def _ipc_text(array: pa.Array) -> str:
    batch = pa.record_batch([array], [""])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return base64.b64encode(sink.getvalue()).decode()


def _ipc_column(text: str) -> pa.ChunkedArray:
    batch = pa.ipc.open_stream(base64.b64decode(text)).read_next_batch()
    batch.validate(full=True)
    return pa.chunked_array(batch.columns)
