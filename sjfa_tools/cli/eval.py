import json
from dataclasses import dataclass
from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.needs import may_hold, needs
from sjfa_tools.cli.shared_needs import require_scores
from sjfa_tools.evaluation.der import CollarSettings
from sjfa_tools.formats.audio.rttm import is_rttm
from sjfa_tools.formats.lists.conditions import SIDES, lists_whole_trials
from sjfa_tools.formats.lists.score_layouts import score_layout
from sjfa_tools.progress import log
from sjfa_tools.reports.rate_table import der_lines, rate_lines
from sjfa_tools.stages.evaluate import EvalSettings, evaluate, plot_shift, plot_trend
from sjfa_tools.stages.evaluate_turns import evaluate_turns


@dataclass(frozen=True, kw_only=True)
class _Settings(CollarSettings, EvalSettings):
    pass


@command("eval", _Settings, example="data/dev/trials scores/dev/*.txt --by data/dev --det det.png --report dev.html")
@paths("key")
@click.argument("scores", type=PATH, nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each score file.")
@click.option(
    "--calibrated",
    is_flag=True,
    help="Treat scores that have no record of their origin as natural-log likelihood ratios.",
)
@click.option(
    "--by",
    type=PATH,
    help="Also give the error rates for each condition. The list has lines of 'id condition' or 'model id "
    "condition'. A data folder gives the rates for each gender.",
)
@click.option(
    "--by-side",
    type=click.Choice(SIDES, case_sensitive=False),
    help="With --by, give each trial the condition of its model, of its test, or of both, as in 'f/m'.  [default: "
    "the side that the list names, or else the model]",
)
@click.option("--report", type=PATH, help="Write the table, plots and worst trials to this .html file.")
@click.option("--det", type=PATH, help="Draw the DET curves in this file: .png, .pdf, .svg, .eps or .jpg.")
@click.option(
    "--trend",
    type=PATH,
    help="Plot in this file the EER against the number that names each score file's folder, as in 10/jfa.txt and "
    "20/jfa.txt.",
)
@click.option("--trend-label", default="Condition", help="Label of the horizontal axis in the --trend plot.")
@click.option(
    "--shift-plot",
    type=PATH,
    help="Plot in this file how target and non-target scores change as a model's trials arrive, in the order of KEY.",
)
@click.option(
    "--beside",
    type=PATH,
    help="Also show the published rates in this TOML file, which has lines such as 'jfa = { eer = 0.04, min-dcf = "
    "0.02 }'.",
)
@click.option(
    "--utt2spk",
    type=PATH,
    help="The list that gives each test's speaker, for --bootstrap.  [default: utt2spk beside KEY]",
)
@click.option("--uem", type=PATH, help="With RTTM files, score only the recordings and time spans in this UEM file.")
@needs("--collar --uem", "RTTM files", lambda given: may_hold(given.key, is_rttm))
@needs(
    "--by --by-side --report --det --trend --trend-label --shift-plot --beside --utt2spk --bootstrap --confidence "
    "--seed --c-miss --c-fa --p-target --calibrated",
    "scores in place of RTTM files",
    lambda given: may_hold(given.key, lambda path: not is_rttm(path)),
)
@needs("--confidence --seed --utt2spk", "--bootstrap", lambda given: given.bootstrap)
@needs("--trend-label", "--trend", lambda given: given.trend)
@needs("--by-side", "--by", lambda given: given.by)
@needs(
    "--by-side",
    "a --by of 'id condition', since 'model id condition' already gives each trial its condition",
    lambda given: may_hold(given.by, lambda path: not lists_whole_trials(path)),
)
@needs(
    "--by --bootstrap --shift-plot",
    "scores that name their trials",
    lambda given: may_hold(given.key, lambda path: "model" in score_layout(path)),
)
def run(
    key: Path,
    scores: tuple[Path, ...],
    as_json: bool,
    calibrated: bool,
    by: Path | None,
    by_side: str | None,
    report: Path | None,
    det: Path | None,
    trend: Path | None,
    trend_label: str,
    shift_plot: Path | None,
    beside: Path | None,
    utt2spk: Path | None,
    uem: Path | None,
    settings: _Settings,
) -> None:
    """KEY has lines of 'model id target|nontarget'. SCORES are one or more score files, and each must have a score for
    every trial in KEY. The equal error rate (EER) is that of the ROC's convex hull. With --bootstrap, each rate gets a
    confidence interval, and each score file is compared with the first.

    Actual DCF and Cllr need log-likelihood ratios. The table leaves them out, or says 'raw', unless the scores come
    from 'calibrate' or from a SYSTEM. Give --calibrated for a copy of such a file, or for another program's ratios.

    SCORES may also have the score first (VoxSRC), or be result files of NIST or ALIZE. Leave out KEY if the score files
    include their labels (WeSpeaker, SpeechBrain, or 'label score'). You can also give just two files: the target
    scores, and then the non-target scores.

    To measure the diarisation error rate, give the reference RTTM file as KEY and the RTTM files to measure as SCORES.
    """
    if not key.is_dir() and is_rttm(key):
        if not scores:
            raise click.UsageError("give the reference RTTM file, and then the one to measure")
        results = evaluate_turns(key, scores, settings.collar, uem)
        click.echo("\n".join(map(json.dumps, results) if as_json else der_lines(results)))
        return
    require_scores(key, scores)
    plots = [path.resolve() for path in (det, trend, shift_plot) if path]
    if len(set(plots)) < len(plots):
        raise click.UsageError("each plot needs a name of its own")
    results = evaluate(
        key, scores, settings, det, utt2spk, by=by, by_side=by_side, beside=beside, report=report, calibrated=calibrated
    )
    if not as_json and any(result["calibrated"] is None for result in results):
        log.info(
            "scores without a record of their origin are taken to be raw; if they are log-likelihood ratios, give "
            "--calibrated"
        )
    if trend:
        plot_trend(results, trend, trend_label)
    if shift_plot:
        plot_shift(key, scores, shift_plot)
    click.echo("\n".join(map(json.dumps, results) if as_json else rate_lines(results)))
