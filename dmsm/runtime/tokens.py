"""Text as the pretrained models read it, without torch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dmsm.runtime.checkpoints import Checkpoint, Table

SIGLIP_TABLE = "text_model.embeddings.token_embedding.weight"
DECODER_TABLE = "model.text_model.embed_tokens.weight"


class SiglipTokens:
    """Texts -> their token vectors: lower-cased, then cut or padded to the model's length."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.length = checkpoint.config["text_config"].get("max_position_embeddings", 64)

    @cached_property
    def _pieces(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        model = (self.checkpoint.folder / "tokenizer.model").read_bytes()
        return SentencePieceProcessor(model_proto=model)

    @cached_property
    def _table(self) -> Table:
        return self.checkpoint.table(SIGLIP_TABLE)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        ids = np.full((len(texts), self.length), self._pieces.pad_id())
        for row, text in zip(ids, texts, strict=True):
            start = text[: 64 * self.length].lower().encode(errors="replace")
            pieces = [*self._pieces.encode(start)[: self.length - 1], self._pieces.eos_id()]
            row[: len(pieces)] = pieces
        return self._table[ids]


class Prompt:
    """SmolVLM's tokeniser and chat layout."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        self.before_photo = self.encode("<|im_start|>User:<fake_token_around_image><global-img>")

    def after_photo(self, request: str) -> list[int]:
        return self.encode(f"<fake_token_around_image>{request}<end_of_utterance>\nAssistant:")

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(list(ids), skip_special_tokens=False)


def empty_cache(checkpoint: Checkpoint) -> list[np.ndarray]:
    """The decoder's keys and values before it has read anything."""
    config = checkpoint.config["text_config"]
    empty = np.zeros((config["num_key_value_heads"], 0, config["head_dim"]), np.float32)
    return [empty] * (2 * config["num_hidden_layers"])
