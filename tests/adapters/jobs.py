"""The work that the scripted agents do, and what is checked of it."""

import re
from itertools import pairwise

from hermes_mcp import SyncCompactor
from tests.adapters.frameworks import read_file
from tests.adapters.provider import call

RULE = "Never round an amount before it is summed."
FACT = read_file("books/a0.csv").split("\n")[0]
REF = r"ref:[a-z]\d{15}"


def ask(job):
    return f"Audit the books for job {job}. {RULE}"


def reads(job, count, first=0):
    return [call("read_file", path=f"books/{job}{number}.csv") for number in range(first, first + count)]


def open_first_hit(request):
    return call("recall", ref=re.search(REF, request.newest)[0])


def count_prefix_changes(turns):
    return sum(not later.extends(earlier) for earlier, later in pairwise(turns))


def list_sessions():
    return [session.session_id for session in SyncCompactor().list_sessions()]


def list_faults(turns):
    return [fault for turn in turns for fault in turn.faults]
