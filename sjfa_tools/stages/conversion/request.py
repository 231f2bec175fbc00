"""What is to be converted, and the rules for replacing what is already there."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.toolkits.npz import write_npz
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.writing import copy_access, prepare_output, privately, temporary_folder
from sjfa_tools.scoring.supervectors import KernelSettings
from sjfa_tools.settings import setting
from sjfa_tools.store.record import PRIVATE_KINDS

FORMATS = (
    *("npz", "sjfa", "htk", "spro", "kaldi", "kaldi-text"),
    *("alize", "alize-xml", "alize-db", "alize-dt", "libsvm", "nist", "wav"),
)


@dataclass(frozen=True, kw_only=True)
class ConvertSettings(KernelSettings):
    to: str = setting("npz", "Format of OUT.", choices=FORMATS)
    mask: str = setting("all", "Feature columns to keep, counting from 0, such as 0-18,20-50.")
    label: str = setting("speech", "The label of the frames to keep, with --labels.")
    speaker_weight: float = setting(1.0, "With --eigenvoices, scale the speaker offset Vy by this factor.", high=1)
    gender: str = setting(
        "auto",
        "For NIST or ALIZE results, the gender of every model. 'auto' reads it from --data, or else from IN.",
        choices=("auto", "m", "f"),
    )
    conditions: str = setting(
        "1conv4w-1conv4w", "For NIST results, the training and test conditions, joined by a hyphen."
    )
    adaptation: str = setting(
        "n", "For NIST results, the adaptation mode: 'n' for none, or 'u' for unsupervised.", choices=("n", "u")
    )
    threshold: float = setting(
        0.0, "For NIST or ALIZE results, the lowest score whose decision is 'accept'.", low=-math.inf
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w+-\w+", self.conditions):
            raise SjfaError(f"conditions must be two names, such as 1conv4w-1conv4w, not {self.conditions!r}")


@dataclass(frozen=True)
class Request:
    source: Path
    target: Path
    settings: ConvertSettings
    folder: Path | None = None
    ending: str | None = None
    labels: Path | None = None
    ubm: Path | None = None
    eigenvoices: Path | None = None
    eigenchannels: Path | None = None
    diagonal: Path | None = None
    data: Path | None = None
    threshold_from: Path | None = None

    @property
    def to(self) -> str:
        return self.settings.to

    @property
    def inputs(self) -> list[Path]:
        others = self.labels, self.ubm, self.eigenvoices, self.eigenchannels, self.diagonal, self.threshold_from
        return [self.source, *filter(None, others)]

    def privacy(self, contents: str) -> AbstractContextManager[None]:
        """Voiceprints are written privately. One mixture or matrix may be such, so it stays as private as it was."""
        if contents in ("ubm", "matrix"):
            return privately(not self.source.stat().st_mode & 0o077)
        return privately(contents in (*PRIVATE_KINDS, "mixtures", "libsvm"))

    def prepare(self, form: str, inputs: Iterable[Path] = ()) -> None:
        """An output file replaces only one of its own format."""
        known = [*self.inputs, *inputs]
        prepare_output(self.target, f"of the same format ({form})", lambda path: format_of(path) == form, known)

    def write_npz(self, arrays: Arrays) -> None:
        self.prepare("npz")
        write_npz(self.target, arrays)

    @contextmanager
    def filling(self, files: Sequence[str], forms: Sequence[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
        """Give a folder to write the files in, which then becomes the output.

        An existing folder may hold only files of these names and formats, and no inputs.
        """
        target = self.target.resolve()
        if target.exists():
            if not target.is_dir():
                raise FileError(self.target, "is a file, and this needs a folder; choose another name")
            if any(target in (path.resolve(), path.resolve().parent) for path in {*self.inputs, *inputs}):
                raise FileError(self.target, "is or holds an input; choose another folder")
            if target == Path.cwd():
                raise FileError(self.target, "is the working folder, which cannot be replaced; name a new folder in it")
            wanted, present = set(files), sorted(target.iterdir())
            if others := [path.name for path in present if path.name not in wanted or format_of(path) not in forms]:
                raise FileError(self.target, f"holds {some(others)}, which this would not write; choose another folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folder(target.parent) as temporary:
            (filled := temporary / "new").mkdir()
            yield filled
            if target.exists():
                for new in *filled.iterdir(), filled:
                    copy_access(target / new.relative_to(filled), new)
                target.rename(temporary / "old")
            filled.rename(target)


type Writers = dict[str, Callable[[Request], None]]
