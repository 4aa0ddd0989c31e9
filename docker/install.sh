#!/bin/sh
# Installs the source in the current folder into a new virtual environment at $1.
set -eu
python3 -m venv "$1"
pip="$1/bin/pip install --quiet --no-cache-dir --constraint constraints.txt"
# torch comes first and from its own index, or pip would bring gigabytes of CUDA.
$pip ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} torch
$pip .
