"""Which options were typed. One that would do nothing is refused, but a configuration file may hold it."""

import click
from click.core import ParameterSource

from sjfa_tools.settings import public_name


def typed(*names: str) -> list[str]:
    """Those of the parameters that stand on the command line, as options."""
    source = click.get_current_context().get_parameter_source
    return [f"--{public_name(name)}" for name in names if source(name) == ParameterSource.COMMANDLINE]
