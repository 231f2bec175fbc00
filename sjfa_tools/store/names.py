"""The words that stand in for a system's or a network's file."""

from pathlib import Path

from sjfa_tools.formats.reading import is_tensor_file
from sjfa_tools.store.tensors import holds_kind

PRETRAINED, CAMPPLUS = "pretrained", "campplus"


def is_word(path: Path, *words: str) -> bool:
    """A file of ours that bears the name comes first. A folder does not."""
    return str(path) in words and not is_tensor_file(path)


def is_system(path: Path) -> bool:
    return is_word(path, PRETRAINED) or holds_kind(path, "system")
