"""Image-aware caption scores from a model's vectors."""

from collections.abc import Sequence

import numpy as np

IMAGE_SHARE = 0.7  # chosen on val by benchmarks/agreement.py


def similarity(captions: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """Each caption's cosine with its photo, and 0 where that is negative."""
    return np.maximum((captions * photos).sum(1), 0)


def ref_similarity(
    captions: np.ndarray,
    photos: np.ndarray,
    references: Sequence[np.ndarray],
    image_share: float = IMAGE_SHARE,
) -> np.ndarray:
    """A blend of `similarity` with the caption's mean cosine with its references."""
    agreement = [(theirs @ ours).mean() for ours, theirs in zip(captions, references, strict=True)]
    return image_share * similarity(captions, photos) + (1 - image_share) * np.maximum(agreement, 0)
