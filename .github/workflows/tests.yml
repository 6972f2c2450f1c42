# Not yet run: it is only linted. The release workflow calls it too.
name: tests

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install torch without CUDA
        if: runner.os == 'Linux'
        run: python -m pip install torch --index-url https://download.pytorch.org/whl/cpu
      - name: Install with uv, since pip takes many minutes to match the versions of s3fs and moto
        run: |
          python -m pip install uv
          uv pip install --system --editable ".[test]"
      - name: Check that both extensions were built
        run: python -c "import sentcnn.core.native._kernels, sentcnn.core.native._text, sentcnn.files._scan"
      - run: python -m pytest --numprocesses auto
