"""Write a small file of each stored format with a released sjfa-tools, into a folder named after its version.

    python tests/stored/make.py SOURCE

SOURCE is a checkout of the release. Give a new kind of file its steps below. A set is never made again.
"""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

FRONT_END = "--cepstra 7 --energy --no-c0 --deltas 0 --normalise none"
TRAINING = "stats corpus/background/utt2spk {} --speaker-rank 2 --session-rank 1 --iterations 2"
NODES = {"speaker-priors": "--node-speaker-rank 1 --node-session-rank 1"}
VARIANTS = "tree-prior", "back-off", "speaker-priors"
PROGRESSIVE = "--norm tza --cohort stats --progressive unsupervised --wmap wmap"
SHORT = "--least-speech 0.1"
ANSWERS = {
    "verdict.json": f"verify learning-system --roster learned-roster ann d001-0.wav {SHORT} --json",
    "identification.json": f"identify learning-system learned-roster d001-0.wav {SHORT} --json",
    "roster.json": "roster list learned-roster --json",
}
RECALIBRATED_ANSWER = "verify recalibrated --roster roster ann d000-1.wav --json"

# For the first release that has them: each output, and the command that makes it.
STEPS = {
    "0.1.0": {
        "corpus": "prepare synthetic {} --speakers 4 --trial-speakers 6 --recordings 2 --seconds 1 --seed 3",
        "feats": f"extract-plp corpus/background {{}} {FRONT_END}",
        "feats-dev": f"extract-plp corpus/dev {{}} {FRONT_END}",
        "ubm": "train-ubm feats {} --gaussians 8 --iterations 2",
        "stats": "accumulate-stats ubm feats {}",
        "stats-dev": "accumulate-stats ubm feats-dev {}",
        "tree": "build-tree ubm {} --shape 2/2",
        "jfa": f"train-jfa ubm {TRAINING}",
        **{name: f"train-sjfa ubm tree {TRAINING} {NODES.get(name, '')} --variant {name}" for name in VARIANTS},
        **{f"{name}-speakers": f"adapt {name} stats-dev {{}} --enrol corpus/dev/enrol" for name in ("jfa", *VARIANTS)},
        **{f"{name}.txt": f"score {name}-speakers stats-dev corpus/dev/trials {{}}" for name in VARIANTS},
        "impostors": "adapt jfa stats {}",
        "svms": "svm-train jfa-speakers impostors {}",
        "svms.txt": "score svms stats-dev corpus/dev/trials {}",
        "frames.txt": "score jfa-speakers feats-dev corpus/dev/trials {}",
        "tz.txt": "score jfa-speakers stats-dev corpus/dev/trials {} --norm tz --cohort stats",
    },
    "0.2.0": {
        "wmap": "train-wmap corpus/dev/trials tz.txt {}",
        "adapted": f"score jfa-speakers stats-dev first-trials - {PROGRESSIVE} --save {{}}",
        "adapted.txt": f"score adapted stats-dev later-trials {{}} {PROGRESSIVE}",
        "history": f"score jfa-speakers stats-dev first-trials - {PROGRESSIVE} --history {{}}",
        "adapted-svms": "score svms stats-dev first-trials - --progressive oracle --save {}",
        "adapted-svms.txt": "score adapted-svms stats-dev later-trials {} --progressive oracle",
    },
    "0.3.0": {
        "extractor": "train-ivectors ubm stats corpus/background/utt2spk {} --rank 2 --iterations 2",
        "ivectors": "adapt extractor stats-dev {} --enrol corpus/dev/enrol",
        "plda.txt": "score ivectors stats-dev corpus/dev/trials {}",
        "nap-impostors": "adapt jfa stats {} --only corpus/background/utt2spk",
        "nap-svms": "svm-train jfa-speakers nap-impostors {} --nap 1",
        "nap.txt": "score nap-svms stats-dev corpus/dev/trials {}",
        "calibration": "train-calibration corpus/dev/trials tz.txt {}",
        "llrs.txt": "calibrate calibration tz.txt {}",
        "system": "export-system calibration jfa stats {}",
        "roster": "enrol system {} ann corpus/dev/audio/d000-0.wav --least-speech 0.1",
    },
    "0.5.0": {
        "vectors": "embed extractor corpus/background {}",
        "vectors-dev": "embed extractor corpus/dev {}",
        "backend": "train-backend vectors corpus/background/utt2spk {}",
        "vector-speakers": "adapt backend vectors-dev {} --enrol corpus/dev/enrol",
        "vectors.txt": "score vector-speakers vectors-dev corpus/dev/trials {} --norm s --cohort vectors",
    },
    "0.6.0": {
        "corpus/people": "prepare synthetic {} --audio-only --speakers 12 --recordings 3 --seconds 3",
        "recalibrated": "recalibrate system corpus/people {} --versions 100",
    },
}


def numbers(version):
    return [int(part) for part in version.split(".")]


def steps_of(version):
    steps = {name: line for since in STEPS if numbers(since) <= numbers(version) for name, line in STEPS[since].items()}
    if numbers(version) < [0, 7]:
        return steps
    return {name.replace("tree-prior", "levels"): line.replace("tree-prior", "levels") for name, line in steps.items()}


def runner(source, folder):
    def run(line):
        command = [sys.executable, "-m", "sjfa_tools", *shlex.split(line)]
        environment = os.environ | {"PYTHONPATH": str(source)}
        return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout

    return run


def add_learned_roster(run, folder):
    """A speaker who has learned from a test, beside one who has not, and the release's answers for a third test."""
    run("export-system calibration jfa stats learning-system --prior 0.9")
    run(f"enrol learning-system learned-roster ann d000-0.wav {SHORT}")
    run(f"enrol learning-system learned-roster bob d000-1.wav {SHORT} --force")
    run(f"verify learning-system --roster learned-roster ann d000-1.wav --adapt {SHORT} --p-target 0.9")
    for name, line in ANSWERS.items():
        (folder / name).write_bytes(run(line))


def main(source):
    version = runpy.run_path(source / "sjfa_tools/__init__.py")["__version__"]
    (folder := Path(__file__).with_name(version)).mkdir()
    run = runner(source, folder)
    for output, line in steps_of(version).items():
        run(line.format(output))
        if output == "corpus":
            trials = (folder / "corpus/dev/trials").read_text().splitlines(keepends=True)
            (folder / "first-trials").write_text("".join(trials[::2]))
            (folder / "later-trials").write_text("".join(trials[1::2]))
    if "system" in steps_of(version):
        for name in "d000-0.wav", "d000-1.wav", "d001-0.wav":
            (folder / "corpus/dev/audio" / name).rename(folder / name)
        add_learned_roster(run, folder)
        (folder / "recalibrated.json").write_bytes(run(RECALIBRATED_ANSWER))
    for large in [folder / "corpus/eval", folder / "corpus/people", *folder.glob("corpus/*/audio")]:
        shutil.rmtree(large, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
