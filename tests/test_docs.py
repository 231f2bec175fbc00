"""The manual agrees with the program: its commands parse, its examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import click
import command_page
import pytest
from conftest import REPOSITORY, rows_in, sjfa

from sjfa_tools.cli import program

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


@pytest.fixture(scope="module")
def recipe_helps():
    return command_page.recipe_helps()


def blocks(page, language):
    return [text for kind, text in _BLOCK.findall(page.read_text()) if kind == language]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def calls(script):
    """The arguments of each call of sjfa in a shell script, with its own variables filled in."""
    script = script.replace("\\\n", " ")
    for name, value in re.findall(r'^(\w+)="(.*)"$', script, re.M) + re.findall(r"\bfor (\w+) in (\w+)", script):
        script = re.sub(rf"\${name}\b", value, script)
    found = re.findall(r"(?:^|[;&|(]|\bdo )\s*sjfa ([^;&|)>\n]*)", script, re.M)
    return [shlex.split(arguments, comments=True) for arguments in found]


def parse(arguments, recipe_helps, whole=True):
    """Raise click's error for a call that the program would not take. Unless `whole`, arguments may be left out."""
    command, context = program, click.Context(program, **program.context_settings)
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        name, command, arguments = command.resolve_command(context, arguments)
        context = click.Context(command, context, name)
    if not arguments and not whole:
        return
    try:
        given = command.make_context(command.name, list(arguments), context.parent).params
    except click.exceptions.Exit:  # --help and --version
        return
    except click.MissingParameter:
        if whole:
            raise
        return
    if command.name == "submit":
        parse([given["name"], *given["arguments"]], recipe_helps, whole)
    if command.name == "recipe":
        parse_recipe(given["name"], given["arguments"], recipe_helps)


def parse_recipe(name, arguments, recipe_helps):
    """A recipe parses its own arguments as it starts work, so they are checked against its help."""
    help_text = recipe_helps[name]
    choices = set(re.findall(r"[\w-]+", recipe_helps["corpus" if name == "demo" else name].partition("Example:")[0]))
    usage = help_text.partition("\n\n")[0].removeprefix("Usage: ") + " " + help_text.partition("On a cluster:")[2]
    takes_value = dict(re.findall(r"(?<![\w-])(--?[A-Za-z][\w-]*)( [^\s[-]\S*)?", usage.partition(" sends ")[0]))
    words, operands = iter(arguments), 0
    for word in words:
        if not word.startswith("-"):
            operands += 1
        elif word not in takes_value and word != "--help":
            raise click.NoSuchOption(word)
        elif takes_value.get(word):
            unknown = set(next(words).split(",")) - choices
            if unknown and word in ("--systems", "--frontends", "--models"):
                raise click.BadParameter(f"{word} has no {unknown}")
    names = re.findall(r"\[?\b(?:CORPUS|WORK)\b", usage.partition("--slurm")[0])
    if "--help" not in arguments and not sum(each[0] != "[" for each in names) <= operands <= len(names):
        raise click.UsageError(f"expected {names}")


def faults(lines, recipe_helps, whole=True):
    found = []
    for arguments in lines:
        try:
            parse(arguments, recipe_helps, whole)
        except click.ClickException as error:
            found.append(f"sjfa {shlex.join(arguments)}: {error.format_message()}")
    return found


def test_the_command_page_is_that_of_the_program():
    current = command_page.PAGE.read_text() == command_page.page()
    assert current, "docs/commands.md is stale; run scripts/command-page"


@each_page
def test_the_commands_of_a_page_parse(page, recipe_helps):
    assert not faults(calls("".join(blocks(page, "sh"))), recipe_helps)
    mentions = [shlex.split(text) for text in re.findall(r"`sjfa ([^`]+)`", prose(page))]
    # Capitals stand for a value, which need not be one of the choices.
    mentions = [words for words in mentions if not {"COMMAND", "NAME", "FORMAT"} & set(words)]
    assert not faults(mentions, recipe_helps, whole=False)


def test_the_example_of_every_help_parses(recipe_helps):
    helps = [program.epilog, *(context.command.epilog for context in command_page.commands()), *recipe_helps.values()]
    examples = [calls(text.partition("Example:")[2].partition("\n\n")[0]) for text in helps]
    assert all(examples)
    assert not faults([call for example in examples for call in example], recipe_helps)


@pytest.mark.parametrize(
    "line",
    [
        "train-gmm feats ubm",
        "prepare sre07 source data",
        "train-ubm feats",
        "train-ubm feats ubm more",
        "train-ubm feats ubm --mixtures 8",
        "score a b c d --norm q",
        "submit --array 2 train-ubm feats",
        "recipe corpus work",
        "recipe corpus corpus work --system best",
        "recipe corpus corpus work --systems jfa-plda",
    ],
)
def test_a_wrong_command_would_be_noticed(line, recipe_helps):
    assert len(faults(calls(f"for k in 1 2; do sjfa {line} & done"), recipe_helps)) == 1


def test_the_steps_of_the_readme_give_error_rates(chain, empty):
    shutil.copytree(chain / "corpus", "my-corpus")
    (steps,) = (script for script in blocks(PAGES[0], "sh") if "sjfa train-ubm" in script)
    Path("small.toml").write_text("[train-ubm]\ngaussians = 8\n[train-jfa]\nspeaker-rank = 4\nsession-rank = 2\n")
    for command, *arguments in calls(steps):
        result = sjfa(command, *arguments, *(["-C", "small.toml"] if command.startswith("train-") else []))
    assert "EER" in result.stdout
    assert [row[:2] for row in rows_in("scores.txt")] == [row[:2] for row in rows_in("my-corpus/eval/trials")]
    assert Path("det.png").read_bytes().startswith(b"\x89PNG")


def test_the_example_for_notebooks_goes_from_arrays_to_an_eer(empty):
    sjfa("prepare synthetic corpus --speakers 20 --trial-speakers 8 --recordings 4 --seconds 4")
    exec(blocks(REPOSITORY / "docs/python.md", "python")[0], names := {})
    assert 0 <= names["eer"] < 0.3
    assert Path("det.png").read_bytes().startswith(b"\x89PNG")


def test_the_python_of_the_lower_levels_gives_the_shapes_that_it_names(chain, empty):
    """The examples that need a trained system run in test_tutorial.py."""
    sjfa("convert --to wav", chain / "corpus/dev" / rows_in(chain / "corpus/dev/wav.scp")[0][1], "call.wav")
    example = blocks(REPOSITORY / "docs/python.md", "python")[1]
    exec(example, names := {})
    shapes = re.findall(r"^(\w+) = .*# \((.*?)\)", example, re.M)
    assert shapes
    for name, shape in shapes:
        assert re.fullmatch(re.sub("[a-z]+", r"\\d+", shape), str(names[name].shape)[1:-1])


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_of_a_page_lead_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
