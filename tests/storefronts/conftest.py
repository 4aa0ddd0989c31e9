from tests.service.static.conftest import browser, page

__all__ = ["browser", "page"]
