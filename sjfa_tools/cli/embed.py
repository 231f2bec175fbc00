from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import command, job_option, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.stages.embed import EmbedSettings, embed, is_network


@command("embed", EmbedSettings, example="campplus data/train vectors/train")
@paths("encoder", "audio", "vectors")
@click.option(
    "--run-pipes", is_flag=True, help="Run the shell commands in a wav.scp. Use this only with a list that you trust."
)
@job_option
@needs(
    "--vad --padding",
    "a network as ENCODER, since a model has its own front end",
    lambda given: is_network(given.encoder),
)
def run(encoder: Path, audio: Path, vectors: Path, **options: Any) -> None:
    """ENCODER is 'campplus' (the pretrained network), an ONNX network from 3D-Speaker or WeSpeaker, a system file, or a
    model from train-ivectors, train-jfa or train-sjfa. AUDIO is a file, a folder or a wav.scp. The vectors are written
    to VECTORS, which is a folder unless its name ends in .npz, .ark or .scp.
    """
    embed(encoder, audio, vectors, **options)
