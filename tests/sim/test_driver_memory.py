"""Registered, managed and stream-ordered memory, priorities, and waits on a value, in the driver."""

import numpy as np
import pytest
from sim.driver_rig import LONG, NON_BLOCKING, SMALL, Rig

from cudalab.model.status import Status
from cudalab.record.journal.records import DeviceActivity
from cudalab.sim.profile import MIB, MICROSECOND, MILLISECOND

AT_LEAST, EQUAL, AND, NOR = range(4)
RELEASE_THRESHOLD, RESERVED, USED = 4, 5, 7


@pytest.fixture
def rig():
    return Rig()


def test_registered_memory_is_pinned_and_mapped_until_it_is_unregistered(rig):
    data, device, stream = np.full(64, 7, np.uint8), rig.cuMemAlloc(64), rig.cuStreamCreate()
    address = data.ctypes.data
    rig.observe()
    rig.cuMemHostRegister(data, 0)
    assert rig.seen_at_once(rig.cuMemHostGetDevicePointer(address)) == 7
    rig.busy(stream)
    assert rig.took("cuMemcpyDtoHAsync", data, device, stream) < MILLISECOND
    assert data[0] == 7
    assert rig.status("cuMemHostRegister", data[8:], 0) is Status.HOST_MEMORY_ALREADY_REGISTERED
    assert rig.status("cuMemFreeHost", address) is Status.INVALID_VALUE
    rig.cuMemHostUnregister(address)
    assert data[0] == 0
    assert rig.status("cuMemHostUnregister", address) is Status.HOST_MEMORY_NOT_REGISTERED
    assert rig.status("cuMemHostGetDevicePointer", address) is Status.INVALID_VALUE


def test_managed_memory_has_one_address_and_its_synchronous_transfers_wait(rig):
    data, device = rig.cuMemAllocManaged(16, 1), rig.cuMemAlloc(16)
    address = data.ctypes.data
    data[0] = 5
    rig.observe()
    assert (rig.seen_at_once(address), rig.driver.kind_of_memory(address)) == (5, "managed")
    for name, *arguments in ("cuMemsetD8", address, 3, 16), ("cuMemcpyDtoD", device, address, 16):
        rig.busy()
        assert rig.took(name + "Async", *arguments, 0) < MILLISECOND
        assert rig.took(name, *arguments) > 0.99 * LONG
    assert data[0] == 3
    rig.cuMemFree(address)
    assert rig.driver.kind_of_memory(address) is None


@pytest.mark.parametrize(("neighbour", "status"), [(True, Status.SUCCESS), (False, Status.ILLEGAL_ADDRESS)])
def test_a_kernel_reaches_a_freed_block_while_its_page_has_another(rig, neighbour, status):
    host = rig.cuMemHostAlloc(1)
    if neighbour:
        rig.cuMemAlloc(16)
    rig.cuMemFree(freed := rig.cuMemAlloc(16))
    assert rig.status("cuMemcpyDtoH", host, freed) is Status.INVALID_VALUE
    rig.launch("fetch", 0, host.ctypes.data, freed)
    assert rig.status("cuCtxSynchronize") is status


def test_a_pool_hands_a_block_on_only_in_the_order_of_its_free(rig):
    first, second, event = rig.cuStreamCreate(), rig.cuStreamCreate(), rig.cuEventCreate()
    block = rig.cuMemAllocAsync(16, first)
    rig.busy(first)
    assert rig.took("cuMemFreeAsync", block, first) < MILLISECOND
    assert rig.status("cuMemFreeAsync", block, first) is Status.INVALID_VALUE
    assert rig.cuMemAllocAsync(16, second) != block
    assert rig.cuMemAllocAsync(16, first) == block
    rig.cuMemFreeAsync(block, first)
    rig.cuEventRecord(event, first)
    rig.cuStreamWaitEvent(second, event)
    assert rig.cuMemAllocAsync(16, second) == block
    assert rig.took("cuMemFree", block) < MILLISECOND


@pytest.mark.parametrize(("threshold", "kept"), [(0, 0), (2**64 - 1, 64 * MIB)])
def test_a_pool_gives_back_what_is_over_its_threshold_at_a_synchronisation(rig, threshold, kept):
    pool, free = rig.cuDeviceGetDefaultMemPool(0), rig.cuMemGetInfo()[0]
    rig.cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, threshold)
    rig.cuMemFreeAsync(rig.cuMemAllocAsync(40 * MIB, 0), 0)
    assert [rig.cuMemPoolGetAttribute(pool, each) for each in (USED, RESERVED)] == [0, 64 * MIB]
    rig.cuCtxSynchronize()
    assert free - rig.cuMemGetInfo()[0] == kept
    rig.cuMemPoolTrimTo(pool, 0)
    assert rig.cuMemGetInfo()[0] == free
    rig.cuCtxDestroy(rig.context)


def test_a_streams_priority_is_kept_within_the_range(rig):
    assert rig.cuCtxGetStreamPriorityRange() == (0, -5)
    streams = [rig.cuStreamCreate(NON_BLOCKING, priority) for priority in (3, -2, -9)]
    assert [rig.cuStreamGetPriority(each) for each in streams] == [0, -2, -5]
    assert [rig.cuStreamGetFlags(each) for each in (0, streams[0])] == [0, NON_BLOCKING]


@pytest.mark.parametrize(("priority", "waves", "waited"), [(0, 20, 88), (-5, 20, 3), (-5, 1, 88)])
def test_priority_gives_a_kernel_the_next_free_place_and_preempts_nothing(priority, waves, waited):
    rig = Rig(SMALL)
    low, other = rig.cuStreamCreate(), rig.cuStreamCreate(0, priority)
    rig.launch("busy", low, 100 * MILLISECOND // waves, grid=(16 * waves, 1, 1), block=(256, 1, 1))
    with rig.scheduler:
        rig.scheduler.sleep(12 * MILLISECOND)
    rig.launch("busy", other, 0, block=(256, 1, 1))
    assert round(rig.took("cuStreamSynchronize", other) / MILLISECOND) == waited
    assert round(rig.took("cuStreamSynchronize", low) / MILLISECOND) == 88 - waited


@pytest.mark.parametrize(
    ("flags", "value", "refused", "accepted"),
    [(AT_LEAST, 2, 1, 3), (AT_LEAST, 2**32 - 1, 2**32 - 2, 0), (EQUAL, 2, 3, 2), (AND, 4, 3, 6),
     (NOR, 2**32 - 2, 1, 2)],
)  # fmt: skip
def test_a_wait_holds_its_stream_until_the_host_writes_the_value(rig, flags, value, refused, accepted):
    stream, flag = rig.cuStreamCreate(), rig.cuMemHostAlloc(4).view(np.uint32)
    flag[0] = refused
    rig.cuStreamWaitValue32(stream, flag.ctypes.data, value, flags)
    rig.busy(other := rig.cuStreamCreate())
    rig.cuStreamSynchronize(other)
    assert rig.status("cuStreamQuery", stream) is Status.NOT_READY
    flag[0] = accepted
    assert round(rig.took("cuStreamSynchronize", stream) / MICROSECOND) == 8


def test_a_wait_tells_since_which_write_its_value_has_been_there(rig):
    first, second, flag = rig.cuStreamCreate(), rig.cuStreamCreate(), rig.cuMemAlloc(8)
    for value in (1, 2, 3):
        rig.cuStreamWriteValue64(first, flag, value)
    rig.cuCtxSynchronize()
    rig.cuStreamWaitValue64(second, flag, 2)
    rig.cuCtxSynchronize()
    *writes, wait = (each for each in rig.records if isinstance(each, DeviceActivity))
    assert wait.met_since == writes[1].end
    assert rig.status("cuStreamWaitValue64", second, flag + 4, 2) is Status.INVALID_VALUE


def test_a_large_copy_that_is_mostly_zeros_moves_every_byte(rig):
    data, device = rig.cuMemHostAlloc(3 * MIB + 5), rig.cuMemAlloc(3 * MIB + 5)
    for places in [0, MIB - 1, 3 * MIB + 4], [2 * MIB + 100], []:
        data[:] = 0
        data[places] = 7
        rig.cuMemcpyHtoD(device, data)
        back = np.full(data.size, 9, np.uint8)
        rig.cuMemcpyDtoH(back, device)
        assert np.flatnonzero(back).tolist() == places
