from pathlib import Path

from sjfa_tools.cli.common import command, job_option
from sjfa_tools.cli.extraction import extraction_arguments
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.stages.extract import PlpExtraction, extract


@command("extract-plp", PlpExtraction, example="data/dev/wav.scp feats/dev", htk_kind="PLP")
@extraction_arguments
@job_option
def run(
    audio: Path, feats: Path, settings: PlpExtraction, labels: Path | None, run_pipes: bool, job: Job | None
) -> None:
    """AUDIO is an audio or video file, a folder, a wav.scp, or '-' for standard input. The folder FEATS gets an HTK
    parameter file for each recording. If -C gives an HTK configuration, the files are those that HCopy would write.
    """
    extract(audio, feats, settings, labels, run_pipes, job or ALONE)
