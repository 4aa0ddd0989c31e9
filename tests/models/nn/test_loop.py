import pytest
import torch

from models.core.config import Schedule
from models.nn.layers import Dropout
from models.nn.loop import fit
from tests.tiny import quiet_run


def climb(run=None, validate=None, **schedule):
    """Adam raises one weight from zero by exactly 1 a step. Gives where it ends."""
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    schedule = Schedule(learning_rate=1, warmup_steps=0, **schedule)
    checked = validate and (lambda: validate(round(network.weight.item())))
    fit(
        "climb",
        network,
        lambda: range(2),
        lambda _: -network.weight.sum(),
        schedule,
        run or quiet_run(),
        checked,
    )
    return network.weight.item()


def test_it_ends_at_whichever_limit_comes_first():
    assert climb(epochs=3) == pytest.approx(6)
    assert climb(epochs=3, max_steps=5) == pytest.approx(5)


def test_it_stops_early_and_restores_the_best_weights():
    checked = []

    def validate(weight):
        checked.append(weight)
        return -abs(weight - 4)

    assert climb(validate=validate, epochs=50, patience=2) == pytest.approx(4)
    assert checked == [0, 2, 4, 6, 8]


def test_the_running_mean_trails_the_weights():
    assert 15 < climb(epochs=10, average_steps=3) < 19


def test_a_stage_that_runs_out_of_time_is_named():
    run = quiet_run(deadline=0)
    assert climb(run) == 0
    assert run.cut_stages == ["climb"]


def test_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(100_001))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("broken", ["loss", "gradient"])
@pytest.mark.parametrize(("bad_step", "kept"), [(1, 0), (3, 2), (6, 4)])
def test_a_stage_that_diverges_keeps_its_last_checked_weights(broken, bad_step, kept):
    network, run = torch.nn.Linear(1, 1, bias=False), quiet_run()
    torch.nn.init.zeros_(network.weight)

    def loss(_):
        weight = network.weight.sum()
        if not weight < bad_step - 1.5 and weight.isfinite():
            # The square root of zero is finite, and its gradient is not.
            return weight * torch.nan if broken == "loss" else (weight - weight.item()).sqrt()
        return -weight

    schedule = Schedule(learning_rate=1, warmup_steps=0, epochs=3)
    fit("refit", network, lambda: range(2), loss, schedule, run)
    assert network.weight.item() == pytest.approx(kept)
    assert len(run.notes) == 1 and run.notes[0].startswith("refit: training diverged")
