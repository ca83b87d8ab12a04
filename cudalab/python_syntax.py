"""Parses a user's Python for the parts of cudalab that only read it."""

import ast
import functools
import warnings


def parse_or_empty(source: str | bytes) -> ast.Module:
    """Empty if it isn't Python, as after an edit since it ran. Running it is what reports its faults."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


@functools.lru_cache(4096)
def called_name(expression: str) -> str:
    """`to` for `(x + 1).to("cpu")`. Empty if it is no call of a named function or method."""
    match parse_or_empty(expression).body:
        case [ast.Expr(ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)))]:
            return name
    return ""
