"""HTK's parameter files, and PLP against the output of HCopy."""

import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import flip_byte, refused, sjfa
from encoding import voice

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.htk import read_header, read_htk, write_htk


def plain_read(path):
    """The header's bytes and the frames of a file that is not compressed."""
    data = Path(path).read_bytes()
    frames, _, row_bytes, _ = struct.unpack(">iihH", data[:12])
    return data[:12], np.frombuffer(data, ">f4", frames * row_bytes // 4, 12).reshape(frames, -1)


@pytest.mark.parametrize(
    ("audio", "config", "reference"),
    [
        ("htk/test.wav", "htk/plp1.conf", "htk/test.wav.plp_htk.1"),
        ("made/speech8k.wav", "made/plp_tel.conf", "made/speech8k.plp"),
    ],
)
def test_plp_matches_hcopy(shared, empty, audio, config, reference):
    samples = shared / "samples"
    sjfa("extract-plp", samples / audio, "feats", "-C", samples / config)
    header, features = plain_read(f"feats/{Path(audio).stem}.htk")
    expected_header, expected = plain_read(samples / reference)
    assert header == expected_header
    assert np.abs(features - expected).max() < 1e-4


def test_compressed_plp_matches_hcopy(shared, empty):
    made = shared / "samples/made"
    Path("compressed.conf").write_text((made / "plp_tel.conf").read_text() + "\nSAVECOMPRESSED = T\n")
    sjfa("extract-plp -C compressed.conf", made / "speech8k.wav", "feats")
    ours = Path("feats/speech8k.htk")
    assert ours.read_bytes()[:12] == (made / "speech8k_c.plp").read_bytes()[:12]
    assert np.abs(read_htk(ours) - plain_read(made / "speech8k.plp")[1]).max() < 1.3e-4


@pytest.mark.parametrize(
    ("line", "message"),
    [("NUMCHAN = 20", "NUMCHANS"), ("ADDDITHER = 1", "ADDDITHER"), ("TARGETKIND = MFCC", "MFCC"), ("NUMCEPS = x", "X")],
)
def test_htk_settings_that_cannot_be_followed_are_refused(work, line, message):
    Path("htk.conf").write_text(f"TARGETKIND = PLP_E\nTARGETRATE = 100000\n{line}\n")
    error = refused("extract-plp corpus/dev new -C htk.conf")
    assert "htk.conf, line 3" in error
    assert message in error.upper()


@pytest.mark.parametrize(
    ("name", "kind", "shape", "first"),
    [
        ("htk/test.wav.plp_htk.1", "PLP_D_A_0", (142, 39), [-0.86345, -0.85447, -0.74908]),
        ("htk/test.wav.fbank_htk.1", "FBANK", (142, 23), [20.61259, 19.58792, 19.50831]),
        ("htk/TEST05_100.mfc", "MFCC_D_A_0", (49, 39), [-22.04771, -1.23385, 10.02863]),
        ("htk/xdac.sph.0.mfc", "MFCC_D_A_Z_T", (964, 48), [1.74743, -2.10122, 4.22386]),
    ],
)
def test_reads_files_of_htk(shared, name, kind, shape, first):
    path = shared / "samples" / name
    assert read_header(path)[:4] == (*shape, 100000, kind)
    assert read_htk(path).shape == shape
    np.testing.assert_allclose(read_htk(path)[0, :3], first, atol=1e-5)


def test_compressed_sample_matches_its_plain_twin(shared):
    made = shared / "samples/made"
    assert np.abs(read_htk(made / "speech8k_c.plp") - plain_read(made / "speech8k.plp")[1]).max() < 3.1e-5


def test_writes_the_bytes_that_htk_wrote(shared, tmp_path):
    original = shared / "samples/made/speech8k.plp"
    write_htk(tmp_path / "copy", read_htk(original), 100000, "PLP_E_D_A_Z")
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (524, 1), (525, 1), (526, 1), (35, 30), (2000, 48)])
def test_checksum_is_the_body_modulo_36897(tmp_path, random, shape, compressed):
    write_htk(tmp_path / "a", random.normal(size=shape), 100000, "USER", compressed)
    data = (tmp_path / "a").read_bytes()
    assert int.from_bytes(data[-2:]) == int.from_bytes(data[12:-2]) % 36897


@pytest.mark.parametrize("checksummed", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("frames", [1, 2, 300])
def test_round_trip(tmp_path, random, frames, compressed, checksummed):
    features = random.normal(3, 10, (frames, 7)).astype(np.float32)
    features[:, 2] = -4.5
    write_htk(tmp_path / "a", features, 125000, "PLP_E_D", compressed, checksummed)
    assert read_header(tmp_path / "a") == (frames, 7, 125000, "PLP_E_D", compressed, checksummed)
    step = np.ptp(features, axis=0) / 65534 + 1e-5 if compressed else 0
    assert (np.abs(read_htk(tmp_path / "a") - features) <= step).all()


@pytest.mark.parametrize("compressed", [False, True])
def test_any_flipped_byte_of_the_body_is_noticed(tmp_path, random, compressed):
    path = tmp_path / "a"
    write_htk(path, random.normal(size=(4, 3)), 100000, "USER", compressed)
    for position in range(12, path.stat().st_size):
        flip_byte(path, position)
        with pytest.raises(SjfaError, match="checksum"):
            read_htk(path)
        flip_byte(path, position)


def test_any_truncation_is_noticed(tmp_path, random):
    path = tmp_path / "a"
    write_htk(path, random.normal(size=(4, 3)), 100000, "USER", checksummed=False)
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(SjfaError):
            read_htk(path)


def test_values_that_are_not_finite_are_refused(tmp_path):
    write_htk(tmp_path / "a", np.array([[1, np.nan]]), 100000, "USER")
    with pytest.raises(SjfaError, match="NaN"):
        read_htk(tmp_path / "a")


def extracted(audio, lines="", kind="MFCC_E_D"):
    """The bytes that an HTK configuration gives."""
    Path("htk.conf").write_text(f"TARGETKIND = {kind}\nTARGETRATE = 100000\n{lines}\n")
    sjfa("extract-mfcc -C htk.conf --exclusive", audio, "feats")
    (written,) = Path("feats").glob("*.htk")
    return written.read_bytes()


@pytest.fixture
def samples(empty):
    """Those of a.wav, which is at 8 kHz. The first two bytes are those that start a frame of MP3."""
    samples = np.r_[-1025, 0x90, voice(1, 8000) * 2**15].astype(np.int16)
    soundfile.write("a.wav", samples, 8000)
    return samples


def test_sourcerate_relabels_the_samples(samples):
    soundfile.write("b.wav", samples, 16_000)
    assert extracted("b.wav", "SOURCERATE = 1250") == extracted("a.wav")
    assert "is at 16000 Hz, and is taken to be at 8000" in sjfa("extract-plp b.wav other --source-rate 8000").stderr


@pytest.mark.parametrize(
    ("lines", "order", "header"),
    [
        ("SOURCEFORMAT = NOHEAD", "=", b""),
        ("SOURCEFORMAT = NOHEAD\nBYTEORDER = VAX\nHEADERSIZE = 6", "<", b""),
        ("HWAVE: SOURCEFORMAT = NOHEAD\nBYTEORDER = NONVAX", ">", b""),
        ("SOURCEFORMAT = ALIEN\nHEADERSIZE = 7", "=", b"unknown"),
    ],
)
def test_samples_without_a_header_give_the_features_of_their_wav(samples, lines, order, header):
    Path("bare").mkdir()
    for name in "bare/a.raw", "unnamed":
        Path(name).write_bytes(header + samples.astype(f"{order}i2").tobytes())
    lines += "\nSOURCERATE = 1250"
    assert extracted("bare", lines) == extracted("unnamed", lines) == extracted("a.wav")
    Path("htk.conf").write_text(Path("htk.conf").read_text() + lines.replace("SOURCERATE", "#"))
    assert "needs SOURCERATE" in refused("extract-mfcc bare new -C htk.conf")


def test_settings_that_cannot_change_the_features_are_passed_over(samples):
    lines = "ABORTONERR = F\nSPEECHTHRESH = 9.0\nUSESILDET = F\nHSHELL: MAXTRYOPEN = 3\nKEEPDISTINCT = F\nHREC: X = 1"
    assert extracted("a.wav", lines) == extracted("a.wav")


def test_a_kind_may_say_how_it_is_stored(samples):
    assert extracted("a.wav", "SAVEWITHCRC = F", "MFCC_E_D_K") == extracted("a.wav")
    assert extracted("a.wav", kind="MFCC_E_D_C_K") == extracted("a.wav", "SAVECOMPRESSED = T")


@pytest.mark.parametrize(
    ("options", "kind"), [("--c0", "USER"), ("--c0 --no-energy", "PLP_D_A_0"), ("--c0 --deltas 0", "PLP_E_0")]
)
def test_c0_gives_a_kind_that_htks_tools_read(samples, options, kind):
    """HParm's ValidConversion refuses _E, _0 and _D together."""
    sjfa(f"extract-plp a.wav feats {options}")
    assert read_header(Path("feats/a.htk")).kind == kind
    sjfa("train-ubm feats ubm --gaussians 2")
    sjfa("convert ubm ubm.mmf --to htk")
    assert f"<{kind}>" in Path("ubm.mmf").read_text()
    for ubm in "ubm", "ubm.mmf":
        sjfa(f"accumulate-stats {ubm} feats/a.htk stats")
