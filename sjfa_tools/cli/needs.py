"""What each option needs in order to have an effect. One that is typed without it is a usage error.

A configuration file serves many runs, so it may hold settings that do nothing in this one.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

type Condition = Callable[[Any], object]


class Need(NamedTuple):
    options: list[str]
    what: str
    is_met: Condition


def needs[F: Callable[..., Any]](options: str, what: str, is_met: Condition) -> Callable[[F], F]:
    """Declare that the options, separated by spaces, need `what`. Needs are checked from the top down.

    `is_met` gets the command's arguments and the settings in force as attributes. It is called only if one of the
    options was typed, so it may open an input.
    """

    def declare(function: F) -> F:
        vars(function)["needs"] = [Need(options.split(), what, is_met), *needs_of(function)]
        return function

    return declare


def needs_of(function: Callable[..., Any]) -> list[Need]:
    return vars(function).get("needs", [])


def refuse_idle_options(declared: list[Need], arguments: dict[str, Any]) -> None:
    context = click.get_current_context()
    options = {flag: option for option in context.command.params for flag in option.opts}
    given = SimpleNamespace(arguments | (asdict(arguments["settings"]) if "settings" in arguments else {}))
    for need in declared:
        for flag in need.options:
            name = str(options[flag].name)
            if context.get_parameter_source(name) == ParameterSource.COMMANDLINE and not need.is_met(given):
                typed = options[flag].secondary_opts[0] if context.params[name] is False else flag
                context.fail(f"{typed} needs {need.what}; it has no effect here")


def may_hold(path: Path, test: Callable[[Path], object]) -> bool:
    """Whether a text file passes a test. A folder or a missing file passes, and the command reports it later."""
    return not path.exists() or path.is_dir() or bool(test(path))
