"""`blame`."""


def blame() -> None:
    raise NotImplementedError
