"""A model's file: from the folder that SJFA_MODELS names, from the hub's cache, or else from the hub."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.progress import log

_LONGEST_WAIT = 3600  # seconds; the client fails on the huge values by which people mean 'for ever'


class HubFile(NamedTuple):
    repository: str
    revision: str
    name: str
    sha256: str


def read_model(file: HubFile, max_bytes: int) -> tuple[Path, bytes]:
    """A file in SJFA_MODELS is the user's choice. One from the hub must have the checksum."""
    if (folder := os.environ.get("SJFA_MODELS")) and (own := Path(folder).expanduser() / file.name).exists():
        return own, read_within(own, max_bytes)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants  # the rest of it takes a fifth of a second to import

    constants.HF_HUB_DISABLE_TELEMETRY = True  # in case that the caller imported it first
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    path = Path(
        constants.HF_HUB_CACHE, f"models--{file.repository.replace('/', '--')}", "snapshots", file.revision, file.name
    )
    path = path if path.exists() else _downloaded(file)
    if hashlib.sha256(data := read_within(path, max_bytes)).hexdigest() != file.sha256:
        for part in path.resolve(), path:
            part.unlink(missing_ok=True)
        raise SjfaError(f"the download had the wrong checksum, and was removed; try again, or {_by_hand(file)}")
    return path, data


def read_within(path: Path, max_bytes: int) -> bytes:
    if not path.is_file():
        path.stat()
        raise FileError(path, "is not a file; give an ONNX network")
    if (size := path.stat().st_size) > max_bytes:
        raise FileError(path, f"has {size:,} bytes, and the limit for a network is {max_bytes:,}; use a smaller one")
    return path.read_bytes()


def _downloaded(file: HubFile) -> Path:
    from huggingface_hub import hf_hub_download

    log.info("downloading %s from %s, once", file.name, file.repository)
    try:
        return Path(hf_hub_download(file.repository, file.name, revision=file.revision, token=False))
    except Exception as error:  # the client raises its own errors, those of its HTTP library, and OSError
        cause = (str(error.__cause__ or error).splitlines() or [type(error).__name__])[0][:200]
        raise SjfaError(f"the network cannot be downloaded ({cause}); {_by_hand(file)}") from None


def _by_hand(file: HubFile) -> str:
    source = f"the hub's repository {file.repository}, revision {file.revision}"
    return f"put this file in a folder, and set SJFA_MODELS to that folder:\n  {file.name}\n  from {source}"
