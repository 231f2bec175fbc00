from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import click
from click.core import ParameterSource

from sjfa_tools.cli import COMMANDS, program
from sjfa_tools.cli.common import command
from sjfa_tools.cli.needs import needs
from sjfa_tools.cluster.settings import SubmitSettings
from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.text.config import read_config


@command("submit", SubmitSettings, example="--array 20 --partition short accumulate-stats ubm feats stats")
@click.argument("name", metavar="COMMAND")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARGS]...")
@needs("--partition --account --memory --sbatch", "--executor slurm", lambda given: given.executor == "slurm")
@needs("--array", "a COMMAND that has --job", lambda given: "--job" in _flags(given.name))
@needs("--rounds", "a COMMAND that has --update", lambda given: "--update" in _flags(given.name))
def run(name: str, arguments: tuple[str, ...], settings: SubmitSettings) -> None:
    """COMMAND is an sjfa command, and ARGS are its arguments. Put submit's own options before COMMAND. Files given with
    -C are passed on to COMMAND too.

    A command that has --job runs as a job array, and any other runs as a single job. submit waits for the jobs, submits
    failed ones again, and cancels them all on Ctrl-C.
    """
    context = click.get_current_context()
    sent = program.get_command(context, name)
    assert sent
    name = sent.name or name  # in its usual spelling
    given = sent.make_context(name, list(arguments), context.parent).params  # bad usage need not wait in the queue
    if name == "submit" or given.get("job") or given.get("update"):
        context.fail("submit shares out the work itself; give it the plain command, without --job or --update")
    if given.get("audio") == Path("-") or "-" in given.get("sides", ()):
        context.fail("jobs cannot read standard input; save the recording as a file")
    if not find_spec("submitit"):
        raise SjfaError("submit needs the package submitit; install it with: pip install submitit")
    from sjfa_tools.stages.submit import BadUsage, Command, submit

    is_one_file = name == "embed" and given["vectors"].suffix.lower() in (".npz", ".ark", ".scp")
    settings = replace(settings, cores=context.params["jobs"] or settings.cores)
    if (
        given.get("save")
        or given.get("history")
        or Path("-") in (given.get("scores"), given.get("rttm"))
        or is_one_file
    ):
        if settings.array > 1 and context.get_parameter_source("array") == ParameterSource.COMMANDLINE:
            context.fail(
                "--array needs a run without --save, --history, '-' or a file of vectors, which jobs cannot share"
            )
        settings = replace(settings, array=1)
    configured = _with_configs(name, sent, list(arguments), context.params["config"])
    try:
        click.echo(submit(Command(name, configured, _flags(name)), settings), nl=False)
    except BadUsage as error:
        context.fail(str(error))


def _flags(name: str) -> set[str]:
    sent = program.get_command(click.get_current_context(), name)
    assert sent
    return {flag for parameter in sent.params for flag in parameter.opts}


def _with_configs(name: str, sent: click.Command, arguments: list[str], files: tuple[Path, ...]) -> list[str]:
    """Pass on the files that have settings for the command. They come first, so that its own files beat them."""
    subcommand = arguments[:1] if isinstance(sent, click.Group) else []
    if isinstance(sent, click.Group):
        sent = sent.commands.get(arguments[0], sent)
    if not any(parameter.name == "config" for parameter in sent.params):
        return arguments
    passed = [f"--config={path}" for path in files if path.is_file() and read_config(path, name, COMMANDS)]
    return [*subcommand, *passed, *arguments[len(subcommand) :]]


run.allow_interspersed_args = False
for _option in run.params:
    if isinstance(_option, click.Option) and _option.name == "jobs":
        _option.help = "The same as --cores."
    if _option.default == "":
        _option.default = None  # so that the help shows none
