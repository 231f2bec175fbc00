"""Fisher English parts 1 and 2: calls (LDC2004S13, LDC2005S13) and their tables (LDC2004T19, LDC2005T19)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sjfa_tools.corpora.listing import Listing, ReleaseSettings, training_listing
from sjfa_tools.corpora.release import Release
from sjfa_tools.errors import some
from sjfa_tools.formats.lists.call_tables import read_fisher_calls
from sjfa_tools.progress import log

_BAD_AUDIO = {"fe_03_00446", "fe_03_01243", "fe_03_06716"}  # Kaldi's recipes leave them out


def list_fisher(release: Release, settings: ReleaseSettings, tables: Sequence[Path] = ()) -> Listing:
    parts = [[table] for table in tables] or [release.lists(f"fe_03_p{part}_calldata*.tbl") for part in (1, 2)]
    paths = [path for part in parts if (path := release.newest(part, "--table"))]
    if not paths:
        release.missing.append("fe_03_p1_calldata.tbl or fe_03_p2_calldata.tbl (--table)")
        raise release.lacking("the speakers are not known; add the transcripts, LDC2004T19 or LDC2005T19")
    callers = [caller for path in paths for caller in read_fisher_calls(path)]
    listed = {caller.side.file for caller in callers}
    if unlisted := sorted(name for name in release.audio.keys() - listed if name.startswith("fe_03_")):
        log.warning("%s calls are in no table, and are left out: %s", f"{len(unlisted):,}", some(unlisted))
    release.leave_out(len(listed & _BAD_AUDIO), "calls that are known to have bad audio")

    # People shared PINs, so a man and a woman with the same one are two speakers.
    labels = [(side, pin and f"fisher-{pin}{sex}", sex) for side, pin, sex in callers if side.file not in _BAD_AUDIO]
    return replace(training_listing(release, labels, settings), needed=set())  # the tables list calls without a file
