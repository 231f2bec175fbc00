"""Completion in bash, zsh and fish, and scripts that macOS's Bash 3.2 can run."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import REPOSITORY

# What is typed before the tab key, and the line afterwards.
COMPLETIONS = {
    "train-u": "train-ubm",
    "prepare fol": "prepare folder",
    "prepare folder --channel au": "prepare folder --channel auto",
    "prepare folder --skip": "prepare folder --skip-failed",
    "info some/rec": "info some/recording.wav",
    "recipe corpus --quiet some/rec": "recipe corpus --quiet some/recording.wav",
}
SHELLS = {
    "bash": ["--norc", "-i"],
    "zsh": ["-f", "-i"],
    "fish": ["--no-config", "-i"],
}

# Each pattern, with an example of what came after Bash 3.2.
NEWER_BASH = {
    r"\b(declare|local|typeset|readonly)( -\w+)* -\w*[Agnlu]": "local -A table",
    r"\b(mapfile|readarray|coproc|compopt)\b": "mapfile -t lines",
    r"\$\{[\w@*]+(\[[^]]*\])?(\^|,|@[A-Za-z])": "${name,,}",
    r"\$\{\w+\[ *-\d": "${names[-1]}",
    r"\$\{[\w@*]+(\[[^]]*\])?:[\w$ ]+: *-\d": "${name:0:-1}",
    r"&>>|\|&|;;?&": "a |& b",
    r"(\[|\btest) (! )?-v ": "[[ -v name ]]",
    r"\{\w+\.\.\w+\.\.|\{0\d+\.\.": "{01..10}",
    r"(?<!\$)\{\w+\}[<>]": "exec {log}>file",
    r"\b(globstar|lastpipe|inherit_errexit|BASHPID|EPOCHSECONDS|EPOCHREALTIME|SRANDOM)\b": "shopt -s globstar",
    r"\bwait -[nfp]|\bread( -\w+)* -\w*[iN]": "wait -n",
    r"printf -v \S*\[|%\([^)]*\)T": "printf '%(%F)T'",
}


def scripts():
    """Their names, and their text without comments."""
    paths = [*REPOSITORY.glob("recipes/**/*.sh"), *REPOSITORY.glob("scripts/*")]
    return [(str(path), re.sub(r"(?m)(^| )# .*", "", path.read_text())) for path in paths]


@pytest.mark.parametrize(("pattern", "example"), NEWER_BASH.items())
def test_no_script_needs_bash_4(pattern, example):
    assert re.search(pattern, example)
    assert [(name, found[0]) for name, text in scripts() for found in re.finditer(pattern, text)] == []


def test_a_shared_array_that_may_stay_empty_is_expanded_with_a_guard():
    """Before Bash 4.4, `set -u` takes an empty array for an unset one."""
    arrays = {name for path, text in scripts() if "/steps/" in path for name in re.findall(r"(?m)^(\w+)=\(\)", text)}
    assert "cluster" in arrays
    unguarded = [
        (name, array)
        for name, text in scripts()
        for array in arrays
        if re.search(rf'(?<!\+)"\$\{{{array}\[@\]\}}"', text)
        and not re.search(rf"\$\{{#{array}\[@\]\}}", text)  # its length is tested
        and not re.search(rf"(?m)^{array}=\([^)]", text)  # the recipe fills it
        and (Path(name).name, array) != ("nist.sh", "options")  # as do both recipes that use these steps
    ]
    assert unguarded == []


@pytest.mark.parametrize("shell", SHELLS)
def test_the_manuals_line_makes_the_tab_key_complete(shell, empty):
    program = shutil.which(shell) or pytest.skip(f"needs {shell}")
    if shell == "bash" and subprocess.run([program, "-c", "complete -o nosort x"], capture_output=True).returncode:
        pytest.skip("needs Bash 4.4")
    setup = re.search(rf"\| {shell} \|.*?\| `(.*)` \|", (REPOSITORY / "docs/install.md").read_text())[1]
    Path("some").mkdir()
    Path("lines").touch()
    Path("some/recording.wav").touch()
    # Ctrl-A goes to the start of the line, which is then written down in place of being run.
    keys = [setup.replace(r"\|", "|"), *(f"sjfa {typed}\t\x01echo >>lines " for typed in COMPLETIONS), "exit"]
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": search_path, "HOME": str(empty), "TERM": "dumb", "EDITOR": "emacs"}
    ours, theirs = pty.openpty()
    process = subprocess.Popen([program, *SHELLS[shell]], env=environment, preexec_fn=lambda: os.login_tty(theirs))
    try:
        os.write(ours, "".join(f"{line}\n" for line in keys).encode())
        shown, deadline = b"", time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            shown += os.read(ours, 4096) if select.select([ours], [], [], 0.05)[0] else b""
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert Path("lines").read_text().splitlines() == [f"sjfa {line}" for line in COMPLETIONS.values()], shown
