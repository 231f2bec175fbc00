"""What a file or folder holds, whoever wrote it."""

from pathlib import Path

from sjfa_tools.formats.audio.listing import is_audio_file
from sjfa_tools.formats.audio.streams import is_stream
from sjfa_tools.formats.features.lists import is_feature_list
from sjfa_tools.formats.features.sources import ENDINGS
from sjfa_tools.formats.lists.results import holds_scores
from sjfa_tools.formats.places import place_named_by
from sjfa_tools.formats.toolkits.recognition import FEATURE_FORMATS, MATRIX_FORMATS, MIXTURE_FORMATS, format_of
from sjfa_tools.formats.vectors import holds_kaldi_vectors
from sjfa_tools.store.kaldi_backends import is_kaldi_backend
from sjfa_tools.store.mixtures import mixture_files
from sjfa_tools.store.shards import Shards, is_shard_folder
from sjfa_tools.store.tensors import TensorFile

_OF_FORMATS = (
    dict.fromkeys(FEATURE_FORMATS, "features")
    | dict.fromkeys(MIXTURE_FORMATS, "ubm")
    | dict.fromkeys(MATRIX_FORMATS, "matrix")
    | {"LIBSVM": "libsvm", "npz": "npz"}
    | dict.fromkeys(["audio", "SPHERE", "HTK waveform"], "audio")
)


def contents_of(path: Path) -> str:
    """One of our records' kinds; 'audio', 'mixtures', 'matrix', 'libsvm', 'npz' or 'text'; or nothing."""
    if is_stream(path):  # nothing else is read from one
        return "audio"
    if place := place_named_by(path):
        with Path(place.file).open("rb") as file:
            file.seek(place.offset)
            return "audio" if file.read(4) == b"RIFF" else "features"
    if is_shard_folder(path):
        return Shards(path).record.kind
    if is_kaldi_backend(path):
        return "backend"
    if path.is_dir():
        has_features = any(file.name.lower().endswith((*ENDINGS, "feats.scp")) for file in path.iterdir())
        return "features" if has_features or not mixture_files(path) else "mixtures"
    if (form := format_of(path)) == "sjfa":
        return TensorFile(path).record.kind
    if form in ("text", "Kaldi archive") and holds_kaldi_vectors(path):
        return "vectors"
    if form == "text":
        return "features" if is_feature_list(path) else "scores" if holds_scores(path) else "text"
    return _OF_FORMATS.get(form) or ("audio" if is_audio_file(path) else "")
