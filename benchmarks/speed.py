"""Each peer and dmsm in turn, with quality beside speed. Models are downloaded and exported."""

import json
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import dmsm
from benchmarks.harness import (
    DATA,
    WORK,
    Process,
    main,
    median_run,
    median_seconds,
    run,
    table,
    timed,
)
from dmsm.captioning.generator import SAMPLING_REQUEST
from dmsm.data.sentences import read_sentences
from dmsm.files import remove

PASCAL = sorted((DATA / "pascal" / "images").glob("*.jpg"))
SMALL, LARGE, CAPTIONED = 1000, 100, 6  # photos in each timed job
ROUNDS = 3  # of every indexer in turn; each one's median is reported


def pascal_folder(count: int, start: int = 0) -> Path:
    if not (folder := WORK / f"pascal-{start}-{count}").exists():
        folder.mkdir()
        for path in PASCAL[start : start + count]:
            shutil.copy(path, folder)
    return folder


def _twelve_megapixels() -> Path:
    """Pascal photos, enlarged, with grain that gives them a camera file's size."""
    if not (folder := WORK / "12mp").exists():
        folder.mkdir()
        grain = np.random.default_rng(0).integers(0, 9, (3000, 4000, 3), np.uint8)
        for path in PASCAL[:LARGE]:
            pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000)))
            Image.fromarray(np.minimum(pixels, 247) + grain).save(folder / path.name, quality=92)
    return folder


def _index_round(
    folder: Path, peers: dict[str, str]
) -> tuple[dict[str, Process], dict[str, np.ndarray]]:
    remove(index := WORK / "index")
    runs = {"dmsm": run("dmsm", "index", folder, "--index", index)}
    vectors = {
        "dmsm": dmsm.open_index(folder, index=index).store.photos(sorted(folder.iterdir()))[0]
    }
    for name, label in peers.items():
        process = run("benchmarks.peers", name, folder, output := WORK / "vectors.npy", WORK)
        runs[label := label.format(process.output.strip())] = process
        vectors[label] = (found := np.load(output)) / np.linalg.norm(found, axis=1, keepdims=True)
    return runs, vectors


def _index_rows(folder: Path, peers: dict[str, str]) -> Iterator[list[Any]]:
    rounds = [_index_round(folder, peers) for _ in range(ROUNDS)]
    vectors, count = rounds[0][1], len(list(folder.iterdir()))
    runs = {label: median_run([done[label] for done, _ in rounds]) for label in vectors}
    exact = next((v for label, v in vectors.items() if label.startswith("transformers")), None)
    for label, process in runs.items():
        same = exact is not None and exact.shape == vectors[label].shape
        cosine = f"{(vectors[label] * exact).sum(1).mean():.4f}" if same else ""
        ratio = f"{process.seconds / runs['dmsm'].seconds:.2f}x" if label != "dmsm" else ""
        yield [
            label,
            f"{count / process.seconds:.1f}",
            ratio,
            cosine,
            f"{process.gigabytes:.1f} GB",
        ]


def indexing() -> None:
    if not (WORK / "rclip.onnx").exists():
        run("benchmarks.peers", "export", WORK)
    header = ["Photos/s", "dmsm's lead", "Cosine to float32", "Memory"]
    rclip = {"rclip": "rclip's recipe"}
    peers = {"transformers": "transformers, float32", "openvino": "OpenVINO, {}", **rclip}
    table([f"{SMALL} Pascal photos", *header], _index_rows(pascal_folder(SMALL), peers))
    table([f"{LARGE} JPEGs of 12 MP", *header], _index_rows(_twelve_megapixels(), rclip))


def quality() -> None:
    found = dmsm.evaluate_retrieval(DATA / "pascal", split="all")["siglip2"]
    table(["All of Pascal", *found], [["R@1", *(scores["recall@1"] for scores in found.values())]])


def captioning() -> None:
    """Seconds a photo once the models are loaded, on photos that no cache has seen."""
    captioner, random = dmsm.Captioner(), np.random.default_rng()
    for count in (1, 2, CAPTIONED):  # the first two load the models for each kind of call
        remove(folder := WORK / "unseen")
        folder.mkdir()
        for path in PASCAL[:count]:
            Image.open(path).rotate(random.uniform(-2, 2)).save(folder / path.name)
        ours = timed(lambda: dmsm.caption(WORK / "unseen", captioner))[0] / count
    theirs = {
        f"transformers, {precision}": float(
            run(
                "benchmarks.peers", "caption", pascal_folder(count), precision, SAMPLING_REQUEST
            ).output
        )
        / count
        for precision, count in (("float32", 2), ("bfloat16", 1))
    }
    rows = [[name, f"{seconds:.1f}", f"{seconds / ours:.1f}x"] for name, seconds in theirs.items()]
    table(
        ["Caption and rerank", "Seconds a photo", "dmsm's lead"],
        [["dmsm", f"{ours:.1f}", ""], *rows],
    )


def scoring() -> None:
    """5,000 images with 5 references, all from the COCO bank, from files to printed scores."""
    texts = read_sentences(DATA / "coco-captions.txt")
    references = {at: [texts[(5 * at + n) % len(texts)] for n in range(5)] for at in range(5000)}
    ours = {at: texts[(5 * at + 5) % len(texts)] for at in references}
    (WORK / "references.json").write_text(json.dumps(references))
    (WORK / "predictions.json").write_text(json.dumps(ours))
    files = WORK / "predictions.json", WORK / "references.json"

    def pycocoevalcap() -> Any:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from pycocoevalcap.rouge.rouge import Rouge
        from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

        sides = references, {at: [text] for at, text in ours.items()}
        tokens = [
            PTBTokenizer().tokenize({k: [{"caption": t} for t in v] for k, v in s.items()})
            for s in sides
        ]
        Bleu().compute_score(*tokens, verbose=0)
        Rouge().compute_score(*tokens)
        return Cider().compute_score(*tokens)[0]

    evaluate = dmsm.evaluate_captions
    theirs, cider = timed(pycocoevalcap)
    inside, summary = timed(lambda: evaluate(*files).summary())
    whole = run("dmsm", "eval", "captions", files[0], "--references", files[1], "--json")
    rows = [
        ["pycocoevalcap, in Python", f"{theirs:.2f}", "", f"{cider:.6f}"],
        ["dmsm, in Python", f"{inside:.2f}", f"{theirs / inside:.1f}x", f"{summary['cider']:.6f}"],
        [
            "dmsm, whole process",
            f"{whole.seconds:.2f}",
            f"{theirs / whole.seconds:.1f}x",
            f"{whole.json['cider']:.6f}",
        ],
    ]
    table(["Scoring 5,000 images", "Seconds", "dmsm's lead", "CIDEr"], rows)


def encoding() -> None:
    from benchmarks.text_baselines import minilm
    from dmsm.data.texts import read_text_pairs

    texts = read_text_pairs(DATA / "paraphrases.csv").queries
    encoders: dict[str, Any] = {"MiniLM": (minilm(), texts[::30])}
    for name in ("dssm", "cdssm", "rdssm"):  # from `benchmarks.training`
        encoders[name] = dmsm.load(WORK / f"paraphrases-{name}").encode_text, texts
    rates = {
        name: len(part) / median_seconds(lambda: encode(part))  # noqa: B023
        for name, (encode, part) in encoders.items()
    }
    rows = (
        [name, f"{rate:,.0f}", f"{rate / rates['MiniLM']:.0f}x"] for name, rate in rates.items()
    )
    table(["Encoding", "Texts/s", "Against MiniLM"], rows)


def training() -> None:
    """Steps of the paper's C-DSSM: ours, and the same network on dense trigram vectors."""
    import torch
    import torch.nn.functional as F

    from dmsm.train.config import compose
    from dmsm.train.loop import batch_loss, batches
    from dmsm.train.run import make_task
    from dmsm.train.task import feature_counts
    from towers.hashing import Words

    task: Any = make_task(
        compose(["model=cdssm", "recipe=paper", f"data.path={DATA / 'paraphrases.csv'}"])
    )
    optimizer, size = torch.optim.AdamW(task.parameters(), fused=True), task.settings.train.batch

    def rate(steps: int) -> float:
        stream = batches(task.groups, size, 1, 0)

        def work(count: int) -> None:
            for rows in islice(stream, count):
                optimizer.zero_grad()
                batch_loss(task, task, rows, torch.default_generator).backward()
                optimizer.step()

        work(1)
        return steps * size / timed(lambda: work(steps))[0]

    def dense(tower: Any) -> Any:
        def forward(words: Words) -> torch.Tensor:
            each = np.arange(len(words.word_starts))
            alone = Words(words.features, words.word_starts, each[:-1], each)
            counts = feature_counts(alone, task.hasher.rows)[:, :vocabulary].toarray()
            texts = torch.from_numpy(words.tokens).split(np.diff(words.text_starts).tolist())
            index = torch.nn.utils.rnn.pad_sequence(list(texts), batch_first=True)
            kernel = tower.table[:vocabulary].unflatten(1, (3, -1)).permute(2, 0, 1)
            x = F.conv1d(
                torch.from_numpy(counts)[index].transpose(1, 2), kernel, tower.bias, padding=1
            )
            return F.normalize(tower.project(x.tanh().masked_fill(index[:, None] == 0, -1).amax(2)))

        return forward

    ours, vocabulary = rate(20), len(task.hasher.vocabulary)
    for tower in task.towers.values():
        tower.forward = dense(tower)
    theirs = rate(2)
    rows = [
        ["dmsm", f"{ours:,.0f}", ""],
        [f"Dense input, {vocabulary:,} trigrams", f"{theirs:,.0f}", f"{ours / theirs:.0f}x"],
    ]
    table(["C-DSSM training", "Pairs/s", "dmsm's lead"], rows)


if __name__ == "__main__":
    main(indexing, quality, captioning, scoring, encoding, training)
