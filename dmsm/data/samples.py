"""Openly licensed photos that scikit-image ships: something to try, and to check exports on."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from dmsm.files import cache_dir, replacing

# By the docstrings of `skimage.data`, each is CC0, public domain or free of known copyright.
SAMPLES = {
    "astronaut.png": "a smiling astronaut in an orange suit beside a flag",
    "chelsea.png": "A close-up of a tabby cat.",
    "coffee.png": "a cup of coffee on a red saucer",
    "rocket.jpg": "A rocket stands on its launch pad at dusk, between four towers.",
    "camera.png": "a man with a camera on a tripod",
    "hubble_deep_field.jpg": "galaxies",
    "retina.jpg": "the blood vessels of a human eye",
    "ihc.png": "stained tissue under a microscope",
    "coins.png": "rows of old coins",
    "brick.png": "a brick wall",
    "grass.png": "grass seen from above",
    "horse.png": "the silhouette of a horse",
}


def sample_paths() -> list[Path]:
    spec = find_spec("skimage")
    assert spec and spec.origin
    return [Path(spec.origin).parent / "data" / name for name in SAMPLES]


def sample_folder() -> Path:
    """A folder of a dozen sample photos, made on first use."""
    folder = cache_dir() / "samples"
    for path in sample_paths():
        if not (folder / path.name).exists():
            with replacing(folder / path.name) as draft:
                shutil.copyfile(path, draft)
    return folder
