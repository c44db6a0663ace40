"""Studies of a user's own trial. They have no command line."""

from ..command import Command
from .options import MonteCarloOptions

COMMAND = Command(__name__, MonteCarloOptions, "", has_layout=True)
