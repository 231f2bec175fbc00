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
        help="Use only the turns of one speaker: an RTTM file, or any labels that extraction takes.",
    ),
    click.option(
        "--label",
        metavar="NAME",
        default=ANY_SPEAKER,
        help="That speaker's name in the labels; or several, with commas.",
    ),
)
label_needs_labels = needs("--label", "--labels", lambda given: given.labels)
