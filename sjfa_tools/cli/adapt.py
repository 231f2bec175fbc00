from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, job_option, paths
from sjfa_tools.cli.needs import may_hold, needs
from sjfa_tools.factors.jfa import AdaptSettings
from sjfa_tools.formats.lists.speakers import names_speakers
from sjfa_tools.stages.adapt import adapt
from sjfa_tools.store.kaldi_backends import open_model


def _kind(model: Path) -> str:
    return open_model(model, "model", "extractor").record.kind


@command("adapt", AdaptSettings, example="jfa stats/dev speakers/dev --enrol data/dev/enrol")
@paths("model", "stats", "speakers")
@click.option(
    "--enrol",
    type=PATH,
    help="Make a model from each line 'model id...' of this list.  [default: a model for each recording]",
)
@click.option(
    "--only",
    type=PATH,
    help="Make a model for each recording in this list, and for no others. It has lines of 'id [speaker]', as a "
    "utt2spk does.",
)
@click.option(
    "--per-speaker", default=0, help="With --only, use at most this many recordings of each speaker; 0 uses all."
)
@click.option(
    "--sums",
    is_flag=True,
    help="Also store the summed statistics that 'score --progressive' needs. --enrol always stores them.",
)
@job_option
@needs("--only", "a run without --enrol, which chooses the recordings itself", lambda given: not given.enrol)
@needs("--per-speaker", "--only, to name the speakers", lambda given: given.only)
@needs("--per-speaker", "an --only with lines of 'id speaker'", lambda given: may_hold(given.only, names_speakers))
@needs("--sums", "--estimate in-turn, since a joint estimate has no sums", lambda given: given.estimate == "in-turn")
@needs("--sums", "a run without --enrol, which always keeps the sums", lambda given: not given.enrol)
@needs("--estimate", "a MODEL from train-jfa or train-sjfa", lambda given: _kind(given.model) == "model")
@needs(
    "--sums", "a MODEL other than an i-vector model or a back end", lambda given: _kind(given.model) in ("ubm", "model")
)
@needs(
    "--relevance",
    "a UBM as MODEL, since a trained model has its own relevance factor or none",
    lambda given: _kind(given.model) == "ubm",
)
def run(model: Path, stats: Path, speakers: Path, settings: AdaptSettings, **choice: Any) -> None:
    """STATS holds the statistics of the speakers' recordings, and their models are written to the folder SPEAKERS. The
    kind of speaker model depends on MODEL.

    A UBM gives supervectors, by relevance MAP. A model from train-jfa or train-sjfa gives supervectors too, and uses
    its own relevance factor. A model from train-ivectors gives i-vectors. With a back end from train-backend, or a
    Kaldi PLDA, STATS must hold vectors in place of statistics.
    """
    adapt(model, stats, speakers, settings, **choice)
