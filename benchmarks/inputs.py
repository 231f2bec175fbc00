"""The inputs of the benchmarks, made from a corpus once and kept in the work folder."""

import shutil
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import Bench
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.toolkits.htk import write_htk
from sjfa_tools.formats.toolkits.kaldi_gmm import kaldi_gmm_bytes
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.store.features.folder import Features


class Inputs:
    """Each property makes its files when first asked, and gives their name within the work folder."""

    def __init__(self, bench: Bench, corpus: Path) -> None:
        self.bench, self.work, self.corpus = bench, bench.work, corpus

    def listing(self, name: str, lines: list[str]) -> str:
        (self.work / name).write_text("\n".join(lines) + "\n")
        return name

    @cached_property
    def wavs(self) -> list[str]:
        """Lines of a wav.scp for the whole corpus, as 16-bit WAV."""
        (self.work / "wav").mkdir(exist_ok=True)
        lines = []
        for folder in "background", "dev", "eval":
            for name, recording in list_recordings(self.corpus / folder).items():
                if not (path := self.work / f"wav/{name}.wav").exists():
                    soundfile.write(path, *soundfile.read(recording.path), "PCM_16")
                lines.append(f"{name} wav/{name}.wav")
        return sorted(lines)

    @cached_property
    def wav_corpus(self) -> str:
        """The corpus's lists, for those WAV files."""
        listed = dict(line.split() for line in self.wavs)
        for name in "background", "dev", "eval":
            ignored = shutil.ignore_patterns("audio")
            shutil.copytree(self.corpus / name, self.work / "wav-corpus" / name, ignore=ignored, dirs_exist_ok=True)
            ids = [line.split()[0] for line in (self.corpus / name / "wav.scp").read_text().splitlines()]
            self.listing(f"wav-corpus/{name}/wav.scp", [f"{each} ../../{listed[each]}" for each in ids])
        return "wav-corpus"

    @cached_property
    def features(self) -> str:
        self.bench.sjfa("extract-plp", self.listing("wav.scp", self.wavs), "feats")
        return "feats"

    @cached_property
    def ubm(self) -> str:
        self.bench.sjfa("train-ubm", self.features, "ubm")
        self.bench.sjfa("convert", "ubm", "ubm.npz")
        self.bench.sjfa("convert", "ubm", "ubm.dubm", "--to", "kaldi")
        return "ubm"

    @cached_property
    def statistics(self) -> str:
        self.bench.sjfa("accumulate-stats", self.ubm, self.features, "stats")
        return "stats"

    def cuts(self, name: str, count: int, frames: int) -> list[str]:
        """Ids of `count` new recordings in the folder `name`: runs of the corpus's frames, from random starts."""
        ids = [f"{name}-{index:05d}" for index in range(count)]
        if not (self.work / name / f"{ids[-1]}.htk").exists():
            (self.work / name).mkdir(exist_ok=True)
            source = Features(self.work / self.features)
            everything = np.concatenate([source.read(row) for row in range(len(source))])
            starts = np.random.default_rng(0).integers(len(everything) - frames, size=count)
            for cut, start in zip(ids, starts, strict=True):
                write_htk(self.work / name / f"{cut}.htk", everything[start : start + frames], 100_000, "PLP_E_D_A")
        return ids

    def kaldi_features(self, folder: str, ids: list[str], name: str) -> str:
        """An archive of some of our features, written by Kaldi itself."""
        self.listing(f"{name}.scp", [f"{cut} {folder}/{cut}.htk" for cut in ids])
        self.bench.kaldi(f"copy-feats --htk-in scp:{name}.scp ark,scp:{name}.ark,{name}.index")
        return f"{name}.ark"

    def kaldi_gmm(self, name: str, gmm: Gmm) -> None:
        (self.work / name).write_bytes(kaldi_gmm_bytes(gmm, text=False))
