import subprocess
import sys

SCRIPT = """
import logging
from hermes_mcp.server.logs import log_to_stderr

def parse(text):
    return int(text)

log_to_stderr()
request = "wal" + "rus"
try:
    try:
        parse(request)
    except ValueError as error:
        raise ExceptionGroup(request, [error]) from error
except Exception:
    logging.getLogger("mcp").exception("handler raised")
"""


def test_a_librarys_traceback_keeps_its_place_and_type_but_not_its_message():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    assert "in parse" in log
    assert log.endswith("ValueError\n")
    assert "walrus" not in log
