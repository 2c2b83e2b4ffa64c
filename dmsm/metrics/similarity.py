"""Image-aware caption scores from a model's vectors."""

from collections.abc import Callable, Sequence

import numpy as np

from dmsm.index.keywords import terms
from dmsm.metrics.captions import score_captions

Encode = Callable[[Sequence[str]], np.ndarray]

# Of the four columns of `evidence`; fitted on val by benchmarks/agreement.py.
WEIGHTS = (0.56, 0.27, 0.11, 0.05)
# All of a model's text vectors lean one way, which hides how two captions differ. The mean of
# these stands for that lean, so that a score does not depend on what else is being scored.
ORDINARY = (
    *("A man walks down a street.", "Two women talk at a table.", "A child plays in a garden."),
    *("A brown dog lies on a rug.", "Birds sit on a wire", "A horse stands in a green field."),
    *("a car parked near a house", "A train crosses a bridge.", "A small boat on a calm lake."),
    *("An airplane in a blue sky.", "A plate of food and a glass", "A kitchen with white walls."),
    *("A person rides a bicycle.", "People wait outside a shop.", "a computer on a wooden desk"),
    *("The sun sets over the hills.", "A girl in a red coat smiles.", "A cat looks out a window."),
    *("A living room with a sofa and a lamp.", "A group of friends pose for a picture."),
    *("There is a tall building behind the trees.", "A close up of a yellow flower."),
    *("An old man wearing a hat is holding a book.", "Some animals are eating grass."),
    *("A boy kicks a ball on the beach.", "Several bottles are lined up on a shelf."),
    *("A large truck is driving on the road.", "A woman is sitting with a baby."),
    *("A black and white photo of a town.", "Snow covers a mountain"),
)


def similarity(captions: Sequence[str], photos: np.ndarray, encode: Encode) -> np.ndarray:
    """Each caption's cosine with its photo's vector; 0 for an empty one."""
    return (encode(captions) * photos).sum(1) * list(map(bool, captions))


def evidence(
    captions: Sequence[str], photos: np.ndarray, references: Sequence[Sequence[str]], encode: Encode
) -> np.ndarray:
    """For each caption: `similarity`, then three measures of agreement with its references.

    Those are the mean centred cosine, the mean recall of their content words, and BLEU-1.
    """
    theirs = [text for texts in references for text in texts]
    owner = np.repeat(np.arange(len(captions)), list(map(len, references)))
    vectors = encode([*captions, *theirs])
    fit = (vectors[: len(captions)] * photos).sum(1)
    vectors -= encode(ORDINARY).mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    cosines = (vectors[owner] * vectors[len(captions) :]).sum(1)
    said = list(map(set, terms(captions)))
    recalls = [
        len(said[at].intersection(words)) / max(len(set(words)), 1)
        for at, words in zip(owner, terms(theirs), strict=True)
    ]
    means = [np.bincount(owner, values) / np.bincount(owner) for values in (cosines, recalls)]
    bleu = score_captions(captions, references).per_image()["bleu_1"]
    columns = np.stack([fit, *means, bleu], 1)
    return columns * [[bool(caption)] for caption in captions]


def ref_similarity(
    captions: Sequence[str], photos: np.ndarray, references: Sequence[Sequence[str]], encode: Encode
) -> np.ndarray:
    return evidence(captions, photos, references, encode) @ WEIGHTS
