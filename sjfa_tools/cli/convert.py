from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.shared_needs import kernel_needs
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.stages.conversion.request import ConvertSettings, Request
from sjfa_tools.stages.convert import convert, convertible_contents


def _holds(given: Any, *kinds: str) -> bool:
    request = Request(**{field.name: getattr(given, field.name) for field in fields(Request)})
    return convertible_contents(request) in kinds


def _is_list(source: Path) -> bool:
    return (source / "feats.scp").is_file() or format_of(source) == "text"


@command("convert", ConvertSettings, example="data/prm feats --to htk --mask 0-18,20-50 --labels data/lbl")
@click.argument("source", type=PATH, metavar="IN")
@click.argument("target", type=PATH, metavar="OUT")
@click.option(
    "--folder",
    type=PATH,
    help="If IN is a list, the folder that holds its feature files.  [default: the list's folder, or the working "
    "folder]",
)
@click.option(
    "--ending",
    help="File name ending of the feature files to read, such as .norm.prm.  [default: the usual endings are tried]",
)
@click.option(
    "--labels",
    type=PATH,
    help="Keep only the frames that have the label --label. Give a label file, an RTTM file, or a folder of them.",
)
@click.option(
    "--ubm",
    type=PATH,
    help="Convert mixtures or LIBSVM vectors to speaker models. Give the UBM or model that they were adapted from.",
)
@click.option(
    "--eigenvoices", type=PATH, help="Combine the mixture IN with this ALIZE eigenvoice matrix V to make a JFA model."
)
@click.option(
    "--eigenchannels",
    type=PATH,
    help="Combine the mixture IN with this ALIZE eigenchannel matrix U to make a JFA model.",
)
@click.option(
    "--diagonal",
    type=PATH,
    help="Combine the mixture IN with this ALIZE diagonal matrix D to make a JFA model.  [default: that of relevance "
    "MAP]",
)
@click.option("--data", type=PATH, help="For NIST or ALIZE results, read each model's gender from this data folder.")
@click.option(
    "--threshold-from",
    type=PATH,
    metavar="KEY",
    help="For NIST or ALIZE results, use the threshold at which IN has its minimum DCF on this key.",
)
@needs("--mask --labels --label --folder --ending", "features as IN", lambda given: _holds(given, "features"))
@needs("--label", "--labels", lambda given: given.labels)
@needs("--folder", "a list of features as IN", lambda given: _is_list(given.source))
@needs("--ending", "a folder or a list as IN", lambda given: given.source.is_dir() or _is_list(given.source))
@needs(
    "--eigenvoices --eigenchannels --diagonal",
    "a mixture or a model as IN, --to sjfa and no --ubm",
    lambda given: given.to == "sjfa" and _holds(given, "ubm", "model"),
)
@needs("--speaker-weight", "--eigenvoices", lambda given: given.eigenvoices)
@needs(
    "--ubm",
    "mixtures or LIBSVM's vectors as IN, and --to sjfa",
    lambda given: given.to == "sjfa" and _holds(given, "mixtures", "libsvm"),
)
@needs(
    "--data --gender --threshold --threshold-from",
    "scores as IN, and --to nist or alize",
    lambda given: given.to in ("nist", "alize") and _holds(given, "scores"),
)
@needs("--conditions --adaptation", "--to nist", lambda given: given.to == "nist")
@needs("--data", "--gender auto", lambda given: given.gender == "auto")
@needs("--threshold", "a run without --threshold-from", lambda given: not given.threshold_from)
@needs(
    "--unit-length --subspace-share",
    "speakers as IN, and --to libsvm",
    lambda given: given.to == "libsvm" and _holds(given, "speakers"),
)
@kernel_needs("source")
def run(source: Path, target: Path, settings: ConvertSettings, **companions: Any) -> None:
    """The format of IN is recognised from its contents, and OUT is written in the format --to. Numeric data can be
    converted to 'npz', and 'sjfa' is this toolkit's own format. The other choices depend on what IN holds:

    \b
    features     htk, spro, kaldi, kaldi-text (OUT.scp is written with an OUT.ark)
    a mixture    sjfa, htk, kaldi, kaldi-text, alize, alize-xml
    a model      the mixture formats write its UBM; alize-db and alize-dt write V, U and D
    statistics   alize-db and alize-dt write N and F
    speakers     the mixture formats write one for each speaker; libsvm writes svm-train's vectors
    vectors      sjfa, kaldi, kaldi-text, libsvm
    a PLDA       sjfa; kaldi and kaldi-text write mean.vec, transform.mat and plda
    a matrix     alize-db, alize-dt
    scores       sjfa, nist, alize
    trials       sjfa, alize
    audio        wav; IN:A or IN:B picks one channel
    """
    convert(source, target, settings, **companions)
