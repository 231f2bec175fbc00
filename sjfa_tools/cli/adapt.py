from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, job_option, paths
from sjfa_tools.cli.typed import typed
from sjfa_tools.factors.jfa import AdaptSettings
from sjfa_tools.stages.adapt import adapt


@command("adapt", AdaptSettings, example="jfa stats/dev speakers/dev --enrol data/dev/enrol")
@paths("model", "stats", "speakers")
@click.option("--enrol", type=PATH, help="Lines of 'model id...'.  [default: a model for each recording]")
@click.option("--only", type=PATH, help="Lines of 'id [speaker]', such as a utt2spk: a model for each of these alone.")
@click.option("--per-speaker", default=0, help="Most of one speaker of --only; 0 is all.")
@click.option("--sums", is_flag=True, help="Keep the sums that score --progressive needs, as --enrol always does.")
@job_option
def run(model: Path, stats: Path, speakers: Path, settings: AdaptSettings, **choice: Any) -> None:
    """SPEAKERS becomes a folder of supervectors. If MODEL is a UBM, they are estimated by relevance MAP; a model from
    train-jfa or train-sjfa brings its own relevance factor. A model from train-ivectors gives i-vectors instead.
    """
    adapt(model, stats, speakers, settings, typed=typed("relevance", "estimate"), **choice)
