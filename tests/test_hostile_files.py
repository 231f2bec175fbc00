"""Odd ids stay text, headers are not believed, nothing in a file is run, and `convert` spoils nothing."""

import gzip
import io
import os
import pickle
import shutil
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, file_states, refused, sjfa
from limits import memory_cap
from test_foreign_features import Touch

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats import reading
from sjfa_tools.formats.lists.nist import read_list_text
from sjfa_tools.formats.text.table import quoted, read_table

STORED = Path(__file__).with_name("stored") / "0.2.0"
IDS = sorted(
    [
        "../up",
        "..",
        "a/b",
        "a\\b",
        "%2F",
        "it's",
        'O"Neil',
        "$(touch${IFS}ran)",
        "`id`",
        "<script>",
        "-rf",
        "=1+1",
        "Łódź",
    ]
)


@pytest.fixture
def stored(empty):
    shutil.copytree(STORED, empty, dirs_exist_ok=True)


def written_by(line):
    before = file_states(Path())
    sjfa(line)
    return {name for name, state in file_states(Path()).items() if before.get(name) != state}


def test_odd_ids_stay_text_and_inside_every_output(empty, random):
    ids = sorted([*IDS, str(empty / "absolute")])
    soundfile.write("a.wav", random.normal(0, 0.1, 4000), 8000)
    Path("wav.scp").write_text("".join(f"{name} a.wav\n" for name in ids), encoding="utf-8")
    Path("trials").write_text("".join(f"{name} {name}\n" for name in ids), encoding="utf-8")
    mixtures = "htk", "kaldi", "kaldi-text", "alize", "alize-xml"
    lines = {
        "feats": "extract-plp wav.scp {} --vad none",
        "ubm": "train-ubm feats {} --gaussians 2",
        "stats": "accumulate-stats ubm feats {}",
        "speakers": "adapt ubm stats {}",
        "scores": "score speakers stats trials {}",
        **{f"feats-{to}": f"convert feats {{}} --to {to}" for to in ("npz", "htk", "spro", "kaldi", "kaldi-text")},
        **{f"stats-{to}": f"convert stats {{}} --to {to}" for to in ("npz", "alize-db")},
        **{f"speakers-{to}": f"convert speakers {{}} --to {to}" for to in ("libsvm", *mixtures)},
        **{f"back-{to}": f"convert speakers-{to} {{}} --to sjfa --ubm ubm" for to in ("libsvm", *mixtures)},
        **{f"scores-{to}": f"convert scores {{}} --to {to} --gender m" for to in ("alize", "nist")},
        "scores-sjfa": "convert scores {} --to sjfa",
    }
    for output, line in lines.items():
        own = {output, f"{output}.ids", f".{output}.json"}
        assert all(
            Path(name).parts[0] in own and len(Path(name).parts) <= 2 for name in written_by(line.format(output))
        )
        if output.startswith("scores"):
            assert list(converted(output)["models"]) == ids
        elif output not in ("ubm", "feats-npz", "stats-npz", "stats-alize-db") and not output.startswith("speakers-"):
            assert sorted(converted(output)["ids"]) == ids, output


@pytest.mark.parametrize(
    "name", [*IDS, "#1", '"a"', 'a "b" c', "Lee, Ann", "a;b", "a|b", "a\tb", "a\N{NO-BREAK SPACE}b"]
)
def test_a_quoted_id_is_read_back(empty, name):
    Path("list").write_text(f"{quoted(name)} {quoted(name)} 1.5\n" * 2, encoding="utf-8")
    assert read_table(Path("list"), "model id score").rows == [[name, name, "1.5"]] * 2


@pytest.mark.parametrize(
    "ids", [["a", "a"], ["a", ""], ["a", "b\nc"], ["a", "b\0c"], np.array([97, 2**30], "<u4").view("<U1")]
)
def test_ids_that_no_list_could_name_are_refused(empty, ids):
    np.savez("a.npz", features=np.ones((2, 3)), ids=ids, lengths=[1, 1])
    assert "a.npz" in refused("convert a.npz out --to htk")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8_gives_an_id_that_is(empty, random):
    Path("audio").mkdir()
    soundfile.write(b"audio/m\xfcller.wav", random.normal(0, 0.1, 4000), 8000)
    Path(os.fsdecode(b"audio/m\xf6ller.wav")).touch()
    sjfa("extract-plp audio feats --skip-failed --vad none")
    sjfa("convert feats out.ark --to kaldi")
    assert list(converted("out.ark")["ids"]) == [r"m\xfcller"]
    assert Path("feats/failures.txt").read_text().startswith(r"m\xf6ller ")


def npz(shape=(2, 2), body=bytes(32), descr="<f8", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive, archive.open("features.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
        file.write(body)
    return data.getvalue()


def xml(start):
    return start + b'<MixtureGD distribCount="1" vectSize="1"><DistribGD i="0" weight="&b;"/></MixtureGD>'


def flac(count):
    soundfile.write(stream := io.BytesIO(), np.zeros(100), 8000, "PCM_24", format="FLAC")
    return stream.getvalue()[:21] + (0x70 << 32 | count).to_bytes(5) + stream.getvalue()[26:]


TERA, MOST = 10**12, 2**31 - 1
ENTITIES = b'TYPE x [<!ENTITY a "1"><!ENTITY b "&a;&a;">]>'
HOSTILE = {
    "HTK": (struct.pack(">iihH", MOST, 100_000, 4000, 9) + bytes(4000), "promises"),
    "SPro": (struct.pack("<4I", 3, 1000, MOST, 0) + bytes(4000), "2,147,483,647 frames"),
    "Kaldi": (b"a \0BCM " + struct.pack("<2f2i", 0, 1, MOST, 1000), "truncated"),
    "Kaldi mixture": (b"\0B<DiagGMM> <WEIGHTS> FM " + struct.pack("<bibi", 4, MOST, 4, 1000), "truncated"),
    "MMF": (b"<BEGINHMM> <NUMSTATES> 3 <NUMMIXES> %d <MEAN> %d 1 <ENDHMM>" % (TERA, TERA), "wrong count"),
    "ALIZE RAW": (struct.pack("<2I", 1 << 15, 1 << 12) + struct.pack("<d", 0.5) * 200, "truncated"),
    "ALIZE XML": (b'<MixtureGD distribCount="%d" vectSize="%d"/>' % (TERA, TERA), "promises"),
    "ALIZE DB": (struct.pack("<2I", 10**6, 10**6) + bytes(8), "truncated"),
    "ALIZE DT": (b"999999999 2\n1 2\n", "promises"),
    "LIBSVM": (b"1 %d:1\n" % TERA, "indices"),
    "ours": (TERA.to_bytes(8, "little") + (STORED / "ubm").read_bytes()[8:], "damaged"),
    "npz": (npz((10**6, 10**6)), "promises"),
    "npz in bzip2": (npz(compression=zipfile.ZIP_BZIP2), "compression"),
    "pickle in npz": (npz((1,), pickle.dumps(Touch()), "|O"), "never unpickled"),
    "pickle": (pickle.dumps(Touch()), "no format"),
    "entities": (xml(b"<!DOC" + ENTITIES), "DOCTYPE"),
    "entities behind an id": (xml(b'<!DOC id=""' + ENTITIES), "DOCTYPE"),
    "SPHERE audio": (
        (b"NIST_1A\n 128\nsample_rate -i 8000\nchannel_count -i 1\nsample_count -i %d\nend_head" % TERA).ljust(200),
        "limit",
    ),
    "FLAC audio": (flac(2**36 - 1), "limit"),
    "FLAC audio within the limit": (flac(2**30), "memory" if sys.platform == "linux" else ""),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_file_is_refused_in_little_memory(empty, kind):
    Path("file").write_bytes(HOSTILE[kind][0])
    with memory_cap():
        message = refused("convert file out --to", "wav" if "audio" in kind else "npz")
    assert message.startswith("file")
    assert HOSTILE[kind][1] in message


def test_a_small_file_may_not_unpack_to_fill_the_memory(empty, monkeypatch):
    monkeypatch.setattr(reading, "_FREE_BYTES", 1 << 16)
    Path("a.npz").write_bytes(npz((1 << 17, 1), bytes(1 << 20), compression=zipfile.ZIP_DEFLATED))
    assert "a.npz: unpacks" in refused("convert a.npz out --to htk")
    Path("key.gz").write_bytes(gzip.compress(b"\n" * (1 << 20)) * 2000)
    with memory_cap(), pytest.raises(SjfaError, match=r"key\.gz: unpacks"):
        read_list_text(Path("key.gz"))


@pytest.mark.parametrize(
    ("arrays", "to"),
    [({"features": [[1e300]]}, "htk"), ({"weights": [1], "means": [[1e30]], "variances": [[1e-30]]}, "kaldi")],
)
def test_numbers_that_would_become_infinite_are_refused(empty, arrays, to):
    np.savez("a.npz", **arrays)
    assert "a.npz" in refused(f"convert a.npz out --to {to}")


def test_an_endless_number_in_the_settings_is_refused(empty):
    Path("a.toml").write_text("[train-ubm]\nseed = " + "9" * 400)
    assert "a.toml: seed" in refused("train-ubm feats ubm -C a.toml")


CONVERSIONS = {
    "feats": ["npz", "htk", "spro", "kaldi"],
    "feats/b000-0.htk": ["npz", "htk", "spro", "kaldi-text"],
    "ubm": ["npz", "sjfa", "htk", "kaldi", "alize", "alize-xml"],
    "jfa": ["alize-db"],
    "stats": ["npz", "alize-dt"],
    "jfa-speakers": ["npz", "htk", "libsvm"],
    "tz.txt": ["npz", "sjfa", "nist --gender m", "alize"],
    "first-trials": ["sjfa"],
}


@pytest.mark.parametrize("source", CONVERSIONS)
def test_convert_spares_its_input_and_other_files(stored, source):
    Path("link").symlink_to(source)
    Path("mine").mkdir()
    Path("mine/notes").write_text("precious words\n")
    for to in CONVERSIONS[source]:
        for target in source, "link", "mine", "mine/notes":
            assert target in refused(f"convert {source} {target} --to {to}")


def test_convert_does_not_replace_the_working_folder(empty):
    assert "working folder" in refused("convert --to htk", STORED / "feats", ".")
