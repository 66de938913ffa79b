"""The manual's examples run as they stand, with the provider's address in the environment."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.adapters.frameworks import LangChain, read_file
from tests.adapters.jobs import list_faults, list_sessions
from tests.adapters.provider import NARRATIVE, call
from tests.test_docs import blocks

*FRAMEWORK_EXAMPLES, SEPARATE_PROCESS = blocks("docs/frameworks.md", "python")
PAGE = read_file("huge.csv")[:40_000]
"""Ten of them pass the examples' trigger."""


@pytest.fixture
def run(provider, tmp_path):
    provider.pick_job = lambda request: "example"
    variables = {
        "OPENAI_BASE_URL": f"{provider.url}/v1",
        "OPENAI_API_KEY": "dummy",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "PATH": str(Path(sys.executable).parent),
    }

    def run(example):
        ran = subprocess.run(
            [sys.executable, "-c", example],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return run


@pytest.mark.parametrize("example", FRAMEWORK_EXAMPLES, ids=["langchain", "openai-agents", "pydantic-ai"])
def test_a_frameworks_example_compacts(example, run, provider, tmp_path):
    for number in range(12):
        (tmp_path / f"{number}.csv").write_text(f"page {number}\n{PAGE}")
        provider.scripts["example"].append(call("read_file", path=f"{number}.csv"))
    assert run(example).endswith("Done.\n")
    assert NARRATIVE in provider.turns["example"][-1].text
    assert (list_faults(provider.turns["example"]), list_sessions()) == ([], ["audit"])


def test_the_loop_compacts_with_its_own_summarizer(run, provider):
    provider.scripts["example"].append(PAGE * 12)
    assert "session_id='audit'" in run(blocks("docs/python.md", "python")[1])
    assert NARRATIVE in provider.turns["example"][-1].text


def test_the_separate_process_answers(run):
    assert "Audit the books." in run(SEPARATE_PROCESS)


def test_the_readmes_lines_work(start, provider):
    from langchain.agents import create_agent

    framework, loop = blocks("README.md", "python")
    names = {"create_agent": create_agent, "model": start(LangChain).model(), "tools": []}
    exec(framework, names)
    names["agent"].invoke({"messages": "Do job a."})
    assert provider.turns["a"][0].tools == {"recall", "compress_context"}

    names = {
        "messages": [
            {"role": role, "content": f"{n}\n{PAGE}"} for n, role in enumerate(["user", "assistant"] * 6)
        ]
    }
    exec(loop, names)
    assert names["messages"][0]["content"].startswith('<context_summary session="audit"')
