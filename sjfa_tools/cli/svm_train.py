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
    """SPEAKERS and IMPOSTORS both come from adapt, with the same model. The kernel is the GMM supervector kernel. An
    impostor that shares a recording with the speaker is left out. --nap learns from the impostors, so make them with
    adapt --only UTT2SPK, which names their speakers.
    """
    svm_train(speakers, impostors, svms, settings, job)
