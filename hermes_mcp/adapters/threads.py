"""Which session a framework's thread has."""

from dataclasses import dataclass

from hermes_mcp.model.conversation import fingerprint
from hermes_mcp.model.versions import make_session_id, name_branch
from hermes_mcp.store.protocol import Store

_NAME_CHARS = 180
"""A session's id has 200, with what is added here."""


@dataclass(frozen=True)
class Thread:
    """One conversation in a framework."""

    name: str
    """The framework's id for it."""
    opening: str
    """The ref of the user's first words."""
    is_nested: bool = False
    """It is a subagent's, under the id of its parent's thread."""

    def find_session(self, store: Store) -> str:
        """Find the session: that of the thread's name, unless it holds another conversation.

        Ids such as "1" are used again after a framework has forgotten them, and subagents inherit theirs.
        """
        name = self.name
        if not (name.isprintable() and 0 < len(name) <= _NAME_CHARS) or name == "*":
            name = f"thread-{fingerprint(ascii(name))}"
        if not self.is_nested:
            session = store.read_session(name)
            if "user" not in session.last_steps or not self.opening or self.opening in session.refs:
                return name
        return name_branch(name, self.opening)


def name_run() -> str:
    """Make a name for a run that belongs to no thread."""
    return make_session_id("run")
