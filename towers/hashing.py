"""Letter-trigram word hashing (Huang et al., 2013). It needs no torch.

A word is the bag of trigrams of "#word#", so a misspelt or unseen word lands near its kin.
"""

import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

MAX_WORDS = 512  # of each text; the rest is not read
SPARE_ROWS = 4096  # shared, by a stable hash, among features outside the vocabulary

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f\U0001f300-\U0001faff"  # and emoji
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0eff\u1000-\u1049\u1780-\u17d3"  # `\w` leaves them out
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_ASCII_WORD = re.compile("[a-z0-9]+")
_WORD = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")


def split_words(text: str, most: int | None = MAX_WORDS) -> list[str]:
    """Lower-case words without accents. Unspaced scripts give each character and each pair."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())[:most]
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    words = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", plain)):
        if word:
            words.append(word)
        words += [run[at // 2 : (at + 3) // 2] for at in range(2 * len(run) - 1)]
    return words[:most]


def trigrams(word: str) -> list[str]:
    marked = f"#{word}#"
    return [marked[at : at + 3] for at in range(max(len(word), 1))]


def _spans(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of some rows of a ragged array, and the starts of those rows on their own."""
    lengths = starts[rows + 1] - starts[rows]
    own = np.concatenate([[0], lengths.cumsum()])
    return np.arange(own[-1]) + np.repeat(starts[rows] - own[:-1], lengths), own


@dataclass(frozen=True)
class Words:
    """Texts as two ragged arrays, so that each distinct word is hashed and embedded once.

    Word `w` has the features `features[word_starts[w]:word_starts[w + 1]]`, and text `t` the
    words `tokens[text_starts[t]:text_starts[t + 1]]`. Word 0 is padding and has no features.
    """

    features: np.ndarray
    word_starts: np.ndarray
    tokens: np.ndarray
    text_starts: np.ndarray

    def __len__(self) -> int:
        return len(self.text_starts) - 1

    def __getitem__(self, rows: np.ndarray) -> "Words":
        places, text_starts = _spans(self.text_starts, rows)
        kept, tokens = np.unique(np.append(self.tokens[places], 0), return_inverse=True)
        places, word_starts = _spans(self.word_starts, kept)
        return Words(self.features[places], word_starts, tokens[:-1], text_starts)

    def keeping(self, keep: np.ndarray) -> "Words":
        """Only the tokens where `keep` holds. A text that would lose them all keeps its first."""
        firsts, keep = self.text_starts[:-1], keep.copy()
        keep[firsts] |= ~np.logical_or.reduceat(keep, firsts)
        starts = np.append(0, keep.cumsum())[self.text_starts]
        return Words(self.features, self.word_starts, self.tokens[keep], starts)

    def padded(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Matrices of word numbers, each of texts of like length so that little is padding.

        With them comes the order that puts their rows, joined, back as the texts were.
        """
        lengths = np.diff(self.text_starts)
        bands = np.ceil(np.log(np.maximum(lengths, 8)) / np.log(1.5))
        order = np.argsort(bands, kind="stable")
        matrices = []
        for rows in np.split(order, np.flatnonzero(np.diff(bands[order])) + 1):
            real = np.arange(lengths[rows].max()) < lengths[rows, None]
            matrices.append(np.zeros(real.shape, np.int64))
            matrices[-1][real] = self.tokens[_spans(self.text_starts, rows)[0]]
        return matrices, np.argsort(order)


class Hasher:
    """Texts -> `Words`. The vocabulary's features have a row each, so they never collide."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.vocabulary = list(vocabulary)
        self.rows = len(self.vocabulary) + SPARE_ROWS
        self._row = {feature: row for row, feature in enumerate(self.vocabulary)}

    @classmethod
    def fit(cls, texts: Iterable[str], size: int, whole_words: bool = False) -> "Hasher":
        """Keep the `size` most frequent trigrams and, if asked, repeated whole words."""
        counts: Counter[str] = Counter()
        for word, times in Counter(chain.from_iterable(map(split_words, texts))).items():
            for trigram in trigrams(word):
                counts[trigram] += times
            if whole_words and times > 1 and len(word) > 1:
                counts[f"#{word}#"] += times
        return cls(sorted(counts, key=lambda feature: (-counts[feature], feature))[:size])

    def features(self, word: str) -> list[int]:
        row, spare = self._row, len(self.vocabulary)
        rows = [
            row[gram] if gram in row else spare + zlib.crc32(gram.encode()) % SPARE_ROWS
            for gram in trigrams(word)
        ]
        if len(word) > 1 and (whole := row.get(f"#{word}#")) is not None:
            rows.append(whole)
        return rows

    def __call__(self, texts: Iterable[str]) -> Words:
        number: defaultdict[str, int] = defaultdict(count(1).__next__)
        # A text with no words is the one word "", which has a vector like any other.
        tokens = [list(map(number.__getitem__, split_words(text) or [""])) for text in texts]
        return Words(*_ragged([[], *map(self.features, number)]), *_ragged(tokens))


def _ragged(rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *map(len, rows)])
    return np.fromiter(chain.from_iterable(rows), np.int64, starts[-1]), starts
