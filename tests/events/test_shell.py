"""The shell parser finds a line's programs, their folders, and what they are for."""

import pytest

from hermes_mcp.events.calls import describe_call, find_command_line
from hermes_mcp.events.shell import parse_line
from tests.events.exchanges import make_pair


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make && ./run || echo no; ls | wc -l", "; make && run || echo ; ls | wc"),
        ("make 2>&1 |& tee log", "; make | tee"),
        ("CI=1 sudo -E timeout 30s uv run python -m pytest", "; pytest"),
        ("sudo -u postgres psql", "; psql"),
        ("uv run --with rich --project api pytest", "; pytest"),
        ("bash -lc 'cd a && cargo test'", "; cd && cargo"),
        ("bash -ec 'make'", "; make"),
        ('echo "a && rm b.py" # ; rm c.py', "; echo"),
        ("echo $(rm a.py)", "; echo"),
        ("cat <<EOF\nrm a.py\nEOF\nls", "; cat ; ls"),
        ("cat <<EOF > a.txt && make\ntext\nEOF", "; cat && make"),
        (r"C:\Tools\Git\git.exe status", "; git"),
        ('pwsh -NoProfile -Command "Get-Content a.txt | Select-String x"', "; get-content | select-string"),
        ("", ""),
    ],
)
def test_programs_are_found_with_the_operator_before_each(line, expected):
    assert " ".join(f"{command.after} {command.program}" for command in parse_line(line)) == expected


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("cd api && cd ../web && make", "/p/web"),
        ("(cd api && make); make", "/p"),
        ("git -C api status", "/p/api"),
        ("cd /srv; make", "/srv"),
        ("cd api; make; cd -; make", "/p"),
        ("pushd api; make; popd; make", "/p"),
        (r"Set-Location C:\src\app; dotnet build", r"C:\src\app"),
    ],
)
def test_the_last_command_knows_its_folder(line, folder):
    assert parse_line(line, "/p")[-1].folder == folder


@pytest.mark.parametrize(
    ("line", "effect"),
    [
        ("git commit -m 'list things'", "commit"),
        ("git -c user.name=Bo --no-pager commit -m x", "commit"),
        ("git push --dry-run", ""),
        ("git stash list", ""),
        ("git tag", ""),
        ("git tag v1.2", "tag"),
        ("git merge-base main HEAD", ""),
        ("git branch release", ""),
        ("gh pr create --fill", "create"),
        ("gh release view", ""),
        ("kubectl apply -f a.yml --dry-run=client", ""),
        ("./scripts/deploy.sh prod", "deploy"),
        ("curl -XPOST localhost/a", "send"),
        ("curl localhost/a", ""),
        ("rm -rf build", "remove"),
        ("grep deploy notes.md", ""),
    ],
)
def test_an_effect_is_named_by_its_verb(line, effect):
    assert parse_line(line)[0].effect == effect


@pytest.mark.parametrize(
    "line",
    ["npm run test:unit", "go vet ./...", "./gradlew build", "mix test", "dotnet test", "npx tsc", "make"],
)
def test_checks_are_known(line):
    assert parse_line(line)[0].is_check


@pytest.mark.parametrize("line", ["cat test.py", "mkdir build", "npm install jest", "git add tests"])
def test_a_mention_of_tests_is_no_check(line):
    assert not parse_line(line)[0].is_check


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ({"cmd": "ls"}, "ls"),
        ({"command": ["bash", "-lc", "ls -a"]}, "ls -a"),
        ({"command": ["bash", "-lc", "ls " + "a" * 70]}, "ls " + "a" * 70),
        ({"command": ["git", "commit", "-m", "Two words"]}, 'git commit -m "Two words"'),
        ({"command": ["echo", "a; rm b.py " + "c" * 60]}, f'echo "a; rm b.py {"c" * 60}"'),
        ({"commands": ["ls", 'echo "a"']}, 'ls\necho "a"'),
        ({"command": "view", "path": "a.py"}, ""),
    ],
)
def test_a_line_is_found_in_any_shape_of_arguments(arguments, line):
    assert find_command_line(make_pair("shell", arguments, None)[0]) == line


def test_a_call_is_described_without_its_change_of_folder():
    assert describe_call(make_pair("Bash", {"command": "cd /p && make"}, None)[0]) == "Bash(make)"
