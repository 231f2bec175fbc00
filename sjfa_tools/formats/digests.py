"""Fingerprints of values and of files."""

import json
from pathlib import Path
from typing import Any

import xxhash


def digest(*parts: Any) -> str:
    """A fingerprint of values that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(path.read_bytes())
