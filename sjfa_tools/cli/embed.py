from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import command, job_option, paths
from sjfa_tools.stages.embed import embed


@command("embed", example="work/system data/train vectors/train")
@paths("encoder", "audio", "vectors")
@click.option("--run-pipes", is_flag=True, help="Run the commands in a wav.scp. Only for a list that you trust.")
@click.option("--skip-failed", is_flag=True, help="Leave out the recordings that cannot be read or have no speech.")
@job_option
def run(encoder: Path, audio: Path, vectors: Path, **options: Any) -> None:
    """ENCODER is a SYSTEM, or a model from train-ivectors, train-jfa or train-sjfa. A vector holds the i-vector or the
    speaker factors of each front end. AUDIO is a file, a folder or a wav.scp. VECTORS becomes a folder, unless it ends
    in .npz, .ark or .scp.
    """
    embed(encoder, audio, vectors, **options)
