"""Records to put in a store without running a compaction."""

from hermes_mcp.model.conversation import Original, make_ref
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Version
from hermes_mcp.settings import find_database_path
from hermes_mcp.store.protocol import Commit, NewVersion, Phrase


def original(text, kind="result"):
    return Original(make_ref(text), text, len(text.split()), kind, "read notes.txt", 1)


def version(number=1, summary="A summary.", goal="A goal", method="notes"):
    header = Version(number=number, parent=number - 1 or None, digest="0" * 8, method=method, steps=number)
    return NewVersion(header, summary, Memory(pins=(goal,)), goal)


def put(store, session_id, *texts, **more):
    store.commit(session_id, Commit([original(text) for text in texts], **more))
    return [make_ref(text) for text in texts]


def found(store, term, session_id=None):
    [refs] = store.find_holders([Phrase(term)], session_id).values()
    return sorted(store.read_texts(refs).values())


def bytes_on_disk():
    return b"".join(path.read_bytes() for path in find_database_path().parent.glob("hermes.db*"))
