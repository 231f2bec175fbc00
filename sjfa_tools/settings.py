"""Settings: each has one name, default, range and help text, from which options and configuration keys are made."""

import math
from dataclasses import Field, asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np

from sjfa_tools.errors import SjfaError, suggestion

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting[T](
    default: T,
    text: str,
    *,
    low: float = 0,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
    exact: bool = False,
    formerly: T | None = None,
) -> T:
    """Declare a field of a `Settings` class. A number must lie between `low` and `high`, both included.

    Text is put in lower case, unless it is `exact`. Files from before the setting existed get the value `formerly`.
    """
    rules = {"help": text, "low": low, "high": high, "choices": choices, "exact": exact}
    return field(default=default, metadata=rules | ({} if formerly is None else {"formerly": formerly}))


def public_name(name: str) -> str:
    """The spelling in options, configuration files and messages."""
    return name.replace("_", "-")


def checked(declared: Field[Any], value: Any) -> Any:
    """Return the value as the setting's type, or raise if it is not allowed."""
    name, rules = public_name(declared.name), declared.metadata
    kind: Any = type(declared.default)
    if isinstance(value, np.generic):
        value = value.item()
    if kind is float and type(value) is int:
        value = float(value)
    if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
        raise SjfaError(f"{name} must be {_TYPE_NAMES[kind]}, not {value!r}")
    if isinstance(value, str):
        value = value if rules["exact"] else value.lower()
        if rules["choices"] and value not in rules["choices"]:
            raise SjfaError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
    elif not (rules["low"] <= value <= rules["high"] and math.isfinite(value)):
        upper = f" and at most {rules['high']:g}" if rules["high"] < math.inf else ""
        raise SjfaError(f"{name} must be at least {rules['low']:g}{upper}, not {value}")
    return value


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of the settings of every stage. Values are checked on construction."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            object.__setattr__(self, declared.name, checked(declared, getattr(self, declared.name)))

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """From a Python caller's keywords."""
        known = [declared.name for declared in fields(cls)]
        if unknown := [name for name in values if name not in known]:
            raise SjfaError(f"there is no setting '{unknown[0]}'{suggestion(unknown[0], known)}")
        return cls(**values)

    @classmethod
    def from_table(cls, table: dict[str, Any]) -> Self:
        """The settings that a file records. One that it lacks takes the value that held when it was written."""
        former = {declared.name: declared.metadata.get("formerly", declared.default) for declared in fields(cls)}
        return cls(**{name: table.get(public_name(name), value) for name, value in former.items()})

    def table(self) -> dict[str, Any]:
        """The values under their public names, as files record them."""
        return {public_name(name): value for name, value in asdict(self).items()}
