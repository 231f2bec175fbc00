import os
import shutil
import site
import sys
import sysconfig

import click

from sjfa_tools.cli import COMMANDS
from sjfa_tools.shipped import PACKAGE, RECIPES

_SCRIPTS = {script.parent.name: script for script in sorted(RECIPES.glob("*/run.sh"))}
_LOCK_SECONDS = 1  # the processes of a recipe that was just killed take a moment to end


def _lock_work(context: click.Context, option: click.Parameter, work: str | None) -> None:
    """Bash cannot lock a file. A recipe hands over its open lock file as standard input, and then holds the lock."""
    if work is None:
        return
    from sjfa_tools.formats.writing import lock_within

    try:
        if not lock_within(sys.stdin.fileno(), _LOCK_SECONDS):
            raise click.ClickException(f"{work}: another recipe is running there; wait for it, or choose another WORK")
    except OSError as error:
        click.echo(f"Warning: {work}: cannot be locked ({error.strerror}); run one recipe at a time there", err=True)
    context.exit()


@click.command(
    "recipe",
    help=f"{COMMANDS['recipe']}\n\nThe recipes are in {RECIPES}. ARGS are passed to the recipe, and 'sjfa recipe NAME "
    "--help' describes them.",
    epilog="\b\nExample:\n  sjfa recipe corpus my-corpus work --systems jfa-llr,jfa-svm",
    context_settings={"allow_interspersed_args": False},
)
@click.option("--lock", hidden=True, is_eager=True, expose_value=False, callback=_lock_work)
@click.argument("name", type=click.Choice(list(_SCRIPTS)))
@click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="[ARGS]...")
def run(name: str, arguments: tuple[str, ...]) -> None:
    if not (bash := shutil.which("bash")):
        raise click.ClickException("recipes need bash, which is not on the PATH; install it")
    for_one_user = PACKAGE.is_relative_to(site.getusersitepackages())  # pip install --user
    scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user" if for_one_user else "prefix"))
    search_path = os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)])
    os.execve(bash, [bash, str(_SCRIPTS[name]), *arguments], os.environ | {"PATH": search_path})
