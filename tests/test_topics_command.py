import csv
import errno
from pathlib import Path

import pytest

from parlab import corpus
from parlab.commands import topics
from parlab.commands.cli import main
from parlab.corpus import load

NAMES = ["=1+1", "+cmd", "007", "a;=b", "Zoë"]


@pytest.fixture
def source(tmp_path):
    rows = "".join(
        f"{name},{'river flood rain ' * 9 if i % 2 else 'tax budget debt ' * 9}\n" for i, name in enumerate(NAMES)
    )
    (tmp_path / "in.csv").write_text("id,text\n" + rows, encoding="utf-8")
    return str(tmp_path / "in.csv")


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_topics_are_printed_and_written(source, tmp_path, capsys):
    for _ in range(2):  # earlier results are replaced
        assert main(["topics", source, "--topics", "2", "--method", "serial", "--out", str(tmp_path / "out")]) == 0
    assert "budget debt tax" in capsys.readouterr().out
    documents, words = read(tmp_path / "out/documents.csv"), read(tmp_path / "out/topics.csv")
    assert [row["document"] for row in documents] == ["'=1+1", "'+cmd", "'007", "a;=b", "Zoë"]
    (tax,) = (row for row in words if row["word"] == "tax")
    assert tax["count"] == "27"
    assert [float(row[f"topic_{tax['topic']}"]) > 0.9 for row in documents] == [True, False, True, False, True]


def test_a_file_of_the_users_is_never_overwritten(source, tmp_path, capsys):
    (tmp_path / "documents.csv").write_text("mine")
    assert main(["topics", source, "--out", str(tmp_path)]) == 1
    assert "not an earlier result" in capsys.readouterr().err and (tmp_path / "documents.csv").read_text() == "mine"


def test_a_vocabulary_cannot_control_the_terminal_or_the_spreadsheet(tmp_path, capsys):
    (tmp_path / "x.ldac").write_text("2 0:2 1:1\n")
    (tmp_path / "vocab.txt").write_text("\x1b[2J\n@sum\n")
    assert main(["topics", str(tmp_path / "x.ldac"), "--topics", "1", "--out", str(tmp_path)]) == 0
    assert "\x1b" not in capsys.readouterr().out and read(tmp_path / "topics.csv")[1]["word"] == "'@sum"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--topics", "0"], "--topics"),
        (["--sweeps", "many"], "--sweeps"),
        (["--method", "magic"], "'serial'"),
        (["--method", "warp"], "needs a GPU"),
        (["--text-column", "body"], "'text', 'id'"),
        (["--date-column", "day"], "no single date column"),
        (["--tokenizer", "csv:cut"], "cannot be imported"),
        (["--tokenizer", "csv"], "takes a function"),
    ],
)
def test_a_mistake_is_one_line(source, capsys, monkeypatch, options, cause):
    monkeypatch.setattr("parlab.gpu.on_gpu", False)
    try:
        status = main(["topics", source, *options])
    except SystemExit as exit:
        status = exit.code
    (line,) = capsys.readouterr().err.splitlines()
    assert status != 0 and cause in line


RELEASED = {  # as the first release wrote them
    "topics.csv": '\ufefftopic,rank,word,count,share\r\n0,1,"tea",2,1.0\r\n'.encode(),
    "documents.csv": '\ufeffdocument,tokens,topic_0\r\n"line 1",2,1.0\r\n'.encode(),
}


@pytest.mark.parametrize("failing", ["writing", "moving", None])
def test_both_files_are_replaced_or_neither(source, tmp_path, capsys, monkeypatch, failing):
    def fail_on_documents(function):
        def call(path, *rest):
            if path.name == "documents.csv" and path.parent != out:
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(path, *rest)

        return call

    (out := tmp_path / "out").mkdir()
    for name, content in RELEASED.items():
        (out / name).write_bytes(content)
    if failing:
        owner, name = (topics, "_write_csv") if failing == "writing" else (Path, "replace")
        monkeypatch.setattr(owner, name, fail_on_documents(getattr(owner, name)))
    assert main(["topics", source, "--topics", "2", "--method", "serial", "--out", str(out)]) == bool(failing)
    printed = capsys.readouterr()
    assert "budget debt tax" in printed.out and ("No space left" in printed.err) == bool(failing)
    assert [(out / name).read_bytes() == content for name, content in RELEASED.items()] == [bool(failing)] * 2
    # Nothing shows whether those were edited, so they are kept.
    kept = {path.name.replace("-earlier-1", ""): path.read_bytes() for path in out.glob("*-earlier-1.csv")}
    assert kept == ({} if failing else RELEASED) and len(list(out.iterdir())) == (2 if failing else 5)


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("topics.csv", b"share", b"share,label"), ("topics.csv", b"tax", b"TAX"), ("documents.csv", b'"a;=b"', b"")],
)
def test_an_edited_result_is_never_lost(source, tmp_path, capsys, monkeypatch, when, name, old, new):
    command = ["topics", source, "--topics", "2", "--sweeps", "2", "--method", "serial", "--out", str(tmp_path / "out")]
    assert main(command) == 0 == main(command) and len(list(tmp_path.glob("out/*.csv"))) == 2
    path, prepare = tmp_path / "out" / name, topics.prepare
    edited = path.read_bytes().replace(old, new)
    if when == "before":
        path.write_bytes(edited)
        assert main(command) == 1 and f"{name} has been edited" in capsys.readouterr().err
    else:
        monkeypatch.setattr(topics, "prepare", lambda folder: (prepare(folder), path.write_bytes(edited)))
        assert main(command) == 0
        path = path.with_stem(f"{path.stem}-earlier-1")
        assert path.name in capsys.readouterr().out
    assert path.read_bytes() == edited


def test_every_option_of_load_can_be_given(source, capsys, monkeypatch):
    given = {}
    monkeypatch.setattr(corpus, "load", lambda path, **options: given.update(options) or load(["tea"]))
    assert main(["topics", source, "--sweeps", "1", "--method", "serial", "--tokenizer", "builtins:str.split"]) == 0
    assert given == load.__kwdefaults__ | {"tokenizer": str.split}
