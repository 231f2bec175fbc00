import json
from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.stages.evaluate import evaluate

_COLUMNS = {
    "eer": ("EER", "{:.2%}"),
    "min_dcf": ("min DCF", "{:.4f}"),
    "min_dcf_norm": ("normalised", "{:.3f}"),
    "targets": ("targets", "{:,}"),
    "nontargets": ("non-targets", "{:,}"),
}


@command("eval", Costs, example="data/dev/trials scores/dev/*.txt --det det.png")
@paths("key")
@click.argument("scores", type=PATH, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each score file, a line each.")
@click.option("--det", type=PATH, help="Draw the DET curves in this file: .png, .pdf, .svg, .eps or .jpg.")
def run(key: Path, scores: tuple[Path, ...], as_json: bool, det: Path | None, settings: Costs) -> None:
    """KEY has lines of 'model id target|nontarget', and every one of them needs a score in each of SCORES. The equal
    error rate is that of the ROC's convex hull.
    """
    results = evaluate(key, scores, settings, det)
    if as_json:
        click.echo("\n".join(map(json.dumps, results)))
        return
    rows = [["system", *(heading for heading, _ in _COLUMNS.values())]]
    rows += [[row["system"], *(form.format(row[name]) for name, (_, form) in _COLUMNS.items())] for row in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        click.echo("   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
