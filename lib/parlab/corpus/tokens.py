"""From text to tokens, and from all the words to those worth keeping."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import numpy as np
import regex

from parlab.corpus.core import Corpus, listing
from parlab.corpus.files import CorpusError, Documents

Tokenizer = Callable[[str], Iterable[str]]

# Python's own \w leaves out combining marks, and so would cut Hindi, Tamil or vowelled Arabic to pieces.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:['\u200c\u200d][\p{L}\p{M}]+)*")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")

_ENGLISH = """
a about above across after again against all almost along already also although always am among an and another any
anyone anything are aren't around as at be because been before being below between both but by can can't cannot
could couldn't did didn't do does doesn't doing don't down during each either else enough even ever every few for
from further had hadn't has hasn't have haven't having he he'd he'll he's her here hers herself him himself his how
however i i'd i'll i'm i've if in into is isn't it it's its itself just least less let's many may me might more most
much must my myself neither never no nor not now of off often on once one only onto or other others our ours
ourselves out over own per quite rather same shall she she'd she'll she's should shouldn't since so some such than
that that's the their theirs them themselves then there there's therefore these they they'd they'll they're they've
this those though through thus to too toward towards under unless until up upon us very was wasn't we we'd we'll
we're we've were weren't what what's when where whether which while who whom whose why will with within without
won't would wouldn't yet you you'd you'll you're you've your yours yourself yourselves
"""
ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())


def fold(text: str) -> str:
    """Return text in lower case, with accents composed and ligatures spelled out."""
    return unicodedata.normalize("NFKC", text.replace("’", "'").replace("\u00ad", "").replace("\ufeff", "")).lower()


def tokenize(text: str) -> list[str]:
    """Return the runs of letters, marks and digits in any script, in lower case."""
    return _WORD.findall(fold(text))


def encode(source: object, found: Documents, tokenizer: Tokenizer | None) -> Corpus:
    """Return every token of the documents, with the words in alphabetical order."""
    index: defaultdict[str, int] = defaultdict(lambda: len(index))
    word_ids, lengths = array("i"), []
    for name, text in zip(found.names, found.texts):
        tokens = tokenize(text) if tokenizer is None else _call(tokenizer, name, text)
        word_ids.extend(map(index.__getitem__, tokens))
        lengths.append(len(tokens))
    vocab = sorted(index)
    place = np.argsort([index[word] for word in vocab]).astype(np.int32)
    corpus = Corpus(place[word_ids], lengths, vocab, doc_names=found.names, years=found.years, notes=found.notes)
    if tokenizer is None:
        _check_spacing(source, corpus)
    return corpus


def _call(tokenizer: Tokenizer, name: str, text: str) -> list[str]:
    result = tokenizer(unicodedata.normalize("NFC", text))
    tokens = list(result) if isinstance(result, Iterable) and not isinstance(result, str) else None
    if tokens is None or not all(isinstance(token, str) for token in tokens):
        raise TypeError(f"tokenizer must return a list of strings, but for {name} it returned {result!r:.60}")
    return [token for token in tokens if token.strip()]


def _check_spacing(source: object, corpus: Corpus) -> None:
    """Chinese, Japanese or Thai comes out a phrase to a token, unless someone has put spaces between the words."""
    counts = np.bincount(corpus.word_ids, minlength=corpus.n_words)
    letters = counts * [len(word) for word in corpus.vocab]
    unspaced = np.array([bool(_UNSPACED.search(word)) for word in corpus.vocab], bool)
    usual = 3 if regex.search(r"[\p{Han}\p{Hiragana}]", "".join(corpus.vocab)) else 7  # letters in a long word
    if letters[unspaced].sum() > usual * counts[unspaced].sum():
        advice = "without spaces between its words. Pass a tokenizer= or --tokenizer for its language"
        if letters[unspaced].sum() > letters.sum() / 4:
            raise CorpusError(source, f"this text is written {advice}")
        corpus.notes.append(f"Whole phrases became single tokens, as some of the text is written {advice}.")


def prune(
    corpus: Corpus, vocab: list[str] | None, stop_words: Collection[str], min_count: int, drop_numbers: bool
) -> Corpus:
    """Return the corpus without the unwanted words, and with a note of each kind that went."""
    counts, notes = np.zeros(corpus.n_words, np.int64), list(corpus.notes)
    np.add.at(counts, corpus.word_ids, 1)
    known, stop = set(vocab or ()), set(map(fold, stop_words))
    rules: dict[str, Callable[[int, str], bool]] = {
        "Words outside the given vocabulary": lambda i, word: vocab is not None and word not in known,
        "Numbers": lambda i, word: drop_numbers and word.isdecimal(),
        "Stop words": lambda i, word: bool(stop) and fold(word) in stop,
        f"Words seen under {min_count} times": lambda i, word: min_count > 1 and counts[i] < min_count,
    }
    keep = np.ones(corpus.n_words, bool)
    for what, applies in rules.items():
        gone = [i for i in np.flatnonzero(keep).tolist() if applies(i, corpus.vocab[i])]
        if gone:
            keep[gone] = False
            words = [corpus.vocab[i] for i in sorted(gone, key=lambda i: -counts[i])]
            notes.append(f"{what} left out: {listing(words)}, with {counts[gone].sum():,} tokens.")
    if vocab is None and keep.all():
        return corpus
    if vocab is None:
        vocab, new_id = [word for word, kept in zip(corpus.vocab, keep) if kept], keep.cumsum() - 1
    else:
        index = {word: i for i, word in enumerate(vocab)}
        new_id = np.array([index.get(word, 0) for word in corpus.vocab])
    kept = keep[corpus.word_ids]
    lengths = np.diff(np.searchsorted(corpus.doc_ids[kept], np.arange(corpus.n_docs + 1, dtype=np.int32)))
    word_ids = new_id.astype(np.int32)[corpus.word_ids[kept]]
    return Corpus(word_ids, lengths, vocab, doc_names=corpus.doc_names, years=corpus.years, notes=notes)
