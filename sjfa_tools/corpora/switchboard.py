"""Switchboard-2 phase I (LDC98S75) or II (LDC99S79): two-channel telephone calls, for training."""

from pathlib import Path

from sjfa_tools.corpora.listing import Listing, ReleaseSettings, training_listing
from sjfa_tools.corpora.release import Release
from sjfa_tools.formats.lists.call_tables import is_phase_2, phase_1_callers, phase_2_callers, read_callstat


def list_switchboard(release: Release, settings: ReleaseSettings, table: Path | None = None) -> Listing:
    callstat = read_callstat(_find(release, "callstat", table, "--table"))
    if is_phase_2(callstat):
        callers = phase_2_callers(callstat, _find(release, "callinfo", None, "SOURCE"))
    else:
        callers = phase_1_callers(callstat)
    return training_listing(release, [(side, pin and f"swb-{pin}", gender) for side, pin, gender in callers], settings)


def _find(release: Release, name: str, named: Path | None, option: str) -> Path:
    if path := release.newest([named] if named else release.lists(f"(swb_)?{name}*.tbl"), option):
        return path
    release.missing.append(f"{name}.tbl, from the release's documents ({option})")
    raise release.lacking("the speakers are not known; add the folder that holds their table")
