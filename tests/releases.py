"""Miniature releases of the five corpora: their real layouts and list formats, with synthetic voices."""

import gzip
import io
import zlib
from itertools import count, product
from string import ascii_lowercase

import numpy as np
import soundfile

from sjfa_tools.corpora.synthetic import RATE, SyntheticSettings, synthetic_calls

FOLDERS = {"m": "male", "f": "female"}
SHARED_PIN = "4000"  # a man who is in SRE04 and SRE06


def write_releases(folder):
    """Write them all. Returns the SOURCE arguments of `sjfa prepare`, a list of folders, by corpus."""
    studio = _Studio()
    writers = {"sre04": _sre04, "sre05": _sre05, "sre06": _sre06, "switchboard": _switchboard, "fisher": _fisher}
    return {corpus: write(folder, studio) for corpus, write in writers.items()}


class _Studio:
    """Records people, each a PIN and a gender, in a voice that stays theirs."""

    def __init__(self):
        self.voices = {}

    def record(self, path, *people, summed=False):
        samples = np.column_stack([self._take(person) for person in people])
        samples = samples.mean(1, keepdims=True) if summed else samples
        header = (
            f"NIST_1A\n   1024\nsample_rate -i {RATE}\nchannel_count -i {samples.shape[1]}\nsample_n_bytes -i 1\n"
            f"sample_coding -s4 ulaw\nsample_byte_format -s1 1\nsample_count -i {len(samples)}\nend_head\n"
        )
        data = io.BytesIO()
        soundfile.write(data, samples, RATE, "ULAW", format="RAW")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header.encode().ljust(1024) + data.getvalue())

    def _take(self, person):
        if person not in self.voices:
            random = np.random.default_rng(zlib.crc32(repr(person).encode()))
            self.voices[person] = synthetic_calls([person[1]], SyntheticSettings(recordings=1000, seconds=2.5), random)
        return next(self.voices[person])

    def calls(self, folder, names, people, takes):
        """Two-channel files in which each person speaks so many times. Returns each one's files and channels."""
        turns = [person for person in people for _ in range(takes)]
        sides = {person: [] for person in people}
        for number, pair in enumerate(zip(turns[: len(turns) // 2], turns[len(turns) // 2 :], strict=True)):
            name, pair = next(names), pair[:: -1 if number % 2 else 1]
            self.record(folder / _in_some_case(f"{name}.sph", number), *pair)
            for person, channel in zip(pair, "AB", strict=True):
                sides[person].append((name, channel))
        return sides


def _people(first_pin, men, women):
    return [(str(first_pin + number), gender) for number, gender in enumerate("m" * men + "f" * women)]


def _names(letter):
    return (letter + "".join(rest) for rest in product(ascii_lowercase, repeat=3))


def _in_some_case(name, number):
    return name.upper() if number % 3 == 1 else name


def _write(path, lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = "".join(line + end for line in lines).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def _write_training_lists(folder, condition, models):
    """`models` gives the person and the files of each."""
    for gender, name in FOLDERS.items():
        lines = [f"{model} {','.join(files)}" for model, ((_, own), files) in models.items() if own == gender]
        _write(folder / name / f"{condition}.trn", lines)


def _index(models, tests):
    """Each model with every test side of its gender, in an order that is not that of their names."""
    random = np.random.default_rng(0)
    for model, (_, gender) in models.items():
        sides = [(person, *side) for person, own in tests.items() for side in own if person[1] == gender]
        yield from ((model, gender, *sides[position]) for position in random.permutation(len(sides)))


def _sre04(folder, studio):
    """12 men and 4 women, each with 3 training sides, a test side and 2 excerpts; one summed call."""
    release, keys = folder / "LDC2006S44", folder / "sre04_key"
    disc, people = release / "r93_6_1/sp04-06", _people(int(SHARED_PIN), 12, 4)
    trains, tests, models = _names("t"), _names("x"), count(1000)
    lists, mapped, key, sides = {"1side": {}, "3sides": {}, "10sec": {}}, [], [], {}
    for number, person in enumerate(people):
        files = [f"{next(trains)}.sph" for _ in range(4)]
        for file in files:
            studio.record(release / "R93_1_1/SP04-01/TRAIN/DATA" / _in_some_case(file, number), person)
        for condition, code, own in [
            ("1side", "1", files[:1]),
            ("3sides", "3", files[:3]),
            ("10sec", "10s", files[3:]),
        ]:
            lists[condition][model := next(models)] = person, own
            mapped.append(f"{model} {person[0]} E {person[1].upper()} {code}")
        for kind, seconds in [("1s", 320), ("10", 19)]:
            studio.record(disc / f"test/data/{(name := next(tests))}.sph", person)
            speaker = f"{person[0]} {person[1].upper()} {seconds} dial=E handset regular_phone"
            key.append(f"{name} {'EEES'[number % 4]} {10000 + number} {'AB'[number % 2]} {kind} {speaker}")
            sides.setdefault(person, [(name,)])
    studio.record(disc / f"test/data/{(name := next(tests))}.sph", *people[:2], summed=True)
    key += [f"{name} E 10099 X{side} 1c {pin} M 320 dial=E - -" for side, (pin, _) in enumerate(people[:2], 1)]

    for condition, own in lists.items():
        _write_training_lists(disc / "train", condition, own)
    core = {model: person for model, (person, _) in lists["1side"].items()}
    _write(disc / "trials/1side-1side.ndx", [f"{m} {gender} {test}" for m, gender, _, test in _index(core, sides)])
    _write(disc / "trials/1side-1conv.ndx", [f"{model} m {name}" for model in list(core)[:12]])
    _write(keys / "sre04_key-v2.txt", key, "\r\n")
    _write(keys / "model_speaker-map-v2.txt", mapped, "\r\n")
    return [release, keys]


def _sre05(folder, studio):
    """12 men and 4 women, each with 3 training and 2 test sides. The last man's core model, one test file and one
    trial are withdrawn, and the first woman's second test is not in the key."""
    train, test, keys = folder / "LDC2011S01", folder / "LDC2011S04", folder / "sre05_key"
    people, names = _people(5000, 12, 4), _names("n")
    trained = studio.calls(train / "data/speech", _names("j"), people, 3)
    tests = studio.calls(test / "DATA/SPEECH", names, people, 2)
    core = {f"M{7000 + number}": person for number, person in enumerate(people)}
    longer = {f"M{8000 + number}": person for number, person in enumerate(people)}
    for condition, models, size in [("1conv4w", core, 1), ("3conv4w", longer, 3)]:
        files = {model: [f"{name}.sph:{side}" for name, side in trained[who][:size]] for model, who in models.items()}
        _write_training_lists(train / "data", condition, {model: (models[model], files[model]) for model in models})
    index = [f"{model} {gender.upper()} {name} {side}" for model, gender, _, name, side in _index(core, tests)]
    _write(test / "DOC/TRIALS/1conv4w-1conv4w-v2.ndx", index, "\r\n")
    _write(test / "DOC/TRIALS/1conv4w-1conv4w.ndx", index[:5], "\r\n")

    key = []
    for model, person in (core | longer).items():
        pin, gender = person
        sides = [(name, side.lower(), "xx", 20000 + zlib.crc32(name.encode()) % 9999) for name, side in tests[person]]
        sides += [(f"nz{pin}", "a", "xx", 19000), (f"ny{pin}", "a", "c3", 19001), (f"nx{pin}", "x1", "xx", 19002)]
        for number, (name, side, microphone, call) in enumerate(sides):
            if (person, number) != (people[12], 1):
                language, trained_in = "S" if number and int(pin) % 4 == 3 else "E", "R" if person == people[2] else "E"
                start = f"{model} {name} {language} {call} {side} {pin} mmsr_{call}.sph {microphone} {gender}"
                key.append(f"{start} 1 {trained_in} LDC E TEST hand 12 STND MOD hand 3 CELL")
    _write(keys / "sre05-key-v7b.txt.gz", key)
    _write(keys / "sre05-key-description.txt", ["(1) - True Model"])
    _write(keys / "model-errors-v0.txt", ["# too little speech", "M7011"], "\r\n")
    pair = f"{tests[people[1]][0][0]} x x M7001 x x"
    _write(keys / "testseg-error-v1.txt", [tests[people[0]][0][0] + " M0000" * 5, pair], "\r\n")
    return [train, test, keys]


def _sre06(folder, studio):
    """9 men and 3 women, each with a training side and 3 test sides. The last man's model, one test file and one
    trial are withdrawn, one trial is bad, and the first woman's last test is not in the key."""
    train, test, more, keys = (folder / name for name in ["LDC2011S09", "LDC2011S10", "LDC2012S01", "sre06 key"])
    people = [(SHARED_PIN, "m"), *_people(106001, 8, 3)]
    trained = studio.calls(train / "data/train/data", _names("k"), people, 1)
    first = studio.calls(test / "data/test/data", _names("o"), people, 2)
    last = studio.calls(more / "Data/Test", _names("p"), people, 1)
    tests = {person: first[person] + last[person] for person in people}
    models = {f"T{1000 + number}": person for number, person in enumerate(people)}
    files = {model: "{}.sph:{}".format(*trained[person][0]) for model, person in models.items()}
    _write_training_lists(train / "data/train", "1conv4w", {model: (models[model], [files[model]]) for model in models})
    index = list(_index(models, tests))
    _write(
        test / "docs/trials/1conv4w-1conv4w.ndx", [f"{m} {gender} {name} {side}" for m, gender, _, name, side in index]
    )

    model_key = [
        f"{model} 1conv4w {pin} {gender} {'chn' if model == 'T1002' else 'eng'} {files[model]} eng cord hand 42".lower()
        for model, (pin, gender) in models.items()
    ]
    key = []
    for model, gender, person, name, side in index:
        number, call = tests[person].index((name, side)), 30000 + zlib.crc32(name.encode()) % 9999
        language = "chn" if number == 2 and int(person[0]) % 4 == 1 else ["eng", "use", "eng"][number]
        answer = (
            "target"
            if models[model] == person
            else "bad"
            if (model, person, number) == ("T1003", people[4], 0)
            else "nontarget"
        )
        if (person, number) != (people[9], 2):
            start = f"{name} 1conv4w {call} mmsr_{call}.sph {person[0]} {gender} {side} {language} mixer3"
            key.append(f"{start} {model} xx land hand 57 - {answer}".lower())
    _write(keys / "sre06_model_key_v9.txt", model_key)
    _write(keys / "sre06_model_key_v2.txt", model_key[:3])
    _write(keys / "sre06_test_seg_key_v11.txt", key)
    _write(keys / "sre06_test_seg_key_v9.txt", key[:3])
    _write(keys / "model-errors.txt", ["# These models are withdrawn", "#t1000", "t1008"], "\r\n")
    pair = f"{tests[people[1]][0][0]} x x t1001 x x"
    _write(keys / "testseg-errors.txt", ["# 8 3 1 10 3c", tests[people[0]][0][0] + " m0000" * 5, "", pair], "\r\n")
    return [train, test, more, keys]


def _callers(sides):
    """The people on A and B of each file."""
    people = {side: person for person, own in sides.items() for side in own}
    return [(name, people[name, "A"], people[name, "B"]) for name, channel in sorted(people) if channel == "A"]


def _switchboard(folder, studio):
    """12 men and 4 women, each with 4 sides. Their PINs are among SRE04's, but they are other people."""
    release, people = folder / "LDC98S75", [(*person, "switchboard") for person in _people(4000, 12, 4)]
    sides = studio.calls(release / "SWB2_1/DATA", (f"sw_{number}" for number in count(10001)), people, 4)
    lines = [f"{name}.sph,960508,{a[0]},{b[0]},12,{a[1].upper()},{b[1].upper()}" for name, a, b in _callers(sides)]
    _write(release / "DOC/CALLSTAT.TBL", lines, "\r\n")
    return [release]


def _fisher(folder, studio):
    """20 men and 4 women, each with 3 sides; a woman has a man's PIN, and one listed call has no file."""
    audio, text = folder / "LDC2004S13", folder / "LDC2004T19"
    people = [*_people(60000, 20, 3), ("60000", "f")]
    names = (f"fe_03_{number:05d}" for number in count(1))
    calls = _callers(studio.calls(audio / "fe_03_p1_sph1/audio/000", names, people, 3))
    lines = [
        "CALL_ID,DATE_TIME,TOPICID,SIG_GRADE,CNV_GRADE,APIN,ASX.DL,APHNUM,APHSET,APHTYP,BPIN,BSX.DL,BPHNUM,BPHSET,BPHTYP"
    ]
    for name, *pair in [*calls, (next(names), *people[:2])]:
        callers = ",".join(f"{pin},{gender}.a,215abc,4,2" for pin, gender in pair)
        lines.append(f"{name[-5:]},20030106_161206,ENG01,2.5,3.0,{callers}")
    _write(text / "fe_03_p1_tran/doc/fe_03_p1_calldata.tbl", lines)
    return [audio, text]
