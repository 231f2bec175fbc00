"""Whatever is done to a file, its reader gives a value or our own error, soon and in little memory.

SJFA_FUZZ=5000 tries that many changes of each file. A failure leaves the changed file in pytest's folder.
"""

import contextlib
import io
import os
import re
import shutil
import signal
import struct
import zipfile
from pathlib import Path
from random import Random

import pytest
from fuzz_samples import READERS, audio, write_samples
from limits import memory_cap

from sjfa_tools.errors import SjfaError
from sjfa_tools.stages.describe import describe

ROUNDS = int(os.environ.get("SJFA_FUZZ", 25))
MAX_SECONDS = 5  # of processor time
NUMBERS = [*b"0 -1 1 2 0.5 1e-320 1e39 1e308 -1e308 1e999 nan inf 65536 4294967296 1000000000000".split(), b"9" * 5000]
MARKS = [*(bytes([code]) for code in b"\0\t\n\r \"'#%*,-./:;<=>?[\\]{|}~\xff"), *map(str.encode, "\ufeffé²٣\u2028\x85")]
WORDS = [
    struct.pack(order + kind, value)
    for order in "<>"
    for kind, values in {"H": [0, 1, 0xFFFF], "i": [0, 1, -1, 2**24, 2**31 - 1], "f": [3e38], "d": [1e308]}.items()
    for value in values
]


def changed(data, random):
    """One change to bytes, words or lines."""
    start = random.randrange(min(len(data), random.choice([32, 256, len(data)])) + 1)
    end = start + random.choice([1, 1, 2, 4, 16, 64])

    def span(pattern):
        return random.choice([match.span() for match in re.finditer(pattern, data)] or [(start, end)])

    match random.randrange(11):
        case 0:
            new, end = bytes(byte ^ 1 << random.randrange(8) for byte in data[start : start + 1]), start + 1
        case 1:
            new = random.randbytes(end - start)
        case 2:
            new, end = b"", random.choice([end, len(data)])
        case 3:
            new, end = random.choice(MARKS), random.choice([start, start + 1])
        case 4:
            end = start + len(new := random.choice(WORDS))
        case 5 | 6:
            new, (start, end) = random.choice(NUMBERS), span(rb"[-\d][\d.e]*")
        case 7:
            new, (start, end) = random.choice([b"", data[slice(*span(rb"\w+"))], *MARKS]), span(rb"[\w.]+")
        case 8:
            new, (start, end) = random.choice([b"", data[slice(*span(rb".*\n"))] * 2]), span(rb".*\n")
        case 9:
            new, end = random.choice(MARKS) * 30_000, start
        case _:
            new = data[start:end] * random.choice([2, 300])
    return data[:start] + new + data[end:]


def with_changed_member(data, random):
    """A change inside a zip file, whose own checksums would otherwise stop it."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result := io.BytesIO(), "w") as new:
        chosen = random.choice(old.namelist())
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), changed(old.read(name), random) if name == chosen else old.read(name))
    return result.getvalue()


def mutations(name, valid):
    for number in range(ROUNDS):
        random = Random(f"{name} {number}")
        data = (with_changed_member if name.endswith(".npz") and number % 2 else changed)(valid, random)
        while random.random() < 0.3 and len(data) < 10_000:
            data = changed(data, random)
        yield data


@contextlib.contextmanager
def deadline():
    earlier = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("the reader hangs"))
    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)


def fuzz(path, read):
    valid = path.read_bytes()
    read(path)
    try:
        with memory_cap():
            for data in mutations(str(path), valid):
                path.write_bytes(data)
                shutil.rmtree("out", ignore_errors=True)
                for call in read, describe:
                    with deadline(), contextlib.suppress(SjfaError):
                        call(path)
    except BaseException as error:
        error.add_note(f"The changed file is {shutil.copy(path, Path(f'failed-{path.name}').resolve())}")
        raise
    finally:
        path.write_bytes(valid)
        shutil.rmtree("out", ignore_errors=True)


@pytest.fixture(scope="module", autouse=True)
def samples(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("fuzz")):
        write_samples()
        yield


@pytest.mark.parametrize("name", READERS)
def test_a_changed_file_gives_a_value_or_our_error(name):
    fuzz(Path(name), READERS[name])


@pytest.mark.parametrize("name", ["123_1pcle_shn.sph", "123_2ulaw_shn.sph"])
def test_so_does_shortened_audio(shared, name):
    fuzz(Path(shutil.copyfile(shared / "samples/sphere" / name, name)), audio)
