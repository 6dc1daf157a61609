"""The two ways in which a job ends early without a bug."""


class UserError(Exception):
    """A job cannot go on. The message is one line that gives the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the job."""
