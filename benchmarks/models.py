"""Real models as ONNX, and real inputs for them. Weights come from the Hugging Face hub."""

import re
import warnings
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image

Batch = dict[str, np.ndarray]
BATCH_SIZE = 8
# Photographs that ship inside two wheels. The inputs for scoring are cut from photos of their own.
PHOTOS = {
    "given": {
        "scikit-image": ["astronaut.png", "coffee.png", "rocket.jpg", "motorcycle_left.png"],
        "scikit-learn": ["china.jpg"],
    },
    "unseen": {
        "scikit-image": ["chelsea.png", "ihc.png", "camera.png"],
        "scikit-learn": ["flower.jpg"],
    },
}


class Subject(NamedTuple):
    """`given` is for calibration, and `unseen` only for the score, which compares `embed`s."""

    path: Path
    given: list[Batch]
    unseen: list[Batch]
    embed: Callable[[np.ndarray, Batch], np.ndarray]


def sentences(count: int) -> list[str]:
    """From Python's own help topics, shuffled."""
    found = re.split(r"(?<=\.)\s+(?=[A-Z])", " ".join(" ".join(topics.values()).split()))
    distinct = sorted({sentence for sentence in found if 40 <= len(sentence) <= 400})
    return np.random.default_rng(0).permutation(distinct)[:count].tolist()


def crops(photos: dict[str, list[str]], count: int) -> list[Batch]:
    paths = [
        file.locate()
        for package, names in photos.items()
        for file in metadata.files(package)
        if file.name in names
    ]
    rng, cut = np.random.default_rng(0), []
    for index in range(count):
        photo = Image.open(paths[index % len(paths)]).convert("RGB")
        side = int(min(photo.size) * rng.uniform(0.4, 1))
        left, top = (int(rng.integers(extent - side + 1)) for extent in photo.size)
        cut.append(photo.resize((224, 224), box=(left, top, left + side, top + side)))
    pixels = (np.array(cut) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)
    return [{"pixels": batch} for batch in np.split(pixels, count // BATCH_SIZE)]


def minilm(folder: Path) -> Subject:
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    batches, texts = [], sentences(384)
    for start in range(0, len(texts), BATCH_SIZE):
        encoded = tokenizer.encode_batch(texts[start : start + BATCH_SIZE])
        batches.append(
            {
                "input_ids": np.array([each.ids for each in encoded]),
                "attention_mask": np.array([each.attention_mask for each in encoded]),
                "token_type_ids": np.array([each.type_ids for each in encoded]),
            }
        )

    def mean_of_tokens(states, batch):
        return (states * batch["attention_mask"][..., None]).sum(axis=1)

    path = Path(hf_hub_download(repository, "onnx/model.onnx"))
    return Subject(path, batches[:16], batches[16:], mean_of_tokens)


def of_images(module, path: Path) -> Subject:
    import torch

    given, unseen = crops(PHOTOS["given"], 64), crops(PHOTOS["unseen"], 64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (torch.from_numpy(given[0]["pixels"]),),
            path,
            input_names=["pixels"],
            dynamic_axes={"pixels": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
    return Subject(path, given, unseen, lambda output, _: output)


def resnet18(folder: Path) -> Subject:
    """timm's weights, run by hand, since timm itself needs torchvision."""
    import torch
    from safetensors.torch import load_file
    from torch.nn import functional

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def convolve(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return functional.conv2d(
            x, kernel * gain[:, None, None, None], bias, stride, len(kernel[0, 0]) // 2
        )

    class ResNet(torch.nn.Module):
        def forward(self, x):
            x = functional.max_pool2d(convolve(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
            for block in (f"layer{layer}.{index}" for layer in (1, 2, 3, 4) for index in (0, 1)):
                stride = 2 if f"{block}.downsample.0.weight" in weights else 1
                y = convolve(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
                y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
                if stride == 2:
                    x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
                x = (x + y).relu()
            pooled = functional.adaptive_avg_pool2d(x, 1).flatten(1)
            return functional.linear(pooled, weights["fc.weight"], weights["fc.bias"])

    return of_images(ResNet(), folder / "resnet18.onnx")


def dinov2(folder: Path) -> Subject:
    import torch
    from transformers import AutoModel

    class Embedding(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModel.from_pretrained("facebook/dinov2-small")

        def forward(self, pixels):
            return self.model(pixels).pooler_output

    return of_images(Embedding(), folder / "dinov2.onnx")


SUBJECTS = {"MiniLM-L6": minilm, "ResNet-18": resnet18, "DINOv2-small": dinov2}
