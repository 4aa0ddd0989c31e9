"""What every group of settings shares."""

from pathlib import Path
from typing import Any

from pydantic import (
    BeforeValidator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

DAY = 86_400


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


CommaSeparated = BeforeValidator(_split)


class BaseGroup(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TANDEM_", frozen=True, allow_inf_nan=False)

    # The folder of bundles; the commands' --artifacts.
    artifacts: Path = Path("artifacts")
