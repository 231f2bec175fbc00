"""TOML configuration files, with a table for each command."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sjfa_tools.errors import FileError, suggestion
from sjfa_tools.formats.text.table import read_text


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a file, under their names in lower case."""
    try:
        return {name.lower(): table for name, table in tomllib.loads(read_text(path)).items()}
    except (ValueError, RecursionError) as error:  # besides its own, those of endless numbers and brackets
        raise FileError(path, f"is not valid TOML: {error}") from None


def read_config(path: Path, command: str, commands: Collection[str]) -> dict[str, Any]:
    """One command's table, under the names of its settings' fields."""
    tables = read_toml(path)
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise FileError(path, f"'{name}' stands outside any table; put it under a command, such as [{command}]")
        if name not in commands:
            raise FileError(path, f"[{name}] is not a command{suggestion(name, commands)}")
    for name, value in tables.get(command, {}).items():
        if isinstance(value, int) and value.bit_length() > 64:
            raise FileError(path, f"{name} does not fit in the 64 bits of a TOML integer; give a smaller one")
    return {name.lower().replace("-", "_"): value for name, value in tables.get(command, {}).items()}
