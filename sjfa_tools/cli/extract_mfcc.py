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
    """AUDIO is an audio or video file, '-', a folder, or a wav.scp. FEATS becomes a folder of HTK parameter files,
    one for each recording. The static columns are those of python_speech_features or, with an HTK configuration
    as -C, those that HCopy would write.
    """
    extract(audio, feats, settings, labels, run_pipes, job or ALONE)
