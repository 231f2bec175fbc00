"""Features for peers, whose environments do not have sjfa-tools."""

import struct
from pathlib import Path

import numpy as np


def read_all(folder: str, step: int = 1) -> list[np.ndarray]:
    recordings = []
    for path in sorted(Path(folder).glob("*.htk"))[::step]:
        data = path.read_bytes()
        frames, _, row_bytes = struct.unpack_from(">iih", data)
        recordings.append(np.frombuffer(data, ">f4", frames * row_bytes // 4, 12).astype("f4").reshape(frames, -1))
    return recordings
