from pathlib import Path

from sjfa_tools.cli.common import command, job_option, paths
from sjfa_tools.cli.shared_needs import kernel_needs
from sjfa_tools.jobs import Job
from sjfa_tools.scoring.backends.svm import SvmSettings
from sjfa_tools.stages.svm import svm_train


@command("svm-train", SvmSettings, example="speakers/dev speakers/background svms/dev")
@paths("speakers", "impostors", "svms")
@job_option
@kernel_needs("speakers")
def run(speakers: Path, impostors: Path, svms: Path, settings: SvmSettings, job: Job | None) -> None:
    """SPEAKERS and IMPOSTORS are folders that 'adapt' made with the same model. Each speaker is trained against the
    impostors with the GMM supervector kernel, and the SVMs are written to the folder SVMS. An impostor that shares a
    recording with the speaker is left out.

    --nap is trained on the impostors and needs to know their speakers, so make them with 'adapt --only UTT2SPK'.
    """
    svm_train(speakers, impostors, svms, settings, job)
