"""The format of a file, told from its first bytes, since other toolkits' users choose their own endings."""

from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path

from sjfa_tools.formats.audio_marks import has_audio_mark
from sjfa_tools.formats.reading import head, is_tensor_file
from sjfa_tools.formats.toolkits.alize_gmm import is_raw_gmm, is_xml_gmm
from sjfa_tools.formats.toolkits.alize_matrix import binary_shapes, is_text_matrix, is_whole_binary_matrix
from sjfa_tools.formats.toolkits.htk import is_htk, is_htk_waveform
from sjfa_tools.formats.toolkits.kaldi import is_archive
from sjfa_tools.formats.toolkits.kaldi_gmm import is_kaldi_gmm
from sjfa_tools.formats.toolkits.kaldi_plda import is_kaldi_plda
from sjfa_tools.formats.toolkits.libsvm_text import is_libsvm
from sjfa_tools.formats.toolkits.mmf import is_mmf
from sjfa_tools.formats.toolkits.spro import is_spro

FEATURE_FORMATS = "HTK features", "SPro features", "Kaldi archive"
MIXTURE_FORMATS = "HTK MMF", "ALIZE RAW mixture", "ALIZE XML mixture", "Kaldi mixture"
MATRIX_FORMATS = "ALIZE DB matrix", "ALIZE DT matrix"

# Formats with a mark of their own come first; of the others, the more demanding.
_TESTS: dict[str, Callable[[bytes], object]] = {
    "npz": lambda start: start.startswith(b"PK\3\4"),
    "SPHERE": lambda start: start.startswith(b"NIST_1A"),
    "audio": has_audio_mark,
    "Kaldi mixture": is_kaldi_gmm,
    "Kaldi PLDA": is_kaldi_plda,
    "ALIZE XML mixture": is_xml_gmm,
    "HTK MMF": is_mmf,
    "Kaldi archive": is_archive,
    "SPro features": is_spro,
    "HTK waveform": is_htk_waveform,
    "HTK features": is_htk,
    "ALIZE RAW mixture": is_raw_gmm,
    "ALIZE DB matrix": binary_shapes,
    "ALIZE DT matrix": is_text_matrix,
    "LIBSVM": is_libsvm,
    "text": lambda start: start and b"\0" not in start,
}


def format_of(path: Path) -> str:
    """A format's name, even if the file is cut short; 'sjfa' for our own, and nothing for any other or a folder."""
    if path.is_dir():
        return ""
    start = head(path, 1024)
    if b'{"sjfa":' in start and is_tensor_file(path):
        return "sjfa"
    if is_whole_binary_matrix(start, path.stat().st_size):
        return "ALIZE DB matrix"
    start = start.removeprefix(BOM_UTF8)
    return next((name for name, test in _TESTS.items() if test(start)), "")
