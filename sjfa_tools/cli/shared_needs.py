"""What the options and arguments of several commands need."""

from collections.abc import Callable
from pathlib import Path

import click

from sjfa_tools.cli.common import Function, together
from sjfa_tools.cli.needs import may_hold, needs
from sjfa_tools.formats.lists.score_layouts import has_labels
from sjfa_tools.formats.lists.speakers import names_speakers
from sjfa_tools.store.shards import Shards

cohort_needs = together(
    needs("--cohort-per-speaker", "--cohort-list", lambda given: given.cohort_list),
    needs(
        "--cohort-per-speaker",
        "a --cohort-list with lines of 'id speaker'",
        lambda given: may_hold(given.cohort_list, names_speakers),
    ),
)


def require_scores(key: Path, scores: tuple[Path, ...]) -> None:
    if not scores and not has_labels(key):
        raise click.UsageError(f"Missing argument 'SCORES': {key} does not hold scores that carry their labels")


def kernel_needs(argument: str) -> Callable[[Function], Function]:
    """Declare what the supervector kernel's options need of the speakers that this argument names."""
    return together(
        needs("--subspace-share", "--unit-length", lambda given: given.unit_length),
        needs(
            "--subspace-share",
            "speakers from a model with a speaker matrix V",
            lambda given: _has_speaker_matrix(getattr(given, argument)),
        ),
    )


def _has_speaker_matrix(speakers: Path) -> bool:
    loadings = Shards(speakers, "speakers").model_file().arrays().get("speaker_loadings")
    return loadings is not None and loadings.size > 0


prior_needs = needs(
    "--prior",
    "--weigh-by or another --protocol, since --protocol paper takes the WMAP's own prior",
    lambda given: not given.wmap or given.protocol != "paper",
)
