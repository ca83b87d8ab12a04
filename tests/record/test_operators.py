"""The bytes of strided arrays, and short names for kernels."""

import itertools
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudalab.ptx.symbols import short_name
from cudalab.record.assemble.operators import accesses_of
from cudalab.record.journal.records import OperatorRan


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 40)), max_size=4), st.sampled_from([1, 4]))
def test_an_arrays_extents_hold_its_bytes_and_no_others_if_exact(axes, itemsize):
    shape, strides = [count for count, _ in axes], [step for _, step in axes]
    starts = (sum(map(int.__mul__, index, strides)) for index in itertools.product(*map(range, shape)))
    wanted = {itemsize * start + byte for start in starts for byte in range(itemsize)}
    accesses = accesses_of(OperatorRan(0, 0, "add", [(64, itemsize, shape, strides)], [], [], []))
    found = {
        byte
        for access in accesses
        for each in access.extents
        for run in range(each.count)
        for byte in range(each.start + run * each.step, each.start + run * each.step + each.size)
    }
    assert found == wanted if all(access.exact for access in accesses) else found >= wanted


@pytest.mark.skipif(sys.platform != "linux", reason="the recorder runs on Linux")
@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z3addPiii", "add"),
        ("_Z5scaleIfEv4SpanIT_ES1_", "scale<float>"),
        ("_ZN2at4cuda12_GLOBAL__N_111spin_kernelEl", "spin_kernel"),
        ("_ZN2at6native6kernelILi4ENS0_11FillFunctorIfEEEEviT0_", "kernel<FillFunctor>"),
        ("_ZN8__main__5delayB2v1B4cw51Ex", "delay"),
        ("triton_poi_fused_add_0", "triton_poi_fused_add_0"),
        ("_Znonsense", "_Znonsense"),
    ],
)
def test_a_kernels_short_name(symbol, name):
    assert short_name(symbol) == name
