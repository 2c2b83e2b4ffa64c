"""What the one training loop is given: towers, and a source of pairs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from dmsm.runtime.model import Model
from dmsm.runtime.runs import build_tower
from dmsm.train.settings import Settings
from towers.hashing import Hasher, Words, split_words
from towers.text import TextTower

Metrics = dict[str, Any]
EVALUATION_BATCH = 512


class Task(nn.Module):
    """A subclass reads its data, adds its towers, and fills in the attributes below."""

    kind: str
    groups: np.ndarray  # for each training pair: pairs of one group share work in a batch
    seen: Sequence[str]  # the photos, queries or users in train and val
    pairs_digest: str  # of the training pairs, so that a run resumes only on the same ones
    chance: float  # what `validate` gives for random scores
    members = 1  # each vector joins those of this many towers, and each has its own loss

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.towers = nn.ModuleDict()
        self.hasher = Hasher([])
        self.config: dict[str, Any] = {"kind": self.kind, "towers": {}, "features": {}}

    def forward(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The unit vectors of both sides of some training pairs."""
        raise NotImplementedError

    def related(self, rows: np.ndarray) -> np.ndarray:
        """(rows, rows): whether one pair's match must not be another pair's negative."""
        raise NotImplementedError

    def log_prior(self, rows: np.ndarray) -> Tensor | float:
        return 0.0

    def validate(self) -> float:
        """The mean reciprocal rank on val."""
        raise NotImplementedError

    def finish(self, folder: Path) -> None:
        """Make the choices on val that serving needs, and write any files of this kind's own."""

    def test(self, model: Model) -> tuple[Metrics, dict[str, Metrics]]:
        """The saved model's test scores, as `eval retrieval` gives them, and its baselines'."""
        raise NotImplementedError

    def example(self, data: Path) -> list[str]:
        """The arguments of a `dmsm` command that tries the model, up to `--model`."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def add_tower(self, name: str, spec: dict[str, Any]) -> Any:
        self.config["towers"][name] = spec
        self.towers[name] = build_tower(spec)
        return self.towers[name]

    def hash_texts(self, texts: Sequence[str]) -> Words:
        """Fit the vocabulary on `texts`, and hash them."""
        self.hasher = Hasher.fit(texts, self.settings.vocabulary, self.settings.whole_words)
        return self.hasher(texts)

    def add_text_tower(self, name: str, words: Words) -> None:
        sizes = {"rows": self.hasher.rows, "members": self.members}
        tower = self.add_tower(name, {**self.settings.text, **sizes})
        weigh_by_rarity(tower, words)


def weigh_by_rarity(tower: TextTower, words: Words) -> None:
    """Start a lexical tower as a random projection of TF-IDF."""
    if tower.lexical:
        frequency = np.bincount(
            feature_counts(words, len(tower.table)).indices, minlength=len(tower.table)
        )
        rarity = np.log((len(words) + 1) / (frequency + 1)) + 0.1
        tower.table.data *= torch.tensor(rarity / rarity.max(), dtype=torch.float32)[:, None]


def feature_counts(words: Words, rows: int) -> sparse.csr_array:
    """(texts, features): the papers' input vectors."""
    in_word, in_text = (
        (np.ones(len(ids), np.float32), ids, starts)
        for ids, starts in ((words.features, words.word_starts), (words.tokens, words.text_starts))
    )
    count = len(words.word_starts) - 1
    return sparse.csr_array(in_text, (len(words), count)) @ sparse.csr_array(in_word, (count, rows))


class KnownPairs:
    """Every (left, right) that the training data joins. None of them is ever a negative."""

    def __init__(self, left: np.ndarray, right: np.ndarray) -> None:
        self._left, self._right = left, right
        self._known = sparse.csr_array((np.ones(len(left), bool), (left, right)))

    def among(self, rows: np.ndarray) -> np.ndarray:
        return self._known[self._left[rows]][:, self._right[rows]].toarray()


def sentence_numbers(texts: Sequence[str]) -> np.ndarray:
    """One number for all texts that differ only in case, spacing and punctuation."""
    number: dict[str, int] = {}
    return np.array([number.setdefault(" ".join(split_words(t)) or t, len(number)) for t in texts])


def in_batches(encode: Callable[[np.ndarray], Tensor], count: int) -> np.ndarray:
    parts = np.array_split(np.arange(count), -(-count // EVALUATION_BATCH))
    with torch.no_grad():
        return np.concatenate([encode(rows).float().cpu().numpy() for rows in parts])


def chance_mrr(candidates: int) -> float:
    return float(np.mean(1 / np.arange(1, candidates + 1)))
