"""An HTK configuration as settings of an extract command, so that it writes what HCopy would."""

import os
import re
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.text.table import read_text
from sjfa_tools.progress import log

# HTK's name: our name, HTK's default, and the factor from its unit to ours.
_SETTINGS: dict[str, tuple[str, Any, float]] = {
    "WINDOWSIZE": ("window_ms", 256000.0, 1e-4),
    "TARGETRATE": ("shift_ms", 0.0, 1e-4),
    "ZMEANSOURCE": ("remove_dc", False, 1),
    "PREEMCOEF": ("preemphasis", 0.97, 1),
    "USEHAMMING": ("hamming", True, 1),
    "USEPOWER": ("power", False, 1),
    "NUMCHANS": ("filters", 20, 1),
    "LOFREQ": ("low_freq", -1.0, 1),
    "HIFREQ": ("high_freq", -1.0, 1),
    "NUMCEPS": ("cepstra", 12, 1),
    "CEPLIFTER": ("lifter", 22, 1),
    "CEPSCALE": ("cepstral_scale", 1.0, 1),
    "RAWENERGY": ("raw_energy", True, 1),
    "ENORMALISE": ("normalise_energy", True, 1),
    "ESCALE": ("energy_scale", 0.1, 1),
    "SILFLOOR": ("silence_floor", 50.0, 1),
    "DELTAWINDOW": ("delta_window", 2, 1),
    "ACCWINDOW": ("acceleration_window", 2, 1),
    "SAVECOMPRESSED": ("compress", False, 1),
    "SAVEWITHCRC": ("checksum", True, 1),
}
_PLP_SETTINGS: dict[str, tuple[str, Any, float]] = {
    "LPCORDER": ("lpc_order", 12, 1),
    "COMPRESSFACT": ("compression", 0.33, 1),
}
# The base of a TARGETKIND: the kind of the command that makes it, and the settings that it implies.
_BASES: dict[str, tuple[str, dict[str, Any]]] = {
    "PLP": ("PLP", {}),
    "MFCC": ("MFCC", {"convention": "htk", "fft_size": 0, "fbank": False}),
    "FBANK": ("MFCC", {"convention": "htk", "fft_size": 0, "fbank": True}),
}
# These would change the output, and are implemented only at the value given. None: not at all.
_FIXED: dict[str, Any] = {
    **dict.fromkeys(["SIMPLEDIFFS", "V1COMPAT", "DOUBLEFFT", "NATURALWRITEORDER", "USESILDET", "HIGHDIFF"], False),
    **dict.fromkeys(["MATTRANFN", "VQTABLE", "CMEANDIR", "CMEANMASK", "VARSCALEDIR", "VARSCALEMASK", "VARSCALEFN"]),
    **dict.fromkeys(["SIDEXFORMMASK", "SIDEGMMMASK", "APPENDXFORMMASK", "FORCEPKIND", "HWAVEFILTER", "HPARMOFILTER"]),
    **dict.fromkeys(f"AUGFEA{number}MASK" for number in range(1, 6)),
    **{"ADDDITHER": 0.0, "WARPFREQ": 1.0, "TARGETFORMAT": "HTK", "SOURCEKIND": "WAVEFORM"},
}
# These cannot change it: they tune something that is refused above, or belong to other work.
_IRRELEVANT = {
    *("SELFCALSILDET", "SPEECHTHRESH", "SILDISCARD", "SILENERGY", "SPCSEQCOUNT", "SPCGLCHCOUNT", "SILGLCHCOUNT"),
    *("SILSEQCOUNT", "SILMARGIN", "MEASURESIL", "OUTSILWARN", "AUDIOSIG", "WARPLCUTOFF", "WARPUCUTOFF", "FOURTHWINDOW"),
    *("NATURALREADORDER", "NSAMPLES", "TRACE", "ABORTONERR", "NONUMESCAPES", "MAXTRYOPEN", "EXTENDFILENAMES"),
    *("SOURCELABEL", "TARGETLABEL", "FORCECXTEXP", "ALLOWXWRDEXP", "ALLOWCXTEXP", "SAVEBINARY", "SAVEASVQ"),
}
_SOURCE = "SOURCERATE", "SOURCEFORMAT", "BYTEORDER", "HEADERSIZE", "STEREOMODE"
_EFFECTIVE = {*_SETTINGS, *_PLP_SETTINGS, *_FIXED, *_SOURCE, "TARGETKIND", "THIRDWINDOW"}
_MISSPELT = 0.85  # a name this like an effective one is taken for a slip
_MODULES = ("", "HCOPY", "HSHELL", "HSIGP", "HWAVE", "HPARM")
_LINE = re.compile(r"(?:(\w+)\s*:\s*)?(\w+)\s*=\s*(\"[^\"]*\"|'[^']*'|[^\s#]+)\s*(?:#.*)?")
_INCLUDE = re.compile(r"#include\s+\"(.+?)\".*")
_DEEPEST_INCLUDE = 15

type Entries = dict[str, tuple[str, str]]  # name: value, and where it stands


def read_htk_config(path: Path, base_kind: str) -> dict[str, Any]:
    """Our settings for the command that makes this kind, with HTK's defaults for what the file leaves out."""
    general: Entries = {}
    specific: Entries = {}
    _read_entries(path, general, specific)
    entries = general | specific
    for name in "TARGETKIND", "TARGETRATE":
        if name not in entries:
            raise FileError(path, f"sets no {name}, which HCopy needs; a file of our own settings must end in .toml")
    for name, allowed in _FIXED.items():
        if name in entries and (allowed is None or _value(entries, name, allowed) != allowed):
            value, place = entries[name]
            raise FileError(place, f"{name} = {value} would change the output and is not implemented; remove it")

    settings: dict[str, Any] = {"vad": "none"} | _kind_settings(*entries["TARGETKIND"], base_kind)
    for name, (ours, default, factor) in (_SETTINGS | (_PLP_SETTINGS if base_kind == "PLP" else {})).items():
        value = _value(entries, name, default)
        settings[ours] = round(value * factor, 9) if isinstance(default, float) else value
    settings["low_freq"], settings["high_freq"] = max(settings["low_freq"], 0), max(settings["high_freq"], 0)
    qualifiers = entries["TARGETKIND"][0].upper().split("_")
    settings["compress"] |= "C" in qualifiers
    settings["checksum"] |= "K" in qualifiers
    if settings["deltas"] == 3 and _value(entries, "THIRDWINDOW", 2) != settings["acceleration_window"]:
        raise FileError(path, "a THIRDWINDOW that differs from ACCWINDOW is not implemented")
    return settings | _source_settings(entries)


def _source_settings(entries: Entries) -> dict[str, Any]:
    """SOURCERATE replaces the rate of a header, and never resamples."""
    period = _value(entries, "SOURCERATE", 0.0)
    settings: dict[str, Any] = dict.fromkeys(["source_rate", "sample_rate"], round(1e7 / period) if period >= 1 else 0)
    if (form := _value(entries, "SOURCEFORMAT", "")) in ("NOHEAD", "ALIEN"):
        for needed in "SOURCERATE", *["HEADERSIZE"] * (form == "ALIEN"):
            if needed not in entries:
                raise FileError(entries["SOURCEFORMAT"][1], f"SOURCEFORMAT = {form} needs {needed}; add it")
        order = _value(entries, "BYTEORDER", "")
        settings["headerless"] = {"": sys.byteorder, "VAX": "little"}.get(order, "big")
        settings["header_bytes"] = _value(entries, "HEADERSIZE", 0) * (form == "ALIEN")
    if "STEREOMODE" in entries:
        side = _value(entries, "STEREOMODE", "")
        settings["channel"] = {"LEFT": "a", "RIGHT": "b"}.get(side, side)
    return settings


def _read_entries(path: Path, general: Entries, specific: Entries, depth: int = 0) -> None:
    """A later line beats an earlier one, and one that names a module beats one that does not."""
    if depth > _DEEPEST_INCLUDE:
        raise FileError(path, "includes itself")
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        place = f"{path}, line {number}"
        if include := _INCLUDE.fullmatch(line):
            if not os.path.isfile(path.parent / include[1]):  # noqa: PTH113 (long names)
                raise FileError(place, f"no such file: {include[1][:200]}; the path is relative to this file")
            _read_entries(path.parent / include[1], general, specific, depth + 1)
        elif line and not line.startswith("#"):
            if not (match := _LINE.fullmatch(line)):
                raise SjfaError(
                    f"{place}: expected HTK's 'NAME = value', found {line[:60]!r}; a file of our own settings must "
                    "end in .toml"
                )
            module, name = (match[1] or "").upper(), match[2].upper()
            if module not in _MODULES or name in _IRRELEVANT:
                continue
            if name in _EFFECTIVE:
                (specific if module else general)[name] = match[3].strip("\"'"), place
            elif nearest := get_close_matches(name, _EFFECTIVE, n=1, cutoff=_MISSPELT):
                raise FileError(place, f"{name} is not an HTK setting that we know (did you mean '{nearest[0]}'?)")
            else:
                log.warning("%s: %s is not a setting of the front end, and is ignored, as it is by HCopy", place, name)


def _value(entries: Entries, name: str, default: Any) -> Any:
    """The setting's value, of the default's type."""
    if name not in entries:
        return default
    text, place = entries[name]
    try:
        if isinstance(default, bool):
            return {"T": True, "TRUE": True, "F": False, "FALSE": False}[text.upper()]
        return type(default)(text.upper())
    except KeyError, ValueError:
        expected = {bool: "T or F", int: "a whole number", float: "a number"}[type(default)]
        raise FileError(place, f"{name} must be {expected}, not {text!r}") from None


def _kind_settings(kind: str, place: str, base_kind: str) -> dict[str, Any]:
    base, *qualifiers = kind.upper().split("_")
    if base not in _BASES:
        raise FileError(place, f"TARGETKIND {base} is not implemented; the kinds are {', '.join(_BASES)}")
    maker, implied = _BASES[base]
    if maker != base_kind:
        raise FileError(place, f"TARGETKIND is {base}, and this command makes {base_kind}; use extract-{maker.lower()}")
    if unknown := set(qualifiers) - set("E0DATZCK"):
        raise FileError(place, f"the qualifier _{min(unknown)} of TARGETKIND is not implemented; remove it")
    orders = "".join(letter for letter in "DAT" if letter in qualifiers)
    if not "DAT".startswith(orders):
        raise FileError(place, "in TARGETKIND, _A needs _D, and _T needs both")
    normalise = "static-mean" if "Z" in qualifiers else "none"
    columns = {"energy": "E" in qualifiers, "c0": "0" in qualifiers, "deltas": len(orders)}
    return implied | columns | {"normalise": normalise}
