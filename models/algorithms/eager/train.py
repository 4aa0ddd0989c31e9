"""Training EAGER: frozen item embeddings, a tree for each, then the network."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.clustering import build_tree
from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.decoder import Stream
from models.algorithms.eager.din import din_embeddings
from models.algorithms.eager.encoder import Encoder, ItemTable
from models.algorithms.eager.losses import Objective
from models.algorithms.eager.network import Eager
from models.algorithms.eager.semantics import principal_components, semantic_embeddings
from models.algorithms.eager.tree import Tree, tree_shape
from models.algorithms.eager.whole import WholeTree
from models.core.config import Schedule
from models.data.dataset import TrainingData
from models.data.history import History, padded
from models.nn.export import export_graph, load_weights, save_weights
from models.nn.layers import softmax_loss
from models.nn.loop import fit
from models.nn.run import Run
from models.nn.validation import validator
from models.nn.windows import WindowBatch, Windows

_MIN_STEPS = 30  # an epoch; a small shop gets smaller batches
_WHOLE_BEAMS = 6  # up to this many beams wide, a tree is quicker to score whole than to search


def unsuitable(data: TrainingData, config: EagerConfig) -> str | None:
    return None if len(data.log.predictable) else "no user has one event after another"


def train(data: TrainingData, config: EagerConfig, run: Run, folder: Path) -> None:
    rng = run.seeded()
    semantic = semantic_embeddings(data, run)
    features = torch.zeros(data.size, 0)
    if semantic is not None:
        features = principal_components(semantic, config.semantic_inputs)
    items = ItemTable(features, config.width).to(run.device)
    encoder = Encoder(config).to(run.device)
    batches = _batches(data, config, rng, run.device)

    if config.behavior_encoder == "din":
        items.own.data.copy_(behavior := din_embeddings(data, config, run.share(0.5)))
    else:
        _fit_sequence_encoder(items, encoder, batches, data, config, run.share(0.5))
        behavior = items().detach()
    embeddings = {"behavior": behavior.cpu()} | ({} if semantic is None else {"semantic": semantic})
    shape = tree_shape(data.size, config.branches, config.min_branches)
    trees = {
        name: build_tree((vectors - vectors.mean(0)).numpy(), *shape, run.seed)
        for name, vectors in embeddings.items()
    }
    network = Eager(config, items, encoder, trees).to(run.device)
    for stream in network.streams.values():
        stream.start_from(items())

    def summed(histories: list[History]) -> Tensor:
        return torch.stack(list(network.log_probabilities(histories).values())).sum(0)

    targets = {name: (e / e.std().clamp(min=1e-6)).to(run.device) for name, e in embeddings.items()}
    validate = validator(data, summed, limit=2000)
    _fit_streams("eager: decoders", network, targets, batches, config.generation, run, validate)
    config.save(folder)
    save_weights(network, folder)


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    network = load_network(folder).to(run.device)
    batches = _batches(data, network.config, run.seeded(), run.device)
    _fit_streams("eager: refit", network, {}, batches, network.config.refit, run, None)
    save_weights(network, folder)


def load_network(folder: Path) -> Eager:
    config, weights = EagerConfig.load(folder), load_weights(folder)
    trees = {
        name.removesuffix(".leaves"): Tree(leaves.numpy())
        for name, leaves in sorted(weights.items())
        if name.endswith(".leaves")
    }
    items = ItemTable(weights["items.features"], config.width)
    network = Eager(config, items, Encoder(config), trees)
    network.load_state_dict(weights)
    return network.eval()


def reference(folder: Path) -> Callable[[list[History]], Tensor]:
    network = load_network(folder)
    return lambda histories: torch.stack(list(network.log_probabilities(histories).values())).sum(0)


@torch.no_grad()
def compile(folder: Path) -> None:
    """Derive the graphs and their tables from the stored weights."""
    network = load_network(folder)
    width, table = network.config.width, network.items()
    axes = {0: "batch", 1: "length"}
    history = [(torch.zeros(3, 2, width), axes), (torch.zeros(3, 2, dtype=torch.long), axes)]
    export_graph(network.encoder, network.encoder, history, folder / "encoder.onnx")

    tables = {"items": table}
    for name, stream in network.streams.items():
        tables[f"{name}.leaves"] = stream.leaves
        if stream.tree.depth == 2 and stream.tree.branches <= _WHOLE_BEAMS * network.config.beam:
            whole = WholeTree(stream, table)
            context = [
                (torch.zeros(3, 1, width), {0: "batch"}),
                (torch.zeros(3, 2, width), axes),
                (torch.zeros(3, 1, 1, 2), {0: "batch", 3: "length"}),
            ]
            export_graph(whole, whole, context, folder / f"{name}.onnx")
        else:
            parts = _compile_steps(stream, table, folder / f"{name}.onnx")
            tables |= {f"{name}.{part}": tensor for part, tensor in parts.items()}
    safetensors.torch.save_file(tables, folder / "tables.safetensors")


def _compile_steps(stream: Stream, table: Tensor, graph: Path) -> dict[str, Tensor]:
    """What a beam needs: one step of the decoder, and each level's table of children."""

    def step(x: Tensor, past: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return stream.step(x, past, memory, torch.zeros(()))

    digits = torch.zeros(1, 5, table.shape[1])
    inputs = [
        (digits, {1: "codes"}),
        (stream.start(digits).repeat(1, 1, 2, 1), {1: "codes", 2: "digits"}),
        (torch.zeros(1, 3, table.shape[1]), {1: "length"}),
    ]
    export_graph(stream, step, inputs, graph)
    tables = {"root": stream.nodes[0].data}
    for level, nodes in enumerate(stream.nodes):
        children, biases = stream.children_of(level, torch.arange(len(nodes)), table)
        tables[f"biases.{level}"] = biases
        if level < stream.tree.depth - 1:  # the last level's children are rows of the item table
            tables[f"children.{level}"] = children
    return tables


def _batches(
    data: TrainingData, config: EagerConfig, rng: np.random.Generator, device: str
) -> Callable[[], Iterator[WindowBatch]]:
    windows = Windows(data.log, config.history_length)
    size = min(config.batch_size, max(len(data.log.predictable) // _MIN_STEPS, 32))
    return lambda: windows.batches(size, rng, device)


def _fit_sequence_encoder(
    items: ItemTable,
    encoder: Encoder,
    batches: Callable[[], Iterator[WindowBatch]],
    data: TrainingData,
    config: EagerConfig,
    run: Run,
) -> None:
    """Train the table and the encoder to pick the next product directly, with no codes yet."""

    def loss(batch: WindowBatch) -> Tensor:
        table, real = items(), batch.targets >= 0
        memory = encoder(functional.embedding(batch.rows, table), batch.types)
        states = memory.take_along_dim(batch.positions[..., None], 1)[real]
        return softmax_loss(states, table, batch.targets[real], config.negatives)

    def scores(histories: list[History]) -> Tensor:
        arrays = padded(histories, config.history_length)
        rows, types, lengths = (torch.as_tensor(a, device=run.device) for a in arrays)
        table: Tensor = items()
        memory: Tensor = encoder(table[rows], types)
        return memory[torch.arange(len(rows)), lengths - 1] @ table.T

    both = nn.ModuleList([items, encoder])
    validate = validator(data, scores, limit=3000)
    fit("eager: behaviour", both, batches, loss, config.behavior, run, validate)


def _fit_streams(
    stage: str,
    network: Eager,
    embeddings: Mapping[str, Tensor],
    batches: Callable[[], Iterator[WindowBatch]],
    schedule: Schedule,
    run: Run,
    validate: Callable[[], float] | None,
) -> None:
    objective = Objective(network, embeddings).to(run.device)
    fit(stage, objective, batches, objective, schedule, run, validate)
