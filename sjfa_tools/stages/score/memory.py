"""What saved models remember, so that a later list is weighed as if it had followed in the same run."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.formats.lists.history import HistoryEntry
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import stacked
from sjfa_tools.scoring.scorers import Rows
from sjfa_tools.scoring.weighing import LEAST_LLR, WINDOW, Candidates, Past
from sjfa_tools.scoring.wmap import Wmap
from sjfa_tools.store.speakers import Speakers

type Recent = dict[int, Statistics]  # the evidence of a model's recent candidates, by their places in its history


class Memory:
    """It starts as the stored `models` left it. Weights are revised only with a `wmap`, so only that keeps tests."""

    def __init__(self, models: Speakers, wmap: Wmap | None) -> None:
        self._models, self._wmap, everyone = models, wmap, np.arange(len(models))
        self.histories: list[list[HistoryEntry]] = [
            [list(entry) for entry in tests] for tests in models.histories or [[] for _ in everyone]
        ]
        self._tallies = models.take("tallies", everyone) if models.has("tallies") else Past.blank(len(models)).tallies
        self._later_tallies = self._tallies
        self._groups = models.take("groups", everyone) if models.has("groups") else np.zeros(len(models), int)
        self._places = models.take("recent_places", everyone) if wmap and models.has("recent_places") else None
        self._renewed: dict[int, Recent] = {}

    def recent(self, model: int) -> Recent:
        if model in self._renewed or self._places is None:
            return self._renewed.get(model, {})
        n, f = (self._models.take(f"recent_{name}", np.array([model]))[0] for name in Statistics._fields)
        places = self._places[model].tolist()
        return {place: Statistics(n[[slot]], f[[slot]]) for slot, place in enumerate(places) if place >= 0}

    def places(self, models: np.ndarray, tests: Sequence[str]) -> list[tuple[int, int]]:
        """The recent candidates of the models of some trials, as the model and the place in its history.

        One that is tried again, which only a test without weight may be, starts afresh.
        """
        if self._places is None:
            return []
        again, own = set(zip(models.tolist(), tests, strict=True)), np.unique(models).tolist()
        places = ((model, place) for model in own for place in self._places[model].tolist() if place >= 0)
        return [(model, place) for model, place in places if (model, self.histories[model][place][0]) not in again]

    def past(self, places: Sequence[tuple[int, int]], tests: dict[str, int], group: int) -> Past:
        """For a list with these numbers for its `tests`. The items of the recent candidates follow those.

        A `group` other than 0 is a gender, whose trials are a list of their own.
        """
        belongs = np.isin(self._groups, [0, group]) | (group == 0)
        belongs[[model for model, _ in places]] = True
        tallies = self._tallies * belongs[:, None]
        if not (wmap := self._wmap):
            return Past(tallies)
        names = [self.histories[model][place][0] for model, place in places]
        numbers, recent = dict(zip(names, count(len(tests)))) | tests, dict(zip(places, count(len(tests))))
        met = [
            (model, recent.get((model, place), -1), numbers[name], score, weight)
            for model, history in enumerate(self._models.histories)
            for place, (name, weight, _, score) in enumerate(history)
            if belongs[model] and name in numbers and score is not None
        ]
        scored = Candidates.of(met)
        found = scored._replace(llrs=wmap.llrs(scored.llrs))
        order = np.argsort(found.items)
        return Past(tallies, found.rows(order[found.items[order] >= 0]), found.rows(found.llrs >= LEAST_LLR))

    def evidence(self, places: Sequence[tuple[int, int]], enrolments: np.ndarray) -> Rows:
        """Return the evidence of recent candidates, followed by that of some models' enrolments."""

        def one(row: int) -> Statistics:
            if row < len(places):
                return self.recent(places[row][0])[places[row][1]]
            return self._enrolments(enrolments[[row - len(places)]])

        return Rows(len(places) + len(enrolments), lambda rows: stacked(map(one, rows.tolist()), len(rows)))

    def renew(self, recent: dict[int, Recent], tallies: np.ndarray | float, group: int) -> None:
        """After a trial list, store its models' recent candidates and the tallies of its trials."""
        self._renewed |= recent
        self._groups[list(recent)] = group
        self._later_tallies = self._later_tallies + tallies

    def arrays(self, rows: np.ndarray) -> Arrays:
        n, f = self._enrolments(rows)
        arrays = {
            "tallies": self._later_tallies[rows],
            "groups": self._groups[rows],
            "enrolment_n": n,
            "enrolment_f": f,
        }
        if not self._wmap:
            return arrays
        places = np.full((len(rows), WINDOW - 1), -1)
        recent = Statistics(*(np.zeros((*places.shape, *part.shape[1:]), np.float32) for part in (n, f)))
        for row, model in enumerate(rows.tolist()):
            for slot, (place, evidence) in enumerate(self.recent(model).items()):
                places[row, slot], recent.n[row, slot], recent.f[row, slot] = place, evidence.n[0], evidence.f[0]
        return arrays | {"recent_places": places, "recent_n": recent.n, "recent_f": recent.f}

    def _enrolments(self, rows: np.ndarray) -> Statistics:
        """Models that an earlier release saved have only their whole sums."""
        if not self._models.has("enrolment_n"):
            return self._models.sums(rows)
        return Statistics(self._models.take("enrolment_n", rows), self._models.take("enrolment_f", rows))
