"""The error with which the generator stops."""


class GeneratorError(Exception):
    """The sources would give a file that its consumer refuses. Nothing is written."""
