from pathlib import Path

from sjfa_tools.cli.common import command, job_option
from sjfa_tools.cli.extraction import cepstra_need_no_fbank, extraction_arguments
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.stages.extract import MfccExtraction, extract


@command("extract-mfcc", MfccExtraction, example="data/dev/wav.scp feats/dev --sample-rate 8000", htk_kind="MFCC")
@extraction_arguments
@job_option
@cepstra_need_no_fbank
def run(
    audio: Path, feats: Path, settings: MfccExtraction, labels: Path | None, run_pipes: bool, job: Job | None
) -> None:
    """AUDIO is an audio or video file, a folder, a wav.scp, or '-' for standard input. The folder FEATS gets an HTK
    parameter file for each recording. The static coefficients are the same as those of python_speech_features or, if -C
    gives an HTK configuration, of HCopy.
    """
    extract(audio, feats, settings, labels, run_pipes, job or ALONE)
