"""What the training commands share: the options for jobs, and what JFA's options need."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from sjfa_tools.cli.common import Function, parsed_job, together
from sjfa_tools.cli.needs import needs
from sjfa_tools.jobs import Job
from sjfa_tools.store.checkpoints import Turn


def in_turns(train: Callable[..., bool]) -> Function:
    """Add --job and --update, and pass them to `train` as `turn`. `train` returns whether training has finished."""

    @click.option(
        "--job",
        metavar="K/N",
        callback=parsed_job,
        help="Run only the E step of the next iteration, on part K of N of the data. Run --update after all N jobs.",
    )
    @click.option(
        "--update",
        is_flag=True,
        help="Combine the results of the --job runs, and print 'finished', or 'unfinished' if another round of jobs "
        "is needed.",
    )
    @needs("--job", "a run without --update, which comes after all the jobs", lambda given: not given.update)
    @wraps(train)
    def run(job: Job | None, update: bool, **arguments: Any) -> None:
        finished = train(turn=Turn(job, update), **arguments)
        if update:
            click.echo("finished" if finished else "unfinished")

    return run


def _has_node_matrices(given: Any) -> bool:
    return getattr(given, "variant", "") == "speaker-priors"


jfa_needs = together(
    needs("--tolerance", "--iterations of 2 or more", lambda given: given.iterations > 1),
    needs("--speaker-weight", "--speaker-rank of 1 or more", lambda given: given.speaker_rank),
    needs(
        "--rescale-sessions",
        "--session-rank of 1 or more",
        lambda given: given.session_rank or _has_node_matrices(given),
    ),
    needs(
        "--seed",
        "--speaker-rank or --session-rank of 1 or more",
        lambda given: given.speaker_rank or given.session_rank or _has_node_matrices(given),
    ),
    needs(
        "--order",
        "--session-rank of 1 or more, and either --speaker-rank of 1 or more or --diagonal em",
        lambda given: (
            (given.session_rank and (given.speaker_rank or given.diagonal == "em")) or _has_node_matrices(given)
        ),
    ),
)
