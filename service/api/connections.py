"""How the HTTP server treats connections."""

from typing import Any

SERVER_OPTIONS: dict[str, Any] = {
    "ws": "none",
    "proxy_headers": False,  # see TANDEM_TRUSTED_PROXIES
    "server_header": False,
    "timeout_keep_alive": 75,  # longer than a proxy's, which would else reuse a closing socket
}
