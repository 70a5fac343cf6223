"""Windows over rows that keep coming.

state     the public class, which plans at the first rows
stored    the format of a saved state
plan      the library's state, and the columns on their way in and out of it
lowering  the library's expressions, which depend on no batch's values
sample    the types of the first batch, which all later ones are brought into
request   the expressions or the statement
"""

from .state import Live, live, restore

__all__ = ["Live", "live", "restore"]
