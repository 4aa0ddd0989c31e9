"""Files in, ranked items out. Knows nothing of HTTP or of the store."""

import os

# OpenMP reads this when torch or faiss loads. By default its idle threads spin for so long that
# training all but stops when another process, such as the server, holds one of the cores.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
# ONNX Runtime reads this when it loads. A shop's server calls nobody.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
