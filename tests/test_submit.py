"""`sjfa submit` and the recipes' --slurm: with the local executor, a mock of Slurm, and the Slurm of scripts/slurm."""

import json
import os
import pickle
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import REPOSITORY, contents, converted, invoke, refused, relative_error, run_program, sjfa

from sjfa_tools.cluster.executors import Slurm
from sjfa_tools.cluster.settings import SubmitSettings

# sbatch runs a script's jobs at once, except those that the file `fates` gives another state. There is no sacct.
MOCKS = {
    "sbatch": r"""
        [ ! -f "$MOCK/refusal" ] || { cat "$MOCK/refusal" >&2; exit 1; }
        script=$(tee -a "$MOCK/scripts" <"$1")  # the file is renamed as soon as sbatch returns
        id=$(grep -c '^#!' "$MOCK/scripts")
        last=$(sed -n 's/^#SBATCH --array=0-\([0-9]*\).*/\1/p' "$1")
        eval "pattern=$(sed -n 's/^#SBATCH --output=//p' "$1")"
        for task in $(seq 0 "${last:-0}"); do
          job=$id${last:+_$task}
          if ! grep "^$job|" "$MOCK/fates" >>"$MOCK/queue"; then
            echo "$job|RUNNING|None" >>"$MOCK/queue"
            (cd / && exec env SLURM_JOB_ID=$id ${last:+SLURM_ARRAY_JOB_ID=$id SLURM_ARRAY_TASK_ID=$task} \
              bash -c "$script") >"${pattern%/*}/${job}_0_log.out" 2>&1 &
          fi
        done
        echo "Submitted batch job $id"
    """,
    "squeue": 'cat "$MOCK/queue"',
    "scancel": 'echo "$@" >>"$MOCK/cancelled"',
    "scontrol": 'cat "$MOCK/config"',
    "srun": "exit 1",
}
STATS = "accumulate-stats ubm feats new"


@pytest.fixture
def mock(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("slurm")
    for name, text in MOCKS.items():
        (folder / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (folder / name).chmod(0o755)
    (folder / "fates").touch()
    monkeypatch.setenv("MOCK", str(folder))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


@pytest.fixture
def slurm():
    """Never a site's own cluster."""
    config = Path(os.environ.get("SLURM_CONF", ""))
    is_ours = config.is_file() and "ClusterName=sjfa\n" in config.read_text()
    if not is_ours or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("needs a running Slurm: export SLURM_CONF=$(scripts/slurm start)")


def started(line):
    """A submit in a process of its own, once it has sent its jobs."""
    command = [sys.executable, "-m", "sjfa_tools", "submit", *shlex.split(line)]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "sent" in process.stderr.readline()
    return process


def test_a_lost_job_is_named_and_only_it_is_sent_again(work, mock):
    (mock / "fates").write_text("1_1|NODE_FAIL|None\n")
    result = sjfa(f"submit --array 2 {STATS}")
    assert "job 2/2 ended without a result, in state NODE_FAIL" in result.stderr
    assert (mock / "scripts").read_text().count("--array") == 1
    assert sorted(path.name for path in Path().glob("logs/*/*.out")) == ["1_0_0_log.out", "2_0_log.out"]
    assert contents("new") == contents("stats")


@pytest.mark.parametrize(
    ("config", "jobs", "sizes"),
    [
        ("MaxArraySize            = 3\nSchedulerParameters     = (null)\n", 3, [3]),
        ("MaxArraySize            = 3\nSchedulerParameters     = (null)\n", 7, [3, 3, 1]),
        ("MaxArraySize            = 9\nSchedulerParameters     = defer,max_array_tasks=2,bf_window=1\n", 4, [2, 2]),
        ("MaxArraySize            = 0\n", 2, [1, 1]),
        (None, 1003, [1001, 2]),
    ],
)
def test_arrays_are_cut_to_the_limits_of_the_cluster(empty, mock, config, jobs, sizes):
    if config:
        (mock / "config").write_text(config)
    (mock / "sbatch").write_text(
        """#!/bin/sh\ncat "$1" >>"$MOCK/scripts"; echo "Submitted batch job $(grep -c '^#!' "$MOCK/scripts")"\n"""
    )
    tasks = list(Slurm(empty, SubmitSettings(array=jobs)).start([[str(job)] for job in range(jobs)]))
    scripts = (mock / "scripts").read_text().split("#!")[1:]
    lasts = [re.search(r"--array=0-(\d+)", script) for script in scripts]
    assert [int(last[1]) + 1 if last else 1 for last in lasts] == sizes
    assert [task.submission().args for task in tasks] == [([str(job)],) for job in range(jobs)]


def test_split_arrays_share_the_work_and_a_refusal_cancels_those_sent(work, mock):
    (mock / "config").write_text("MaxArraySize = 2\n")
    sjfa(f"submit --array 3 {STATS}")
    assert sorted(path.name for path in Path().glob("logs/*/*.out")) == [
        "1_0_0_log.out",
        "1_1_0_log.out",
        "2_0_log.out",
    ]
    assert contents("new") == contents("stats")

    (mock / "sbatch").write_text('#!/bin/sh\nmkdir "$MOCK/sent" && echo "Submitted batch job 3"\n')
    assert "Slurm did not take the jobs" in invoke(f"submit --array 3 {STATS}").stderr
    assert "--name=accumulate-stats-" in (mock / "cancelled").read_text()


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ("train-ubm f u -C own.toml", "train-ubm -j 1 --config=a.toml f u -C own.toml"),
        ("prepare synthetic c", "prepare synthetic --config=a.toml c"),
        ("accumulate-stats u f s", "accumulate-stats -j 1 u f s"),
        ("info u", "info -j 1 u"),
    ],
)
def test_the_command_gets_the_files_that_have_settings_for_it(empty, mock, line, sent):
    Path("a.toml").write_text("[submit]\narray = 1\nretries = 0\n[train-ubm]\ngaussians = 2\n[prepare]\nspeakers = 5\n")
    (mock / "fates").write_text("1|CANCELLED|None\n")
    (mock / "squeue").write_text('#!/bin/sh\ncp logs/*/*_submitted.pkl job.pkl; cat "$MOCK/queue"\n')
    invoke(f"submit -C a.toml {line}")
    assert pickle.loads(Path("job.pkl").read_bytes()).args == (sent.split(),)


def test_a_final_failure_gives_one_message_with_the_log(empty, mock):
    (mock / "fates").write_text("1|TIMEOUT|TimeLimit\n")
    result = invoke("submit --retries 1 info missing")
    assert result.exit_code == 1
    warning, error = result.stderr.split("Error: ")
    assert "TIMEOUT" in warning
    assert "1 of 1 jobs failed after 2 tries" in error
    assert "exited with status 1: missing: " in error
    assert str(next(empty.glob("logs/*/2_0_log.out"))) in error


def test_bad_usage_in_a_job_is_not_retried(empty, mock):
    result = invoke("submit --array 1 train-ubm feats ubm --gaussians 0")
    assert result.exit_code == 2
    assert "at least 1" in result.stderr
    assert (mock / "scripts").read_text().count("#!") == 1


def test_text_stays_text_and_keeps_its_case(work, mock):
    name = 'It\'s "$(touch ran)" `touch ran`'
    Path("ubm").rename(f"{name}\n%j")
    Path("a.toml").write_text(f"[submit]\npartition = {json.dumps(name)}\nlogs = {json.dumps(name)}\ncores = 3\n")
    result = sjfa("submit -C a.toml --time 1-2 --sbatch '--qos=Low --exclusive' info --json", f"{name}\n%j")
    assert json.loads(result.stdout)["gaussians"] == 8
    lines = [shlex.split(line[1:]) for line in (mock / "scripts").read_text().splitlines() if line.startswith("#SB")]
    asked = {f"--partition={name}", "--cpus-per-task=3", "--time=1560", "--qos=Low", "--exclusive"}
    assert asked <= {option for _, option in lines}
    assert len(list(Path(name).glob("*/*.out"))) == 1


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--partition", "a\ntouch ran"], 2, "partition"),
        (["--account", "a\\"], 2, "account"),
        (["--logs", "a%j"], 1, "'%'"),
        (["--memory", "lots"], 2, "16G"),
        (["--time", "2h"], 2, "MINUTES"),
        (["--sbatch", "--out=x"], 2, "--out"),
        (["--sbatch", "-p x"], 2, "--NAME"),
        (["score", "--job", "1/2", "a"], 2, "without --job"),
        (["scroe"], 2, "'score'"),
        (["score", "--nrom"], 2, "--norm"),
    ],
)
def test_bad_requests_are_refused_before_any_job(empty, mock, options, status, message):
    assert message in refused("submit", *options, "train-ubm", "a", "b", status=status)


@pytest.mark.parametrize(
    ("text", "minutes"), [("90", 90), ("1:30", 2), ("2:00:00", 120), ("1-2", 1560), ("1-0:30", 1470), ("0-1:1:1", 62)]
)
def test_times_are_read_as_sbatch_reads_them(text, minutes):
    assert SubmitSettings(time=text).minutes() == minutes


def test_a_refusal_by_slurm_is_repeated_once(empty, mock):
    (mock / "refusal").write_text("sbatch: error: invalid partition specified: x\n")
    result = invoke(f"submit {STATS}")
    assert (result.exit_code, result.stderr.count("invalid partition")) == (1, 1)


def test_a_missing_slurm_or_submitit_is_named(empty, monkeypatch):
    monkeypatch.setenv("PATH", str(empty))
    assert "sbatch is not on the PATH" in refused(f"submit {STATS}")
    monkeypatch.setitem(sys.modules, "submitit", None)
    assert "pip install submitit" in refused(f"submit {STATS}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_jobs(empty, mock, number):
    (mock / "fates").write_text("1_0|PENDING|Priority\n1_1|SUSPENDED|None\n")
    process = started(f"--array 2 {STATS}")
    process.send_signal(number)
    assert "cancelled" in process.communicate(timeout=20)[1]
    assert process.returncode == 1
    name = (mock / "cancelled").read_text().partition("--name=")[2].strip()
    assert f"--job-name={name}\n" in (mock / "scripts").read_text()


def test_a_signal_ends_local_jobs_without_a_traceback(empty):
    os.mkfifo("endless.toml")
    process = started(f"--executor local --array 1 {STATS} -C endless.toml")
    process.terminate()
    assert process.communicate(timeout=20)[1] == "Error: accumulate-stats: stopped by SIGTERM; its jobs are cancelled\n"


def test_rounds_on_the_local_executor_train_the_same_ubm(work):
    sjfa("train-ubm feats-bg alone --iterations 2 --initial ubm")
    result = sjfa("submit --executor local --array 2 train-ubm feats-bg new --iterations 2 --initial ubm")
    assert result.stderr.count("sent the update") == 2
    assert relative_error(converted("new")["means"], converted("alone")["means"]) < 1e-5


def test_a_recipe_sends_out_only_its_heavy_stages(empty):
    options = "--dry-run", "--slurm", "--partition", "a b", "--array=3", "-j", "2"
    result = run_program("recipe", "sre06", "my work", *options)
    lines = [shlex.split(line)[1:] for line in result.stdout.splitlines() if line.startswith("sjfa ")]
    assert {line[0] for line in lines} == {"submit", "prepare", "build-tree", "convert", "eval"}
    sent = [line for line in lines if line[0] == "submit"]
    assert {tuple(line[1:7]) for line in sent} == {("--logs", "my work/logs", "--partition", "a b", "--array", "3")}
    assert {line[11] for line in sent} >= {"extract-plp", "train-ubm", "train-sjfa", "adapt", "svm-train", "score"}


def test_the_demo_passes_the_cluster_options_on(empty):
    Path("sjfa").write_text('#!/bin/sh\necho "$@"\n')
    Path("sjfa").chmod(0o755)
    for name in "background", "dev", "eval":
        Path("work/corpus", name).mkdir(parents=True)
        for file in "wav.scp", "utt2spk", "enrol", "trials":
            Path("work/corpus", name, file).write_text("a b\n")
    command = ["bash", REPOSITORY / "recipes/demo/run.sh", "work", "--memory", "1G"]
    options = {"capture_output": True, "text": True, "env": os.environ | {"PATH": f"{empty}:{os.environ['PATH']}"}}
    assert "submit --logs work/logs --memory 1G" in subprocess.run([*command, "--slurm"], **options).stdout
    assert "--memory needs --slurm" in subprocess.run(command, **options).stderr


def test_a_real_slurm_runs_an_array_and_a_cancelled_job_again(work, slurm):
    process = started(f'--array 2 --logs "it\'s a log" --sbatch=--begin=now+2 {STATS}')
    name = next(Path("it's a log").iterdir()).name
    subprocess.run(["scancel", f"--name={name}"], check=True)
    assert process.communicate(timeout=120)[1].count("in state CANCELLED") == 2
    assert process.returncode == 0
    assert contents("new") == contents("stats")


def test_ctrl_c_empties_the_queue_of_a_real_slurm(empty, slurm):
    process = started(f"--sbatch=--hold {STATS}")
    command = ["squeue", "--noheader", "--array", f"--name={next(Path('logs').iterdir()).name}"]
    assert len(subprocess.check_output(command).splitlines()) == 8
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=20)
    assert subprocess.check_output(command) == b""
