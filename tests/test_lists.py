"""Lists as people type them and spreadsheets save them."""

import json
from pathlib import Path

import pytest
from conftest import CHAIN, contents, make, refused, rows_in, sjfa

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.labels import read_labels
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.segments import read_segments
from sjfa_tools.formats.lists.nist import read_training_list
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.speakers import read_genders, read_utt2spk
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.formats.text.table import read_table


def joined(rows, separator=" ", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


STYLES = {
    "byte-order mark": lambda header, rows: "\ufeff" + joined(rows),
    "CRLF": lambda header, rows: joined(rows, end="\r\n"),
    "CR": lambda header, rows: joined(rows, end="\r"),
    "tabs": lambda header, rows: joined(rows, "\t"),
    "commas": lambda header, rows: joined(rows, ","),
    "commas and spaces": lambda header, rows: joined(rows, ", "),
    "semicolons": lambda header, rows: joined(rows, ";"),
    "header": lambda header, rows: joined([header, *rows]),
    "columns in another order": lambda header, rows: joined([row[::-1] for row in [header, *rows]], ","),
    "blank lines and comments": lambda header, rows: "\n# a note\n" + joined(rows, "   ", " \n\n  "),
    "no final line end": lambda header, rows: joined(rows).rstrip(),
    "spreadsheet": lambda header, rows: (
        "\ufeff"
        + joined([[f'"{cell}"' for cell in row] for row in [map(str.title, header), *rows]], ";", ";\r\n")
        + ";;\r\n"
    ),
}
LISTS = {
    "feats": ("corpus/dev/wav.scp", ["id", "path"]),
    "jfa": ("corpus/background/utt2spk", ["utterance", "speaker"]),
    "speakers": ("corpus/dev/enrol", ["model", "id"]),
    "scores.txt": ("corpus/dev/trials", ["model", "test", "label"]),
}


def restyle(path, header, style):
    Path(path).write_bytes(STYLES[style](header, rows_in(path)).encode())


def rates(key="corpus/dev/trials", scores="scores.txt"):
    """Those that do not depend on whether the file has a record."""
    found = json.loads(sjfa("eval --json", key, scores).stdout)
    return {name: found[name] for name in found.keys() - {"calibrated", "cllr", "act_dcf", "act_dcf_norm"}}


@pytest.mark.parametrize("style", STYLES)
def test_every_list_reads_the_same_in_any_style(work, style):
    expected = rates()
    for output, (path, header) in LISTS.items():
        restyle(path, header, style)
        make(output, to=f"new-{output}")
        assert contents(f"new-{output}") == contents(output), path
    restyle("scores.txt", ["model", "test", "score"], style)
    assert rates() == expected


SAVED = {
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs and blank lines": lambda text: "\n" + text.replace(" ", "\t").replace("\n", " \n\t\n"),
    "joined": lambda text: text.replace("\n", "\n\ufeff"),
}
OTHER_LISTS = {
    "spk2gender": ("s M\nt female\n", lambda path: read_genders(path.parent)),
    "speakers.ndx": ("a b\nc\n", lambda path: read_utt2spk(path).column(0)),
    "trials.ndx": ("a m n\nb m\n", lambda path: read_trials(path).names),
    "index": ("1000 m abcd A\n1001 f abce B\n", lambda path: read_trials(path).names),
    "voxceleb": ("1 m/1.wav a/2.wav\n0 m/1.wav b/3.wav\n", lambda path: read_trials(path).table.rows),
    "results": ("M m 1 a 0.25\nF n 0 b -3.5\n", lambda path: read_scores(path).table.rows),
    "segments": ("x a 0 1\ny a 1 2\n", lambda path: read_segments(path, {"a": Recording(path)})),
    "a.lbl": ("0 1 speech\n2 3 speech\n", lambda path: read_labels(path, 0.01)),
    "a.trn": ("T1 abcd.sph:A\nT2 abce.sph:B\n", lambda path: read_training_list(path, True)),
}


@pytest.mark.parametrize("name", OTHER_LISTS)
def test_the_other_lists_read_the_same_however_they_are_saved_and_refuse_a_repeated_line(empty, name):
    Path("utt2spk").write_text("a s\nb t\n")
    (text, read), path = OTHER_LISTS[name], Path(name)
    path.write_text(text)
    assert len(expected := read(path)) >= 2
    for style, saved in SAVED.items():
        path.write_bytes(saved(text).encode())
        assert read(path) == expected, style
    if name != "a.lbl":  # labels may overlap
        path.write_text(text * 2)
        with pytest.raises(SjfaError, match=r"line 3: .* is already on line 1"):
            read(path)


@pytest.mark.parametrize(
    "key",
    [
        "m a Target\nm b NONTARGET\nm c NonTarget",
        "m a tgt\nm b imp\nm c imp",
        "m a TRUE\nm b FALSE\nm c FALSE",
        "1 m a\n0 m b\n0 m c",
    ],
)
def test_spellings_of_labels(empty, key):
    Path("key").write_text(key)
    Path("scores").write_text("m a 2\nm b 1\nm c 0")
    result = rates("key", "scores")
    assert (result["targets"], result["nontargets"], result["eer"]) == (1, 2, 0)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_decimal_commas(empty, separator):
    Path("key").write_text("m a target\nm b nontarget")
    Path("scores").write_text(joined([["m", "a", "0,75"], ["m", "b", "0,5"]], separator))
    assert rates("key", "scores")["eer"] == 0


def test_a_model_with_a_space_in_its_name_survives_the_chain(work):
    Path("corpus/dev/enrol").write_text("Ann Lee,d000-0\n")
    Path("corpus/dev/trials").write_text("Ann Lee,d000-1,target\nAnn Lee,d001-1,nontarget\n")
    make("speakers")
    make("scores.txt")
    assert (rates()["targets"], rates()["nontargets"]) == (1, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"b000-0 a\n\n# note\nb000-1\nb000-2 a", "line 4"),
        (b"b000-0 a\r\nb000-1 a\r\nb000-0 b", "already on line 1"),
        (b"id speaker\n", "empty"),
        ("b000-0 a\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_list_is_refused_with_the_place(work, text, message):
    Path("list").write_bytes(text)
    assert message in refused("train-jfa ubm stats-bg list new")


@pytest.mark.parametrize("output", LISTS)
def test_a_repeated_line_is_refused_in_every_list(work, output):
    path = Path(LISTS[output][0])
    path.write_text(path.read_text() * 2)
    assert "is already on line 1" in refused(CHAIN[output].format("new"))


@pytest.mark.parametrize(
    ("layout", "text", "rows"),
    [
        ("id speaker", "\ufeffa s\n\ufeffb s", [["a", "s"], ["b", "s"]]),
        ("id speaker", "a\tAnn Lee\nb\tBo", [["a", "Ann Lee"], ["b", "Bo"]]),
        ("model id score", "m a\t1\nm b\t2", [["m", "a", "1"], ["m", "b", "2"]]),
        ("id [speaker]", "a\nb\ntest\nc", [["a"], ["b"], ["test"], ["c"]]),
        ("model id...", "model,utt,utt2,notes\nm,a,b,noisy\nn,c,,", [["m", "a", "b"], ["n", "c"]]),
        ("model id...", "model id\nm a b c", [["m", "a", "b", "c"]]),
        ("model id...", "spk1 utt1 utt2\nspk2 utt3", [["spk1", "utt1", "utt2"], ["spk2", "utt3"]]),
        ("id...", "test3 test1 test2\ntest4", [["test3", "test1", "test2"], ["test4"]]),
        ("model id [label]", "test,model,label\na,m,1\nb,m,", [["m", "a", "1"], ["m", "b"]]),
    ],
)
def test_no_cell_is_lost_or_changed(empty, layout, text, rows):
    Path("list").write_bytes(text.encode())
    assert read_table(Path("list"), layout).rows == rows


@pytest.mark.parametrize(
    ("layout", "text"),
    [
        ("model id score", "test,model,score\na,m,0,75\nb,m,1"),
        ("model id score", "model,test,score\nm,a,\nm,b,1"),
        ("id [speaker]", "speaker,id\ns,\ns,b"),
    ],
)
def test_a_row_that_does_not_fit_its_header_is_refused_and_not_called_a_title(empty, layout, text):
    Path("list").write_text(text)
    with pytest.raises(SjfaError, match=r"line 2: expected .*'$"):
        read_table(Path("list"), layout)
