"""The secrets that a shop's platform and trackers send with their data."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, SecretStr

from service.settings.base import BaseGroup

Connector = Literal["shopify", "woocommerce", "segment", "ga4"]
CONNECTORS: tuple[Connector, ...] = get_args(Connector)
SECRET_FIELDS: dict[Connector, str] = {
    "shopify": "shopify_secret",
    "woocommerce": "woocommerce_secret",
    "segment": "segment_write_key",
    "ga4": "ga4_secret",
}
_MIN_LENGTH = 16  # lower than for Tandem's own keys, since some vendors choose the secret


def _blank_as_unset(value: Any) -> Any:
    """Compose passes a variable that nobody has set as an empty one."""
    return value or None


def _long_enough(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < _MIN_LENGTH:
        raise ValueError(
            f"needs at least {_MIN_LENGTH} characters; make one with `openssl rand -hex 32`"
        )
    return secret


ConnectorSecret = Annotated[
    Annotated[SecretStr, AfterValidator(_long_enough)] | None, BeforeValidator(_blank_as_unset)
]


class ConnectorSettings(BaseGroup):
    # Each of these turns its connector's routes on.
    shopify_secret: ConnectorSecret = None
    woocommerce_secret: ConnectorSecret = None
    segment_write_key: ConnectorSecret = None
    ga4_secret: ConnectorSecret = None
    # Hashes e-mail addresses into user ids, in files and in connectors alike.
    email_key: Annotated[SecretStr | None, BeforeValidator(_blank_as_unset)] = None

    def secret_of(self, connector: Connector) -> str | None:
        """None if the connector is off."""
        secret: SecretStr | None = getattr(self, SECRET_FIELDS[connector])
        return secret.get_secret_value() if secret else None
