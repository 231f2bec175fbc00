"""An option that would have no effect is bad usage if it is typed, and harmless in a configuration file."""

import contextlib
import shutil
from pathlib import Path

import pytest
from conftest import contents, make, refused, sjfa

TRIALS, UTT2SPK = "corpus/dev/trials", "corpus/background/utt2spk"
SCORE, COHORT = f"score speakers stats {TRIALS} out", "--norm tz --cohort stats-bg"
JFA, SJFA = f"train-jfa ubm stats-bg {UTT2SPK} out", f"train-sjfa ubm tree stats-bg {UTT2SPK} out"
# For each command, options that do nothing in it, and a part of what they are said to need.
IDLE = {
    "extract-plp corpus/dev out --vad none --normalise mean --deltas 0 --no-energy": {
        "--label ann": "--labels",
        "--header-bytes 4": "--headerless",
        "--vad-threshold 0.15": "--vad energy",
        "--warp-seconds 2": "--normalise warp",
        "--delta-window 3": "--deltas of 1",
        "--acceleration-window 3": "--deltas of 2",
        "--no-raw-energy": "--energy",
        "--no-normalise-energy": "--energy",
    },
    "extract-mfcc corpus/dev/audio out --fbank": {
        "--silence-floor 40": "--normalise-energy",
        "--lifter 0": "--no-fbank",
        "--run-pipes": "a wav.scp",
    },
    "extract-lfcc corpus/dev/audio/d000-0.wav:A out": {"--channel b": "without a channel"},
    "train-ubm feats out --initial ubm --iterations 0": {
        "--gaussians 8": "without --initial",
        "--beam 0": "--iterations",
    },
    "train-ubm feats out --update": {"--job 1/2": "without --update"},
    f"{JFA} --speaker-rank 0": {"--speaker-weight 1": "--speaker-rank", "--order vdu": "--diagonal em"},
    f"{JFA} --speaker-rank 0 --session-rank 0": {"--seed 1": "--session-rank", "--iterations 2": "a matrix"},
    SJFA: {"--min-count 5": "--variant back-off", "--node-session-rank 1": "--variant speaker-priors"},
    f"{SJFA} --variant speaker-priors": {"--reuse jfa": "--variant"},
    f"{JFA} --session-rank 0": {"--no-rescale-sessions": "--session-rank"},
    f"{JFA} --iterations 1": {"--tolerance 0.1": "--iterations"},
    "adapt ubm stats out": {"--estimate jointly": "train-jfa"},
    "adapt jfa stats out": {"--relevance 14": "a UBM", "--per-speaker 1": "--only"},
    "adapt ubm stats out --enrol corpus/dev/enrol": {"--only ids": "without --enrol", "--sums": "without --enrol"},
    "adapt jfa stats-bg out --only ids --estimate jointly": {"--per-speaker 1": "'id speaker'", "--sums": "in-turn"},
    "svm-train speakers impostors out --no-unit-length": {"--subspace-share 0.2": "--unit-length"},
    "svm-train plain plain out": {"--subspace-share 0.2": "a speaker matrix"},
    SCORE: {
        "--top 5": "features as TESTS",
        "--cohort stats-bg": "--norm",
        "--by-gender corpus/dev": "--cohort",
        "--cohort-top 9": "--norm as",
        "--threshold 3": "--progressive threshold",
        "--shift 0": "--progressive",
    },
    f"score svms feats {TRIALS} out": {"--top 5": "speakers as MODELS"},
    f"{SCORE} {COHORT}": {"--cohort-per-speaker 1": "--cohort-list"},
    f"{SCORE} {COHORT} --cohort-list ids": {"--cohort-per-speaker 1": "'id speaker'"},
    f"{SCORE} {COHORT} --progressive oracle": {"--z-above 0.1": "--norm tza", "--protocol paper": "unsupervised"},
    f"{SCORE} {COHORT} --progressive unsupervised --wmap wmap --protocol paper": {"--prior 0.1": "--weigh-by"},
    f"{SCORE} --progressive unsupervised --weigh-by ratios": {"--trust-wmap": "--wmap", "--wmap w": "--weigh-by"},
    "export-system calibration jfa stats-bg out": {"--cohort-per-speaker 1": "--cohort-list"},
    f"eval {TRIALS} scores.txt": {
        "--utt2spk ids": "--bootstrap",
        "--seed 1": "--bootstrap",
        "--trend-label x": "--trend",
        "--by-side test": "--by",
    },
    f"eval {TRIALS} scores.txt --by {TRIALS}": {"--by-side test": "'id condition'"},
    "eval labelled": {"--bootstrap 9": "trials", "--by ids": "trials", "--shift-plot out.png": "trials"},
    "info speakers --history": {"--json": "without --history", "--stats stats": "--draw"},
    "info tree --draw out.png": {"--recording a": "--stats"},
    "convert feats out": {"--label ann": "--labels", "--folder feats": "a list", "--no-unit-length": "libsvm"},
    "convert ubm out --to sjfa": {"--mask all": "features", "--speaker-weight 1": "--eigenvoices"},
    "convert scores.txt out --to sjfa": {"--gender m": "nist or alize", "--ubm ubm": "mixtures"},
    f"convert scores.txt out --to alize --gender m --threshold-from {TRIALS}": {
        "--adaptation u": "--to nist",
        "--data corpus/dev": "--gender auto",
        "--threshold 1": "without --threshold-from",
    },
    "verify system a.wav b.wav": {"--label ann": "--labels", "--known-label ann": "--labels", "--adapt": "--roster"},
    "verify system a.wav b.wav --known-labels a.rttm --known-label ann": {"--label bob": "--labels"},
    "verify system ann b.wav --roster people": {"--known-labels a.rttm": "without --roster"},
    "enrol system people --from folder": {"--label ann": "--labels", "--labels a.rttm": "NAME and AUDIO"},
    "identify system people a.wav": {"--label ann": "--labels"},
    "prepare subset corpus/dev out": {"--allow-missing": "--extracted", "--seed 1": "--count"},
    "prepare synthetic out --audio-only": {"--trial-speakers 5": "--no-audio-only"},
    "prepare folder table.csv out": {"--trial-speakers 5": "dev or eval"},
    "prepare sre06 release out": {"--part train": "--purpose training"},
    "prepare sre04 release out --part train": {"--test 10sec": "--purpose evaluation", "--key key": "all or test"},
}


@pytest.fixture(scope="module")
def inputs(chain, tmp_path_factory):
    folder = shutil.copytree(chain, tmp_path_factory.mktemp("idle"), dirs_exist_ok=True)
    with contextlib.chdir(folder):
        sjfa("adapt ubm stats plain")
        Path("ids").write_text("b000-0\nb001-0\n")
        Path("labelled").write_text("1 2.5\n0 1.5\n")
        Path("table.csv").write_text("path,speaker,set\na.wav,ann,dev\nb.wav,bob,eval\n")
    return folder


@pytest.mark.parametrize("command", IDLE)
def test_an_idle_option_is_refused_with_what_it_needs(inputs, monkeypatch, command):
    monkeypatch.chdir(inputs)
    for option, need in IDLE[command].items():
        typed, _, needed = refused(f"{command} {option}", status=2).partition(" needs ")
        assert typed == option.split()[0]
        assert need in needed


@pytest.mark.parametrize("option", ["--partition short", "--memory 1G", "--array 2", "--rounds all"])
def test_an_idle_option_of_submit_is_refused(empty, option):
    assert refused(f"submit --executor local {option} build-tree ubm tree", status=2).startswith(
        f"{option.split()[0]} needs"
    )


def test_a_file_may_hold_idle_settings_and_decides_what_is_idle(work):
    Path("a.toml").write_text("[score]\ntop = 3\ncohort-per-speaker = 1\n[adapt]\nrelevance = 3\n")
    for output in "scores.txt", "speakers":
        make(output, "-C a.toml -j 1 -q", to=f"new-{output}")
        assert contents(f"new-{output}") == contents(output)
    Path("b.toml").write_text("[score]\nnorm = 'as'\n[extract-plp]\nvad = 'etsi'\n")
    sjfa(f"{SCORE} -C b.toml --cohort stats-bg --cohort-top 9")
    assert "--vad energy" in refused("extract-plp corpus/dev new -C b.toml --vad-threshold 0.2", status=2)
