name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
        env:
          # PyTorch's CPU build, in place of several gigabytes of CUDA.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
