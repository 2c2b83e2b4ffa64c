"""The one loss of the family: `-log softmax(gamma * cosine)` of the true match among others."""

import torch
import torch.nn.functional as F
from torch import Tensor


def softmax_loss(
    queries: Tensor,
    matches: Tensor,
    related: Tensor,
    gamma: float,
    negatives: int | None = None,
    log_prior: Tensor | float = 0.0,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Row `i` of `matches` belongs to query `i`, and the batch's other rows are its negatives.

    Where `related[i, j]`, row `j` is no negative of query `i`. `negatives` draws that many of
    the rest afresh. `log_prior` is the log of how often each match turns up in a batch: without
    it, the popular ones are punished for being so often a negative.
    """
    logits = gamma * queries.float() @ matches.float().T - log_prior
    own = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    hidden = related | own
    if negatives is not None and negatives < len(logits):
        lots = torch.rand(logits.shape, generator=generator).to(logits.device) + hidden
        drawn = lots.topk(negatives, largest=False).indices
        hidden = hidden | torch.ones_like(hidden).scatter_(1, drawn, False)
    logits = logits.masked_fill(hidden & ~own, -torch.inf)
    return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device))
