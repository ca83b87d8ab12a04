"""Short names for C++ kernels."""

import ctypes
import functools
import re
import sys

_ANONYMOUS = "(anonymous namespace)::"
_NAME = re.compile(r"(?:\w+::)*(\w+)")
_FIRST_TYPE = re.compile(r"(?:^|[<,]) ?(?:\w+::)*([A-Za-z_]\w*)")
# Numba adds its signature to a name, as ABI tags.
_TAGS = re.compile(r"\[abi:[^\]]*\]")
# It comes before each part of a mangled name. L marks a static function.
_LENGTH = re.compile(r"L?(\d+)")


@functools.lru_cache(4096)
def short_name(symbol: str) -> str:
    """Without namespaces or parameters, and with its first template argument that is a type, if any."""
    if (full := _demangled(symbol)) is None:
        return symbol
    head, _, arguments = (
        _TAGS.sub("", full).replace(_ANONYMOUS, "").removeprefix("void ").partition("(")[0].partition("<")
    )
    if (name := _NAME.fullmatch(head)) is None:
        return symbol
    types = (each for each in _FIRST_TYPE.findall(arguments) if each not in ("true", "false"))
    return f"{name[1]}<{first}>" if (first := next(types, None)) else name[1]


def _demangled(symbol: str) -> str | None:
    if not symbol.startswith("_Z"):
        return None
    try:
        library = ctypes.CDLL("/usr/lib/libc++abi.dylib" if sys.platform == "darwin" else "libstdc++.so.6")
    except OSError:
        return _bare_name(symbol)
    demangle, free = library["__cxa_demangle"], ctypes.CDLL(None).free
    demangle.restype, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    if not (text := demangle(symbol.encode(), None, None, None)):
        return None
    full = ctypes.string_at(text).decode(errors="replace")
    free(text)
    return full


def _bare_name(symbol: str) -> str | None:
    """Without template arguments, for Windows, which has no library that reads these names."""
    is_nested = symbol.startswith("_ZN")
    name, at = None, 2 + is_nested
    while (length := _LENGTH.match(symbol, at)) and (is_nested or not name):
        at = length.end() + int(length[1])
        name = symbol[length.end() : at]
    return name
