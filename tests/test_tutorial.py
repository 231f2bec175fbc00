"""The tutorial's commands, run as they stand."""

import re
import shlex

from conftest import REPOSITORY, sjfa
from test_recipes import run_recipe


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / "docs/tutorial.md").read_text(), re.S | re.M)


def test_the_tutorial_goes_from_a_folder_to_the_answers_that_it_promises(empty, capsys):
    printed = []
    for line in "".join(blocks("sh")).splitlines():
        program, command, *arguments = shlex.split(line)
        assert program == "sjfa"
        if command == "recipe":
            result = run_recipe(*arguments)
            assert result.returncode == 0, result.stderr
        else:
            printed += sjfa(command, *arguments).stdout.splitlines()
    answers = [line.partition(": ")[2] for line in printed if line.startswith(("decision: ", "speaker: "))]
    assert answers == ["same", "different", "identified", "ann", "nobody", "same"]
    assert (empty / "work/report-eval.html").exists()

    exec("".join(blocks("python")), {})
    assert capsys.readouterr().out.split()[::2] == ["same", "cy"]
