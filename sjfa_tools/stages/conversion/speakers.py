"""Speakers, to and from a mixture file each and LIBSVM's vectors; speakers that are vectors; and SVMs."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.features.sources import id_of
from sjfa_tools.formats.text.table import Table, read_text
from sjfa_tools.formats.toolkits.libsvm_text import libsvm_shape, read_libsvm, write_libsvm
from sjfa_tools.formats.toolkits.npz import read_npz
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.writing import require_no_input
from sjfa_tools.parallel import blocks, scratch
from sjfa_tools.progress import log, track
from sjfa_tools.scoring.supervectors import Supervectors
from sjfa_tools.stages.conversion.matrices import BLOCK_ROWS
from sjfa_tools.stages.conversion.mixtures import MIXTURE_FILES, write_mixture
from sjfa_tools.stages.conversion.request import Request, Writers
from sjfa_tools.stages.conversion.vectors import ids_path, write_libsvm_rows, write_vectors
from sjfa_tools.store.features.folder import file_name, file_state
from sjfa_tools.store.mixtures import mixture_files, open_ubm
from sjfa_tools.store.record import Record
from sjfa_tools.store.shards import Shards, shards_are_current, write_shards
from sjfa_tools.store.speakers import Speakers
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import read_gmm

_ROUNDING = 1e-4  # covers the seven digits of HTK's and Kaldi's text


def _blocks(shards: Shards, name: str) -> Iterator[np.ndarray]:
    return (shards.take(name, np.arange(block.start, block.stop)) for block in blocks(len(shards), BLOCK_ROWS))


def _rows(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return (row for part in parts for row in part)


def _to_npz(request: Request) -> None:
    shards = Shards(request.source)
    ubm, are_svms = read_gmm(shards.model_file()), shards.record.kind == "svms"
    large = scratch(len(shards), *(Speakers(shards.path).jfa().shape if are_svms else ubm.shape))
    for place, row in zip(large, _rows(_blocks(shards, "weights" if are_svms else "offsets")), strict=True):
        place[:] = row.reshape(place.shape) if are_svms else row[: len(place)] * ubm.deviations + ubm.means
    rest = {"biases": shards.take("biases", np.arange(len(shards))), "weights": large} if are_svms else {"means": large}
    request.write_npz({"ids": np.array(shards.ids)} | rest)


def _to_mixtures(request: Request) -> None:
    speakers, (form, ending) = Shards(request.source), MIXTURE_FILES[request.to]
    model, files = speakers.model_file(), [file_name(name, ending) for name in speakers.ids]
    ubm, offsets = read_gmm(model), track(_rows(_blocks(speakers, "offsets")), "speakers", len(speakers))
    with request.filling(files, [form]) as folder:
        for name, file, offset in zip(speakers.ids, files, offsets, strict=True):
            write_mixture(folder / file, ubm.shifted(offset[: ubm.shape[0]]), request.to, name, model)


def _vectors_to(request: Request) -> None:
    """Each model's vector before centring, or the mean of its several."""
    speakers = Speakers(request.source)
    if request.to not in ("npz", "kaldi", "kaldi-text"):
        raise FileError(
            speakers.path, f"holds {speakers.estimate}s; --to can be npz, kaldi, kaldi-text, but not {request.to}"
        )
    if not speakers.has("ivectors"):
        raise FileError(
            speakers.path,
            "holds models that have learned from their trials, which are no longer the means of vectors; convert the "
            "initial models",
        )
    rows = np.arange(len(speakers))
    write_vectors(request, speakers.ids, speakers.take("ivectors", rows), counts=speakers.counts(rows))


def _speakers_to(request: Request) -> None:
    (_vectors_to if Speakers(request.source).are_vectors else _SUPERVECTORS[request.to])(request)


def _to_libsvm(request: Request) -> None:
    speakers = Speakers(request.source)
    supervectors = Supervectors(speakers.jfa(), request.settings)
    vectors = track(_rows(map(supervectors, _blocks(speakers, "offsets"))), "speakers", len(speakers))
    write_libsvm_rows(request, speakers.ids, vectors, supervectors.size)


def _model(request: Request) -> TensorFile:
    if not request.ubm:
        raise FileError(request.source, "to become speakers, these need their UBM or model; name it with --ubm")
    if len((model := open_ubm(request.ubm, "model")).arrays().get("levels", ())) > 1:
        raise FileError(model.path, "has coarse levels, which these speakers lack; give the UBM or a JFA as --ubm")
    return model


def _write_speakers(
    request: Request, model: TensorFile, ids: list[str], files: list[Path], offsets: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Write speakers that can be used together with those that `adapt` makes from this model by default."""
    from sjfa_tools.factors.jfa import AdaptSettings

    used = AdaptSettings(relevance=model.record.settings.get("relevance", AdaptSettings.relevance)).table()
    lineage = model.record.lineage | {"adaptation": {"model": model.record.checksum} | used}
    record = Record.of("speakers", used, lineage, digest(ids, list(map(file_state, files))))
    require_no_input(request.target, [request.source])
    if not shards_are_current(request.target, record, model):
        recordings = {name: [name] for name in ids}
        write_shards(request.target, record, model, recordings, lambda rows: {"offsets": offsets(rows)})


def _from_mixtures(request: Request) -> None:
    model, source = _model(request), request.source
    ubm = read_gmm(model)
    files = [path for path in mixture_files(source) if not path.samefile(model.path)] if source.is_dir() else [source]
    if len(set(ids := [id_of(path.name) for path in files])) < len(ids) or not ids:
        raise FileError(source, "needs one mixture for each speaker, with names that differ before their endings")

    def offset(path: Path) -> np.ndarray:
        gmm = read_gmm(open_ubm(path))
        pairs = (gmm.variances, ubm.variances), (gmm.weights, ubm.weights)
        if gmm.shape != ubm.shape or not all(np.allclose(*pair, _ROUNDING, 0) for pair in pairs):
            cause = f"differs from {model.path} in size, weights or variances"
            raise FileError(
                path,
                f"{cause}, and a speaker may differ only in its means; give its UBM with --ubm, or move this file away",
            )
        return ((gmm.means - ubm.means) / ubm.deviations).astype(np.float32)

    _write_speakers(request, model, ids, files, lambda rows: np.array([offset(files[row]) for row in rows]))


def _from_libsvm(request: Request) -> None:
    model, (count, width) = _model(request), libsvm_shape(_of_format(request, "LIBSVM"))
    ubm, metric = read_gmm(model), model.arrays().get("metric")
    if not ubm.means.size - ubm.shape[1] < width <= ubm.means.size:
        sides = f"\n  {request.source}: values {width}\n  {model.path}: values {ubm.means.size}"
        raise SjfaError(
            f"the vectors are not this mixture's supervectors; give the mixture that they come from with --ubm{sides}"
        )
    read_libsvm(request.source, vectors := scratch(count, ubm.means.size))
    files, ids = [request.source], [str(line) for line in range(1, count + 1)]
    if (listed := ids_path(request.source)).exists():
        if len(ids := read_text(listed).splitlines()) != count:
            raise FileError(listed, f"has {len(ids):,} ids for {count:,} vectors; correct or remove it")
        Table(listed, list(range(1, count + 1)), []).require_unique(ids, "id")
    if np.allclose(np.vecdot(vectors, vectors), 1, _ROUNDING):
        log.warning("%s: vectors of length 1 suit SVMs, but give other likelihood ratios", request.source)

    def offsets(rows: np.ndarray) -> np.ndarray:
        scaled = vectors[rows].reshape(-1, *ubm.shape)
        plain = scaled if metric is None else scaled @ np.linalg.pinv(metric)
        return (plain / np.sqrt(ubm.weights)[:, None]).astype(np.float32)

    _write_speakers(request, model, ids, files, offsets)


def _libsvm_to_npz(request: Request) -> None:
    vectors = scratch(*libsvm_shape(_of_format(request, "LIBSVM")))
    request.write_npz({"labels": read_libsvm(request.source, vectors), "vectors": vectors})


def _of_format(request: Request, form: str) -> Path:
    if format_of(request.source) != form:
        raise FileError(request.source, f"vectors convert to {request.to} only from {form} files")
    return request.source


def _npz_to_libsvm(request: Request) -> None:
    arrays = read_npz(_of_format(request, "npz"))
    vectors = np.atleast_2d(arrays["vectors"])
    labels = arrays.get("labels", np.arange(1, len(vectors) + 1))
    if vectors.ndim != 2 or labels.shape != vectors.shape[:1]:
        raise FileError(request.source, "needs 'vectors' as rows, and an entry in 'labels' for each row")
    request.prepare("LIBSVM")
    write_libsvm(request.target, labels.tolist(), vectors, vectors.shape[1])


_SUPERVECTORS: Writers = {"npz": _to_npz, "libsvm": _to_libsvm} | dict.fromkeys(MIXTURE_FILES, _to_mixtures)
SPEAKERS: Writers = dict.fromkeys(_SUPERVECTORS, _speakers_to)
SVMS: Writers = {"npz": _to_npz}
SPEAKER_MIXTURES: Writers = {"sjfa": _from_mixtures}
LIBSVM: Writers = {"npz": _libsvm_to_npz, "sjfa": _from_libsvm, "libsvm": _npz_to_libsvm}
