"""The calls that a script makes count, as far as its text and its result show them."""

import json

import pytest

from tests.events.exchanges import list_touches, script, use


def patch(path):
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch"


def apply(path):
    return f"await tools.apply_patch({json.dumps(patch(path))});"


def execute(line):
    return f"text(await tools.exec_command({{cmd: {json.dumps(line)}}}));"


def returned(code, output=""):
    return json.dumps({"chunk_id": "a", "exit_code": code, "output": output})


@pytest.mark.parametrize(
    ("code", "paths"),
    [
        (apply("a.py") + apply("b.py"), ["a.py", "b.py"]),
        (f"const patch = `{patch('a.py')}`;\nawait tools.apply_patch(patch);", ["a.py"]),
        (f"const root = '/p';\nawait tools.apply_patch(`{patch('${root}/a.py')}`);", ["/p/a.py"]),
        (f"await tools.apply_patch({json.dumps(patch('a.py').splitlines())}.join('\\n'));", ["a.py"]),
        (f"for (const f of files) await tools.apply_patch(`{patch('${f}')}`);", []),
        ("await tools.apply_patch('*** Begin Patch\\n*** Update File: ' + f + '\\n@@\\n-a');", []),
        ("await tools.apply_patch('*** Begin Patch\\n*** Update File: src/' + f + '\\n@@\\n-a');", []),
        (f"// {apply('a.py')}\ntext(1);", []),
        (f"/* {apply('a.py')} */ text(1);", []),
        (f"text({json.dumps(apply('a.py'))});", []),
        (apply("a.py").replace("a.py", "\\u00e4.py"), ["ä.py"]),
    ],
)
def test_patches_are_read_however_they_are_written(code, paths):
    assert use("exec", code, script("completed", "{}")).changed == paths


@pytest.mark.parametrize(
    ("code", "text", "outcome", "paths"),
    [
        (apply("a.py"), script("failed", "apply_patch verification failed: no lines"), "failed", []),
        (apply("a.py"), script("completed", "apply_patch verification failed: no lines"), "failed", []),
        (apply("a.py"), script("terminated"), "cancelled", []),
        (apply("a.py") + execute("pytest"), script("completed", returned(1, "1 failed")), "failed", ["a.py"]),
        (execute("rm a.py"), script("completed", returned(0)), "done", ["a.py"]),
        (execute("rm a.py"), script("completed", returned(1, "rm: a.py: No such file")), "failed", []),
        (execute("rm a.py") + execute("make"), script("failed", "SyntaxError: bad token"), "failed", []),
        ("await tools.exec_command({cmd: 'npm publish'});", script("completed"), "unknown", []),
        (execute("rg x"), script("completed", returned(1)), "done", []),
    ],
)
def test_a_script_is_judged_by_what_its_calls_returned(code, text, outcome, paths):
    event = use("exec", code, text)
    assert (event.outcome, event.changed) == (outcome, paths)


@pytest.mark.parametrize(
    ("code", "commands"),
    [
        ("await tools.exec_command({workdir: '/p', 'cmd': 'make'})", [("/p", "make")]),
        ("const cmd = 'make'; await tools.exec_command({cmd})", [("", "make")]),
        ("const cmd = 'make', workdir = '/p'; await tools.exec_command({cmd, workdir})", [("/p", "make")]),
        (f"await Promise.all([{execute('ls')}, {execute('make')}])", [("", "ls"), ("", "make")]),
        (
            "let cmd = 'ls'; await tools.exec_command({cmd}); cmd = 'make'; await tools.exec_command({cmd})",
            [("", "ls"), ("", "make")],
        ),
    ],
)
def test_commands_are_read_with_their_folders(code, commands):
    assert [(command.folder, command.text) for command in use("exec", code, None).commands] == commands


@pytest.mark.parametrize(("status", "touches"), [("success", ["created a.py"]), ("error", [])])
def test_a_python_script_calls_the_tools_that_it_imports(status, touches):
    code = 'from hermes_tools import write_file\nwrite_file("a.py", """\nterminal("rm b.py")\n""")'
    event = use("execute_code", {"code": code}, json.dumps({"status": status, "output": "1 file"}))
    assert list_touches(event) == touches
