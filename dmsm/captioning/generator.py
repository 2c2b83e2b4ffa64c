"""Captions from SmolVLM. The photo and the prompt are read once for all candidates."""

import re
from dataclasses import dataclass, field

import numpy as np

from dmsm.captioning.candidates import Candidate
from dmsm.data.images import LANCZOS, ImageInput, load_pixels
from dmsm.files import fingerprint
from dmsm.runtime.checkpoints import SMOLVLM, find_checkpoint
from dmsm.runtime.network import Network
from dmsm.runtime.tokens import DECODER_TABLE, Prompt, empty_cache

REQUEST = "Provide a one-sentence caption for the provided image."
OPENINGS = (" A", " An", " Two", " Three")  # or it begins "In this image we can see"
TEMPERATURE = 0.7
MAX_TOKENS = 32
UNLIKELY = 8.0  # tokens this far below the best, in log-probability, are never drawn

_ENDING = re.compile(r"[.!?\n]|<end_of_utterance>")
_OPEN_CLAUSE = re.compile(r"(,| and| with| while| that| which)\s(?!.*(,| and| with| while)\s).*")


@dataclass
class _Branch:
    """A sentence so far, with the samples that have followed it."""

    draws: int
    greedy: bool
    tokens: list[int] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)  # its tokens' places in the decoder's cache
    log_probability: float = 0.0


class Generator:
    def __init__(self, name: str = SMOLVLM, request: str = REQUEST) -> None:
        self._checkpoint = checkpoint = find_checkpoint(name, "idefics3")
        self._eye = Network("smolvlm-eye", checkpoint).accelerated
        self._decoder = Network("smolvlm-decoder", checkpoint).accelerated
        self._table, self._prompt = checkpoint.table(DECODER_TABLE), Prompt(checkpoint)
        self._openings = [self._prompt.encode(word)[0] for word in OPENINGS]
        self.request = request

    @property
    def fingerprint(self) -> str:
        settings = self.request, OPENINGS, TEMPERATURE, MAX_TOKENS
        return fingerprint(self._decoder.fingerprint, settings)

    def __call__(self, image: ImageInput, samples: int) -> list[Candidate]:
        """The greedy sentence first, then the distinct ones among `samples` drawn ones."""
        return self.write(self.look(image), samples)

    def look(self, image: ImageInput) -> np.ndarray:
        size = self._checkpoint.config["vision_config"]["image_size"]
        return self._eye(load_pixels(image, size, LANCZOS)[None])[0][0]

    def write(self, photo: np.ndarray, samples: int) -> list[Candidate]:
        before, after = self._prompt.before_photo, self._prompt.after_photo(self.request)
        tokens = np.concatenate([self._table[before], photo, self._table[after]])
        start = cached = len(tokens)
        at, causal = np.arange(start), np.tri(start, dtype=bool)
        logits, *cache = self._decoder(tokens, at, causal, at[-1:], *empty_cache(self._checkpoint))
        logits[:, np.isin(np.arange(logits.shape[1]), self._openings, invert=True)] = -np.inf

        random = np.random.default_rng(0)  # the same photo always gets the same captions
        branches, ended = [_Branch(samples, greedy=True)], list[_Branch]()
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
            visible = np.zeros((len(branches), cached + len(branches)), bool)
            visible[:, :start] = True
            for row, branch in zip(visible, branches, strict=True):
                branch.slots.append(cached)
                row[branch.slots] = True
                cached += 1
            tokens = self._table[[branch.tokens[-1] for branch in branches]]
            positions = np.full(len(branches), start + length - 1)
            wanted = np.arange(len(branches))
            logits, *cache = self._decoder(tokens, positions, visible, wanted, *cache)
        # A sample that ran out of room is dropped; the greedy sentence loses its open clause.
        return self._sentences(ended + [branch for branch in branches if branch.greedy])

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
            found.setdefault(
                text,
                Candidate(text, "generator", branch.log_probability, branch.draws, branch.greedy),
            )
        return list(found.values())


def _grow(branch: _Branch, logits: np.ndarray, random: np.random.Generator) -> list[_Branch]:
    """Deal a branch's samples out among the next tokens."""
    logits = logits - logits.max()
    likely = np.flatnonzero(logits > -UNLIKELY)
    scores = logits[likely].astype(float)
    odds = np.exp(scores / TEMPERATURE)
    draws = random.multinomial(branch.draws, odds / odds.sum())
    greedy = (np.arange(len(likely)) == scores.argmax()) & branch.greedy
    scores += branch.log_probability - np.log(np.exp(logits).sum())
    return [
        _Branch(
            int(draws[at]),
            bool(greedy[at]),
            [*branch.tokens, int(likely[at])],
            list(branch.slots),
            float(scores[at]),
        )
        for at in np.flatnonzero((draws > 0) | greedy)
    ]
