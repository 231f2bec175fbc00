"""A user's own recordings to a corpus for the recipe."""

from dataclasses import replace
from pathlib import Path

from sjfa_tools.corpora.audit import Audit, audit
from sjfa_tools.corpora.folder import FolderSettings, list_collection
from sjfa_tools.corpora.sizes import SIZES_NAME, model_sizes, sizes_text
from sjfa_tools.corpora.split import split
from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.progress import log, up_to_date
from sjfa_tools.store.data_folder import write_lists

_LEFT_OUT_NAME = "left-out.txt"
_LEFT_OUT_TITLE = "# Recordings that sjfa prepare folder could not use\n"
_FAILURES_SHOWN = 5
_FEW_SPEAKERS, _FEW_TARGETS = 20, 100


def prepare_corpus(source: Path, corpus: Path, settings: FolderSettings) -> list[str]:
    """Write background/, dev/, eval/ and sizes.toml. Returns the counts, as lines for people."""
    source.stat()
    if corpus.exists() and (not corpus.is_dir() or corpus.samefile(source)):
        raise FileError(corpus, "must be a folder of its own; inputs come first, the output last")
    collection = list_collection(source, settings)
    checked, left_out = audit(collection.entries, settings.least_seconds), corpus / _LEFT_OUT_NAME
    if checked.failed and not settings.skip_failed:
        _list_left_out(left_out, checked)
        summary = f"{len(checked.failed):,} of {len(collection.entries):,} recordings failed, listed in {left_out}"
        raise SjfaError("\n".join([*checked.failed[:_FAILURES_SHOWN], f"{summary}; repair them, or use --skip-failed"]))
    for lines, what in (checked.failed, "failed"), (checked.short, "are too short"), (checked.copies, "are copies"):
        if lines:
            log.warning("left out %s recordings that %s, such as %s", f"{len(lines):,}", what, lines[0])

    with located(source):
        folders = split(replace(collection, entries=checked.usable), settings)
    seconds = {entry.name: entry.seconds for entry in checked.usable}
    hours = {name: sum(seconds[each] for each in folder.speakers) / 3600 for name, folder in folders.items()}
    background = folders["background"].speakers
    sizes = model_sizes(hours["background"], len(set(background.values())), len(background))
    lists = {f"{name}/{file}": text for name, folder in folders.items() for file, text in folder.lists().items()}
    if not write_lists(corpus, lists | {SIZES_NAME: sizes_text(sizes)}, settings.table()):
        up_to_date(corpus)
    _list_left_out(left_out, checked)

    dev = folders["dev"]
    people, targets = len(set(dev.speakers.values())), sum(bool(same) for _, _, same in dev.trials["trials"])
    if people < _FEW_SPEAKERS or targets < _FEW_TARGETS:
        log.warning(
            f"dev has {people} speakers and {targets:,} target trials; error rates and calibration are rough "
            f"below {_FEW_SPEAKERS} speakers or {_FEW_TARGETS} targets"
        )
    lines = list(collection.notes)
    for name, folder in folders.items():
        length = f"{hours[name]:,.1f} hours" if hours[name] >= 1 else f"{60 * hours[name]:.1f} minutes"
        lines += [f"{corpus / name}: {length}", *(f"  {line}" for line in folder.counts())]
    jfa = sizes["train-jfa"]
    lines.append(
        f"{corpus / SIZES_NAME}: {sizes['train-ubm']['gaussians']} Gaussians, speaker rank {jfa['speaker-rank']}, "
        f"session rank {jfa['session-rank']}"
    )
    if count := len(collection.entries) - len(checked.usable):
        lines.append(f"{left_out}: {count:,} recordings that are not used, with the causes")
    return lines


def _list_left_out(path: Path, checked: Audit) -> None:
    def is_ours(file: Path) -> bool:
        return head(file).startswith(_LEFT_OUT_TITLE.encode())

    if lines := [*checked.failed, *checked.short, *checked.copies]:
        prepare_output(path, "a list from prepare", is_ours)
        write_text(path, _LEFT_OUT_TITLE + "\n".join(lines) + "\n")
    elif path.is_file() and is_ours(path):
        path.unlink()
