"""A bundle's EAGER weights in stock `torch.nn` layers, with the usual beam search of width 100.

Beams are rows of a batch, each step decodes the whole prefix, and every candidate is then scored
under both decoders. It applies no pointer, stock, filters or new items, to its advantage.
"""

import numpy as np
import torch
from torch import nn

from models.algorithms.eager.train import load_network
from models.data.history import History
from models.data.tables import PURCHASE

BEAM = 100


def attention(config, projection, mix, **options):
    layer = nn.MultiheadAttention(config.width, config.heads, batch_first=True, **options)
    layer.in_proj_weight.data = torch.cat([part.weight for part in projection])
    layer.in_proj_bias.data = torch.cat([part.bias for part in projection])
    layer.out_proj = mix
    return layer


def stock_layer(config, block):
    layer = nn.TransformerDecoderLayer(
        config.width, config.heads, config.inner, 0, "gelu", batch_first=True, norm_first=True
    )
    layer.self_attn = attention(config, [block.own_projection], block.own_mix, add_zero_attn=True)
    layer.multihead_attn = attention(
        config, [block.query, block.memory_projection], block.memory_mix
    )
    layer.norm1, layer.norm2, layer.norm3 = block.norms
    layer.linear1, _, layer.linear2 = block.feed_forward
    return layer.eval()


class PlainEager:
    @torch.no_grad()
    def __init__(self, bundle):
        torch.set_num_threads(1)
        self.network = load_network(bundle.folder / "eager")
        self.tables, self.ids = self.network.tables(), bundle.product_ids()
        self.rows = {
            product: row for row, product in enumerate(self.ids[: len(self.tables["behavior"])])
        }
        self.streams = [
            (
                stream,
                [stock_layer(self.network.config, block) for block in stream.blocks],
                [
                    stream.children_of(i, torch.arange(len(n)), self.tables[name])
                    for i, n in enumerate(stream.nodes)
                ],
            )
            for name, stream in self.network.streams.items()
        ]

    @torch.inference_mode()
    def recommend(self, histories, k=10):
        seen = [np.array([self.rows[i] for i in h if i in self.rows], int) for h in histories]
        read = [History(rows, np.full(len(rows), PURCHASE), np.zeros(len(rows))) for rows in seen]
        contexts = self.network.encode(self.tables, *self.network.latest(read))
        pairs = list(zip(self.streams, contexts.values(), strict=True))
        candidates = torch.cat([self.search(*pair, 4 * k) for pair in pairs], 1).clamp(min=0)
        behavior, semantic = (self.score(*pair, candidates) for pair in pairs)
        scores = behavior + self.network.config.semantic_weight * semantic
        ranked = candidates.gather(1, scores.argsort(1, descending=True)).tolist()
        return [
            [self.ids[row] for row in dict.fromkeys(rows) if row not in own][:k]
            for rows, own in zip(ranked, map(set, seen), strict=True)
        ]

    def decode(self, parts, context, path):
        """Hidden states [levels, batch, beams, width], given each level's nodes [batch, beams]."""
        stream, layers, _ = parts
        batch, beams = path[0].shape
        tokens = torch.stack([stream.nodes[level][nodes] for level, nodes in enumerate(path)], 2)
        x = (tokens + context.states[:, None]).flatten(0, 1)
        memory = context.memory.repeat_interleave(beams, 0)
        padding = context.bias[:, 0, 0].repeat_interleave(beams, 0)
        causal = nn.Transformer.generate_square_subsequent_mask(len(path))
        for layer in layers:
            x = layer(x, memory, causal, memory_key_padding_mask=padding)
        return x.unflatten(0, (batch, beams)).permute(2, 0, 1, 3)

    def digits(self, parts, level, nodes, hidden):
        children, biases = parts[2][level]
        if level == 0:
            return (hidden @ children[0].T + biases[0]).log_softmax(-1)
        return ((children[nodes] @ hidden[..., None])[..., 0] + biases[nodes]).log_softmax(-1)

    def search(self, parts, context, n):
        tree = parts[0].tree
        nodes, totals = torch.zeros(len(context.states), 1, dtype=torch.long), torch.zeros(1, 1)
        for level in range(tree.depth):
            path = [nodes // tree.branches ** (level - above) for above in range(level + 1)]
            steps = self.digits(parts, level, nodes, self.decode(parts, context, path)[-1])
            options = (totals[..., None] + steps).flatten(1)
            totals, kept = options.topk(min(BEAM, options.shape[1]))
            nodes = nodes.gather(1, kept // tree.branches) * tree.branches + kept % tree.branches
        return parts[0].leaves.flatten()[nodes[:, :n]]

    def score(self, parts, context, rows):
        tree = parts[0].tree
        leaves = torch.as_tensor(tree.leaf_of)[rows]
        path = [leaves // tree.branches**below for below in range(tree.depth, -1, -1)]
        return sum(
            self.digits(parts, level, path[level], hidden)
            .gather(2, path[level + 1][..., None] % tree.branches)
            .squeeze(2)
            for level, hidden in enumerate(self.decode(parts, context, path[:-1]))
        )
