"""ALIZE's feature masks, such as 0-18,20-50."""

import re

from sjfa_tools.errors import SjfaError

_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def mask_columns(mask: str, columns: int) -> list[int]:
    """The columns that a mask keeps, in its order. They count from 0, and a range includes its end."""
    if mask == "all":
        return list(range(columns))
    kept: list[int] = []
    for part in mask.split(","):
        if not (match := _RANGE.fullmatch(part)) or int(match[1]) > (last := int(match[2] or match[1])):
            raise SjfaError(f"mask must be columns and rising ranges, such as 0-18,20-50, not {mask!r}")
        if last >= columns:
            raise SjfaError(f"mask names column {last}, but these settings give columns 0 to {columns - 1}")
        kept += range(int(match[1]), last + 1)
    if len(set(kept)) < len(kept):
        raise SjfaError(f"mask names column {next(each for each in kept if kept.count(each) > 1)} twice")
    return kept


def plain_mask(mask: str, columns: int) -> str:
    """One spelling for all the masks that keep the same columns."""
    kept = mask_columns(mask, columns)
    if kept == list(range(columns)):
        return "all"
    runs: list[list[int]] = []
    for column in kept:
        if runs and runs[-1][1] == column - 1:
            runs[-1][1] = column
        else:
            runs.append([column, column])
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in runs)
