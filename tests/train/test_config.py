from pathlib import Path

import pytest

from dmsm import DmsmError
from dmsm.train.config import compose


@pytest.mark.parametrize("path", ["my photos, 2024 [最终]/a=b (1).csv", "${x}/it's", "2024"])
def test_any_path_is_taken_as_typed(path):
    settings = compose([f"data.path={path}", f"output='{path}'"])
    assert settings.data == settings.output == Path(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train.epoch=3"], "Did you mean 'train.epochs'"),
        (["modle=dssm"], "Did you mean 'model'"),
        (["image=resnet5"], "Did you mean 'resnet50'"),
        (["train.epochs=many"], "wrong kind"),
        (["train.epochs=0"], "above 0"),
        (["head.members=0"], "above 0"),
        (["model=dssm", "image=siglip2"], "model=dmsm"),
        (["model=dssm", "text=siglip2"], "model=dmsm"),
        (["photos.csv"], "name=value"),
    ],
)
def test_a_mistake_names_its_mend(arguments, cause):
    with pytest.raises(DmsmError, match=cause):
        compose(arguments)


def test_the_paper_recipe_is_as_published_and_yields_to_the_user():
    dmsm, dssm = (
        compose(["recipe=paper", "train.epochs=3"]),
        compose(["model=dssm", "recipe=paper"]),
    )
    assert (dmsm.train.gamma, dmsm.train.negatives, dmsm.train.reverse, dmsm.train.epochs) == (
        10,
        50,
        1,
        3,
    )
    assert dmsm.head == {"hidden": [300, 300], "tanh": True, "dropout": 0, "members": 1}
    assert [dmsm.text[key] for key in ("width", "window", "channels", "dim")] == [None, 3, 300, 128]
    assert [dssm.text[key] for key in ("width", "hidden", "dim", "lexical")] == [
        300,
        [300],
        128,
        False,
    ]
    assert (dssm.train.negatives, dssm.shared, dssm.whole_words) == (4, False, False)
