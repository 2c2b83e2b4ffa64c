"""The other ways to do each job, each as a whole process: `python -m benchmarks.peers NAME ...`."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

SIGLIP2 = "google/siglip2-base-patch16-224"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def _batches(folder: str, size: int, batch: int) -> Iterator[np.ndarray]:
    """Fully decoded on threads, which overlap with inference."""
    from PIL import Image

    def read(path: Path) -> np.ndarray:
        image = Image.open(path).convert("RGB").resize((size, size), Image.Resampling.BILINEAR)
        return np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1

    paths = sorted(Path(folder).iterdir())
    with ThreadPoolExecutor(2) as pool:
        images = pool.map(read, paths)
        for start in range(0, len(paths), batch):
            yield np.stack([next(images) for _ in paths[start : start + batch]])


def export(folder: str) -> None:
    """The graphs that the OpenVINO and rclip peers run, made beforehand."""
    import torch
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection, SiglipVisionModel

    class Vectors(torch.nn.Module):
        def __init__(self, model: Any, output: str) -> None:
            super().__init__()
            self.model, self.output = model, output

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.model(pixels)[self.output]

    clip = CLIPVisionModelWithProjection(CLIPVisionConfig(image_size=256, patch_size=32))
    for name, size, model in (
        ("siglip", 224, Vectors(SiglipVisionModel.from_pretrained(SIGLIP2), "pooler_output")),
        ("rclip", 256, Vectors(clip, "image_embeds")),
    ):
        axes: Any = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        example = (torch.zeros(2, 3, size, size),)
        torch.onnx.export(model.eval(), example, f"{folder}/{name}.onnx", dynamo=False, **axes)


def transformers(folder: str, output: str, _: str) -> None:
    import torch
    from transformers import SiglipVisionModel

    model = SiglipVisionModel.from_pretrained(SIGLIP2)
    with torch.inference_mode():
        parts = [model(torch.from_numpy(x)).pooler_output for x in _batches(folder, 224, 8)]
    np.save(output, torch.cat(parts).numpy())


def openvino(folder: str, output: str, graphs: str) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it would report home
    import openvino as ov

    hints = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "bf16"}
    core = ov.Core()
    if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        hints["INFERENCE_PRECISION_HINT"] = "f32"
    print(hints["INFERENCE_PRECISION_HINT"])
    model = core.read_model(f"{graphs}/siglip.onnx")
    model.reshape([1, 3, 224, 224])
    queue, found = ov.AsyncInferQueue(core.compile_model(model, "CPU", hints)), {}
    queue.set_callback(
        lambda request, at: found.update({at: request.get_output_tensor().data.copy()})
    )
    for at, pixels in enumerate(_batches(folder, 224, 1)):
        queue.start_async(pixels, at)
    queue.wait_all()
    np.save(output, np.concatenate([found[at] for at in sorted(found)]))


def rclip(folder: str, output: str, graphs: str) -> None:
    """ViT-B/32 at 256 pixels in float32. Random weights take as long as trained ones."""
    import onnxruntime

    session = onnxruntime.InferenceSession(f"{graphs}/rclip.onnx")
    np.save(
        output, np.concatenate([session.run(None, {"x": x})[0] for x in _batches(folder, 256, 8)])
    )


def search(index: str, query: str) -> None:
    import faiss
    import torch
    from transformers import AutoTokenizer, SiglipTextModel

    tokens = AutoTokenizer.from_pretrained(SIGLIP2)(query, padding="max_length", max_length=64)
    with torch.inference_mode():
        vector = SiglipTextModel.from_pretrained(SIGLIP2)(torch.tensor([tokens.input_ids]))
    print(*faiss.read_index(index).search(vector.pooler_output.numpy(), 10)[1][0])


def caption(folder: str, precision: str, prompt: str) -> None:
    """Greedy and 16 samples without image splitting, ranked by SigLIP 2. Prints its seconds."""
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor

    dtype = getattr(torch, precision)
    chat = AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    generator: Any = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=dtype)
    pair, judge = (
        AutoProcessor.from_pretrained(SIGLIP2),
        AutoModel.from_pretrained(SIGLIP2, dtype=dtype),
    )
    content = [{"type": "image"}, {"type": "text", "text": prompt}]
    text = chat.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    start = time.perf_counter()
    for path in sorted(Path(folder).iterdir()):
        with torch.inference_mode():
            image = Image.open(path).convert("RGB")
            inputs = chat(text=text + " A", images=[image], return_tensors="pt").to(dtype)
            seen = generator.get_image_features(inputs.pixel_values, inputs.pixel_attention_mask)
            ids, photo = (
                inputs.input_ids,
                torch.cat(seen.pooler_output),
            )  # the photo is encoded once here too
            limits = {
                "max_new_tokens": 32,
                "eos_token_id": chat.tokenizer.encode(".<end_of_utterance>"),
            }
            texts = []
            for count, options in ((1, {}), (16, {"do_sample": True, "temperature": 0.7})):
                embeds = generator.model.inputs_merger(
                    ids, generator.get_input_embeddings()(ids), photo
                )
                made = generator.generate(
                    inputs_embeds=embeds.expand(count, -1, -1), **limits, **options
                )
                texts += [
                    "a" + t.lower() for t in chat.batch_decode(made, skip_special_tokens=True)
                ]
            both = pair(
                text=sorted(set(texts)),
                images=[image],
                padding="max_length",
                max_length=64,
                return_tensors="pt",
            )
            judge(**both.to(dtype)).logits_per_image.argmax()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    jobs: list[Callable[..., None]] = [export, transformers, openvino, rclip, search, caption]
    {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
