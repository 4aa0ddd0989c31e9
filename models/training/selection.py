"""Which models a run trains."""

from collections.abc import Sequence

from models.algorithms import registry
from models.core.errors import ConfigError
from models.data.dataset import TrainingData
from models.nn.run import Run
from models.training.settings import TrainSettings

# Roughly what each costs, for sharing out --minutes.
EFFORT = {
    "rules": 1,
    "recformer": 9,
    "eager": 5,
    "s3rec": 5,
    "member": 5,
    "dymus": 5,
    "dymus_plus": 8,
}
_ESSENTIAL = ("rules", "recformer", "eager")
_ON_REQUEST = ("dymus_plus",)
_SECONDS_FOR_EXTRAS = 15 * 60


def choose_models(
    wanted: Sequence[str] | None, data: TrainingData, settings: TrainSettings, run: Run
) -> list[str]:
    """Those asked for by name, with what they need; or else all that the data can feed."""
    for name in wanted or ():
        if name not in (*registry.PACKAGES, "auto", "popular"):
            raise ConfigError(f"--models {name}: choose from {', '.join(registry.PACKAGES)}.")
    named = set(wanted or ())
    if wanted is None or "auto" in named:
        candidates = {*registry.PACKAGES} - {*_ON_REQUEST} | named
    else:
        candidates = named | {"rules"} | ({"recformer"} if "eager" in named else set())

    chosen = []
    for name in filter(candidates.__contains__, registry.PACKAGES):
        reason = registry.trainer(name).unsuitable(data, getattr(settings, name))
        if reason and name in named:
            raise ConfigError(f"--models {name}: {reason}. Leave it out of --models.")
        if reason:
            run.note(f"{name}: left out, since {reason}")
        elif name in named or name in _ESSENTIAL or run.seconds_left >= _SECONDS_FOR_EXTRAS:
            chosen.append(name)
        else:
            run.cut(f"{name} (all of it)")
    return chosen
