import subprocess
from pathlib import Path

import click

from benchmarks import (
    commands,
    decisions,
    diarisation,
    formats,
    lists,
    media,
    networks,
    progressive,
    scale,
    stages,
    structural,
    telephone,
    trust,
    vectors,
)
from benchmarks.harness import Bench
from benchmarks.inputs import Inputs

STAGES = {
    stage.__name__.replace("_", "-"): stage
    for stage in (
        *(
            stages.features,
            telephone.telephone,
            media.media,
            stages.mixture,
            stages.subspaces,
            stages.likelihood_ratios,
            stages.svms,
        ),
        *(structural.structural, structural.structural_seeds, structural.long_calls),
        *(progressive.progressive, progressive.re_estimation, progressive.target_shares, progressive.learning_system),
        *(
            formats.kaldi_agreement,
            formats.readers,
            stages.cores,
            formats.large_archive,
            stages.memory,
            stages.training_memory,
            stages.start_up,
        ),
        *(scale.paper_scale, scale.recipe, decisions.decisions, decisions.million_speakers),
        *(vectors.plda, vectors.as_norm, vectors.from_audio, networks.network),
        *(diarisation.diarisation, diarisation.long_talks, diarisation.voices),
        *(trust.other_corpora, trust.shared_conditions, trust.recalibration, trust.shared_hours),
        *(lists.long_lists, commands.commands, commands.tenfold, commands.from_python),
    )
}
ROOT = Path(__file__).parents[1]
FOLDER = click.Path(path_type=Path, file_okay=False, resolve_path=True)


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice(list(STAGES)))
@click.option("--corpus", type=FOLDER, default=ROOT.parent / "shared/libriphone", help="A corpus of 8 kHz audio.")
@click.option("--work", type=FOLDER, default=ROOT / "work/benchmarks", help="Inputs and outputs: about 60 GB.")
@click.option("--peers", type=FOLDER, default=ROOT / "work/peers", help="Where the peers are, or are to be installed.")
@click.option("--repeats", default=3, help="Runs of each of our commands; the median counts.")
def main(names: tuple[str, ...], corpus: Path, work: Path, peers: Path, repeats: int) -> None:
    """Time the stages named, or all, beside their peers on Linux, and print a Markdown table."""
    subprocess.run([ROOT / "benchmarks/install-peers", peers], check=True)
    work.mkdir(parents=True, exist_ok=True)
    bench = Bench(work, peers, repeats)
    inputs = Inputs(bench, corpus)
    print("| stage | ours | compared with (ratio to ours) |\n| --- | --- | --- |")
    for name in names or STAGES:
        for row in STAGES[name](bench, inputs):
            print(row, flush=True)


main()
