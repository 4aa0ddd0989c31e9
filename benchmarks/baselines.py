"""What Tandem is measured against: python -m benchmarks.baselines KIND ARTIFACTS PORT."""

import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from models.bundle.manifest import Bundle


class Request(BaseModel):
    history: list[str]
    k: int = 10
    model: str = "auto"


def plain_model(artifacts):
    from benchmarks.plain_torch import PlainEager

    return PlainEager(Bundle.current(artifacts))


def serve_fastapi(model, port):
    app = FastAPI()

    @app.post("/recommend")
    async def recommend(body: Request) -> dict[str, list[str]]:
        return {"items": model.recommend([body.history], body.k)[0] if model else []}

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


if sys.argv[1] == "litserve":
    import litserve

    class Batched(litserve.LitAPI):
        def setup(self, device):
            self.model = plain_model(Path(sys.argv[2]))

        def decode_request(self, request):
            return request["history"]

        def batch(self, inputs):
            return list(inputs)

        def predict(self, histories):
            return self.model.recommend(histories)

        def encode_response(self, output):
            return {"items": output}


if __name__ == "__main__":
    kind, artifacts, port = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    if kind == "litserve":
        api = Batched(max_batch_size=8, batch_timeout=0.002, api_path="/recommend")
        server = litserve.LitServer(api, accelerator="cpu")
        server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)
    else:
        serve_fastapi(plain_model(artifacts) if kind == "torch" else None, port)
