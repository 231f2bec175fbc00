"""What all commands share: options made from settings, configuration files, logging and error messages."""

import errno
import inspect
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sjfa_tools.cli import COMMANDS
from sjfa_tools.cli.needs import needs_of, refuse_idle_options
from sjfa_tools.errors import SjfaError, UsageError, located, suggestion
from sjfa_tools.formats.text.config import read_config
from sjfa_tools.formats.text.table import rereading_pipes
from sjfa_tools.formats.toolkits.htk_config import read_htk_config
from sjfa_tools.jobs import MAX_JOBS, Job
from sjfa_tools.parallel import use_cores
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, checked, public_name
from sjfa_tools.shipped import config_path

PATH = click.Path(path_type=Path, readable=False)
type Function = Callable[..., None]
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def together(*declarations: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """One decorator that does what these would do, written one above the other."""

    def declare(function: Function) -> Function:
        for declaration in reversed(declarations):
            function = declaration(function)
        return function

    return declare


def paths(*names: str) -> Callable[[Function], Function]:
    """Positional arguments that name files or folders."""
    return together(*(click.argument(name, type=PATH) for name in names))


def parsed_job(context: click.Context, option: click.Parameter, text: str | None) -> Job | None:
    if text is None:
        return None
    numbers = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]) <= MAX_JOBS:
        raise click.BadParameter(f"expected K/N, with K from 1 to N and N at most {MAX_JOBS:,}, not {text!r}")
    return Job(int(numbers[1]), int(numbers[2]))


job_option = click.option(
    "--job",
    metavar="K/N",
    callback=parsed_job,
    help="Do only part K of the work, as one of N parallel jobs. Give all N jobs the same output.",
)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`verify` can do without its SYSTEM, so users leave it out elsewhere too."""
        try:
            return super().parse_args(ctx, args)
        except click.MissingParameter as error:
            if self.params[0].name != "system":
                raise
            ctx.fail(f"{error.format_message()} The first argument is a SYSTEM, such as 'pretrained'.")


def command(
    name: str, settings: type[Settings] | None = None, *, example: str, htk_kind: str = ""
) -> Callable[[Function], click.Command]:
    """Make a command of a function. Each setting becomes an option, and the function gets them as `settings`.

    With `htk_kind`, -C also takes an HTK configuration for that kind of features.
    """
    table, _, subcommand = name.partition(" ")

    def declare(function: Function) -> click.Command:
        def run(quiet: bool, jobs: int | None = None, config: tuple[Path, ...] = (), **arguments: Any) -> None:
            _log_to_standard_error(logging.WARNING if quiet else logging.INFO)
            with _plain_errors(), use_cores(jobs), rereading_pipes():
                if settings:
                    arguments["settings"] = _settings(settings, arguments, config, table, htk_kind)
                refuse_idle_options(needs_of(function), arguments)
                function(**arguments)

        text = inspect.getdoc(function) or ""
        result = click.command(
            subcommand or name,
            cls=_Command,
            help=text if subcommand else f"{COMMANDS[name]}\n\n{text}",
            epilog=f"\b\nExample:\n  sjfa {name} {example}",
        )(function)
        result.callback = run
        if settings:
            result.params += [_option(declared) for declared in fields(settings)]
            kinds = "TOML or HTK" if htk_kind else "TOML"
            config_help = (
                f"Read settings from this {kinds} file; may be repeated. Later files and command-line options "
                "override it."
            )
            result.params.append(
                click.Option(["-C", "--config"], type=PATH, multiple=True, callback=_config_paths, help=config_help)
            )
        jobs_help = "Number of cores to use.  [default: all that this process may use]"
        result.params.append(click.Option(["-j", "--jobs"], type=click.IntRange(min=1), metavar="N", help=jobs_help))
        result.params.append(click.Option(["-q", "--quiet"], is_flag=True, help="Print only warnings and errors."))
        return result

    return declare


def _config_paths(context: click.Context, option: click.Parameter, given: tuple[Path, ...]) -> tuple[Path, ...]:
    return tuple(map(config_path, given))


def _option(declared: Field[Any]) -> click.Option:
    flag, rules = public_name(declared.name), declared.metadata
    if isinstance(declared.default, bool):
        return click.Option([f"--{flag}/--no-{flag}"], default=declared.default, help=rules["help"])
    kind = click.Choice(rules["choices"], case_sensitive=False) if rules["choices"] else type(declared.default)
    return click.Option([f"--{flag}"], type=kind, default=declared.default, help=rules["help"])


def _settings(
    kind: type[Settings], arguments: dict[str, Any], files: tuple[Path, ...], table: str, htk_kind: str
) -> Settings:
    """Take the settings' options out of the arguments, and lay those that were typed over the files'."""
    declared, values = {field.name: field for field in fields(kind)}, {}
    context = click.get_current_context()
    flags = {flag for option in context.command.params for flag in option.opts}
    for path in files:
        is_htk = htk_kind and path.suffix.lower() != ".toml"
        for name, value in (read_htk_config(path, htk_kind) if is_htk else read_config(path, table, COMMANDS)).items():
            with located(path):
                if name not in declared:
                    nearest = suggestion(public_name(name), map(public_name, declared))
                    remedy = "; give it on the command line" if f"--{public_name(name)}" in flags else nearest
                    raise SjfaError(f"[{table}] has no setting '{public_name(name)}'{remedy}")
                values[name] = checked(declared[name], value)
    options = {name: arguments.pop(name) for name in declared}
    typed = {name: options[name] for name in declared if context.get_parameter_source(name) != ParameterSource.DEFAULT}
    try:
        return kind(**(values | typed))
    except SjfaError as error:
        if files and not typed:
            raise SjfaError(f"{files[-1]}: {error}") from None
        context.fail(str(error))


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Looked up each time, because a progress bar replaces the stream while it shows.
            print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)
        except OSError:  # a closed pipe or a full disk loses the log, and not the work
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _log_to_standard_error(level: int) -> None:
    log.handlers = [_StandardError()]
    log.setLevel(level)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        click.get_current_context().fail(str(error))
    except SjfaError as error:
        raise click.ClickException(str(error)) from None
    except FileNotFoundError as error:
        from sjfa_tools.store.parts import Parts, unfinished

        missing = Parts(Path(str(error.filename))).jobs()[1]
        cause = unfinished(missing) if missing else "no such file or folder; check the path"
        raise click.ClickException(f"{error.filename}: {cause}") from None
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        place = error.filename or ("the output cannot be written" if error.errno in _NO_ROOM else "")
        raise click.ClickException(f"{place}: {error.strerror}" if place else str(error)) from None
    except MemoryError:
        raise click.ClickException("out of memory; use fewer cores with -j, or a smaller model") from None
