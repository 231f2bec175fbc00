"""The options with which verify, enrol and identify choose one speaker of a recording."""

import click

from sjfa_tools.cli.common import PATH, Function
from sjfa_tools.formats.audio.rttm import ANY_SPEAKER


def label_options(function: Function) -> Function:
    labels_help = "Use only the turns of one speaker: an RTTM file, or any labels that extraction takes."
    label_help = "That speaker's name in the labels; or several, with commas."
    function = click.option("--label", metavar="NAME", default=ANY_SPEAKER, help=label_help)(function)
    return click.option("--labels", type=PATH, metavar="FILE|FOLDER", help=labels_help)(function)
