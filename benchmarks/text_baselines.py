"""What the DSSM papers compared with, and MiniLM. Each is fitted on texts and gives an encoder."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer

from towers.text import tanh_layers

Encode = Callable[[Sequence[str]], np.ndarray]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = 64
_WORDS = {"stop_words": "english", "min_df": 2}


def _pipeline(texts: Sequence[str], *steps: Any) -> Encode:
    fitted = make_pipeline(*steps).fit(texts)
    return lambda batch: normalize(fitted.transform(batch))


def lsa(texts: Sequence[str], seed: int) -> Encode:
    return _pipeline(texts, TfidfVectorizer(**_WORDS), TruncatedSVD(300, random_state=seed))


def plsa(texts: Sequence[str], seed: int) -> Encode:
    """Factorising counts under the Kullback-Leibler divergence maximises PLSA's likelihood."""
    loss = {"beta_loss": "kullback-leibler", "solver": "mu", "init": "random"}
    return _pipeline(
        texts, CountVectorizer(**_WORDS), NMF(TOPICS, max_iter=40, random_state=seed, **loss)
    )


def lda(texts: Sequence[str], seed: int) -> Encode:
    topics = LatentDirichletAllocation(TOPICS, max_iter=5, random_state=seed)
    return _pipeline(texts, CountVectorizer(**_WORDS), topics)


def autoencoder(texts: Sequence[str], seed: int) -> Encode:
    torch.manual_seed(seed)
    tfidf = TfidfVectorizer(max_features=2000, dtype=np.float32, **_WORDS).fit(texts)

    def dense(batch: Sequence[str]) -> torch.Tensor:
        return torch.from_numpy(tfidf.transform(batch).toarray())

    inputs = dense(texts)
    encoder, decoder = (
        tanh_layers([inputs.shape[1], 300, 128]),
        torch.nn.Linear(128, inputs.shape[1]),
    )
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 3e-3)
    for _ in range(4):
        for rows in torch.randperm(len(inputs)).split(128):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                decoder(encoder(inputs[rows])), inputs[rows]
            ).backward()
            optimizer.step()
    return lambda batch: normalize(encoder(dense(batch)).detach().numpy())


def minilm() -> Encode:
    """As sentence-transformers runs it: sorted by length, 32 at a time, mean-pooled."""
    tokenizer, model = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        order, parts = np.argsort(list(map(len, texts))), []
        for rows in np.array_split(order, -(-len(order) // 32)):
            batch = [texts[at] for at in rows]
            inputs = tokenizer(
                batch, padding=True, truncation=True, max_length=256, return_tensors="pt"
            )
            parts.append((model(**inputs)[0] * inputs.attention_mask[..., None]).sum(1).numpy())
        return normalize(np.concatenate(parts))[np.argsort(order)]

    return encode
