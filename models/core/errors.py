"""Mistakes that a user can mend. Each message names the cause and the cure."""


class TandemError(Exception):
    """The command line prints these without a traceback, and exits with status 2."""


class DataError(TandemError):
    """A shop's file or row cannot be used."""


class ConfigError(TandemError):
    """A flag, setting or config file is wrong."""


class BundleError(TandemError):
    """A bundle is missing, damaged or of a newer format."""


class ModelUnavailableError(TandemError):
    """A request names a model that the bundle lacks."""
