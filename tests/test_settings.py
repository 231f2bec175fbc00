"""Options, configuration files and help."""

import json
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pytest
from conftest import REPOSITORY, refused, sjfa

from sjfa_tools.cli import COMMANDS, program
from sjfa_tools.settings import Settings, setting

TRAIN = "train-ubm feats new --iterations 1"
LEAVES = [{"prepare": "prepare synthetic", "roster": "roster list"}.get(name, name) for name in COMMANDS]


def command_named(line):
    command = program
    for word in line.split():
        command = command.get_command(click.Context(command), word)
    return command


def settings_of(options):
    sjfa(f"{TRAIN} {options}")
    return json.loads(sjfa("info new --json").stdout)["settings"]


def test_an_option_beats_a_later_file_which_beats_an_earlier_one(work):
    Path("a.toml").write_text("[train-ubm]\ngaussians = 2\nseed = 5\nbeam = 3\n\n[train-jfa]\nseed = 8\n")
    Path("b.toml").write_text("[train-ubm]\ngaussians = 3\nseed = 6\n")
    found = settings_of("--gaussians 4 -C a.toml -C b.toml")
    assert (found["gaussians"], found["seed"], found["beam"]) == (4, 6, 3)


def test_an_option_typed_at_its_default_still_beats_the_file(work):
    default = settings_of("--gaussians 2")["seed"]
    Path("a.toml").write_text(f"[train-ubm]\ngaussians = 2\nseed = {default + 1}\n")
    assert settings_of(f"-C a.toml --seed {default}")["seed"] == default


def test_an_option_beats_an_htk_configuration(work):
    Path("htk.conf").write_text("TARGETKIND = PLP_E_D\nTARGETRATE = 100000\nNUMCEPS = 12\n")
    sjfa("extract-plp corpus/dev/audio/d000-0.wav new -C htk.conf --cepstra 8")
    facts = json.loads(sjfa("info new/d000-0.htk --json").stdout)
    assert (facts["columns"], facts["htk_kind"]) == (18, "PLP_E_D_K")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train-ubm]\ngausians = 2", "did you mean 'gaussians'"),
        ("[train-umb]\ngaussians = 2", "did you mean 'train-ubm'"),
        ("gaussians = 2", "[train-ubm]"),
        ("[train-ubm]\ngaussians = 'two'", "whole number"),
        ("[train-ubm]\ngaussians = true", "whole number"),
        ("[train-ubm]\ngaussians = 0", "at least 1"),
        ("[train-ubm]\nbeam = nan", "beam"),
        ("[train-ubm", "TOML"),
    ],
)
def test_a_faulty_configuration_is_explained(work, text, message):
    Path("a.toml").write_text(text)
    error = refused(f"{TRAIN} -C a.toml")
    assert "a.toml" in error
    assert message in error


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRAIN} --gausians 2", "--gaussians"),
        (f"{TRAIN} --gaussians 0", "at least 1"),
        (f"{TRAIN} -j 0", "-j"),
        ("extract-plp a b --cepstra 20 --lpc-order 12", "lpc-order"),
        ("trian-ubm", "train-ubm"),
    ],
)
def test_bad_usage_has_status_2(empty, line, message):
    assert message in refused(line, status=2)


@pytest.mark.parametrize("line", ["", "prepare", "roster", *LEAVES])
def test_help_has_an_example(line):
    assert f"sjfa {line}" in sjfa(f"{line} --help").stdout.partition("Example:")[2]


@pytest.mark.parametrize("line", LEAVES)
def test_the_example_is_valid_usage(line):
    example = sjfa(f"{line} --help").stdout.partition(f"sjfa {line} ")[2].rpartition(f"sjfa {line} ")[2]
    assert command_named(line).make_context(line, example.split()).params


@pytest.mark.parametrize("line", [line for line in LEAVES if line != "recipe"])
def test_help_shows_every_default(line):
    text = sjfa(f"{line} --help").stdout.partition("Options:")[2]
    assert "--jobs" in text
    for option in command_named(line).params:
        if isinstance(option, click.Option) and type(option.default) in (int, float, str):
            entry = " ".join(text.partition(f"\n  {option.opts[-1]} ")[2].partition("\n  -")[0].split())
            shown = entry.partition("[default: ")[2].partition("]")[0]
            assert shown.replace(" ", "") == str(option.default), option.name


CONFIGURATIONS = [path for path in sorted(REPOSITORY.glob("configs/**/*.toml")) if path.stem != "pretrained"]


@pytest.mark.parametrize("config", CONFIGURATIONS, ids=lambda path: path.name)
def test_shipped_configurations_are_accepted(empty, config):
    """Settings are read first, so the complaint must be about the missing input."""
    for line in (
        "extract-plp",
        "extract-lfcc",
        "extract-mfcc",
        "train-ubm",
        "accumulate-stats a",
        "train-jfa a b",
        "adapt a",
        "svm-train a",
        "score a b",
    ):
        name, *more = line.split()
        assert refused(f"{name} missing", *more, "new", "-C", config).startswith("missing: ")


def test_a_setting_that_a_file_lacks_takes_the_value_that_held_when_it_was_written():
    @dataclass(frozen=True, kw_only=True)
    class Grown(Settings):
        old_one: int = setting(1, "")
        added: float = setting(0.5, "", formerly=0.0)

    assert Grown.from_table({"old-one": np.int64(3)}).table() == {"old-one": 3, "added": 0.0}
    assert type(Grown(old_one=np.int64(3)).old_one) is int


def test_a_shipped_configuration_is_found_from_any_folder_unless_it_has_its_own(work):
    line = "extract-plp corpus/dev {} -C configs/best/plp.toml"
    sjfa(line.format("shipped"))
    Path("configs/best").mkdir(parents=True)
    Path("configs/best/plp.toml").write_text("[extract-plp]\ndeltas = 0\n")
    assert "of 16 columns" in sjfa(line.format("own")).stderr
    assert "no such file" in refused("extract-plp corpus/dev out -C configs/absent.toml")


def test_an_option_that_is_no_setting_is_sent_to_the_command_line(work):
    Path("own.toml").write_text("[adapt]\nper-speaker = 2\n")
    assert "give it on the command line" in refused("adapt jfa stats out -C own.toml")


def test_a_forgotten_system_is_named(empty):
    assert "first argument is a SYSTEM" in refused("identify people questioned.wav", status=2)
