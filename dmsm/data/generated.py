"""Small made-up data sets, for trying training before bringing data of one's own."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

from dmsm.data.tables import write_csv
from dmsm.files import cache_dir, locked, replacing

COLOURS = ("red", "green", "blue", "yellow", "purple", "orange")
BACKGROUNDS = ("white", "black", "grey")
SHAPES = {"triangle": 3, "square": 4, "circle": 60}
# What a shopper types, and what a shop's page says instead.
GOODS = {
    **{"sofa": "couch", "trainers": "running shoes", "jumper": "sweater", "torch": "flashlight"},
    **{"rucksack": "backpack", "pram": "stroller", "duvet": "comforter", "spanner": "wrench"},
}
QUALITIES = {
    **{"cheap": "budget", "tiny": "compact", "huge": "oversized", "tough": "heavy duty"},
    **{"posh": "premium", "used": "refurbished"},
}
# A hobby goes by one word among books and another among gear, so matching text is not enough.
HOBBIES = (
    *(("baking", "oven"), ("cycling", "pedal"), ("gardens", "spade"), ("stars", "telescope")),
    *(("chess", "pawn"), ("angling", "rod"), ("pottery", "clay"), ("hikes", "boot")),
)
WARES = {"books": ("guide", "handbook", "atlas", "history"), "gear": ("kit", "bag", "set", "stand")}


def _photos(folder: Path, chance: random.Random) -> None:
    rows = []
    for number in range(300):
        colour, back, shape = map(chance.choice, (COLOURS, BACKGROUNDS, list(SHAPES)))
        image = Image.new("RGB", (128, 128), back)
        circle = chance.randint(50, 78), chance.randint(50, 78), chance.randint(28, 46)
        ImageDraw.Draw(image).regular_polygon(circle, SHAPES[shape], chance.randint(0, 20), colour)
        image.save(folder / (name := f"{number:03}.png"))
        rows += [
            (name, f"a {colour} {shape} on {back}"),
            (name, f"{back} with a {shape} in {colour}"),
        ]
    write_csv(folder / "captions.csv", ("image", "caption"), rows)


def _text(folder: Path, chance: random.Random) -> None:
    rows = [
        (
            query,
            f"{QUALITIES[quality]} {GOODS[good]}, {colour}, in stock",
        )
        for good in GOODS
        for quality in QUALITIES
        for colour in COLOURS
        for query in [
            chance.choice((f"{quality} {colour} {good}", f"buy {colour} {good} {quality}"))
        ]
    ]
    write_csv(folder / "pairs.csv", ("query", "document"), rows)


def _views(folder: Path, chance: random.Random) -> None:
    items = [
        (f"{hobby}-{ware}-{colour}", domain, f"{colour} {hobby} {ware}", hobby)
        for (domain, wares), hobbies in zip(WARES.items(), zip(*HOBBIES, strict=True), strict=True)
        for hobby in hobbies
        for ware in wares
        for colour in COLOURS[:3]
    ]
    rows = []
    for user in range(300):
        liked = chance.choice(HOBBIES)
        weights = [30 if hobby in liked else 1 for *_, hobby in items]
        rows += [(user, item[0], at) for at, item in enumerate(chance.choices(items, weights, k=8))]
    write_csv(folder / "items.csv", ("item", "domain", "title", "category"), items)
    write_csv(folder / "interactions.csv", ("user", "item", "time"), rows)


def generated_set(kind: str) -> Path:
    """The folder of the set for a kind of model: "photos", "text" or "views"."""
    folder = cache_dir() / "generated" / kind
    with locked(folder, "making the same data"):
        if not folder.exists():
            with replacing(folder) as draft:
                draft.mkdir()
                {"photos": _photos, "text": _text, "views": _views}[kind](draft, random.Random(0))
    return folder
