"""What the extract commands share."""

from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, paths, together
from sjfa_tools.cli.needs import needs
from sjfa_tools.formats.audio.listing import with_channel
from sjfa_tools.formats.audio_marks import is_audio_name


def _may_be_list(audio: Path) -> bool:
    return (audio / "wav.scp").is_file() if audio.is_dir() else not is_audio_name(with_channel(str(audio)).path)


# No file can turn on --run-pipes, since it is no setting.
extraction_arguments = together(
    paths("audio", "feats"),
    click.option(
        "--labels",
        type=PATH,
        metavar="FILE|FOLDER",
        help="Keep only the frames that have the label --label. Give an HTK MLF, an RTTM file, a folder of ID.lab or "
        "ID.lbl files, or one such file.",
    ),
    click.option(
        "--run-pipes",
        is_flag=True,
        help="Run the shell commands in a wav.scp. Use this only with a list that you trust. Plain calls of sph2pipe "
        "work without it.",
    ),
    needs("--label", "--labels", lambda given: given.labels),
    needs("--run-pipes", "a wav.scp as AUDIO", lambda given: _may_be_list(given.audio)),
    needs(
        "--channel", "AUDIO without a channel after its name", lambda given: not with_channel(str(given.audio)).channel
    ),
    needs("--header-bytes", "--headerless", lambda given: given.headerless != "none"),
    needs("--vad-threshold", "--vad energy", lambda given: given.vad == "energy"),
    needs("--warp-seconds", "--normalise warp", lambda given: given.normalise == "warp"),
    needs("--delta-window", "--deltas of 1 or more", lambda given: given.deltas >= 1),
    needs("--acceleration-window", "--deltas of 2 or more", lambda given: given.deltas >= 2),
    needs("--raw-energy", "--energy or a voice detector", lambda given: given.energy or given.vad != "none"),
    needs("--normalise-energy --energy-scale --silence-floor", "--energy", lambda given: given.energy),
    needs("--energy-scale --silence-floor", "--normalise-energy", lambda given: given.normalise_energy),
)

cepstra_need_no_fbank = needs("--cepstra --lifter --cepstral-scale --c0", "--no-fbank", lambda given: not given.fbank)
