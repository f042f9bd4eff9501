"""How to install an extra. ogive is not on PyPI, so `pip install 'ogive[...]'` may not find it."""

import shlex

PACKAGES = {
    "dask": ("cryptography", "dask[array,dataframe,distributed]"),
    "delta": ("deltalake",),
    "gpu": ("torch", "triton>=3.6,<3.8"),
    "metrics": ("opentelemetry-proto", "prometheus-client"),
    "onnx": ("onnx", "onnxruntime"),
    "plot": ("matplotlib",),
    "sklearn": ("scikit-learn",),
    "tensorflow-formats": ("protobuf",),
    "torch": ("torch",),
}


def how_to_install(extra: str) -> str:
    return f"pip install {shlex.join(PACKAGES[extra])}, or in a clone pip install '.[{extra}]'"
