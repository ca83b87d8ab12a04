"""The program's kernels and variables, and launches."""

import functools
from collections import defaultdict
from pathlib import Path

from cudalab.model.status import Status
from cudalab.ptx.parse import parse
from cudalab.ptx.syntax import PtxModule, Variable
from cudalab.record.journal.records import CudaSource, GlobalSeen, LaunchEnter, Made, ModuleSeen
from cudalab.sim.bindings.cudart.kit import Exercise
from cudalab.sim.bindings.cudart.process import Process, RuntimeCall, answers
from cudalab.sim.bindings.cudart.words import bytes_at, load, require, store, text_at
from cudalab.sim.driver import DEVICE_ATTRIBUTES, FUNCTION_ATTRIBUTES, Bytes

_INVALID_SYMBOL = 13
_MULTIPROCESSORS = next(key for key, name in DEVICE_ATTRIBUTES.items() if name == "MULTIPROCESSOR_COUNT")
_WARP = 32


class Code:
    """Host code knows a kernel by the address of its stub, and a variable by that of its shadow."""

    def __init__(self, process: Process) -> None:
        self._program = process.program
        # A module's index and a name.
        self.kernels: dict[int, tuple[int, str]] = {}
        self.variables: dict[int, tuple[int, str]] = {}
        # For each module, the shadows of its __managed__ variables, which kernels use too.
        self._managed: defaultdict[int, dict[str, Bytes]] = defaultdict(dict)
        self._modules: list[int] = []
        self._functions: dict[int, int] = {}
        process.on_start.append(self._load)

    @functools.cached_property
    def _parsed(self) -> list[PtxModule]:
        return [parse(module.ptx) for module in self._program.modules]

    @functools.cached_property
    def reads_registers(self) -> bool:
        """Whether any of the program's files names that field of cudaFuncAttributes."""
        files = filter(Path.is_file, map(Path, self._program.digests))
        return any(b"numRegs" in file.read_bytes() for file in files)

    def manage(self, shadow: int, index: int, name: str) -> int:
        """Sets a __managed__ variable, which the host may read before any call. Returns its size."""
        variable = self._parsed[index].variables[name]
        data = self._managed[index][name] = bytes_at(shadow, variable.size)
        data.data[:] = variable.initial.ljust(variable.size, b"\0")
        return variable.size

    def function(self, call: RuntimeCall, stub: int) -> int:
        """Its handle. The first use of a kernel loads it."""
        call.enter_context()
        if stub not in self._functions:
            require(stub in self.kernels, Status.INVALID_HANDLE)
            index, name = self.kernels[stub]
            module = self._modules[index]
            self._functions[stub] = call.traced(
                "cuModuleGetFunction", module, name, subject=module,
                describe=lambda key: Made("function", key, 0, name),
            )  # fmt: skip
        return self._functions[stub]

    def variable(self, call: RuntimeCall, shadow: int) -> tuple[int, int]:
        """Its address and size."""
        call.enter_context()
        require(shadow in self.variables, _INVALID_SYMBOL)
        index, name = self.variables[shadow]
        return call.ask("cuModuleGetGlobal", self._modules[index], name)  # type: ignore[no-any-return]

    def pack(self, stub: int, arguments: int) -> bytes:
        """From an array of pointers, one to each argument."""
        packed, params = b"", self._params_of(stub)
        for param, address in zip(params, load(arguments, f"{len(params)}q") if params else (), strict=True):
            packed = packed.ljust(param.offset, b"\0") + bytes_at(address, param.size).tobytes()
        return packed

    def layout_of(self, function: int) -> tuple[int, list[int]]:
        """Its stub, and where each of its arguments begins."""
        stub = next(stub for stub, handle in self._functions.items() if handle == function)
        return stub, [param.offset for param in self._params_of(stub)]

    def _params_of(self, stub: int) -> tuple[Variable, ...]:
        index, name = self.kernels[stub]
        kernel = self._parsed[index].functions.get(name)
        return kernel.params if kernel else ()

    def _load(self, call: RuntimeCall) -> None:
        self._modules, self._functions = [], {}
        for index, module in enumerate(self._program.modules):
            # As part of starting up, since CUDA loads lazily, when a kernel is first used.
            call.recorder.enter("cuDevicePrimaryCtxRetain", call.name)
            managed = self._managed[index]
            handle = call.finish(call.driver.cuModuleLoadDataEx(module.ptx.encode(), managed))
            self._modules.append(handle)
            call.recorder.write(ModuleSeen(handle, module.ptx, CudaSource("", module.source, 0)))
            for name, (address, size) in call.driver.variables_of(handle).items():
                call.recorder.write(GlobalSeen(handle, name, address, size, name in managed))


@answers("registerKernel", "registerVariable")
def register(call: RuntimeCall, module: int, address: int, name: int) -> None:
    code = call.process.part(Code)
    (code.kernels if call.name == "registerKernel" else code.variables)[address] = (
        module,
        text_at(name).decode(),
    )


@answers("registerManaged")
def register_managed(call: RuntimeCall, module: int, shadow: int, name: int) -> None:
    register(call, module, shadow, name)
    call.process.watch(shadow, call.process.part(Code).manage(shadow, module, text_at(name).decode()))


@answers("cudaLaunchKernel")
def launch(
    call: RuntimeCall, stub: int, grid: int, block: int, arguments: int, shared: int, stream: int
) -> None:
    code, stream = call.process.part(Code), call.stream(stream)
    function, packed, sizes = (
        code.function(call, stub),
        code.pack(stub, arguments),
        (load(grid, "3I"), load(block, "3I")),
    )
    if call.process.part(Exercise).skips(code.kernels[stub][1]):
        return
    call.recorder.write(LaunchEnter(*call.where(), function, stream, *sizes, packed))
    call.finish(call.driver.cuLaunchKernel(function, *sizes, shared, stream, packed))


@answers("cudaGetSymbolAddress", "cudaGetSymbolSize")
def describe_symbol(call: RuntimeCall, found: int, symbol: int) -> None:
    address, size = call.process.part(Code).variable(call, symbol)
    store(found, "Q", size if call.name == "cudaGetSymbolSize" else address)


@answers("cudaFuncGetAttributes")
def get_attributes(call: RuntimeCall, found: int, stub: int) -> None:
    """Asking for the registers adds a note, of no use to a program that only wants the kernel loaded."""
    code = call.process.part(Code)
    function = code.function(call, stub)
    values = [
        call.ask("cuFuncGetAttribute", each, function) if name != "NUM_REGS" or code.reads_registers else 0
        for each, name in enumerate(FUNCTION_ATTRIBUTES)
    ]
    store(found, f"{len(values)}i", *values)


@answers("cudaFuncSetAttribute")
def set_attribute(call: RuntimeCall, stub: int, attribute: int, value: int) -> None:
    call.ask("cuFuncSetAttribute", call.process.part(Code).function(call, stub), attribute, value)


@answers("cudaFuncSetCacheConfig")
def set_cache_config(call: RuntimeCall, stub: int) -> None:
    """A hint about speed, but it loads the kernel."""
    call.process.part(Code).function(call, stub)


@answers("cudaOccupancyMaxActiveBlocksPerMultiprocessor")
def most_active_blocks(call: RuntimeCall, blocks: int, stub: int, threads: int, shared: int) -> None:
    store(blocks, "i", _blocks_that_fit(call, stub, threads, shared))


@answers("cudaOccupancyMaxPotentialBlockSize")
def best_block_size(call: RuntimeCall, grid: int, block: int, stub: int, shared: int, most: int) -> None:
    """The largest of those that keep the most threads resident."""
    limit = call.ask("cuFuncGetAttribute", 0, call.process.part(Code).function(call, stub))
    limit = min(limit, most or limit)
    blocks = {
        size: _blocks_that_fit(call, stub, size, shared) for size in (limit, *range(_WARP, limit, _WARP))
    }
    best = max(blocks, key=lambda size: (size * blocks[size], size))
    store(block, "i", best if blocks[best] else 0)
    store(grid, "i", blocks[best] * call.ask("cuDeviceGetAttribute", _MULTIPROCESSORS, 0))


def _blocks_that_fit(call: RuntimeCall, stub: int, threads: int, shared: int) -> int:
    function = call.process.part(Code).function(call, stub)
    return int(call.ask("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, threads, shared))
