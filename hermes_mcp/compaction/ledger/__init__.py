"""The half of a summary that code keeps, so that exact things never depend on a model copying them."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_mcp.compaction.ledger.files import FileEntry, with_new_files
from hermes_mcp.compaction.ledger.index import Term, with_new_terms
from hermes_mcp.compaction.ledger.words import Quote, with_new_words
from hermes_mcp.conversation import Step


@dataclass(frozen=True)
class Ledger:
    """It holds more than one summary shows, so that a small budget in one round costs nothing later."""

    quotes: tuple[Quote, ...] = ()
    files: tuple[FileEntry, ...] = ()
    terms: tuple[Term, ...] = ()
    user_messages: int = 0
    errors: int = 0
    """Both count distinct texts ever seen, also those that are now only in the archive."""

    def after(self, steps: Sequence[Step], first_step: int) -> "Ledger":
        numbered = list(enumerate(steps, first_step))
        quotes, messages = with_new_words(self.quotes, numbered)
        terms, errors = with_new_terms(self.terms, numbered)
        files = with_new_files(self.files, numbered)
        return Ledger(quotes, files, terms, self.user_messages + messages, self.errors + errors)
