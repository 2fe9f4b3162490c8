"""Sparkplug B's protobuf payloads: the fields that streamphi reads, and what their values mean."""

import math
import struct
import zlib
from functools import cache
from typing import Any

from streamphi.wire.skips import Skip

# Each field's number and type, from the Sparkplug 3.0 specification. protobuf passes over the rest.
_SCHEMA = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, "Metric"),
        "uuid": (4, "bytes"),
        "body": (5, "bytes"),
    },
    "Metric": {
        "name": (1, "bytes"),  # Text is read as bytes: protobuf's back ends differ on bad UTF-8.
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "Properties"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "bytes"),
        "bytes_value": (16, "bytes"),
        "dataset_value": (17, "bytes"),
        "template_value": (18, "Template"),
    },
    "Template": {"metrics": (2, "Metric"), "is_definition": (5, "bool")},
    "Properties": {"keys": (1, "bytes"), "values": (2, "Property")},
    "Property": {"integer": (3, "uint32"), "long": (4, "uint64"), "is_null": (2, "bool")},
}
_REPEATED = ("metrics", "keys", "values")
_GOOD_QUALITY = range(192, 256)  # Sparkplug names 192. The rest are OPC's kinds of good.

# Datatypes, by their numbers in the specification.
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_BOOLEAN, _FLOAT_ARRAY, _BOOLEAN_ARRAY, _STRING_ARRAY = 11, 30, 32, 33
_ARRAY_ITEMS = dict(enumerate("bhiqBHIQfd", 22)) | {34: "q"}  # As `struct` names them.

_COMPRESSED = b"SPBV1.0_COMPRESSED"  # The uuid of a payload whose body is the real one.
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_LONGEST_ARRAY = 10_000  # Items, as in a list of alarms. A longer array is a waveform.
_SAME_IF_SIGNED = {"int_value": 2**7, "long_value": 2**63}  # Below this, the type doesn't matter.


@cache
def payload_class() -> Any:
    """Built at the first Sparkplug message, so that nothing else waits for protobuf's import."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", package="sparkplug")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        if message_name == "Metric":
            message.oneof_decl.add(name="value")
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if name in _REPEATED else field.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".sparkplug.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            if name.endswith("_value"):
                field.oneof_index = 0
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("sparkplug.Payload"))


def parse(payload: bytes, max_bytes: int) -> Any:
    """The `Payload` in these bytes. `max_bytes` also holds once it is decompressed."""
    from google.protobuf.message import DecodeError

    if len(payload) > max_bytes:
        raise Skip("too_large", limit=f"limits.payload_bytes = {max_bytes}")
    try:
        parsed = payload_class().FromString(payload)
        if parsed.uuid == _COMPRESSED:
            inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
            body = inflater.decompress(parsed.body, max_bytes + 1)
            if len(body) > max_bytes:
                raise Skip("too_large", limit=f"limits.payload_bytes = {max_bytes}")
            if not inflater.eof:
                raise Skip("bad_sparkplug")
            parsed = payload_class().FromString(body)
    except (DecodeError, RecursionError, zlib.error):
        raise Skip("bad_sparkplug") from None
    return parsed


def rebirth_request(now: float) -> bytes:
    """The command that asks a node to publish its births again."""
    payload = payload_class()(timestamp=round(now * 1000))
    payload.metrics.add(
        name=b"Node Control/Rebirth",
        timestamp=payload.timestamp,
        datatype=_BOOLEAN,
        boolean_value=True,
    )
    return bytes(payload.SerializeToString())


def text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise Skip("undecodable") from None


def is_good(metric: Any) -> bool:
    """Whether a metric's `Quality` is good, as it is when left out. 0 is bad, and 500 stale."""
    if metric.HasField("properties"):
        for key, value in zip(metric.properties.keys, metric.properties.values, strict=False):
            if key == b"Quality" and not value.is_null:
                return (value.integer or value.long) in _GOOD_QUALITY
    return True


def value_of(metric: Any, datatype: int) -> Any:
    """A metric's value as JSON would hold it. `datatype` is 0 where no birth has told it.

    No reading (null, NaN, infinity) is None. A file, raw bytes or a table is an empty object.
    """
    field = metric.WhichOneof("value")
    if metric.is_null or field is None:
        return None
    raw = getattr(metric, field)
    if field in _SAME_IF_SIGNED:
        if not datatype and raw >= _SAME_IF_SIGNED[field]:
            raise Skip("no_birth")
        return signed(raw, _SIGNED_BITS[datatype]) if datatype in _SIGNED_BITS else raw
    if field == "float_value":
        return as_typed(raw)
    if field == "double_value":
        return raw if math.isfinite(raw) else None
    if field == "boolean_value":
        return raw
    if field == "string_value":
        return text(raw)
    if field == "bytes_value" and not datatype:
        raise Skip("no_birth")
    return _array(raw, datatype) if field == "bytes_value" else {}


def signed(raw: int, bits: int) -> int:
    """Two's complement. Some nodes fill the unsigned field's upper bits, and some don't.

    >>> signed(0xFB, 8), signed(0xFFFFFFFB, 8), signed(5, 8)
    (-5, -5, 5)
    """
    half = 1 << (bits - 1)
    return (raw + half) % (2 * half) - half


def as_typed(single: float) -> float | None:
    """The short decimal that a 32-bit float stands for, which is what a map or an edge names.

    >>> as_typed(21.299999237060547)
    21.3
    """
    if not math.isfinite(single):
        return None
    # Nine digits tell all such floats apart. The largest would round up to one that doesn't exist.
    for digits in range(6, 10) if abs(single) < 3.4e38 else ():
        short = float(f"{single:.{digits}g}")
        if struct.pack("<f", short) == struct.pack("<f", single):
            return short
    return single


def _array(raw: bytes, datatype: int) -> Any:
    """Little-endian numbers, strings that each end in NUL, or a count and then packed bits."""
    if datatype == _STRING_ARRAY and raw.count(0) <= _LONGEST_ARRAY:
        return text(raw).removesuffix("\0").split("\0") if raw else []
    if datatype == _BOOLEAN_ARRAY:
        count, packed = int.from_bytes(raw[:4], "little"), raw[4:]
        if count > 8 * len(packed):
            raise Skip("bad_sparkplug")
        if count <= _LONGEST_ARRAY:
            return [bool(packed[i // 8] & 0x80 >> i % 8) for i in range(count)]
    if item := _ARRAY_ITEMS.get(datatype):
        count, rest = divmod(len(raw), struct.calcsize(f"<{item}"))
        if rest:
            raise Skip("bad_sparkplug")
        if count <= _LONGEST_ARRAY:
            numbers = struct.unpack(f"<{count}{item}", raw)
            if datatype == _FLOAT_ARRAY:
                return [as_typed(number) for number in numbers]
            return [number if math.isfinite(number) else None for number in numbers]
    return {}
