"""Whole experiments: one of the papers' size on generated data, and the corpus recipe against Kaldi's."""

import re
import shutil
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import SJFA, Bench, Cost, Row, Word
from benchmarks.inputs import Inputs
from sjfa_tools.formats.toolkits.htk import write_htk
from sjfa_tools.store.features.folder import Features

SIDES, FRAMES, SIDES_A_SPEAKER = 12_000, 12_000, 11
IMPOSTORS, MODELS, TESTS, TRIALS = 2000, 816, 3735, 54_000  # the last three as in SRE06's core condition
UBM_PASSES, MATRIX_PASSES = 3, 10
PEER_SIDES, PEER_CUTS = 200, 1000


def _generate(inputs: Inputs, folder: str, sides: int) -> list[str]:
    """Runs of real frames, each moved by an offset of its speaker and one of its own."""
    ids, work = [f"s{side // SIDES_A_SPEAKER:04d}-{side:05d}" for side in range(sides)], inputs.work
    if not (work / folder / f"{ids[-1]}.htk").exists():
        (work / folder).mkdir(exist_ok=True)
        source, random = Features(work / inputs.features), np.random.default_rng(0)
        frames = np.concatenate([source.read(row) for row in range(len(source))])
        voices = random.normal(0, 0.05, (sides, frames.shape[1]))
        for side, name in enumerate(ids):
            offset = (voices[side // SIDES_A_SPEAKER] + random.normal(0, 0.05, frames.shape[1])).astype(np.float32)
            start = random.integers(len(frames) - FRAMES)
            write_htk(work / folder / f"{name}.htk", frames[start : start + FRAMES] + offset, 100_000, "PLP_E_D_A")
    return ids


def _trials(inputs: Inputs, models: list[str], tests: list[str], count: int) -> str:
    cells = np.random.default_rng(0).choice(len(models) * len(tests), count, replace=False)
    return inputs.listing(
        "scale/trials", [f"{models[i // len(tests)]} {tests[i % len(tests)]}" for i in np.sort(cells)]
    )


def _experiment(bench: Bench, inputs: Inputs, share: int) -> dict[str, Cost]:
    """Features to TZ-normalised SVM scores on two cores, with every count divided by `share`."""
    feats = f"sides-{SIDES // share}"
    ids = _generate(inputs, feats, SIDES // share)
    shutil.rmtree(bench.work / "scale", ignore_errors=True)
    (bench.work / "scale").mkdir()
    utt2spk = inputs.listing("scale/utt2spk", [f"{name} {name[:5]}" for name in ids])
    cohort = inputs.listing("scale/cohort", [f"{name} {name[:5]}" for name in ids[: IMPOSTORS // share]])
    models, tests = ids[-(MODELS + TESTS) // share :: 5][: MODELS // share], ids[-TESTS // share :]
    enrol = inputs.listing("scale/enrol", [f"{name} {name}" for name in models])
    trials = _trials(inputs, models, tests, TRIALS // share)
    tz = f"--norm tz --cohort scale/stats --cohort-list {cohort}"
    commands = {
        "UBM": f"train-ubm {feats} scale/ubm",
        "statistics": f"accumulate-stats scale/ubm {feats} scale/stats",
        "JFA": f"train-jfa scale/ubm scale/stats {utt2spk} scale/jfa --tolerance 0",
        "impostors": f"adapt scale/jfa scale/stats scale/impostors --only {cohort}",
        "enrolment": f"adapt scale/jfa scale/stats scale/speakers --enrol {enrol}",
        "SVMs": "svm-train scale/speakers scale/impostors scale/svms",
        "scores": f"score scale/svms scale/stats {trials} scale/out {tz}",
    }
    return {name: bench.watched(SJFA, *line.split(), "-j", 2) for name, line in commands.items()}


def _peer_seconds(bench: Bench, inputs: Inputs) -> dict[str, float]:
    """The fastest peer's time for each stage, from a part. What a peer has no program for costs it nothing."""
    _generate(inputs, "peer-sides", PEER_SIDES)
    inputs.ubm  # noqa: B018
    statistics, em = np.array(bench.python_peer("sidekit", "sidekit_mixture.py", "ubm.npz", "peer-sides")) / PEER_SIDES

    # Kaldi's subspaces start from posteriors. Short recordings keep its summing of them out of the figure.
    ids = inputs.cuts("peer-cuts", PEER_CUTS, 1500)
    ark, one = inputs.kaldi_features("peer-cuts", ids, "some"), inputs.kaldi_features("peer-cuts", ids[:1], "one")
    bench.kaldi(f"gmm-global-get-post --n=20 --min-post=0.025 ubm.dubm ark:{ark} ark:post.ark")
    bench.kaldi("gmm-global-to-fgmm ubm.dubm ubm.fgmm")
    training, extraction = 0.0, 0.0
    for rank, rows in (50, SIDES), (100, SIDES // SIDES_A_SPEAKER):
        bench.kaldi(f"ivector-extractor-init --ivector-dim={rank} --use-weights=false ubm.fgmm 0.ie")
        scripts = (
            "ivector-extractor-acc-stats --update-variances=false --compute-auxf=false {} 0.acc",
            "ivector-extract --compute-objf-change=false {} ark:out.ark",
        )
        arguments = [f"--num-threads=1 0.ie ark:{name} ark,s,cs:post.ark" for name in (ark, one)]
        each = [np.subtract(*(bench.kaldi(s.format(words)) for words in arguments)) / PEER_CUTS for s in scripts]
        training, extraction = training + MATRIX_PASSES * rows * each[0], extraction + each[1]

    for name in "speakers", "impostors", "ubm":
        bench.sjfa("convert", f"scale/{name}", f"scale/{name}.npz")
    svms = min(bench.python_peer("", "libsvm_loop.py", *(f"scale/{n}.npz" for n in ("ubm", "speakers", "impostors"))))
    return {
        **{"UBM": UBM_PASSES * SIDES * em, "statistics": SIDES * statistics, "JFA": training},
        **{"impostors": IMPOSTORS * extraction, "enrolment": MODELS * extraction, "SVMs": svms},
        "scores": TESTS * extraction + svms * IMPOSTORS / MODELS,
    }


def paper_scale(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """It needs 35 GB of disk. Our CPU time on two cores stands against the peers' time on one."""
    tenth, whole = _experiment(bench, inputs, 10), _experiment(bench, inputs, 1)
    sizes = bench.run("du", "-sm", *(f"scale/{name}" for name in ("stats", "impostors", "speakers", "svms"))).output
    peers = _peer_seconds(bench, inputs)
    for name, cost in whole.items():
        facts = f"{cost.seconds:.1f} s on two cores, {cost.megabytes:.0f} MB; a tenth {tenth[name].seconds:.1f} s"
        yield Row(f"{name} ({facts})", cost.cpu, {"peer": peers[name]}, "CPU s")
    yield Row("features to scores", sum(cost.cpu for cost in whole.values()), {"peers": sum(peers.values())}, "CPU s")
    walls = [sum(cost.seconds for cost in run.values()) for run in (tenth, whole)]
    yield Row(
        f"a tenth, on two cores (MB of disk for the whole: {' '.join(sizes.split())})", walls[0], {"whole": walls[1]}
    )

    ids = Features(bench.work / f"sides-{SIDES}").ids
    bench.sjfa("adapt", "scale/jfa", "scale/stats", "scale/all")
    words: tuple[Word, ...] = "score", "scale/all", "scale/stats", "scale/trials", "scale/out", "-j", 2
    costs = []
    for count in 100_000, 1_000_000:
        _trials(inputs, ids, ids, count)
        (bench.work / "scale/out").unlink()
        costs.append(bench.watched(SJFA, *words))
    name = f"100,000 linear trials among {SIDES:,} models and tests (a million: {costs[1].megabytes:.0f} MB)"
    yield Row(name, costs[0].seconds, {"a million": costs[1].seconds})


def recipe(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """From WAV to scores and, for ours, error rates and plots. Kaldi's takes about ten minutes."""
    corpus, script = inputs.wav_corpus, inputs.corpus / "kaldi_ivector.sh"
    for folder in "wav-work", "best-work", "kaldi-work":
        bench.remove(folder)
    sets = (f"{corpus}/{name}" for name in ("background", "dev", "eval"))
    printed = bench.run("bash", script, "kaldi-work", *sets, core=True).output
    kaldi = {"Kaldi's": float(re.findall(r"total (\d+)", printed)[0])}
    bench.remove("kaldi-work")
    for system, work in ("sjfa-svm", "wav-work"), ("best", "best-work"):
        ours = bench.watched(SJFA, "recipe", "corpus", corpus, work, "--systems", system, "-j", 1)
        yield Row(f"the recipe for {system}", ours.cpu, kaldi, "CPU s")
