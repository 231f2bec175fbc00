"""docs/commands.md, from the program's own help. scripts/command-page writes it."""

import inspect
import re
import subprocess
from pathlib import Path

import click

from sjfa_tools.cli import COMMANDS, program

REPOSITORY = Path(__file__).resolve().parents[1]
PAGE = REPOSITORY / "docs/commands.md"

_OPENING = """# Commands

<!-- Written by scripts/command-page from the program's help. Change the help, and run that script. -->

This is what `sjfa COMMAND --help` prints. [Usage](usage.md) has settings, reruns, recipes' systems and limits."""
_COMMON = "-C", "-j", "-q"


def commands(group=program, parent=None):
    """The context of every command and subcommand, in the order of the help."""
    parent = parent or click.Context(group, info_name="sjfa", **group.context_settings)
    for name in group.list_commands(parent):
        context = click.Context(group.get_command(parent, name), parent, name)
        yield context
        if isinstance(context.command, click.Group):
            yield from commands(context.command, context)


def recipe_helps():
    """Each recipe's help, by its name."""
    return {
        script.parent.name: subprocess.run(
            ["bash", script, "--help"], capture_output=True, text=True, check=True
        ).stdout
        for script in sorted(REPOSITORY.glob("recipes/*/run.sh"))
    }


def page():
    contexts = list(commands())
    index = [f"| {_link(name)} | {text} |" for name, text in COMMANDS.items()]
    common = [
        row for flag, row in _options(next(each for each in contexts if _name(each) == "score")) if flag in _COMMON
    ]
    parts = [_OPENING, "\n".join(["| command | does |", "| --- | --- |", *index])]
    parts += ["Every command but `recipe` takes `-j` and `-q`, and those with settings take `-C`.", _table(common)]
    first_with = dict.fromkeys(common)
    for context in contexts:
        parts += _section(context, first_with)
    return "\n\n".join(parts + _recipes()) + "\n"


def _section(context, first_with):
    """An option's row stands under the first command that has it, which `first_with` records."""
    command, name = context.command, _name(context)
    text = inspect.cleandoc(command.help).replace(str(REPOSITORY / "recipes"), "the package's folder `recipes`")
    parts = [f"{'#' * len(context.command_path.split())} {name}", *map(_paragraph, text.split("\n\n"))]
    if isinstance(command, click.Group):
        return parts
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    examples = [line.strip() for line in command.epilog.partition("Example:")[2].strip().splitlines()]
    parts.append("\n".join(["```", f"Usage:   {usage}", *(f"Example: {line}" for line in examples), "```"]))
    own, shared = [], {}
    for flag, row in _options(context):
        if (first := first_with.setdefault(row, name)) == name:
            own.append(row)
        elif first:
            shared.setdefault(first, []).append(f"`{flag}`")
    if own:
        parts.append(_table(own))
    if shared:
        parts.append("\n".join(f"- As for {_link(first)}: {', '.join(flags)}." for first, flags in shared.items()))
    return parts


def _options(context):
    """Each option's first flag, and its row of a table."""
    for option in context.command.params:
        if record := isinstance(option, click.Option) and option.get_help_record(context):
            flags, text = record
            notes = re.findall(r"  \[(.*?)\](?=  |$)", text)
            default = "; ".join(notes).removeprefix("default: ").removesuffix("x>=1").removesuffix("; ")
            if option.secondary_opts:
                flags, default = f"--[no-]{option.opts[0][2:]}", "on" if option.default else "off"
            cells = f"`{flags}`", _escaped(default), _escaped(text.partition("  [")[0])
            yield option.opts[0], "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _recipes():
    """The last paragraph, which all recipes share, stands once."""
    helps = {name: text.strip().rpartition("\n\n") for name, text in recipe_helps().items()}
    (shared,) = {last for _, _, last in helps.values()}
    parts = ["## Recipes", _escaped(shared)]
    for name, (text, _, _) in helps.items():
        parts += [f"### recipe {name}", f"```\n{text}\n```"]
    return parts


def _name(context):
    return context.command_path.removeprefix("sjfa ")


def _link(name):
    return f"[`{name}`](#{name.replace(' ', '-')})"


def _table(rows):
    return "\n".join(["| option | default | meaning |", "| --- | --- | --- |", *rows])


def _paragraph(text):
    """click keeps the layout of one that starts with a backspace."""
    return f"```{text[1:]}\n```" if text.startswith("\b") else _escaped(text)


def _escaped(text):
    return re.sub(r"([<*])", r"\\\1", text)


if __name__ == "__main__":
    PAGE.write_text(page())
