"""What NIST's speaker recognition evaluations have in common: their settings, and the search for their lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.corpora.listing import ReleaseSettings
from sjfa_tools.corpora.release import Release, gender_of
from sjfa_tools.errors import FileError
from sjfa_tools.formats.lists.nist import EVERY_MODEL, Side, read_model_errors, read_segment_errors, read_training_list
from sjfa_tools.formats.lists.nist_keys import Key
from sjfa_tools.progress import log
from sjfa_tools.settings import setting

FOLDERS = {"m": "male", "f": "female"}
PURPOSES = ("evaluation", "training")
PURPOSE_HELP = (
    "'evaluation' writes the models and trials. 'training' lists every whole conversation side with its speaker."
)


@dataclass(frozen=True, kw_only=True)
class SreSettings(ReleaseSettings):
    purpose: str = setting("evaluation", PURPOSE_HELP, choices=PURPOSES)
    train: str = setting(
        "1conv4w", "Training condition of the trials.", choices=("10sec4w", "1conv4w", "3conv4w", "8conv4w", "3conv2w")
    )
    test: str = setting(
        "1conv4w", "Test condition of the trials.", choices=("10sec4w", "1conv4w", "1conv2w", "1convmic")
    )
    language: str = setting("all", "Keep all trials, or those in English on both sides.", choices=("all", "english"))
    require_key: bool = setting(
        False, "Treat an absent key as missing data. Without this, the trials are written without labels."
    )
    whole_index: bool = setting(
        True, "Keep in the list 'index' the trials that no key labels, along with their audio and models."
    )
    part: str = setting(
        "all",
        "With --purpose training, list NIST's training sides, its test sides, or both.",
        choices=("all", "train", "test"),
    )


class KeyFile(NamedTuple):
    pattern: str
    option: str
    read: Callable[[Path, Key], None]
    parts: tuple[str, ...]  # whose speakers it gives: train, test


@dataclass(frozen=True)
class Evaluation:
    year: str  # two digits
    keys: tuple[KeyFile, ...]
    whole_conditions: tuple[str, ...]  # of training on whole sides; the core first
    has_error_lists: bool = True
    key_has_types: bool = True  # without them, only the indexes tell whole sides from excerpts


class Model(NamedTuple):
    name: str  # as its list spells it
    gender: str
    sides: list[Side]


class Withdrawn(NamedTuple):
    models: set[str]
    pairs: set[tuple[str, str]]  # model, file

    def holds(self, model: str, side: Side) -> bool:
        return model in self.models or (model, side.file) in self.pairs or (EVERY_MODEL, side.file) in self.pairs


def speaker_name(pins: Sequence[str]) -> str:
    """Every year's speakers have the PINs of the Mixer corpus. Unknown and summed speech has no name."""
    return f"mixer-{pins[0]}" if len(pins) == 1 else ""


def has_two_channels(condition: str) -> bool:
    return condition.endswith(("4w", "mic"))


@dataclass(frozen=True)
class SreLists:
    release: Release
    evaluation: Evaluation
    named: Mapping[str, Sequence[Path]]  # by option: the files to read in place of those in the release

    def key(self, part: str = "all") -> tuple[Key, list[str]]:
        """What the keys of a part say, and the names of those that are missing."""
        key, missing = Key(), []
        for pattern, option, read, parts in self.evaluation.keys:
            if part in ("all", *parts):
                if path := self._one(pattern, option):
                    read(path, key)
                else:
                    missing.append(f"the key {pattern} ({option})")
        return key, missing

    def withdrawn(self) -> Withdrawn:
        if not self.evaluation.has_error_lists:
            return Withdrawn(set(), set())
        models, segments = self._error_list("model", "--model-errors"), self._error_list("testseg", "--segment-errors")
        return Withdrawn(
            read_model_errors(models) if models else set(), read_segment_errors(segments) if segments else set()
        )

    def models(self, condition: str, gender: str) -> dict[str, Model]:
        """By their ids in lower case; none if there is no list."""
        for path in (named := self.named.get("--train-list", ())):
            if not gender_of(path):
                raise FileError(path, "its gender is not known; put it in a folder 'male' or 'female'")
        candidates = [path for path in named or self._search(f"{condition}*.trn") if gender_of(path) == gender]
        return {
            name.lower(): Model(name, gender, sides)
            for path in self._chosen(candidates, "--train-list")
            for name, sides in read_training_list(path, has_two_channels(condition)).items()
        }

    def indexes(self, train: str, test: str) -> list[Path]:
        """One index for both genders, or one for each."""
        if named := self.named.get("--index"):
            return self._chosen(named, "--index")
        found = self._search(f"{train}-{test}*.ndx")
        both, *each = [[path for path in found if gender_of(path) == gender] for gender in ("", *FOLDERS)]
        return [path for group in ([both] if both else each) for path in self._chosen(group, "--index")]

    def _search(self, pattern: str) -> list[Path]:
        return self.release.lists(pattern, self.evaluation.year)

    def _chosen(self, candidates: Sequence[Path], option: str) -> list[Path]:
        """All, if the option named them, or else the newest."""
        groups = [[path] for path in candidates] if self.named.get(option) else [list(candidates)]
        return [path for group in groups if (path := self.release.newest(group, option))]

    def _one(self, pattern: str, option: str) -> Path | None:
        return self.release.newest(self.named.get(option) or self._search(pattern), option)

    def _error_list(self, kind: str, option: str) -> Path | None:
        path = self._one(f"(sre{self.evaluation.year}-)?{kind}-errors?*.txt", option)
        if not path:
            log.warning(
                "no %s-errors*.txt was found, so the entries that NIST withdrew in that list are kept; see %s",
                kind,
                option,
            )
        return path
