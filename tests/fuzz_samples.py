"""A small valid file of each format that we parse, and the calls that read all of it."""

import gzip
import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import kaldiio
import numpy as np
import soundfile
from conftest import REPOSITORY, random_gmm, sjfa
from encoding import encoded, voice

from sjfa_tools.api import Roster, System
from sjfa_tools.formats.audio.decoding import read_audio
from sjfa_tools.formats.audio.labels import LabelSource
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.lists import call_tables, nist, nist_keys
from sjfa_tools.formats.lists.conditions import read_conditions
from sjfa_tools.formats.lists.ids import Catalogue
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.speaker_table import read_speaker_table
from sjfa_tools.formats.lists.speakers import read_enrolment, read_genders, read_selection, read_utt2spk
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.formats.text.config import read_config
from sjfa_tools.formats.toolkits.alize_matrix import write_matrix
from sjfa_tools.formats.toolkits.htk import write_htk
from sjfa_tools.formats.toolkits.htk_config import read_htk_config
from sjfa_tools.formats.toolkits.spro import write_spro
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.verifier import Voiceprint
from sjfa_tools.stages.conversion.request import ConvertSettings
from sjfa_tools.stages.convert import convert
from sjfa_tools.stages.describe import describe
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.features.ledger import Ledger, Run, append_entry, list_runs, read_record
from sjfa_tools.store.mixtures import mixture_bytes
from sjfa_tools.store.record import Record
from sjfa_tools.store.roster import opened_roster
from sjfa_tools.store.roster_values import RecordingInfo, Speaker

STORED = REPOSITORY / "tests/stored/0.2.0"
JOURNAL = Run("0" * 16, 1, "0" * 16, 2).journal(Path("running"), 1)
IDS = ["a", "b", "c"]
HELD = RecordingInfo("a.wav", "0" * 16, 3.5)


def converting(*formats):
    def read(path):
        for to in formats:
            convert(path, Path("out", to), ConvertSettings(to=to))

    return read


def audio(path):
    samples, _ = read_audio(Recording(path, "a"))
    return samples


def audio_list(path):
    return [read_audio(each) for each in list_recordings(path.with_name("wav.scp")).values()]


def features(path):
    opened = Features(path)
    for row, length in enumerate(opened.lengths):
        values = opened.read(row)
        assert values.shape == (length, opened.lineage["front end"]["columns"])
        assert np.isfinite(values).all()


def journal(path):
    ledger = Ledger(Path("running"), list_runs(Path("running")))
    assert all(
        entry == read_record(Path("feats")).details["recordings"][name] for name, entry in ledger.entries.items()
    )


def labels(path):
    return LabelSource(path, 1, 0.01).regions("a", "speech")


def scores(path):
    assert np.isfinite(read_scores(path).scores()).all()


def key_of(reader):
    return lambda path: reader(path, nist_keys.Key())


def callers(path):
    table = call_tables.read_callstat(path.with_name("callstat.tbl"))
    if call_tables.is_phase_2(table):
        return call_tables.phase_2_callers(table, path.with_name("callinfo.tbl"))
    return call_tables.phase_1_callers(table)


def trials(path):
    return read_trials(path).labels()


def conditions(path):
    rows = read_conditions(path, read_trials(Path("key")))
    assert sorted(np.concatenate(list(rows.values()))) == [0, 1, 2]


def speaker_table(path):
    assert all(len(row) == 6 and row[0] and row[1] for row in read_speaker_table(path).rows)


def roster(path):
    assert Roster(path).speakers() in ({"ann": [HELD]}, {})


# Each text, and its reader.
TEXTS = {
    "plp.conf": (
        '#include "base.conf"\nTARGETKIND = PLP_E_D_A_T\nHPARM: NUMCEPS = 12 # note\nUSEPOWER = T\nSOURCERATE = 1250\n'
        "LOFREQ = 300.0\nSTEREOMODE = LEFT\nADDDITHER = 0.0\n",
        lambda path: read_htk_config(path, "PLP"),
    ),
    "a.toml": (
        '[train-ubm]\ngaussians = 8\ntolerance = 1e-3\n[score]\nnorm = "tz"\nlist = [1, {a = 2}]\n',
        lambda path: read_config(path, "train-ubm", ["train-ubm", "score"]),
    ),
    "a.lab": ("0 100000 sil\n100000 900000 speech -1.5\n///\n0 1 other\n", labels),
    "a.lbl": ("0 0.25 speech\n0.5 1.5 speech\n", labels),
    "a.mlf": ('#!MLF!#\n"*/a.lab"\n0 100000 speech\n.\n"*/b?.lab"\n0 5 sil\n.\n', labels),
    "macros.mmf": (
        '~o <VECSIZE> 2 <MFCC_E>\n~v "v"\n<VARIANCE> 2 1 2\n~h "a"\n<BEGINHMM> <NUMSTATES> 3 <STATE> 2 <NUMMIXES> 2\n'
        '<MIXTURE> 1 0.5 <MEAN> 2 0 1 ~v "v"\n<MIXTURE> 2 0.5 <MEAN> 2 3 4 ~v "v"\n<ENDHMM>\n',
        converting("kaldi"),
    ),
    "a.libsvm": ("+1 1:0.5 3:-2 # note\n-1\n-1 2:1e-3\n", describe),
    "htk.scp": ("x=plain.htk[1,3]\n'compressed.htk'\na.wav y=plain.htk\n", features),
    "kaldi.scp": ("x plain.ark:2[1:3,0:1]\ny text.ark:2[:,1:2]\n", features),
    "alize.lst": ("plain compressed\n", features),
    "lists/wav.scp": ("a ../a.wav:A\nb sph2pipe -f wav -p -c 2 -t 0:0.01 ../a.sph |\n", audio_list),
    "table/wav.scp": ('Title\nid;path\na;"../a.wav:B"\nb;../a.sph:A\n', audio_list),
    "cut/segments": ("x a 0.001 0.01 0\ny a 0 -1 1\n", audio_list),
    "lists/utt2spk": ("id,speaker\na,s\nb,s\nc,t\n", lambda path: read_selection(path, Catalogue(path, IDS), 1)),
    "lists/spk2gender": ("s m\nt Female\n", lambda path: read_genders(path.parent)),
    "speakers.ndx": ("a b\nc\n", read_utt2spk),
    "enrol": ('m a b\n"n o" c\n', lambda path: read_enrolment(path, Catalogue(path, IDS))),
    "key": ("m a target\nm b nontarget\n# note\nn\ta\timp\n", trials),
    "key.csv": ('label,test,model\n1,a,m\n0,"b",m\n', trials),
    "voxceleb": ("1 m/1.wav a/2.wav\n0 m/1.wav b/3.wav\n", trials),
    "trials.ndx": ("a m n\nb m\n", read_trials),
    "index.ndx": ("1000 m abcd A\n1001 f abce:b\n", read_trials),
    "test-conditions": ("id,condition\na,10s\nb,5.5S\nc,5.5s\n", conditions),
    "trial-conditions": ('m a 10s\nm b "land line"\nn a 5s\n', conditions),
    "speakers.csv": ('Title\nFile;Speaker ID;sex;set\na.wav;ann;f;dev\n"b;c.wav";bob\n# note\n', speaker_table),
    "a.rttm": ("SPEAKER a 1 0.5 1.25 <NA> <NA> speech <NA> <NA>\nSPEAKER a 1 1 2 <NA> <NA> B <NA>\n", labels),
    "scores": ("m a 1.5\nm b -2e-1\nn a 0,5\n", scores),
    "nist-scores": ("1c n 1c m 1000 abcd a t 1.5\n1c n 1c f 1001 abce b f -0.5\n", scores),
    "alize-scores": ("M m 1 a 0 1.5 0.25\nM m 0 a 1.5 2 -1.0\nF n 0 b 0 2 -3.5\n", scores),
    "labelled-scores": ("target 1.5\nnontarget -0.5\n", converting("npz")),
    "a.trn": ("T1000 abcd.sph:A,abce.sph:B\nT1001 abcf.sph:B\n", lambda path: nist.read_training_list(path, True)),
    "model-errors": ("# withdrawn\nM7011\n", nist.read_model_errors),
    "segment-errors": ("abcd m0000 x t1001 x x\n", nist.read_segment_errors),
    "sre04-models": ("1000 4000 E M 1\n1001 4001 E F 3\n", key_of(nist_keys.read_sre04_models)),
    "sre04-segments": (
        "xaaa E 100 A 1s 4000 M 320\nxaab E 101 X1 1c 4001 M 3\n",
        key_of(nist_keys.read_sre04_segments),
    ),
    "sre05-key": (
        "M7000 naaa E 200 a 5000 m.sph xx m 1 E\nxxxxx naab S 2 x1 5 m c3 f\n",
        key_of(nist_keys.read_sre05_key),
    ),
    "sre06-models": ("t1000 1conv4w 4000 m eng kaaa.sph:a\n", key_of(nist_keys.read_sre06_models)),
    "sre06-segments": (
        "oaaa 1conv4w 300 m.sph 4000 m a eng mixer3 t1000 xx land hand 57 - target\n" * 2,
        key_of(nist_keys.read_sre06_segments),
    ),
    "phase1/callstat.tbl": ("sw_10001.sph,960508,4000,4001,12,M,F\n", callers),
    "phase2/callinfo.tbl": ("sw_20001,970508,4000,A\nsw_20001,970508,4001,B\n", callers),
    "fisher.tbl": (
        "CALL_ID" + ",x" * 11 + "\n00001,2003,E1,2.5,3,600,m.a,2,4,2,601,f.a\n",
        call_tables.read_fisher_calls,
    ),
}
COMPANIONS = {
    "base.conf": "TARGETRATE = 100000\n",
    "cut/wav.scp": "a ../a.wav\n",
    "phase2/callstat.tbl": "20001,970508,4000,4001,M,F,12\n",
}
MIXTURES = {
    "a.mmf": ("HTK MMF", True),
    "raw.gmm": ("ALIZE RAW mixture", False),
    "xml.gmm": ("ALIZE XML mixture", True),
    "binary.dubm": ("Kaldi mixture", False),
    "text.dubm": ("Kaldi mixture", True),
}
MEDIA = {
    "a.m4a": ("ipod", "aac"),
    "a.mp3": ("mp3", "libmp3lame"),
    "a.webm": ("webm", "libopus"),
    "a.opus": ("ogg", "libopus"),
}
ARCHIVES = {"plain.ark": {}, "text.ark": {"text": True}} | {f"{n}.ark": {"compression_method": n} for n in (2, 3, 5)}

READERS = {name: read for name, (_, read) in TEXTS.items()} | {
    **dict.fromkeys(MIXTURES, converting("kaldi", "alize", "htk")),
    **dict.fromkeys([*ARCHIVES, "plain.htk", "compressed.htk", "4.prm", "3.prm", "text.prm"], features),
    **dict.fromkeys(["a.wav", "float.wav", "a.flac", "a.sph", "ulaw.sph", *MEDIA], converting("wav")),
    **dict.fromkeys(["db.mat", "dt.mat", "matrix.npz"], converting("alize-dt")),
    **dict.fromkeys(["ubm", "tree-prior", "wmap"], converting("npz")),
    "features.npz": converting("htk", "kaldi"),
    "packed.npz": converting("spro"),
    "mixture.npz": converting("sjfa"),
    "vectors.npz": converting("libsvm"),
    "key.gz": key_of(nist_keys.read_sre05_key),
    "history": describe,
    "system": System,
    "roster": roster,
    "vectors.ark": describe,
    ".tz.txt.json": lambda path: describe(Path("tz.txt")),
    "adapted/shard-00001.safetensors": lambda path: describe(path.parent),
    "feats/features.json": lambda path: features(path.parent),
    str(JOURNAL): journal,
}


def write_samples():
    """Into the working folder."""
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    for name, text in ({name: text for name, (text, _) in TEXTS.items()} | COMPANIONS).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("key.gz").write_bytes(gzip.compress(Path("sre05-key").read_bytes(), mtime=0))

    random = np.random.default_rng(0)
    frames, gmm = random.normal(size=(9, 3)).astype(np.float32), random_gmm(random, 2, 2)
    for name, (form, text) in MIXTURES.items():
        Path(name).write_bytes(mixture_bytes(gmm, form, "a", "PLP_E", text))
    for name, options in ARCHIVES.items():
        kaldiio.save_ark(name, {"a": frames, "b": frames[:2].astype(float)}, **options)
    kaldiio.save_ark("vectors.ark", {"a": frames[0], "b": frames[1]})
    for name in "db", "dt":
        write_matrix(Path(f"{name}.mat"), frames.shape, [frames], name == "dt")
    write_htk(Path("plain.htk"), frames, 100_000, "PLP_E")
    write_htk(Path("compressed.htk"), frames, 100_000, "PLP_E", compressed=True, checksummed=False)
    write_spro(Path("4.prm"), frames, 100_000)
    Path("3.prm").write_bytes(np.array([3, 3, 9, 0], "<u4").tobytes() + frames.tobytes())
    Path("text.prm").write_bytes(b"<header>\na = b;\n</header>\n" + Path("4.prm").read_bytes())

    np.savez("features.npz", features=frames, ids=["a", "b"], lengths=[4, 5])
    np.savez_compressed("packed.npz", features=frames)
    np.savez("mixture.npz", **vars(gmm))
    np.savez("matrix.npz", matrix=frames)
    np.savez("vectors.npz", vectors=frames, labels=np.arange(9))

    samples = random.integers(-9000, 9000, (100, 2), dtype=np.int16)
    for name, subtype in {"a.wav": "PCM_16", "a.flac": "PCM_16"}.items():
        soundfile.write(name, samples, 8000, subtype)
    for name, form in MEDIA.items():
        Path(name).write_bytes(encoded(voice(0.3, 8000), 8000, *form, fflags="+bitexact"))
    soundfile.write("float.wav", samples[:20] / 2**15, 8000, "FLOAT")
    for name, subtype in {"a.sph": "PCM_16", "ulaw.sph": "ULAW"}.items():
        soundfile.write(data := io.BytesIO(), samples, 8000, subtype, format="NIST")
        header, body = data.getvalue()[:256], data.getvalue()[1024:]  # so that few changes fall in the padding
        Path(name).write_bytes(header.replace(b"1024", b" 256", 1) + body)

    sjfa("adapt jfa stats-dev enrolled --enrol corpus/dev/enrol")
    sjfa("score enrolled stats-dev corpus/dev/trials linear.txt --norm tz --cohort stats")
    sjfa("train-calibration corpus/dev/trials linear.txt calibration")
    sjfa("export-system calibration jfa stats system")
    with opened_roster(Path("roster"), True, Record.of("roster", {}, {})) as file:
        file.put("ann", Speaker([HELD], Voiceprint([Statistics(frames[:1], frames[None, :3])])), b"sketch")
    with closing(sqlite3.connect("roster")) as connection:  # so that few changes fall in empty space
        connection.executescript("PRAGMA page_size = 512; VACUUM")

    record = read_record(Path("feats"))
    entries = dict(record.details["recordings"])
    record.details.update(origin="../corpus/background", finished=False, failures={}, recordings={})
    JOURNAL.parent.mkdir(parents=True)
    JOURNAL.write_text(record.text())
    for name, entry in entries.items():
        append_entry(JOURNAL, name, entry)
