"""Reads the text and TOML files that people write. An error names the file, the key and the fix."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from cudalab.errors import BadInput
from cudalab.formats import Format

T = TypeVar("T")


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"Can't read {path}: {error}") from None


def read_table(path: Path, table: type[T], format: Format) -> T:
    """A TOML file as a Struct. One of an earlier format is migrated."""
    return as_struct(read_toml(path, format), table, path)


def read_toml(path: Path, format: Format) -> dict[str, Any]:
    try:
        data = tomllib.loads(read(path))
        format.migrate(data, path)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. Text goes in straight double quotes.") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {error}. A new file begins with `format = {format.current}`.") from None
    return data


def as_struct(data: dict[str, Any], table: type[T], path: Path) -> T:
    try:
        return msgspec.convert(data, table)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {_mistake(data, inspect.type_info(table), '') or error}.") from None


def _mistake(value: Any, wanted: inspect.Type, key: str) -> str | None:
    """msgspec's own message lacks the key inside a table of tables, and never says what would do."""
    match wanted:
        case inspect.UnionType(types=(first, inspect.NoneType())):
            return _mistake(value, first, key)
        case inspect.UnionType(types=(first, inspect.DictType() as table)):
            return _mistake(value, table if isinstance(value, dict) else first, key)
        case inspect.StructType() if isinstance(value, dict):
            return _mistake_in_table(value, wanted, f"{key}." if key else "")
        case inspect.DictType(value_type=each) if isinstance(value, dict):
            return next(
                filter(None, (_mistake(item, each, f"{key}.{name}") for name, item in value.items())), None
            )
        case inspect.LiteralType(values=choices) if value not in choices:
            return f"`{key}` is {value!r}. Make it one of: {', '.join(map(str, choices))}"
        case inspect.StrType(pattern=str(pattern)) if not re.search(pattern, str(value)):
            return f"`{key}` is {value!r}. Use lower-case letters, digits and hyphens"
    kinds, example = _KINDS.get(type(wanted), (object, ""))
    return None if isinstance(value, kinds) else f"`{key}` is {value!r}. Make it {example}"


def _mistake_in_table(table: dict[str, Any], wanted: inspect.StructType, prefix: str) -> str | None:
    fields = {field.encode_name: field for field in wanted.fields}
    for name, value in table.items():
        if name not in fields:
            close = difflib.get_close_matches(name.lower(), fields, n=1)
            mend = f"Rename it to `{close[0]}`" if close else f"Remove it, or use one of: {', '.join(fields)}"
            return f"`{prefix}{name}` is not a known key. {mend}"
        if mistake := _mistake(value, fields[name].type, prefix + name):
            return mistake
    missing = (name for name, field in fields.items() if field.required and name not in table)
    return next((f"`{prefix}{name}` is missing. Add it" for name in missing), None)


_KINDS: dict[type, tuple[Any, str]] = {
    inspect.IntType: (int, "a whole number, without quotes"),
    inspect.FloatType: ((int, float), "a number, without quotes"),
    inspect.BoolType: (bool, "true or false"),
    inspect.StrType: (str, "text, in quotes"),
    inspect.VarTupleType: (list, 'a list, as in ["a", "b"]'),
    inspect.DictType: (dict, "a table"),
    inspect.StructType: (dict, "a table"),
}
