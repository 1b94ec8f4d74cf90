"""The errors that agtrace raises on purpose."""


class AgtraceError(Exception):
    """A wrong call or unusable input. The message names the cause and the next step."""


class DamagedStore(AgtraceError):
    """The log's file cannot be read."""
