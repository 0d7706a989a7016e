"""The errors that reach a user as a message, with no traceback."""


class GridwrightError(Exception):
    """Bad usage or input. The message names the file, the place, the cause and the next step."""

    exit_code = 2


class ProgramError(GridwrightError):
    """The user's program fails, or disagrees with itself, before anything was changed."""

    exit_code = 1
