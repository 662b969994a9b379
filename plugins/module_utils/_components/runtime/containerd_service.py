"""The config that containerd's service runs on, as it tells a kubelet.

`containerd config dump` shows only the files, and ctr cannot ask. So this makes one gRPC call, with a minimal HTTP/2.
"""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator
from typing import IO, Any

from ..._system.system import System
from ..._system.toml import KeyPath

SOCKET = "/run/containerd/containerd.sock"
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _GO_AWAY = 0, 1, 3, 4, 7  # kinds of frames
_END_STREAM, _END_HEADERS = 1, 4  # their flags
_REQUEST_HEADERS = {
    b":method": b"POST",
    b":scheme": b"http",
    b":path": b"/runtime.v1.RuntimeService/Status",
    b":authority": b"localhost",
    b"content-type": b"application/grpc",
    b"te": b"trailers",
}
_VERBOSE_STATUS = b"\0\0\0\0\2\x08\x01"  # not compressed, two bytes long: `verbose = true`
_INFO_FIELD = 2  # of the answer: a map of JSON texts


def running_config(system: System) -> dict[KeyPath, Any]:
    """The CRI plugin's settings, each under its `plain_key`. They are empty where the service does not tell."""
    try:
        answer = _ask_for_status(str(system.path(SOCKET)))
        entries = [dict(_fields(entry)) for number, entry in _fields(answer) if number == _INFO_FIELD]
        config: object = next((json.loads(entry[2]) for entry in entries if entry.get(1) == b"config"), {})
    except (OSError, ValueError, IndexError):
        return {}
    return dict(_leaves(config, ()))


def plain_key(key: KeyPath) -> KeyPath:
    """A key in a form that is the same for the files' `enable_cdi` and the service's `enableCDI`."""
    return tuple(part.lower().replace("_", "") for part in key)


def _ask_for_status(address: str) -> bytes:
    headers = b"".join(b"\0%c%b%c%b" % (len(name), name, len(value), value) for name, value in _REQUEST_HEADERS.items())
    request = _frame(_HEADERS, _END_HEADERS, 1, headers) + _frame(_DATA, _END_STREAM, 1, _VERBOSE_STATUS)
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(2)
        client.connect(address)
        client.sendall(_PREFACE + _frame(_SETTINGS, 0, 0, b"") + request)
        with client.makefile("rb") as stream:
            return b"".join(_body(stream))[5:]  # after the message's own header


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def _body(stream: IO[bytes]) -> Iterator[bytes]:
    while header := stream.read(9):
        kind, flags, payload = header[3], header[4], stream.read(int.from_bytes(header[:3], "big"))
        if kind == _DATA:
            yield payload
        if kind in (_RESET, _GO_AWAY) or (kind == _HEADERS and flags & _END_STREAM):
            return


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The fields of a protobuf message by their numbers. Those of this call all have a length."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        length, at = _varint(message, at)
        yield tag >> 3, message[at : at + length]
        at += length


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and the place after it."""
    if message[at] < 0x80:
        return message[at], at + 1
    higher, end = _varint(message, at + 1)
    return higher << 7 | message[at] & 0x7F, end


def _leaves(value: Any, key: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*key, name))
    else:
        yield plain_key(key), value
