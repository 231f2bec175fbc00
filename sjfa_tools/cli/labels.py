"""The options with which verify, enrol and identify choose one speaker of a recording."""

import click

from sjfa_tools.cli.common import PATH, together
from sjfa_tools.cli.needs import needs
from sjfa_tools.formats.audio.rttm import ANY_SPEAKER

label_options = together(
    click.option(
        "--labels",
        type=PATH,
        metavar="FILE|FOLDER",
        help="Use only the parts of the audio that these labels give to the speaker --label. They may be an RTTM "
        "file, an HTK MLF, a .lab or .lbl file, or a folder of label files.",
    ),
    click.option(
        "--label",
        metavar="NAME",
        default=ANY_SPEAKER,
        help="The speaker to keep, as named in --labels. Separate several names with commas.",
    ),
)
label_needs_labels = needs("--label", "--labels", lambda given: given.labels)
