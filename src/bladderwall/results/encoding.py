"""Records to bytes and back, with no pickle. A record is its dataclass's fields by name, as JSON.

So a field with a default can be added to any of them with no migration. A field that this release does not know was
written by a later one, and is refused rather than lost.
"""

import base64
import dataclasses
import json
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from bladderwall.errors import ResultsError, UsageError
from bladderwall.scans import PointsN2
from bladderwall.ultrasound.records import FrameMeasurement

T = TypeVar("T")
PackedFrame: TypeAlias = tuple[int, int, bytes]
"""A frame's index, its region, and all about it."""

FRAME_VERSION = 2
"""Of `pack_frame`. It is stored beside each frame."""
_NEWER = "It seems to come from a later release: update bladderwall"


def to_json(record: object) -> str:
    """A dataclass of plain values, paths and arrays as text. Paths get forward slashes, which every system reads."""
    return json.dumps(record, default=_as_json, separators=(",", ":"))


def from_json(kind: type[T], text: str) -> T:
    """Undo `to_json`."""
    return _validated(kind, json.loads(text, object_hook=_with_array if '"shape"' in text else None))


def checked_json(kind: type[T], record: object) -> str:
    """`record` as text that is sure to be read back as a `kind`."""
    return round_trip(kind, record)[0]


def round_trip(kind: type[T], record: object) -> tuple[str, T]:
    """`record` as text, and as that is read back."""
    try:
        return (text := to_json(record)), from_json(kind, text)
    except (TypeError, ResultsError) as error:
        raise UsageError(f"that cannot be saved: {error}") from error


def pack_frame(measured: FrameMeasurement) -> PackedFrame:
    """A line of JSON, in which each array of points stands as its length, and then all those points as float32."""
    arrays: list[PointsN2] = []

    def as_json(value: object) -> object:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"points": len(value)}
        return _as_json(value)

    head = json.dumps(measured, default=as_json, separators=(",", ":")).encode()
    points = np.concatenate(arrays, dtype="<f4").tobytes() if arrays else b""
    return measured.frame, measured.region, b"\n".join((head, points))


def unpack_frame(data: bytes, version: int = FRAME_VERSION) -> FrameMeasurement:
    """Undo `pack_frame`. The arrays are read-only."""
    if version != FRAME_VERSION:
        raise ResultsError(f"a frame is stored in version {version}. {_NEWER}")
    head, _, body = data.partition(b"\n")
    points, taken = np.frombuffer(body, "<f4").reshape(-1, 2), 0

    def with_points(fields: dict[str, Any]) -> object:
        nonlocal taken
        if "points" not in fields:
            return fields
        taken += fields["points"]
        return points[taken - fields["points"] : taken]

    return _validated(FrameMeasurement, json.loads(head, object_hook=with_points))


def _validated(kind: type[T], fields: object) -> T:
    try:
        return cast(T, _validator(cast(Any, kind))((fields,))[0])
    except ValueError as error:
        first = cast(Any, error).errors()[0]
        place = ".".join(map(str, first["loc"][1:])) or "a record"
        fault = _NEWER if first["type"] == "unexpected_keyword_argument" else first["msg"]
        raise ResultsError(f"{place} holds {first['input']!r}. {fault}") from error


@cache
def _validator(kind: Any) -> Callable[[object], Any]:
    from pydantic import ConfigDict, TypeAdapter  # a worker only packs frames, and need not wait for this

    config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")
    # Pydantic takes no configuration for a dataclass itself, but does for a tuple that holds one.
    return TypeAdapter(tuple[kind], config=config).validator.validate_python


@cache
def _stored_names(kind: Any) -> list[tuple[str, str]]:
    """Each field's name in the store, and in the class. Fields that follow from the others are not stored."""
    return [(each.metadata.get("alias", each.name), each.name) for each in dataclasses.fields(kind) if each.init]


def _as_json(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {stored: getattr(value, name) for stored, name in _stored_names(cast(Any, type(value)))}
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, np.ndarray):
        data = base64.b64encode(zlib.compress(value.tobytes(), 1)).decode("ascii")
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    return value.item() if isinstance(value, np.generic) else dict(value)


def _with_array(fields: dict[str, Any]) -> object:
    if not isinstance(fields.get("shape"), list):
        return fields
    data = bytearray(zlib.decompress(base64.b64decode(fields["data"])))
    return np.frombuffer(data, fields["dtype"]).reshape(fields["shape"])
