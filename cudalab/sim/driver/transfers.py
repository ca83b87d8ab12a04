"""Copies and memsets, and the staging of pageable memory."""

import math
from collections.abc import Callable
from typing import Concatenate, NamedTuple, ParamSpec

import numpy as np

from cudalab.model.calls import STAGING_BYTES, Transfer
from cudalab.model.status import Status
from cudalab.model.trace import Direction
from cudalab.sim.device.copies import CopyPart, QueuedCopy, QueuedMemset
from cudalab.sim.driver.calls import CallFailed, DriverCall, driver_function, require
from cudalab.sim.driver.memory import MemoryFunctions
from cudalab.sim.driver.state import Bytes
from cudalab.sim.profile import CopyRates

_Arguments = ParamSpec("_Arguments")
_PIECE_BYTES = 1 << 20


class Pitched(NamedTuple):
    """One side of a 2D or 3D copy. A pitch or height of 0 means that there are no gaps."""

    # Host bytes, or a device address.
    memory: Bytes | int
    x: int = 0
    y: int = 0
    z: int = 0
    pitch: int = 0
    height: int = 0


class _CopySide:
    """`on_host`: the caller named it as host memory. A device pointer may be to pinned memory too."""

    def __init__(self, data: Bytes, kind: str | None, *, on_host: bool) -> None:
        self.data, self.on_host = data, on_host
        self.pinned, self.managed, self.pageable = kind == "pinned", kind == "managed", kind is None


def _both_forms(
    name: str, body: Callable[Concatenate["TransferFunctions", DriverCall, _Arguments], None]
) -> tuple[Callable[Concatenate["TransferFunctions", _Arguments], tuple[Status, None]], ...]:
    """The synchronous function and the Async one differ only in their rows, and the latter's stream."""
    return driver_function(body, name), driver_function(body, f"{name}Async")


def _memset_of_line(unit: int) -> Callable[..., None]:
    def body(
        driver: "TransferFunctions", call: DriverCall, target: int, value: int, count: int, stream: int = 0
    ) -> None:
        driver._memset(call, unit, target, 0, value, count, 1, stream)

    return body


def _memset_of_rows(unit: int) -> Callable[..., None]:
    def body(
        driver: "TransferFunctions", call: DriverCall, target: int, pitch: int, value: int, width: int,
        height: int, stream: int = 0,
    ) -> None:  # fmt: skip
        driver._memset(call, unit, target, pitch, value, width, height, stream)

    return body


class TransferFunctions(MemoryFunctions):
    def _upload(self, call: DriverCall, target: int, source: Bytes, stream: int = 0) -> None:
        call.stream(stream)
        _note_line(call, target, source, source.size)
        self._copy(call, self._on_device(target, source.size), self._on_host(source))

    def _download(self, call: DriverCall, target: Bytes, source: int, stream: int = 0) -> None:
        call.stream(stream)
        _note_line(call, target, source, target.size)
        self._copy(call, self._on_host(target), self._on_device(source, target.size))

    def _within(self, call: DriverCall, target: int, source: int, size: int, stream: int = 0) -> None:
        call.stream(stream)
        _note_line(call, target, source, size)
        self._copy(call, self._on_device(target, size), self._on_device(source, size))

    def _pitched(
        self,
        call: DriverCall,
        target: Pitched,
        source: Pitched,
        extent: tuple[int, int, int],
        stream: int = 0,
    ) -> None:
        """`extent` is the width in bytes, the height and the depth."""
        call.stream(stream)
        call.parameters = target, source, extent
        self._copy(call, self._rows(target, extent), self._rows(source, extent))

    cuMemcpyHtoD, cuMemcpyHtoDAsync = _both_forms("cuMemcpyHtoD", _upload)
    cuMemcpyDtoH, cuMemcpyDtoHAsync = _both_forms("cuMemcpyDtoH", _download)
    cuMemcpyDtoD, cuMemcpyDtoDAsync = _both_forms("cuMemcpyDtoD", _within)
    cuMemcpy2D, cuMemcpy2DAsync = _both_forms("cuMemcpy2D", _pitched)
    cuMemcpy3D, cuMemcpy3DAsync = _both_forms("cuMemcpy3D", _pitched)
    cuMemsetD8, cuMemsetD8Async = _both_forms("cuMemsetD8", _memset_of_line(1))
    cuMemsetD16, cuMemsetD16Async = _both_forms("cuMemsetD16", _memset_of_line(2))
    cuMemsetD32, cuMemsetD32Async = _both_forms("cuMemsetD32", _memset_of_line(4))
    cuMemsetD2D8, cuMemsetD2D8Async = _both_forms("cuMemsetD2D8", _memset_of_rows(1))
    cuMemsetD2D16, cuMemsetD2D16Async = _both_forms("cuMemsetD2D16", _memset_of_rows(2))
    cuMemsetD2D32, cuMemsetD2D32Async = _both_forms("cuMemsetD2D32", _memset_of_rows(4))

    def _on_device(self, address: int, size: int) -> _CopySide:
        if not size:
            return _CopySide(np.empty(0, np.uint8), "device", on_host=False)
        if size < 0 or (data := self._mapped(address, size)) is None:
            raise CallFailed(Status.INVALID_VALUE)
        return _CopySide(data, self.kind_of_memory(address), on_host=False)

    def _on_host(self, data: Bytes) -> _CopySide:
        # The driver's own view, so that a queued copy doesn't keep the caller's object from being dropped.
        address = data.ctypes.data
        if (mapped := self._mapped(address, data.size)) is None:
            return _CopySide(data, None, on_host=True)
        return _CopySide(mapped, self.kind_of_memory(address) or "pinned", on_host=True)

    def _rows(self, side: Pitched, extent: tuple[int, int, int]) -> _CopySide:
        width, height, depth = extent
        require(min(*extent, *side[1:]) >= 0)
        pitch = side.pitch or width
        plane = pitch * (side.height or height)
        start = side.z * plane + side.y * pitch + side.x
        size = (depth - 1) * plane + (height - 1) * pitch + width if all(extent) else 0
        if isinstance(side.memory, int):
            found = self._on_device(side.memory + start, size)
        else:
            found = self._on_host(side.memory[start : start + size])
        if not size:
            return found
        require(found.data.size == size and pitch >= width)
        found.data = np.lib.stride_tricks.as_strided(found.data, (depth, height, width), (plane, pitch, 1))
        return found

    def _copy(self, call: DriverCall, target: _CopySide, source: _CopySide) -> None:
        copy = self._plain_copy(call, target, source)
        if not target.data.size:
            return
        if copy.direction == "upload" and source.pageable and not call.capture:
            self._upload_pageable(call, target.data, source.data)
        else:
            call.queue(copy)

    def _plain_copy(self, call: DriverCall, target: _CopySide, source: _CopySide) -> QueuedCopy:
        """It reads its source when it runs."""
        direction: Direction = "download" if target.on_host else "upload" if source.on_host else "within"
        size, pageable, rates = target.data.size, source.pageable or target.pageable, self._gpu.profile.copies
        call.transfer = Transfer(direction, size, pageable, target.pinned, source.managed or target.managed)
        rate = getattr(rates, f"pageable_{direction}" if pageable else direction)
        return QueuedCopy(self._gpu.copy_engines, direction, _part(target.data, source.data, rate))

    def _upload_pageable(self, call: DriverCall, target: Bytes, source: Bytes) -> None:
        """The bytes pass through a staging buffer, so the source may change once the call has returned."""
        engines, rates = self._gpu.copy_engines, self._gpu.profile.copies
        holds = self._gpu.holds
        # In a game an operation is one move, so the staging must be the host's for it to return first.
        if call.blocking() is None or (holds and holds.by_moves and not _is_too_short(source, rates)):
            staged = source.copy()
            call.take(round(source.size / rates.pageable_upload))
            call.queue(QueuedCopy(engines, "upload", _part(target, staged, rates.upload)))
            return
        parts = _staged_parts(target, source, rates, self._staging_buffers)
        copy = QueuedCopy(engines, "upload", *parts)
        call.queue(copy)
        call.wait()
        call.wait_until(lambda: len(copy.parts) < len(parts))

    def _memset(
        self, call: DriverCall, unit: int, address: int, pitch: int, value: int, width: int, height: int,
        stream: int,
    ) -> None:  # fmt: skip
        call.stream(stream)
        if memset := self._new_memset(call, unit, address, pitch, value, width, height):
            call.queue(memset)

    def _new_memset(
        self, call: DriverCall, unit: int, address: int, pitch: int, value: int, width: int, height: int
    ) -> QueuedMemset | None:
        """None if it is empty."""
        call.parameters = address, pitch, value, unit, width, height
        row = width * unit
        target = self._on_device(address, (height - 1) * pitch + row if height and width else 0)
        require(address % unit == 0 and (height <= 1 or pitch >= row) and 0 <= value < 1 << 8 * unit)
        call.transfer = Transfer(None, row * height, False, target.pinned, target.managed)
        if not target.data.size:
            return None
        cells = np.ndarray((height, width), f"u{unit}", target.data.data, strides=(pitch, unit))
        part = CopyPart(cells.nbytes / self._gpu.profile.copies.within, lambda: cells.fill(value))
        return QueuedMemset(self._gpu.copy_engines, "within", part)


def _note_line(call: DriverCall, target: Bytes | int, source: Bytes | int, size: int) -> None:
    if call.capture:
        call.parameters = Pitched(target), Pitched(source), (size, 1, 1)


def _staged_parts(target: Bytes, source: Bytes, rates: CopyRates, spare: list[Bytes]) -> tuple[CopyPart, ...]:
    """The host refills the staging buffer as the device drains it, and is free after the first part.

    The second part is the draining of the last fill, unless that is too short for anything to notice.
    """
    whole = _part(target, source, rates.pageable_upload)
    if _is_too_short(source, rates):
        return (whole,)
    width = source.shape[-1]
    cut = width - math.ceil(width * min(STAGING_BYTES / source.size, 1))
    tail = target[..., cut:]
    buffer = spare.pop() if spare and spare[-1].size >= tail.size else np.empty(tail.size, np.uint8)
    last_fill = buffer[: tail.size].reshape(tail.shape)

    def fill() -> None:
        np.copyto(target[..., :cut], source[..., :cut])
        np.copyto(last_fill, source[..., cut:])

    def drain() -> None:
        np.copyto(tail, last_fill)
        spare[:] = [buffer]

    draining = tail.size / rates.upload
    return CopyPart(max(whole.duration - draining, 0), fill), CopyPart(draining, drain)


def _is_too_short(source: Bytes, rates: CopyRates) -> bool:
    return source.size / rates.upload < rates.shortest


def _part(target: Bytes, source: Bytes, rate: float) -> CopyPart:
    return CopyPart(target.size / rate, lambda: _move(target, source))


def _move(target: Bytes, source: Bytes) -> None:
    """Zeros aren't written over zeros, so the parts of large buffers that nobody fills take no memory."""
    if source.ndim > 1 or source.size <= _PIECE_BYTES or np.may_share_memory(target, source):
        np.copyto(target, source)
        return
    for start in range(0, source.size, _PIECE_BYTES):
        new, old = source[start : start + _PIECE_BYTES], target[start : start + _PIECE_BYTES]
        # Real data nearly always shows in its first bytes, which saves reading it twice.
        if new[:64].any() or new.max() or old.max():
            np.copyto(old, new)
