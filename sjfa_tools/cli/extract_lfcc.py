from pathlib import Path

from sjfa_tools.cli.common import command, job_option
from sjfa_tools.cli.extraction import cepstra_need_no_fbank, extraction_arguments
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.stages.extract import LfccExtraction, extract


@command("extract-lfcc", LfccExtraction, example="data/dev/wav.scp feats/dev --mask 0-18,20-50")
@extraction_arguments
@job_option
@cepstra_need_no_fbank
def run(
    audio: Path, feats: Path, settings: LfccExtraction, labels: Path | None, run_pipes: bool, job: Job | None
) -> None:
    """AUDIO is an audio or video file, a folder, a wav.scp, or '-' for standard input. The folder FEATS gets an HTK
    parameter file for each recording. Before voice detection and normalisation, the features are the same as those of
    SPro's sfbcep.
    """
    extract(audio, feats, settings, labels, run_pipes, job or ALONE)
