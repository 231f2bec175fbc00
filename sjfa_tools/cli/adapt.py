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
@click.option("--enrol", type=PATH, help="Lines of 'model id...'.  [default: a model for each recording]")
@click.option("--only", type=PATH, help="Lines of 'id [speaker]', such as a utt2spk: a model for each of these alone.")
@click.option("--per-speaker", default=0, help="Most of one speaker of --only; 0 is all.")
@click.option("--sums", is_flag=True, help="Keep the sums that score --progressive needs, as --enrol always does.")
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
    """SPEAKERS becomes a folder of supervectors. If MODEL is a UBM, they are estimated by relevance MAP; a model from
    train-jfa or train-sjfa brings its own relevance factor. A model from train-ivectors gives i-vectors instead.
    If MODEL is from train-backend, or is Kaldi's PLDA, STATS are vectors.
    """
    adapt(model, stats, speakers, settings, **choice)
