from pathlib import Path

from sjfa_tools.cli.common import command, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.scoring.backends.vectors import BackendSettings
from sjfa_tools.stages.backend import train_backend


@command("train-backend", BackendSettings, example="xvectors.scp data/train/utt2spk plda")
@paths("vectors", "utt2spk", "model")
@needs("--plda-smoothing --rescale", "--kind plda", lambda given: given.kind == "plda")
@needs("--lda-rank --lda-smoothing", "--wccn", lambda given: given.wccn)
def run(vectors: Path, utt2spk: Path, model: Path, settings: BackendSettings) -> None:
    """VECTORS is a folder from embed, a Kaldi .ark or .scp, or an .npz with 'ids' and 'vectors'. UTT2SPK lists the
    training recordings, in lines of 'id speaker'. The back end is written to the file MODEL, which 'score' and 'adapt'
    take. It centres, whitens and length-normalises vectors before it scores them.
    """
    train_backend(vectors, utt2spk, model, settings)
