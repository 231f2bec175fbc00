"""The options with which jobs share a training command."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from sjfa_tools.cli.common import Function, parsed_job
from sjfa_tools.jobs import Job
from sjfa_tools.stages.training import Turn


def in_turns(train: Callable[..., bool]) -> Function:
    """Give a function its `turn`. It returns whether the training is finished."""

    @click.option("--job", metavar="K/N", callback=parsed_job, help="Only accumulate share K of the next iteration.")
    @click.option("--update", is_flag=True, help="Only add up the jobs' shares; print 'finished' or 'unfinished'.")
    @wraps(train)
    def run(job: Job | None, update: bool, **arguments: Any) -> None:
        finished = train(turn=Turn(job, update), **arguments)
        if update:
            click.echo("finished" if finished else "unfinished")

    return run
