import json
from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.formats.results import score_layout
from sjfa_tools.stages.evaluate import EvalSettings, Result, add_published, evaluate, plot_shift, plot_trend

_COLUMNS = {
    "eer": ("EER", "{:.2%}"),
    "eer_change": ("change", "{:+.1%}"),
    "min_dcf": ("min DCF", "{:.4f}"),
    "min_dcf_change": ("change", "{:+.1%}"),
    "min_dcf_norm": ("normalised", "{:.3f}"),
    "published_eer": ("published EER", "{:.2%}"),
    "published_min_dcf": ("min DCF", "{:.4f}"),
    "targets": ("targets", "{:,}"),
    "nontargets": ("non-targets", "{:,}"),
}


@command("eval", EvalSettings, example="data/dev/trials scores/dev/*.txt --det det.png")
@paths("key")
@click.argument("scores", type=PATH, nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each score file, a line each.")
@click.option("--det", type=PATH, help="Draw the DET curves in this file: .png, .pdf, .svg, .eps or .jpg.")
@click.option("--trend", type=PATH, help="Draw EER against the number that names each score file's folder.")
@click.option("--trend-label", default="Condition", help="What that number is.")
@click.option("--shift-plot", type=PATH, help="Draw how scores move as a model's trials arrive, in KEY's order.")
@click.option("--beside", type=PATH, help="Published rates to show too: TOML, 'system = { eer = .., min-dcf = .. }'.")
@click.option("--utt2spk", type=PATH, help="The tests' speakers, for --bootstrap.  [default: utt2spk beside KEY]")
def run(
    key: Path,
    scores: tuple[Path, ...],
    as_json: bool,
    det: Path | None,
    trend: Path | None,
    trend_label: str,
    shift_plot: Path | None,
    beside: Path | None,
    utt2spk: Path | None,
    settings: EvalSettings,
) -> None:
    """KEY has lines of 'model id target|nontarget', and every one of them needs a score in each of SCORES. The equal
    error rate is that of the ROC's convex hull. With --bootstrap, each rate gets a confidence interval, and each score
    file is compared with the first.

    SCORES may be NIST's or ALIZE's results. Scores that name no trials need no key: give one file of 'label score', or
    a file of the targets' scores and one of the non-targets'.
    """
    if not scores and not (key.is_file() and "label" in score_layout(key)):
        raise click.UsageError("Missing argument 'SCORES...'.")
    plots = [path.resolve() for path in (det, trend, shift_plot) if path]
    if len(set(plots)) < len(plots):
        raise click.UsageError("each plot needs a name of its own")
    if beside:
        beside.stat()
    results = evaluate(key, scores, settings, det, utt2spk)
    if trend:
        plot_trend(results, trend, trend_label)
    if shift_plot:
        plot_shift(key, scores, shift_plot)
    if beside:
        add_published(results, beside)
    if as_json:
        click.echo("\n".join(map(json.dumps, results)))
        return
    shown = [name for name in _COLUMNS if any(name in result for result in results)]
    rows = [["system", *(_COLUMNS[name][0] for name in shown)]]
    rows += [[result["system"], *(_cell(result, name) for name in shown)] for result in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        click.echo("   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


def _cell(result: Result, name: str) -> str:
    shown = _COLUMNS[name][1].format
    bounds = ", ".join(shown(bound).rstrip("%") for bound in result.get(f"{name}_interval", []))
    return shown(result[name]) + (f" [{bounds}]" if bounds else "") if name in result else ""
