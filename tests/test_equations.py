"""The index of equations in docs/methods.md is complete, and names code that exists."""

import pkgutil
import re

import pytest
from conftest import REPOSITORY

EQUATIONS = {"Structural JFA": [1, 2, *range(4, 17)], "Progressive adaptation": [*range(1, 7)]}


@pytest.mark.parametrize("paper", EQUATIONS)
def test_each_equation_leads_to_code(paper):
    section = (REPOSITORY / "docs/methods.md").read_text().partition(f"\n### {paper}\n")[2].partition("\n#")[0]
    rows = re.findall(r"^\| ([\d, ]+) \| .+ \| (.+) \|$", section, re.M)
    assert [int(number) for numbers, _ in rows for number in numbers.split(",")] == EQUATIONS[paper]
    for _, code in rows:
        found = [pkgutil.resolve_name(f"sjfa_tools.{name}") for name in re.findall(r"`(.+?)`", code)]
        assert found
        assert all(map(callable, found))
