"""Features of HTK, SPro and Kaldi, and lists of them."""

import json
import pickle
import shutil
import struct
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from conftest import contents, converted, refused, sjfa

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.htk import read_header, write_htk
from sjfa_tools.formats.toolkits.spro import read_spro, write_spro
from sjfa_tools.store.features.folder import Features

SAMPLES = {
    "htk/test.wav.plp_htk.1": ([142], 39, -0.86345),
    "htk/test.wav.fea_htk.4": ([142], 39, -25.24488),
    "htk/test.wav.fbank_htk.1": ([142], 23, 20.61259),
    "htk/TEST05_100.mfc": ([49], 39, -22.04771),
    "htk/xdac.sph.0.mfc": ([964], 48, 1.74743),
    "made/speech8k_c.plp": ([142], 39, -0.59531),
    "made/speech8k.lfcc.prm": ([142], 60, -0.46227),
    "alize/lid07700.prm": ([349], 60, -0.98168),
    "alize/test1.prm": ([50], 34, -2.44078),
    "kaldi/feats.scp": ([1987, 693, 969], 13, 55.76518),
    "kaldi": ([1987, 693, 969], 13, 55.76518),
    "kaldi/feat1_b.scp": ([101, 109, 111], 80, -73.26001),
    "kaldi/feat1_b.ark": ([101, 109, 111], 80, -73.26001),
}


@pytest.fixture
def frames(random, empty):
    return random.normal(size=(20, 6)).astype(np.float32)


def everything(path):
    features = Features(Path(path))
    found = {name: features.read(row) for row, name in enumerate(features.ids)}
    assert list(map(len, found.values())) == features.lengths
    return {name: array.tolist() for name, array in found.items()}


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(shared, name):
    (lengths, columns, first), path = SAMPLES[name], shared / "samples" / name
    arrays, facts = converted(path), json.loads(sjfa("info --json", path).stdout)
    assert arrays["features"].shape == (facts["frames"], facts["columns"]) == (sum(lengths), columns)
    assert arrays["features"][0, 0] == pytest.approx(first, abs=1e-5)
    assert list(arrays.get("lengths", [])) == (lengths if len(lengths) > 1 else [])


@pytest.mark.parametrize(
    ("to", "name"), [("htk", "out"), ("spro", "out"), ("kaldi", "out"), ("kaldi", "o.scp"), ("kaldi-text", "o.scp")]
)
def test_converted_features_give_the_same_statistics(chain, empty, to, name):
    for _ in range(2):
        sjfa("convert --to", to, chain / "feats", name)
    sjfa("accumulate-stats", chain / "ubm", name, "stats")
    assert contents("stats") == contents(chain / "stats")


def test_htk_keeps_the_kind_and_npz_comes_back(chain, empty):
    sjfa("convert --to htk", chain / "feats/d000-0.htk", "one")
    assert read_header(Path("one")).kind == "PLP_E_D_A"
    sjfa("convert", chain / "feats", "all.npz")
    sjfa("convert all.npz back --to htk")
    assert everything("back") == everything(chain / "feats")


@pytest.mark.parametrize(
    ("header", "order"),
    [
        (struct.pack("<HQf", 6, 8, 100), "<"),
        (struct.pack(">HIf", 6, 8, 100), ">"),
        (b"<header>\nsource = a.wav;\n</header>\n" + struct.pack("<HQf", 6, 0, 62.5), "<"),
        (struct.pack(">4I", 2, 2, 20, 9), ">"),
        (struct.pack("<4I", 2, 1, 20, 25), "<"),
        (struct.pack("<iihH", 20, 100000, 24, 9), "<"),
    ],
)
def test_other_headers_and_byte_orders(frames, header, order):
    Path("a").write_bytes(data := header + frames.astype(order + "f4").tobytes())
    assert everything("a") == {"a": frames.tolist()}
    Path("a").write_bytes(data[:-4])
    assert "bytes" in refused("info a")


@pytest.mark.parametrize("compressed", [False, True])
def test_htk_script(frames, compressed):
    Path("sub dir").mkdir()
    write_htk(Path("sub dir/all.plp"), frames, 100000, "PLP", compressed)
    whole = everything("sub dir/all.plp")["all"]
    Path("list").write_text('"one.plp=sub dir/all.plp[0,4]"\r\n"two=sub dir/all.plp[5,19]"\n\nsub dir/all.plp\n')
    assert everything("list") == {"one": whole[:5], "two": whole[5:], "all": whole}
    Path("list").write_text('"sub dir/all.plp[5,20]"')
    assert "line 1: the range [5,20]" in refused("train-ubm list new")


def test_names_that_repeat_become_paths(frames):
    for folder in "ann", "bob":
        Path(folder).mkdir()
        write_htk(Path(folder, "sa1.mfc"), frames, 100000, "MFCC")
    Path("list").write_text("ann/sa1.mfc\nbob/sa1.mfc")
    assert list(everything("list")) == ["ann-sa1", "bob-sa1"]
    Path("list").write_text("a ann/sa1.mfc\nb bob/sa1.mfc")
    assert list(everything("list")) == ["a", "b"]


def test_alize_names_are_completed(frames):
    Path("prm").mkdir()
    for name, part in ("a.norm", frames), ("b.norm", frames[:3]), ("a.tmp", frames[:1]), ("b.tmp", frames[:2]):
        write_spro(Path(f"prm/{name}.prm"), part, 100000)
    Path("prm/all.lst").write_text("a b\n")
    assert everything("prm/all.lst") == everything("prm") == {"a": frames.tolist(), "b": frames[:3].tolist()}
    shutil.move("prm/all.lst", ".")
    assert "--folder" in refused("convert all.lst out --to htk")
    sjfa("convert all.lst out --to htk --folder prm --ending .tmp.prm")
    assert everything("out") == {"a": frames[:1].tolist(), "b": frames[:2].tolist()}


def test_an_alize_users_features_can_be_scored(shared, empty):
    folder = shared / "samples/alize"
    message = refused("accumulate-stats", folder / "wld", folder / "test1.prm", "stats")
    assert all(part in message for part in ("wld: columns 32", "test1.prm: columns 34", "--mask"))
    options = "--to spro --mask 0-15,17-32 --label male --labels"
    sjfa(f"convert {options}", folder / "test1.lbl", folder / "test1.prm", "test1.prm")
    expected = np.delete(read_spro(folder / "test1.prm")[np.r_[0:26, 30:41]], [16, 33], axis=1)
    np.testing.assert_array_equal(read_spro(Path("test1.prm")), expected)
    sjfa("accumulate-stats", folder / "wld", "test1.prm", "stats")
    assert converted("stats")["n"].sum() == pytest.approx(37)


@pytest.mark.parametrize("options", [{}, {"text": True}, *({"compression_method": method} for method in (2, 3, 5))])
def test_kaldi_codings_and_ranges(frames, options):
    kaldiio.save_ark("a.ark", {"a": frames, "b": frames[:9].astype(float)}, "a.scp", **options)
    expected = {name: array.astype(np.float32) for name, array in kaldiio.load_ark("a.ark")}
    for path in "a.ark", "a.scp":
        for name, found in everything(path).items():
            np.testing.assert_allclose(found, expected[name], atol=1e-6)
    whole = np.array(everything("a.ark")["a"])
    Path("parts.scp").write_text("x a.ark:2[3:5,1:2]\ny a.ark:2[:,4:5]\nz a.ark:2[18:21,0:1]")
    assert everything("parts.scp") == {
        "x": whole[3:6, 1:3].tolist(),
        "y": whole[:, 4:].tolist(),
        "z": whole[18:, :2].tolist(),
    }


@pytest.mark.parametrize("options", [{}, {"text": True}, {"compression_method": 2}])
def test_an_archive_cut_anywhere_is_refused(frames, options):
    kaldiio.save_ark("a.ark", {"a": frames[:9, :2]}, **options)
    data = Path("a.ark").read_bytes()
    for size in range(len(data) - 1):
        Path("a.ark").write_bytes(data[:size])
        with pytest.raises(SjfaError):
            everything("a.ark")


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("line", "data", "message"),
    [
        ("a touch ran |", b"", "not run"),
        ("a a.ark:2", b"a PKL" + pickle.dumps(Touch()), "no matrix"),
        ("a a.ark:2", b"a \0BFM \4\xff\xff\xff\x7f\4\xff\xff\xff\x7f", "truncated"),
        ("a a.ark:2", b"a \0BFV \4\1\0\0\0\0\0\0\0", "vector"),
        ("a a.ark:2", b"a  [\n 1 2\n 3 ]\n", "faulty"),
        ("a a.ark:2\na a.ark:2", b"a  [\n 1 2 ]\n" * 2, "already on line 1"),
        ("a b.ark:2", b"", "no such file"),
    ],
)
def test_a_list_is_only_data(empty, line, data, message):
    Path("a.scp").write_text(line)
    Path("a.ark").write_bytes(data)
    assert message in refused("convert a.scp out.npz")
    assert "a.ark" in refused("convert a.ark out.npz")


def test_ids_stay_inside_the_folder(frames):
    kaldiio.save_ark("a.ark", {"../up": frames, "007": frames})
    sjfa("convert a.ark out --to htk")
    assert everything("out") == everything("a.ark")
    assert len(list(Path("out").iterdir())) == 2


def test_nothing_else_is_overwritten(work):
    sjfa("convert feats out --to htk")
    sjfa("convert feats out.ark --to kaldi")
    Path("list").write_text("out/d000-0.htk")
    Path("index.scp").write_text("d000-0 out.ark:7")
    for line in [
        "out out --to htk",
        "list out --to htk",
        "out feats --to htk",
        "feats out --to spro",
        "feats ubm --to htk",
        "index.scp out.ark --to kaldi",
        "feats index.scp --to kaldi",
    ]:
        assert line.split()[1] in refused(f"convert {line}")


def test_a_failure_leaves_nothing(work):
    Path("feats/d003-2.htk").write_bytes(Path("feats/d003-2.htk").read_bytes()[:-1] + b"?")
    for to in "htk", "kaldi":
        assert "d003-2" in refused(f"convert feats out --to {to}")
