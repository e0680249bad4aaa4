"""Text as people really save it gives the corpus that a clean file gives, or one clear message."""

import csv
import gzip
import io
import json
import unicodedata
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlab.corpus import CorpusError, files, load

TEXTS = ["The café sold crêpes, tea; cake", 'Zoë said "rivers flood"\nevery spring', "Taxes rose — voters’ anger grew"]
WORDS = [
    ["café", "sold", "crêpes", "tea", "cake"],
    ["zoë", "said", "rivers", "flood", "spring"],
    ["taxes", "rose", "voters", "anger", "grew"],
]


def table(texts=TEXTS, header=("id", "text", "year"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *([f"d{i}", text, 2000 + i] for i, text in enumerate(texts))])
    return buffer.getvalue()


def words_of(corpus):
    return [corpus.words(d) for d in range(corpus.n_docs)]


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


LINES = "".join(text.replace("\n", " ") + "\n" for text in TEXTS)
FORMS = {
    "a.csv": table(),
    "semicolons.csv": table(delimiter=";"),
    "sep.csv": "sep=;\r\n" + table(delimiter=";"),
    "A.TSV": table(delimiter="\t"),
    "unicode-text.txt": table(delimiter="\t"),
    "title.csv": "Survey of cafés, 2024\n\n" + table() + "\n,,\n",
    "padded-title.csv": "Survey,,\n,,\n" + table(header=("ID", " Text ", "Year")),
    "unnamed.csv": "Survey,,\n" + table(header=("no", "what they said", "when")),
    "headerless.csv": table().split("\n", 1)[1],
    "one-column.csv": "text\n" + LINES,
    "a.jsonl": "".join(json.dumps({"n": 1, "Body": text}, ensure_ascii=False) + "\n\n" for text in TEXTS),
    "list.json": json.dumps([{"n": 1, "Body": text} for text in TEXTS], ensure_ascii=False, indent=1),
    "a.txt": LINES,
    "crlf.txt": LINES.replace("\n", "\r\n\r\n"),
    "cr.txt": LINES.replace("\n", "\r"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_in_every_encoding(save, name):
    for encoding in "utf-8", "utf-8-sig", "utf-16", "cp1252":
        assert words_of(load(save(name, FORMS[name].encode(encoding)))) == WORDS, encoding
    decomposed = unicodedata.normalize("NFD", FORMS[name])
    assert words_of(load(save(f"{name}.gz", gzip.compress(decomposed.encode())))) == WORDS


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text('xyé ,;|\t"\n', max_size=20), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, separator):
    texts = [f"{text} two words" for text in texts]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(table(texts, delimiter=separator).encode())
    assert words_of(load(path)) == words_of(load(texts))


def test_names_years_and_the_summary(save):
    corpus = load(save("a.csv", "Report\n\n" + table([*TEXTS, "", "the 42 " + "tea " * 100_000])), min_count=2)
    assert (corpus.doc_names, list(corpus.years)) == (["d0", "d1", "d2", "d3", "d4"], list(range(2000, 2005)))
    assert corpus.vocab == ["tea"] and corpus.n_tokens == 100_001
    for part in "above the header left out: 1 (1)", "Numbers left out: 1 (42)", "(the, every)", "no words: 3 (d1, d2":
        assert part in corpus.summary()
    assert load(save("a.txt", "tea\n\ncake\n")).doc_names == ["line 1", "line 3"]


def test_a_cell_that_says_text_is_not_a_header(save):
    corpus = load(save("chat.csv", "kind,said\ntext,rivers flood each spring\nimage,taxes rose again today\n"))
    assert corpus.doc_names == ["row 2", "row 3"] and corpus.words(0)[0] == "rivers"


def test_tsv_that_was_written_without_quoting(save):
    corpus = load(save("a.tsv", 'id\ttext\n1\t"Rivers" flood\n2\ttaxes rose\n'))
    assert words_of(corpus) == [["rivers", "flood"], ["taxes", "rose"]]


def test_a_folder_with_stray_files(save, tmp_path):
    for name, text, encoding in zip(["a.txt", "b.md", "sub/c"], TEXTS, ["utf-8", "cp1252", "utf-16"]):
        save(name, text.encode(encoding))
    for name in ".DS_Store", "Thumbs.db", ".git/HEAD", "a.txt~", "index.csv":
        save(name, "stray")
    save("photo.png", b"\x89PNG\0\0")
    corpus = load(tmp_path)
    assert (words_of(corpus), corpus.doc_names) == (WORDS, ["a.txt", "b.md", "sub/c"])
    for part in ".DS_Store", "index.csv", "Binary files left out: 1 (photo.png)", "Windows-1252: 1 (b.md)":
        assert part in corpus.summary()


def test_words_in_any_script_survive():
    words = ["हिन्दी", "தமிழ்", "كِتَاب", "שָׁלוֹם", "ёлка", "한국어", "λόγος", "می\u200cخواهم", "l'été", "h2o", "straße"]
    assert load([", ".join(words)]).words(0) == [unicodedata.normalize("NFC", word) for word in words]


@pytest.mark.parametrize("text", ["今天天气很好，我们去公园散步。", "今日は天気がいいです。", "วันนี้อากาศดีมาก"])
def test_text_without_spaces_needs_a_tokenizer(text):
    with pytest.raises(CorpusError, match="tokenizer="):
        load([text])
    assert load([text], tokenizer=list).n_tokens == len(text)
    assert "tokenizer=" in load([text, "rivers flood " * 20]).summary()


def test_text_already_cut_into_words_is_accepted():
    assert load(["今天 天气 很 好"]).n_tokens == 4


def test_vocab_and_stop_words(save):
    corpus = load(["tea the cake jam"], vocab=["the", "tea", "unused"])
    assert (corpus.vocab, list(corpus.word_ids)) == (["the", "tea", "unused"], [1, 0])
    assert load(["Der Tee the"], stop_words=save("stop.txt", "DER\n")).vocab == ["tee", "the"]
    assert load(["the tea"], stop_words=None).n_tokens == 2
    assert "government" not in load("sotu", stop_words=["government"], min_count=50).vocab


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", table()[:-30] + '"cut', "a.csv, line 5: "),
        ("a.csv", 'id,text\n1,tea cake\n2,"never closed\n3,more\n', "line 3: a quotation mark"),
        ("a.csv", "id,text\n1,tea cake\n2,rivers, floods\n", "line 3: this row has 3 fields and the header has 2"),
        ("a.csv", "q,a\nwhy is the tea cold,it was left outside\n", "cannot tell which column.*'q', 'a'"),
        ("a.csv", "id,text\n", "no words are left"),
        ("a.csv", "id,score\na1,4\na2,5\n", "cannot tell which column"),
        ("a.jsonl", '{"text": "tea"}\n{"text": "ca', "line 2: this is not valid JSON"),
        ("a.json", '[{"text": "tea"},\n{"text": "ca', "line 2: this is not valid JSON"),
        ("a.jsonl", "{}\n", "no records"),
        ("a.txt", b"\x00\x01\x02binary\x00\x00\xff", "not a text file"),
        ("a.txt", b"%PDF-1.7 tea", "not a text file"),
        ("a.txt", "привет всем".encode("cp1251"), "Save the file as UTF-8"),
        ("a.txt.gz", gzip.compress(b"tea cake " * 1000, mtime=0)[:-12], "truncated or damaged"),
        ("a.txt", "the and of\n", "no words are left.*Stop words"),
        ("a.txt", "", "no words are left"),
    ],
)
def test_a_bad_file_gets_one_message(save, name, content, message):
    with pytest.raises(CorpusError, match=message) as caught:
        load(save(name, content))
    assert name in str(caught.value) and "\n" not in str(caught.value)


def test_bad_arguments(save):
    with pytest.raises(CorpusError, match="no column 'txt'.*'text', 'id', 'year'"):
        load(save("a.csv", table()), text_column="txt")
    with pytest.raises(CorpusError, match="no such file"):
        load("no-such-corpus")
    with pytest.raises(TypeError, match="item 1 is None"):
        load(["tea", None])
    with pytest.raises(TypeError, match="tokenizer must return a list"):
        load(["tea"], tokenizer=str.lower)


def test_a_file_that_unpacks_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(CorpusError, match="may hold up to"):
        load(save("a.txt.gz", gzip.compress(b"tea " * 1000)))


def test_text_larger_than_the_memory_is_refused_in_one_file_or_in_many(save, monkeypatch):
    monkeypatch.setattr("parlab.machine.memory", lambda: 4000)
    for path in save("a.txt", "tea " * 300), [save(f"many/{i}.txt", "tea " * 50) for i in range(6)][0].parent:
        with pytest.raises(CorpusError, match="memory"):
            load(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("label.csv", "id,kind,answer\n1,bug report,{}\n2,comment,{}\n3,bug report,{}\n"),
        ("commas.csv", "id;answer\n1;so, {}\n2;so, {}\n3;so, {}\n"),
        ("decimals.csv", "Nr;Note;Antwort\n1;1,5;{}\n2;2,5;{}\n3;2,0;{}\n"),
        ("exported.csv", "Exported,2024-01-01\nid,answer\n1,{}\n2,{}\n3,{}\n"),
        ("title.txt", "Survey\t\t\r\nid\tkind\ttext\r\n1\tfruit\t{}\r\n2\tfruit\t{}\r\n3\tfruit\t{}\r\n"),
        ("paragraphs.jsonl", '{{"place":"old north orchard","body":["{}","the"]}}\n' * 3),
    ],
)
def test_data_that_looks_like_a_header_or_a_separator(save, name, content):
    texts = ["apples fall off the old trees in a storm", "pears are much too hard to eat", "plums rot on the ground"]
    assert words_of(load(save(name, content.format(*texts)))) == words_of(load(texts))


def test_stray_quotes_do_not_join_rows(save):
    corpus = load(save("a.tsv", 'id\ttext\n1\t"apples\n2\tpears\n3\tplums of 2"\n4\tfigs\n'))
    assert words_of(corpus) == [["apples"], ["pears"], ["plums"], ["figs"]]


def test_a_short_table_with_a_title_and_a_footer_is_not_read_as_one_column(save):
    with pytest.raises(CorpusError, match="line 4: this row has 1 fields"):
        load(save("a.csv", "Survey\nid,answer\n1,apples fall off trees\nEnd\n"))


def test_a_table_without_a_header_keeps_its_first_row(save):
    for first, second in ("doc0", "doc1"), ("ann\tnews", "bo\tnews"):
        rows = f"{first}\ttea cake jam toast", f"{second}\trivers flood the wide valley each wet spring"
        assert load(save("a.tsv", "\n".join(rows))).doc_names == ["row 1", "row 2"]


def test_extra_stop_words_add_to_the_english_ones():
    assert load(["the tea and the cake"], extra_stop_words=["Tea"]).vocab == ["cake"]
    assert "extra_stop_words adds" in load(["the tea and the cake"], stop_words=["tea"]).summary()
    with pytest.raises(CorpusError, match=r"as in \['tea'\]"):
        load(["the tea"], extra_stop_words="tea")


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members:
            archive.writestr(name, text)
    return buffer.getvalue()


def test_a_zip_file_is_its_folder_or_its_one_file(save):
    corpus = load(save("a.zip", zipped(*zip(["x/a.txt", "x/b.txt", "../x/c.txt"], TEXTS), ("__MACOSX/._a", "junk"))))
    assert (words_of(corpus), corpus.doc_names) == (WORDS, ["x/a.txt", "x/b.txt", "x/c.txt"])
    assert words_of(load(save("b.ZIP", zipped(("x/a.csv", table()), ("x/.DS_Store", "junk"))))) == WORDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(("a.txt", "tea"))[:-9], "a.zip: the zip file cannot be unpacked"),
        (zipped(("a.txt", "tea"), ("./a.txt", "cake")), "two files of one name"),
        (zipped(("a.txt", "tea " * 300)), "may hold up to"),
        (zipped(("in.csv", "id,text\n1,tea cake\n2,rivers, floods\n")), r"a\.zip.in\.csv, line 3"),
        (zipped(), "a.zip: no file here"),
    ],
    ids=["cut", "twice", "large", "bad inside", "empty"],
)
def test_a_bad_zip_file_gets_one_message(save, monkeypatch, content, message):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(CorpusError, match=message):
        load(save("a.zip", content))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_byte_order_mark(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("café river\nsoil\n", encoding)
    corpus = load(tmp_path / "a.txt")
    assert [corpus.words(d) for d in range(corpus.n_docs)] == [["café", "river"], ["soil"]]
