"""scripts/setup, with stand-ins for the interpreters and the compiler."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import REPOSITORY

TOOLS = "bash", "cat", "cksum", "dirname", "mktemp", "rm", "chmod", "ls", "mkdir", "cp", "touch"
# It runs scripts as the given version, makes an environment of a copy of itself, and builds as libsvm does.
PYTHON = """#!/usr/bin/env bash
case "$1 $2" in
  "-c import sys;"*) exec {real} -c "import sys; sys.executable, sys.version = '$0', '3.{minor}'
sys.version_info = 3, {minor}; $2" ;;
  -c*) exec {real} "$@" ;;
  "-m venv") rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; touch "$4/pyvenv.cfg" ;;
  "-m pip") [ "$3" = --version ] || "${{CXX:-c++}}" -fopenmp -c "svm file.cpp" ;;
  *) echo Python 3.{minor} ;;
esac
"""
COMPILER = """#!/usr/bin/env bash
case " $* " in *" {refused} "*) exit 1 ;; esac
printf '%s|' "$@" >compiled
"""


@pytest.fixture
def setup(empty):
    for name in "scripts/setup", "pyproject.toml", ".python-version":
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(REPOSITORY / name, name)
    Path("bin").mkdir()
    for tool in TOOLS:
        Path("bin", tool).symlink_to(shutil.which(tool))

    def run(pythons, refused="nothing", **variables):
        programs = {name: PYTHON.format(real=sys.executable, minor=minor) for name, minor in pythons.items()}
        for name, text in (programs | {"c++": COMPILER.format(refused=refused)}).items():
            Path("bin", name).write_text(text)
            Path("bin", name).chmod(0o755)
        environment = {"PATH": str(empty / "bin")} | variables
        return subprocess.run(["scripts/setup", "dev"], env=environment, capture_output=True, text=True).stderr

    return run


@pytest.mark.parametrize(
    ("pythons", "said"),
    [
        ({"python3": 15, "python3.14": 14}, "with Python 3.14"),
        ({"python3": 15}, "with Python 3.15"),
        ({"python3": 11, "python3.16": 16}, "with Python 3.16"),
        ({"python3": 13}, "Python 3.14 or later is needed"),
    ],
)
def test_the_named_version_is_taken_or_else_any_that_qualifies(setup, pythons, said):
    assert said in setup(pythons)


def test_an_environment_is_made_again_only_for_another_interpreter(setup):
    pythons = {"python3": 15, "python3.14": 14}
    setup(pythons)
    assert setup(pythons) == setup(pythons, PYTHON="python3.14") == ""
    assert "with Python 3.15" in setup(pythons, PYTHON="python3")
    assert "3, 15" in Path(".venv/bin/python").read_text()


@pytest.mark.parametrize(("refused", "passed"), [("-fopenmp", ""), ("nothing", "-fopenmp|")])
def test_libsvm_is_built_without_openmp_if_the_compiler_refuses_it(setup, refused, passed):
    setup({"python3": 14}, refused)
    assert Path("compiled").read_text() == f"{passed}-c|svm file.cpp|"
    assert Path(".venv/installed").exists()
