"""Real models as ONNX, and real inputs for them. Weights come from the Hugging Face hub.

Each function takes a folder for its export, and uses the export again if it is already there.
"""

import functools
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
BERT_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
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


def tokenized(repository: str, inputs: list[str]) -> list[Batch]:
    from tokenizers import BertWordPieceTokenizer

    vocabulary = hf_hub_download(repository, "vocab.txt")
    tokenizer = BertWordPieceTokenizer(vocabulary, lowercase="NER" not in repository)
    tokenizer.enable_padding()
    tokenizer.enable_truncation(128)
    texts = sentences(256)
    batches = []
    for start in range(0, len(texts), BATCH_SIZE):
        encoded = tokenizer.encode_batch(texts[start : start + BATCH_SIZE])
        arrays = {
            "input_ids": np.array([each.ids for each in encoded]),
            "attention_mask": np.array([each.attention_mask for each in encoded]),
            "token_type_ids": np.array([each.type_ids for each in encoded]),
        }
        batches.append({name: arrays[name] for name in inputs})
    return batches


def mean_of_tokens(states: np.ndarray, batch: Batch) -> np.ndarray:
    return (states * batch["attention_mask"][..., None]).sum(axis=1)


def each_token(logits: np.ndarray, batch: Batch) -> np.ndarray:
    return logits[batch["attention_mask"] == 1]


def probabilities(logits: np.ndarray, batch: Batch) -> np.ndarray:
    """Two logits are near opposites, so their own cosine would be only 1 or -1."""
    powers = np.exp(logits)
    return powers / powers.sum(axis=1, keepdims=True)


def as_it_is(output: np.ndarray, batch: Batch) -> np.ndarray:
    return output


def export(make_module: Callable, example: Batch, path: Path) -> None:
    if path.exists():
        return
    import torch

    # Text has a length that varies too.
    axes = {
        name: {0: "batch", 1: "tokens"} if array.ndim == 2 else {0: "batch"}
        for name, array in example.items()
    }
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            make_module().eval(),
            tuple(torch.from_numpy(array[:2]) for array in example.values()),
            partial,
            input_names=list(example),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    partial.rename(path)


def pretrained(kind: str, repository: str, inputs: list[str], output: str):
    """One of the `transformers` models, as a module that gives one tensor."""
    import torch
    import transformers

    class OneOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(transformers, kind).from_pretrained(repository)

        def forward(self, *arrays):
            return self.model(**dict(zip(inputs, arrays, strict=True)))[output]

    return OneOutput()


def of_text(kind: str, repository: str, inputs: list[str], embed: Callable, path: Path) -> Subject:
    batches = tokenized(repository, inputs)
    output = "last_hidden_state" if kind == "AutoModel" else "logits"
    export(functools.partial(pretrained, kind, repository, inputs, output), batches[0], path)
    return Subject(path, batches[:16], batches[16:], embed)


def of_images(make_module: Callable, path: Path) -> Subject:
    given = crops(PHOTOS["given"], 64)
    export(make_module, given[0], path)
    return Subject(path, given, crops(PHOTOS["unseen"], 32), as_it_is)


def minilm(folder: Path) -> Subject:
    repository = "Xenova/all-MiniLM-L6-v2"
    batches = tokenized(repository, BERT_INPUTS)
    path = Path(hf_hub_download(repository, "onnx/model.onnx"))
    return Subject(path, batches[:16], batches[16:], mean_of_tokens)


def e5(folder: Path) -> Subject:
    repository = "intfloat/e5-small-v2"
    return of_text("AutoModel", repository, BERT_INPUTS, mean_of_tokens, folder / "e5.onnx")


def bert_ner(folder: Path) -> Subject:
    kind = "AutoModelForTokenClassification"
    return of_text(kind, "dslim/bert-base-NER", BERT_INPUTS, each_token, folder / "ner.onnx")


def sst2(folder: Path) -> Subject:
    kind = "AutoModelForSequenceClassification"
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return of_text(kind, repository, BERT_INPUTS[:2], probabilities, folder / "sst2.onnx")


def dinov2(folder: Path) -> Subject:
    arguments = "AutoModel", "facebook/dinov2-small", ["pixel_values"], "pooler_output"
    return of_images(functools.partial(pretrained, *arguments), folder / "dinov2.onnx")


def resnet50(folder: Path) -> Subject:
    kind = "AutoModelForImageClassification"
    arguments = kind, "microsoft/resnet-50", ["pixel_values"], "logits"
    return of_images(functools.partial(pretrained, *arguments), folder / "resnet50.onnx")


def resnet18(folder: Path) -> Subject:
    return of_images(resnet18_module, folder / "resnet18.onnx")


def resnet18_module():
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

    return ResNet()


SUBJECTS = {
    "MiniLM-L6": minilm,
    "e5-small-v2": e5,
    "BERT-NER": bert_ner,
    "DINOv2-small": dinov2,
    "ResNet-18": resnet18,
    "ResNet-50": resnet50,
    "DistilBERT-SST2": sst2,
}
