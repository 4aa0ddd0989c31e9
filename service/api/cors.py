"""Which sites' pages may call the service, and with what."""

import re
from collections.abc import Sequence
from typing import Any

_SUBDOMAINS = r"(?:[a-z0-9_-]+\.)+"
_PREFLIGHT_SECONDS = 7200  # the longest that Chromium keeps a preflight's answer


class AllowedOrigins:
    """TANDEM_CORS_ORIGINS, in which `https://*.shop.example` means subdomains at any depth."""

    def __init__(self, origins: Sequence[str]) -> None:
        patterns = (re.escape(origin).replace(r"\*\.", _SUBDOMAINS) for origin in origins)
        self.pattern = "|".join(patterns) or None

    def __contains__(self, origin: object) -> bool:
        return bool(self.pattern and re.fullmatch(self.pattern, str(origin)))


def cors_options(origins: Sequence[str]) -> dict[str, Any]:
    """The arguments of Starlette's CORSMiddleware."""
    return {
        "allow_origins": origins,
        "allow_origin_regex": AllowedOrigins(origins).pattern,
        "allow_methods": ["GET", "HEAD", "POST", "PUT", "DELETE"],
        "allow_headers": ["Authorization", "If-Match", "X-Request-ID"],
        "expose_headers": ["ETag", "Retry-After", "X-Request-ID"],
        "max_age": _PREFLIGHT_SECONDS,
    }
