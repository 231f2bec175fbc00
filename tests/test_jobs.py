"""Work that jobs share, and training that resumes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import CHAIN, contents, converted, file_states, invoke, make, refused, relative_error, run_program, sjfa

from sjfa_tools.checkpoints import Checkpoints
from sjfa_tools.factors import corpus
from sjfa_tools.gmm import training
from sjfa_tools.scoring import progressive
from sjfa_tools.scoring.scorers import ProductScorer
from sjfa_tools.store.shards import Shards

TRAINING = "stats-bg corpus/background/utt2spk {} --speaker-rank 3 --session-rank 2 --iterations 2"
TRAINERS = {
    "ubm": CHAIN["ubm"],
    "jfa": f"train-jfa ubm {TRAINING}",
    "paper's jfa": f"train-jfa ubm {TRAINING} --order vdu --diagonal em",
    "levels": f"train-sjfa ubm tree {TRAINING}",
    "speaker priors": f"train-sjfa ubm tree {TRAINING} --variant speaker-priors --speaker-weight 1",
}


@pytest.fixture
def small_pieces(work, monkeypatch):
    """The chain's corpus is one piece of most work; this cuts it into several."""
    monkeypatch.setattr(corpus, "BLOCK_ROWS", 8)
    monkeypatch.setattr(training, "_PIECE_FRAMES", 1000)
    monkeypatch.setattr(ProductScorer, "test_block", 2)
    monkeypatch.setattr(progressive, "_TRIALS_AT_ONCE", 30)
    sjfa("build-tree ubm tree --shape 2/2")


def hidden():
    return [path.name for path in Path().glob(".*") if not path.name.endswith(".txt.json")]


@pytest.mark.parametrize("output", ["stats-bg", "speakers", "svms"])
@pytest.mark.parametrize("order", [[3, 1, 2, 1], [1], list(range(1, 13))], ids=["three", "one", "too many"])
def test_jobs_write_what_a_single_run_does(work, output, order):
    for number in order:
        make(output, f"--job {number}/{max(order)}", "shared")
    assert contents("shared") == contents(output)
    assert Shards(Path("shared")).fingerprint == Shards(Path(output)).fingerprint
    before = file_states("shared")
    assert "up to date" in make(output, "--job 1/2", "shared").stderr
    assert file_states("shared") == before


def test_a_reader_names_the_shards_of_a_missing_job(work):
    for number in 1, 3:
        make("stats-bg", f"--job {number}/3", "shared")
    assert "lacks shard-00002.safetensors, shard-00005" in refused("adapt jfa shared out")


def test_jobs_never_leave_an_earlier_result_mixed_with_theirs(work):
    """The folder has the nine shards of the background set, and is to get the three of dev."""
    make("stats", "--job 2/2", "stats-bg")
    assert "lacks shard-00001.safetensors, shard-00003" in refused("info stats-bg")
    make("stats", "--job 1/2", "stats-bg")
    assert contents("stats-bg") == contents("stats")


def test_jobs_can_run_at_once(work):
    def job(number):
        words = "--job", f"{number}/3"
        first = run_program(*CHAIN["stats-bg"].format("shared").split(), *words)
        return first.returncode, run_program(*CHAIN["scores.txt"].format("shared.txt").split(), *words).returncode

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(job, [1, 2, 3])) == [(0, 0)] * 3
    assert (contents("shared"), contents("shared.txt")) == (contents("stats-bg"), contents("scores.txt"))


@pytest.mark.parametrize(
    "options",
    [
        "speakers feats {}",
        "speakers stats {} --norm zt --cohort stats-bg",
        "svms stats {} --norm tz --cohort stats-bg --by-gender corpus/dev --by-gender corpus/background",
        "svms stats {} --norm tza --cohort stats-bg --progressive threshold --threshold 1",
    ],
)
def test_the_last_job_writes_the_scores_of_a_single_run(small_pieces, options):
    command = "score " + options.format("corpus/dev/trials {}")
    sjfa(command.format("whole.txt"))
    for number in 3, 1, 3:  # over an earlier result, which must not pass for the new one
        sjfa(command.format("scores.txt"), "--job", f"{number}/3")
    assert "lacks job 2/3" in refused("eval corpus/dev/trials scores.txt")
    sjfa(command.format("scores.txt"), "--job", "2/3")
    assert contents("scores.txt") == contents("whole.txt")
    assert "up to date" in sjfa(command.format("scores.txt"), "--job", "2/3").stderr
    assert hidden() == []


@pytest.mark.parametrize("name", TRAINERS)
def test_training_in_parts_gives_the_model_of_a_single_run(small_pieces, name):
    sjfa(TRAINERS[name].format("whole"))
    answers = []
    while "finished\n" not in answers:
        assert len(answers) < 12
        for number in 2, 3, 1, 2:
            sjfa(TRAINERS[name].format("parts"), "--job", f"{number}/3")
        answers.append(sjfa(TRAINERS[name].format("parts"), "--update").stdout)
    assert set(answers[:-1]) == {"unfinished\n"}
    whole, parts = converted("whole"), converted("parts")
    assert whole.keys() == parts.keys()
    assert max(relative_error(parts[array], whole[array]) for array in whole if whole[array].any()) < 1e-3
    assert hidden() == []


def test_an_update_names_what_it_lacks(work):
    command = TRAINERS["jfa"].format("parts")
    assert "with --job K/N first" in refused(f"{command} --update")
    sjfa(f"{command} --job 2/3")
    assert "U, iteration 1 is unfinished: it lacks job 1/3, 3/3" in invoke(f"{command} --update").stderr
    assert "--job K/N first" in refused(f"{command} --update --seed 1")


def test_a_repeated_update_does_no_harm(work):
    command = TRAINERS["jfa"].format("parts")
    sjfa(f"{command} --job 1/1")
    assert [sjfa(f"{command} --update").stdout for _ in range(2)] == ["unfinished\n"] * 2
    sjfa(command)
    sjfa(TRAINERS["jfa"].format("whole"))
    assert contents("parts") == contents("whole")


@pytest.mark.parametrize("name", TRAINERS)
def test_training_resumes_after_its_last_finished_iteration(small_pieces, monkeypatch, name):
    steps, summed, stop_at = [], Checkpoints.summed, None

    def counted(self, label, *arguments, **options):
        if type(self) is not Checkpoints:
            if len(steps) == stop_at:
                raise KeyboardInterrupt
            steps.append(label)
        return summed(self, label, *arguments, **options)

    monkeypatch.setattr(Checkpoints, "summed", counted)
    sjfa(TRAINERS[name].format("whole"))
    expected, steps[:] = list(steps), []
    for stop_at in range(1, len(expected)):
        with pytest.raises(AssertionError, match="Aborted"):
            sjfa(TRAINERS[name].format("resumed"))
        assert len(steps) == stop_at
    stop_at = None
    sjfa(TRAINERS[name].format("resumed"))
    assert steps == expected
    assert contents("resumed") == contents("whole")


@pytest.mark.parametrize("job", ["0/2", "3/2", "2", "a/b", "1/100000"])
def test_a_job_must_be_one_of_its_total(work, job):
    assert "K from 1 to N" in refused(CHAIN["stats"].format("out"), "--job", job, status=2)


@pytest.mark.parametrize("variant", ["levels", "back-off"])
@pytest.mark.parametrize("seed", [0, 1], ids=["the same settings", "others"])
def test_a_reused_jfa_saves_work_and_changes_nothing(small_pieces, variant, seed):
    sjfa(TRAINERS["jfa"].format("plain"), "--seed", seed)
    command = f"{TRAINERS['levels']} --variant {variant}"
    sjfa(command.format("whole"))
    log = sjfa(command.format("quick"), "--reuse", "plain").stderr
    assert ("U, iteration 1" in log) == bool(seed)
    assert contents("quick") == contents("whole")
