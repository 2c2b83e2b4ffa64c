"""Captions from SmolVLM. The photo and the prompt are read once for all candidates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from dmsm.captioning.candidates import Candidate
from dmsm.data.images import LANCZOS, ImageInput, load_pixels
from dmsm.files import fingerprint
from dmsm.runtime.checkpoints import SMOLVLM, find_checkpoint
from dmsm.runtime.network import Network
from dmsm.runtime.tokens import DECODER_TABLE, Prompt, empty_cache

REQUEST = "Provide a one-sentence caption for the provided image, with colors."  # best for greedy
SAMPLING_REQUEST = "Write a one-sentence caption for this image."  # wordier, with more to pick from
OPENINGS = (" A", " An", " Two", " Three")  # or it begins "In this image we can see"
TEMPERATURE = 0.7
MAX_TOKENS = 32
UNLIKELY = 8.0  # tokens this far below the best, in log-probability, are never drawn
IMPLAUSIBLE = -6.0  # one token below this log-probability, and `vouch` refuses a sentence

_ENDING = re.compile(r"[.!?\n]|<end_of_utterance>")
_OPEN_CLAUSE = re.compile(r"(,| and| with| while| that| which)\s(?!.*(,| and| with| while)\s).*")


@dataclass
class _Branch:
    """A sentence so far, with the samples that have followed it."""

    draws: int
    greedy: bool
    slots: list[int]  # the places in the decoder's cache of all that it has read
    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0


@dataclass(frozen=True)
class Reading:
    """The decoder's state after a photo and each request: the greedy one, then the sampling one."""

    slots: list[list[int]]
    logits: np.ndarray
    cache: list[Any]


class Generator:
    def __init__(
        self, name: str = SMOLVLM, requests: tuple[str, str] = (REQUEST, SAMPLING_REQUEST)
    ) -> None:
        self._checkpoint = checkpoint = find_checkpoint(name, "idefics3")
        self._eye = Network("smolvlm-eye", checkpoint).accelerated
        self._decoder = Network("smolvlm-decoder", checkpoint).accelerated
        self._table, self._prompt = checkpoint.table(DECODER_TABLE), Prompt(checkpoint)
        self._openings = [self._prompt.encode(word)[0] for word in OPENINGS]
        self._requests = requests

    @property
    def fingerprint(self) -> str:
        settings = *self._requests, OPENINGS, TEMPERATURE, MAX_TOKENS
        return fingerprint(self._decoder.fingerprint, settings)

    def look(self, image: ImageInput) -> np.ndarray:
        size = self._checkpoint.config["vision_config"]["image_size"]
        return self._eye(load_pixels(image, size, LANCZOS)[None])[0][0]

    def read(self, image: ImageInput) -> Reading:
        parts = [self._table[self._prompt.before_photo], self.look(image)]
        shared = sum(map(len, parts))
        paths, ends = [list(range(at + 1)) for at in range(shared)], []
        for request in self._requests:
            parts.append(self._table[self._prompt.after_photo(request)])
            path = paths[shared - 1]
            for _ in parts[-1]:
                paths.append(path := [*path, len(paths)])
            ends.append(len(paths) - 1)
        empty = empty_cache(self._checkpoint)
        logits, *cache = self._step(np.concatenate(parts), paths, empty, ends)
        logits[:, np.isin(np.arange(logits.shape[1]), self._openings, invert=True)] = -np.inf
        return Reading([paths[end] for end in ends], logits, cache)

    def _step(
        self, tokens: np.ndarray, paths: list[list[int]], cache: list[Any], wanted: Sequence[int]
    ) -> list[Any]:
        """Read new tokens. Each one's path lists the slots that it sees, its own last."""
        visible = np.zeros((len(paths), paths[-1][-1] + 1), bool)
        for row, path in zip(visible, paths, strict=True):
            row[path] = True
        return self._decoder(tokens, visible.sum(1) - 1, visible, np.array(wanted), *cache)

    def write(self, reading: Reading, samples: int) -> list[Candidate]:
        """The greedy sentence first, then the distinct ones among `samples` drawn ones."""
        random = np.random.default_rng(0)  # the same photo always gets the same captions
        (first, second), logits, cache = reading.slots, reading.logits, reading.cache
        branches = [_Branch(0, True, first), _Branch(samples, False, second)]
        ended, free = list[_Branch](), count(second[-1] + 1)
        for length in range(1, MAX_TOKENS + 1):
            grown = [
                child
                for branch, row in zip(branches, logits, strict=True)
                for child in _grow(branch, row, random)
            ]
            branches = []
            for branch in grown:
                (ended if self._has_ended(branch) else branches).append(branch)
            if not branches or length == MAX_TOKENS:
                break
            for branch in branches:
                branch.slots.append(next(free))
            tokens = self._table[[branch.tokens[-1] for branch in branches]]
            paths = [branch.slots for branch in branches]
            logits, *cache = self._step(tokens, paths, cache, range(len(paths)))
        # A sample that ran out of room is dropped; the greedy sentence loses its open clause.
        return self._sentences(ended + [branch for branch in branches if branch.greedy])

    def vouch(self, reading: Reading, texts: Sequence[str]) -> dict[str, float]:
        """The log-probabilities of those sentences that the generator might have sampled."""
        sentences = {text: tuple(self._prompt.encode(" " + text)) for text in texts}
        starts = list(dict.fromkeys(s[:n] for s in sentences.values() for n in range(1, len(s))))
        if not starts:
            return {}
        paths: dict[tuple[int, ...], list[int]] = {(): reading.slots[1]}
        for slot, start in enumerate(starts, paths[()][-1] + 1):
            paths[start] = [*paths[start[:-1]], slot]
        tokens = self._table[[start[-1] for start in starts]]
        logits = self._step(tokens, [paths[s] for s in starts], reading.cache, range(len(starts)))
        after = dict(zip(paths, map(_log_softmax, [reading.logits[1], *logits[0]]), strict=True))
        odds = {
            text: [float(after[sentence[:n]][token]) for n, token in enumerate(sentence)]
            for text, sentence in sentences.items()
        }
        return {text: sum(each) for text, each in odds.items() if min(each) > IMPLAUSIBLE}

    def _has_ended(self, branch: _Branch) -> bool:
        last = self._prompt.decode(branch.tokens[-1:])
        if last == "." and re.search(r"\b(\d+|[A-Z]|Mrs?|Ms|Dr|St|No)\.$", self._text(branch)):
            return False  # "2.5", "U.S.", "St. Paul"
        return bool(_ENDING.search(last))

    def _text(self, branch: _Branch) -> str:
        return self._prompt.decode(branch.tokens)

    def _sentences(self, branches: list[_Branch]) -> list[Candidate]:
        found: dict[str, Candidate] = {}
        for branch in sorted(branches, key=lambda b: (not b.greedy, -b.log_probability)):
            text = self._text(branch).removesuffix("<end_of_utterance>").strip()
            if not self._has_ended(branch):
                text = _OPEN_CLAUSE.sub("", text)
            text = text.rstrip(".,") + '"' * (text.count('"') % 2)
            text += "" if re.search(r'[.!?]"?$', text) else "."
            first = Candidate(text, "generator", branch.log_probability, 0, branch.greedy)
            first = found.get(text, first)
            found[text] = replace(first, draws=first.draws + branch.draws + branch.greedy)
        return list(found.values())


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max()
    return logits - np.log(np.exp(logits).sum())


def _grow(branch: _Branch, logits: np.ndarray, random: np.random.Generator) -> list[_Branch]:
    """Deal a branch's samples out among the next tokens."""
    logits = _log_softmax(logits)
    likely = np.flatnonzero(logits > logits.max() - UNLIKELY)
    scores = logits[likely].astype(float)
    odds = np.exp(scores / TEMPERATURE)
    draws = random.multinomial(branch.draws, odds / odds.sum())
    greedy = (np.arange(len(likely)) == scores.argmax()) & branch.greedy
    return [
        _Branch(
            int(draws[at]),
            bool(greedy[at]),
            list(branch.slots),
            [*branch.tokens, int(likely[at])],
            branch.log_probability + float(scores[at]),
        )
        for at in np.flatnonzero((draws > 0) | greedy)
    ]
