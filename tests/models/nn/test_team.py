"""Two processes on loopback. This one leads."""

import math
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import torch

from models.core.config import Schedule
from models.nn.gradients import average_gradients
from models.nn.loop import fit
from models.nn.steps import for_processes
from models.nn.team import LostProcessError, Team
from tests.service.servers import free_port
from tests.tiny import quiet_run

ASSISTANT = "from models.nn.team import Team; Team.join('cpu').assist()"


@contextmanager
def two_processes():
    place = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    place["GLOO_SOCKET_IFNAME"] = "lo"
    with (
        subprocess.Popen(
            [sys.executable, "-c", ASSISTANT], env=os.environ | place | {"RANK": "1"}
        ) as assistant,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in (place | {"RANK": "0"}).items():
                patch.setenv(name, value)
            yield Team.join("cpu"), assistant
        finally:
            assistant.kill()


@pytest.fixture(scope="module")
def pair():
    with two_processes() as both:
        yield both


@pytest.fixture
def team(pair):
    return pair[0]


def test_gradients_are_averaged_whichever_parameters_each_process_used(team):
    table, shared, rare, unused = (torch.nn.Parameter(torch.zeros(4, 2)) for _ in range(4))

    def step(team):
        rows = torch.tensor([[0, 1, 1], [1]][team.rank])
        loss = torch.nn.functional.embedding(rows, table, sparse=True).sum()
        loss = loss + (1 + team.rank) * shared.sum() + (rare.sum() if team.rank else 0)
        loss.backward()
        average_gradients([table, shared, rare, unused], team, 2)

    with team.together(step) as everywhere:
        everywhere()
    assert table.grad.is_sparse and table.grad.to_dense()[:, 0].tolist() == [0.5, 1.5, 0, 0]
    assert shared.grad.unique().tolist() == [1.5] and rare.grad.unique().tolist() == [0.5]
    assert unused.grad is None


def test_each_batch_of_an_odd_number_is_trained_on_once(team):
    network, run = torch.nn.Linear(1, 1, bias=False), quiet_run(team=team)
    torch.nn.init.zeros_(network.weight)
    schedule = Schedule(learning_rate=1, warmup_steps=0, epochs=2)
    fit(
        "climb",
        network,
        lambda: [1, 10, 100],
        lambda _: -network.weight.sum(),
        schedule,
        run,
        count=lambda batch: batch,
    )
    assert run.targets == [222]
    assert network.weight.item() == pytest.approx(4 * math.sqrt(2))


def test_the_leaders_clock_stops_both_and_they_go_on_to_the_next_stage(team):
    network = torch.nn.Linear(1, 1)
    for deadline, epochs, cut in [(time.monotonic() + 0.3, 10**9, ["s"]), (math.inf, 1, [])]:
        run, schedule = (
            quiet_run(team=team, deadline=deadline),
            Schedule(epochs=epochs, patience=10**9),
        )
        fit("s", network, lambda: [1, 1], lambda _: network.bias.sum(), schedule, run, count=int)
        assert run.cut_stages == cut
    assert run.targets == [2]


def test_a_loss_that_is_not_finite_in_the_assistant_ends_the_stage(team):
    network, run = torch.nn.Linear(1, 1), quiet_run(team=team)
    before = network.bias.item()
    fit("s", network, lambda: [1, math.nan], lambda x: x * network.bias.sum(), Schedule(), run)
    assert network.bias.item() == before and "diverged at step 1" in run.notes[0]


def test_a_lost_assistant_is_reported(pair):
    """Last, since it ends the pair."""
    (team, assistant), network = pair, torch.nn.Linear(1, 1)

    def validate():
        if network.bias.item() != before:
            assistant.kill()
        return -network.bias.item()

    before, run = network.bias.item(), quiet_run(team=team)
    schedule = Schedule(epochs=10**9)
    with pytest.raises(LostProcessError, match="--cache"):
        fit("s", network, lambda: [1, 1], lambda _: network.bias.sum(), schedule, run, validate)


def test_a_schedule_keeps_its_batches_and_its_decay_in_more_processes():
    alone = Schedule(learning_rate=0.1, weight_decay=0.5, max_steps=100, average_steps=9)
    four = for_processes(alone, 4)
    assert (four.max_steps, four.average_steps, four.check_every) == (25, 3, 0)
    assert (four.learning_rate, four.weight_decay) == (0.2, 1)
    assert for_processes(alone, 1) == alone
