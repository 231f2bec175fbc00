"""Training data that is too little or too alike gives a sound model, or a message that says what is needed."""

import shutil
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile
from conftest import converted, make, refused, rows_in, sjfa, write_rows

TRIALS, UTT2SPK = "corpus/dev/trials", "corpus/background/utt2spk"
TRAINERS = [
    "train-jfa ubm",
    *(f"train-sjfa --variant {variant} ubm tree" for variant in ("levels", "back-off", "speaker-priors")),
    "train-ivectors ubm",
]


def rewrite(folder, change, to):
    """The features as another toolkit's archive, each recording's changed."""
    names = sorted(path.stem for path in Path(folder).glob("*.htk"))
    kaldiio.save_ark(to, {name: change(converted(f"{folder}/{name}.htk")["features"]) for name in names})


def with_column(value):
    return lambda frames: np.where(np.arange(frames.shape[1]) == 3, np.float32(value), frames)


def assert_targets_score_higher(training):
    """Returns the warnings."""
    sjfa("build-tree ubm tree --shape 2/2")
    warnings = sjfa(f"{training} model -q --iterations 3").stderr
    sjfa("adapt model stats enrolled --enrol corpus/dev/enrol")
    sjfa(f"score enrolled stats {TRIALS} new.txt")
    scores = np.array([float(row[2]) for row in rows_in("new.txt")])
    is_target = np.array([row[2] == "target" for row in rows_in(TRIALS)])
    assert np.abs(scores).max() < 100
    assert scores[is_target].mean() > scores[~is_target].mean()
    Path("model").unlink()
    return warnings


@pytest.mark.parametrize("trainer", TRAINERS)
def test_fewer_speakers_than_the_rank(work, trainer):
    write_rows("few", rows_in(UTT2SPK)[:18])
    assert "6 speakers with 18 recordings are too few" in assert_targets_score_higher(f"{trainer} stats-bg few")


@pytest.mark.parametrize("trainer", TRAINERS)
def test_one_session_a_speaker(work, trainer):
    write_rows("single", rows_in(UTT2SPK)[::3])
    sjfa("build-tree ubm tree --shape 2/2")
    message = refused(f"{trainer} stats-bg single model")
    if "ivectors" in trainer:
        assert "2 more recordings than speakers" in message
    else:
        assert "--session-rank 0" in message
        assert_targets_score_higher(f"{trainer} stats-bg single --session-rank 0")


def test_a_constant_column_is_named_and_harmless_until_it_varies(work):
    rewrite("feats-bg", with_column(1234.567), "background.ark")
    rewrite("feats", with_column(1234.567), "dev.ark")
    assert "never vary in column 3," in sjfa("train-ubm background.ark ubm --gaussians 8").stderr
    sjfa("accumulate-stats ubm background.ark stats-bg")
    sjfa("accumulate-stats ubm dev.ark stats")
    for trainer in TRAINERS:
        assert_targets_score_higher(f"{trainer} stats-bg {UTT2SPK}")
    rewrite("feats", with_column(1234.8), "other.ark")
    assert "recording d000-0: the frames lie too far" in refused("accumulate-stats ubm other.ark new")


def test_frames_that_are_all_the_same_train_no_ubm(work):
    rewrite("feats", np.ones_like, "same.ark")
    assert "all frames are the same" in refused("train-ubm same.ark new --gaussians 2")


@pytest.mark.parametrize("form", ["htk", "kaldi", "spro"])
def test_a_nan_in_foreign_features_reaches_no_model_or_score(work, form):
    make("feats", "--no-checksum", to="plain")
    sjfa(f"convert plain foreign --to {form}")
    files = Path("foreign").iterdir() if Path("foreign").is_dir() else [Path("foreign")]
    victim = max(path for path in files if path.stat().st_size > 10000)
    victim.write_bytes(victim.read_bytes()[:-100] + b"\xff" * 8 + victim.read_bytes()[-92:])
    for line in "train-ubm {} new --gaussians 2", "accumulate-stats ubm {} new", f"score speakers {{}} {TRIALS} new":
        assert "NaN" in refused(line.format("foreign"))


def test_a_trial_without_speech_is_neither_dropped_nor_scored(work, random):
    for name in "d000-0", "d001-1":
        soundfile.write(f"corpus/dev/audio/{name}.wav", random.normal(0, 0.1, 24000), 8000)
    make("feats", "--skip-failed")
    assert [row[0] for row in rows_in("feats/failures.txt")] == ["d000-0", "d001-1"]
    assert "failures.txt" in make("stats", "-q").stderr
    assert "d000-0.wav: no speech" in refused("adapt jfa stats new --enrol corpus/dev/enrol")
    for tests in "stats", "feats":
        message = refused(f"score speakers {tests} {TRIALS} new")
        assert all(part in message for part in ("'d001-1'", "no speech", "--allow-missing"))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_copies_of_a_recording_are_named(work, trainer):
    for name, speaker in rows_in(UTT2SPK):
        if name.endswith("-2"):
            shutil.copy(f"feats-bg/{speaker}-0.htk", f"feats-bg/{name}.htk")
    make("stats-bg")
    assert "b000-2 = b000-0" in assert_targets_score_higher(f"{trainer} stats-bg {UTT2SPK}")
    write_rows("twins", [row for row in rows_in(UTT2SPK) if not row[0].endswith("-1")])
    assert "add different recordings" in refused(f"{trainer} stats-bg twins model")


def test_a_copy_does_not_stop_training_that_needs_no_sessions(work):
    shutil.copy("feats-bg/b000-0.htk", "feats-bg/b000-2.htk")
    make("stats-bg")
    write_rows("alone", [[name, name] for name, _ in rows_in(UTT2SPK)])
    assert "b000-2 = b000-0" in sjfa("train-jfa ubm stats-bg alone model --speaker-rank 2 --session-rank 0").stderr


@pytest.mark.parametrize("command", ["extract-plp", "extract-lfcc", "extract-mfcc --sample-rate 8000"])
def test_a_rate_too_low_for_the_filters_is_refused(work, command):
    soundfile.write("low.wav", soundfile.read("corpus/dev/audio/d000-0.wav")[0], 6000)
    assert "ends at 3000 Hz" in refused(f"{command} low.wav new")
