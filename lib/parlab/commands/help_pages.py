"""The pages of the docs that go into a learner's copy of the course, as help/."""

import posixpath
import re
from pathlib import Path

_FOR_INSTRUCTORS = "teaching.md", "writing-lessons.md", "homework.md", "publishing.md"  # some give answers away
_MARKDOWN = re.compile(
    r"""(?s:```.*?```) | `.*?`  # code, which is left alone
    | ^\#\#+\ (?P<heading>.+)
    | !?\[(?P<label>[^]]*)\]\((?P<file>[\w./-]+)(\#.*?)?\)""",
    re.MULTILINE | re.VERBOSE,
)


def help_pages(lessons: list[Path], docs: Path) -> dict[str, bytes]:
    """Return the content of each page that the lessons need, by its file's name."""
    pages = _linked(lessons, docs)
    return {page.name: _for_jupyter(page, pages) for page in pages}


def _linked(lessons: list[Path], docs: Path) -> list[Path]:
    """Return the pages and pictures that the lessons link to, directly or through each other."""
    text = "".join(lesson.read_text(encoding="utf-8") for lesson in lessons)
    waiting, found = re.findall(r"\]\(help/([\w.-]+)", text), set()
    while waiting:
        if (page := docs / waiting.pop()) not in found and page.is_file() and page.name not in _FOR_INSTRUCTORS:
            found.add(page)
            if page.suffix == ".md":
                waiting += re.findall(r"\]\(([\w.-]+)[#)]", page.read_text(encoding="utf-8"))
    return sorted(found)


def _for_jupyter(page: Path, pages: list[Path]) -> bytes:
    """Add the lower-case anchors that links use and JupyterLab lacks, and turn links out of `pages` into text."""
    if page.suffix != ".md":
        return page.read_bytes()

    def rewrite(match: re.Match[str]) -> str:
        if match["heading"]:
            anchor = re.sub(r"[^\w -]", "", match["heading"].lower()).replace(" ", "-")
            return f'<a id="{anchor}"></a>\n\n{match[0]}'
        if match["file"] and page.parent / match["file"] not in pages:
            return f"{match['label']} (`{posixpath.normpath('docs/' + match['file'])}` in the course's repository)"
        return match[0]

    return _MARKDOWN.sub(rewrite, page.read_text(encoding="utf-8")).encode()
