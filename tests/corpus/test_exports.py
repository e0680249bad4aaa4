"""Exports in the shapes that real tools write give the right documents, or an error whose advice mends it."""

import csv
import io
import json
import zipfile

import pytest

from parlab.corpus import CorpusError, load

TEXTS = [
    "Apples fall off the old trees in a storm",
    "Pears are much too hard to eat, even in autumn",
    "Plums rot on the wet ground behind the barn",
    "Rivers flood the lower meadow each spring",
]
YEARS = [2018, 2019, 2020, 2021]
DAYS = [f"{year}-03-14 15:30:00" for year in YEARS]
POSTS = [{"id": f"p{i}", "user": "Field Club Member", "date": DAYS[i], "body": TEXTS[i]} for i in range(4)]


def words_of(corpus):
    return [corpus.words(d) for d in range(corpus.n_docs)]


def each(make):
    return [make(*row) for row in zip(range(4), TEXTS, DAYS)]


def as_csv(*rows, **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows(rows)
    return buffer.getvalue()


def as_lines(values, indent=None):
    return "".join(json.dumps(value, indent=indent) + "\n" for value in values)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


TABLE = as_csv(POSTS[0], *(post.values() for post in POSTS))
DATED = {
    "reply.json": {"status": "ok", "message": "Done", "errors": [], "result": {"count": 4, "posts": POSTS}},
    "only-key.json": {"posts": POSTS},
    "wrapped-in-a-list.json": [{"page": 1, "posts": POSTS}],
    "pages.jsonl": as_lines([{"next": "a", "data": POSTS[:2]}, {"next": None, "data": POSTS[2:]}]),
    "indented.jsonl": as_lines(POSTS, 2),
    "json.txt": POSTS,
    "keyed.json": {f"-M{'abcd'[i]}": post for i, post in enumerate(POSTS)},
    "listing.json": {
        "data": {"children": each(lambda i, t, d: {"data": {"title": "A note", "selftext": t, "created": d}})}
    },
    "tweets.js": "window.YTD.tweets.part0 = "
    + json.dumps(each(lambda i, t, d: {"tweet": {"full_text": t, "created_at": d}})),
    "nested.jsonl": as_lines(each(lambda i, t, d: {"user": f"Field Club {i}", "at": d, "data": {"text": t}})),
    "chat.json": {
        "name": "Club",
        "messages": each(
            lambda i, t, d: {"date": d, "text": [t[:-6], {"text": t[-6:]}] if i == 1 else t, "entities": [{"text": t}]}
        ),
    },
    "pandas-columns.json": {key: {str(i): post[key] for i, post in enumerate(POSTS)} for key in POSTS[0]},
    "pandas-named-rows.json": {key: {post["id"]: post[key] for post in POSTS} for key in ("date", "body")},
    "pandas-index.json": dict(enumerate(POSTS)),
    "pandas-split.json": {"columns": [*POSTS[0]], "index": [0, 1, 2, 3], "data": [[*p.values()] for p in POSTS]},
    "pandas-values.json": [[*post.values()] for post in POSTS],
    "pandas-table.json": {"schema": {"fields": [{"name": key, "type": "string"} for key in POSTS[0]]}, "data": POSTS},
    "lists.json": {"text": TEXTS, "year": YEARS},
    "sheet.json": {"range": "A1:D5", "values": [[*POSTS[0]], *([*post.values()] for post in POSTS)]},
    "three-headers.csv": as_csv(
        ["StartDate", "Progress", "Q1"],
        ["Start Date", "Progress", "What should the farm programme do next?"],
        [json.dumps({"ImportId": key}) for key in ("startDate", "progress", "QID1")],
        *each(lambda i, t, d: [d, 100, t]),
    ),
    "two-headers.csv": as_csv(
        ["Respondent ID", "Start Date", "Anything else?"],
        ["", "", "Open-Ended Response"],
        *each(lambda i, t, d: [i, d, t]),
    ),
    "form.csv": as_csv(["Timestamp", "What did you see on the walk?"], *each(lambda i, t, d: [d, t])),
    "savedrecs.txt": "PT\tAU\tTI\tAB\tPY\n"
    + "".join(each(lambda i, t, d: f"J\tWriter, A\tOn fruit\t{t}\t{d[:4]}\t\n")),
    "commas.txt": TABLE,
    "semicolons.dat": as_csv(["Nr", "Datum", "Antwort"], *each(lambda i, t, d: [i, d, t]), delimiter=";"),
    "preamble.csv": "sep=;\nReviews\nExported;2024-01-01\n\n"
    + as_csv(["when", "Review Text"], *zip(DAYS, TEXTS), delimiter=";"),
    "padded-preamble.csv": as_csv(
        ["Sent by", "Pat", ""], [], ["Nr", "Datum", "Antwort"], *each(lambda i, t, d: [i, d, t])
    ),
    "title-with-comma.csv": "Customer reviews, spring\n" + TABLE,
    "total.csv": TABLE + "---,---,-,\nTotal,4,,",
    "index-column.csv": as_csv(["", "when", "said"], *each(lambda i, t, d: [i, d, t])),
    "same-names.csv": as_csv(["x", "x", "date"], *each(lambda i, t, d: [t, i, d])),
    "links.csv": as_csv(["link", "date", "said"], *each(lambda i, t, d: ["https://example.org/" + "a-b/" * 30, d, t])),
}
UNDATED = {
    "strings.json": {"count": 4, "documents": TEXTS},
    "pages-of-strings.jsonl": as_lines({"page": i, "results": TEXTS[i : i + 2]} for i in (0, 2)),
    "by-name.json": {f"letter{i}.txt": text for i, text in enumerate(TEXTS)},
    "tokens.json": [text.split() for text in TEXTS],
    "labelled.txt": "".join(each(lambda i, t, d: f"{'ham' if i % 2 else 'spam'}\t{t}\n")),
    "indented.txt": "".join(f"\t{text}\n" for text in TEXTS),
    "prose.txt": "".join(f"So, {text}; 1,000\n" for text in TEXTS),
    "titled-column.csv": as_csv(["Answers so far"], [], ["comment"], *zip(TEXTS)),
    "series.csv": as_csv(["", "0"], *enumerate(TEXTS)),
}


@pytest.mark.parametrize("name", [*DATED, *UNDATED])
def test_an_export_gives_its_documents(tmp_path, name):
    corpus = load(save(tmp_path / name, (DATED | UNDATED)[name]))
    assert words_of(corpus) == words_of(load(TEXTS))
    assert corpus.years is None if name in UNDATED else corpus.years.tolist() == YEARS


LONG = "Please tell us in your own words what you saw on the walk, and what we should do about it"
DOUBTFUL = {
    "two-answers.csv": (
        as_csv(["id", "liked", "disliked"], *each(lambda i, t, d: [i, t, f"{t} and so on " * 3])),
        "liked",
    ),
    "question.csv": (as_csv(["id", "asked", "said"], *each(lambda i, t, d: [i, LONG, t])), "said"),
    "product.csv": (as_csv(["description", "review"], *each(lambda i, t, d: [LONG, t])), "review"),
    "authors.csv": (as_csv(["id", "by", "ti"], *each(lambda i, t, d: [i, f"{t.title()}; " * 4, t])), "ti"),
    "commas.csv": ("".join(f"So, {text.replace(',', '')}\n" for text in TEXTS), "1"),
    "by-year.json": ({"2019": TEXTS, "2020": TEXTS[:1]}, "2019"),
    "no-header.csv": (as_csv(*zip(TEXTS)), "1"),
    "long-header.csv": (as_csv([LONG], *zip(TEXTS)), LONG),
    "two-lists.json": ({"train": POSTS, "test": POSTS[:3]}, "train.body"),
    "replies.json": ([post | {"replies": [{"body": LONG}]} for post in POSTS], "body"),
    "about.json": ({"description": LONG * 3, "items": each(lambda i, t, d: {"said": t})}, "said"),
    "languages.jsonl": (as_lines(each(lambda i, t, d: {"body": {"en": t, "fr": t[::-1]}})), "body.en"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_where_there_is_doubt_the_column_is_asked_for(tmp_path, name):
    content, column = DOUBTFUL[name]
    with pytest.raises(CorpusError, match="text_column= or --text-column"):
        load(save(tmp_path / name, content))
    assert words_of(load(tmp_path / name, text_column=column)) == words_of(load(TEXTS))


def test_a_failed_request_is_not_a_document(tmp_path):
    with pytest.raises(CorpusError, match="only document"):
        load(save(tmp_path / "a.json", {"status": 401, "message": "Your key is invalid or has expired"}))


def test_a_record_without_the_text_is_empty_and_counted(tmp_path):
    corpus = load(save(tmp_path / "a.jsonl", as_lines([POSTS[0], {"user": "gone"}, {"body": None}, POSTS[1]])))
    assert corpus.doc_lengths.tolist() == [5, 0, 0, 4] and "no words: 2 (line 2, line 3)" in corpus.summary()


@pytest.mark.parametrize(
    "text", ["TY  - JOUR\nAB  - Apples fall\nER  -\n", "<?xml?>\n<a>Apples fall</a>", "a\tb\nc\td\ne"]
)
def test_plain_text_overrules_what_a_file_looks_like(tmp_path, text):
    with pytest.raises(CorpusError, match="--plain-text"):
        load(save(tmp_path / "a.txt", text))
    assert load(tmp_path / "a.txt", plain_text=True).n_docs == len(text.splitlines())


@pytest.fixture(params=["folder", "zip"])
def packed(request, tmp_path):
    def pack(members):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for name, text in (members | {"README.md": LONG, "x/LICENSE": LONG, "__MACOSX/._a": "junk"}).items():
                archive.writestr(name, text)
                save(tmp_path / "a" / name, text)
        return tmp_path / ("a" if request.param == "folder" else "a.zip")

    return pack


LETTERS = {f"x/Letter {number}.txt": text for number, text in zip([1, 2, 10, 11], TEXTS)}
INDEX = as_csv(["file", "note"], *([name, LONG] for name in LETTERS))


@pytest.mark.parametrize(
    "members", [{"x/a.csv": TABLE}, {"a.txt": TABLE, "codebook.pdf": "%PDF-"}, LETTERS, LETTERS | {"index.csv": INDEX}]
)
def test_the_data_is_found_among_the_paperwork(packed, members):
    corpus = load(packed(members))
    assert words_of(corpus) == words_of(load(TEXTS)) and "README.md" in corpus.summary()


def test_counts_are_found_with_their_vocabulary(packed):
    assert load(packed({"docword.x.txt": "1\n2\n1\n1 2 1\n", "vocab.x.txt": "tea\njam\n"})).words(0) == ["jam"]


@pytest.mark.parametrize(
    ("members", "part"),
    [
        ({"a.csv": TABLE, "b.csv": TABLE}, "b.csv"),
        ({"a.csv": TABLE, "notes.txt": LONG * 9}, "a.csv"),
        ({"a.csv": TABLE, "about.txt": "By the club", "terms.txt": "Free to use"}, "a.csv"),
        ({"1.txt": DATED["savedrecs.txt"], "2.txt": DATED["savedrecs.txt"]}, "1.txt"),
        (LETTERS | {"a.csv": TABLE}, "*.txt"),
        (LETTERS | {"a.csv": TABLE}, "x"),
        (LETTERS | {f"{i}.pdf": "%PDF-" for i in range(9)}, "*.txt"),
    ],
)
def test_where_there_is_doubt_the_file_is_asked_for(packed, members, part):
    with pytest.raises(CorpusError, match="which of these files"):
        load(path := packed(members))
    assert words_of(load(path / part)) == words_of(load(TEXTS))
