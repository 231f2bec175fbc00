import os
import shutil
import site
import sysconfig
from pathlib import Path

import click

from sjfa_tools.cli import COMMANDS

# Inside the package when it is installed, beside it in a checkout.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"
_RECIPES = {script.parent.name: script for script in sorted(_FOLDER.glob("*/run.sh"))}


@click.command(
    "recipe",
    help=f"{COMMANDS['recipe']}\n\nThe recipes are in {_FOLDER}. 'sjfa recipe NAME --help' shows the arguments of one.",
    epilog="\b\nExample:\n  sjfa recipe corpus my-corpus work --systems jfa-llr,jfa-svm",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("name", type=click.Choice(list(_RECIPES)))
@click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="[ARGS]...")
def run(name: str, arguments: tuple[str, ...]) -> None:
    if not (bash := shutil.which("bash")):
        raise click.ClickException("recipes need bash, which is not on the PATH; install it")
    for_one_user = _PACKAGE.is_relative_to(site.getusersitepackages())  # pip install --user
    scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user" if for_one_user else "prefix"))
    search_path = os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)])
    os.execve(bash, [bash, str(_RECIPES[name]), *arguments], os.environ | {"PATH": search_path})
