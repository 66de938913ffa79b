"""The shell parser: a command line as the simple commands in it."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from hermes_mcp.events.known import find_row, has_word, list_names, split_name

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_LINE_CHARS, _HEREDOC_CHARS, _MOST_OPERATORS = 6_000, 1_500, 400
"""How much of a line is parsed. The parser's time grows with the square of its pipes and brackets."""
_DEEPEST, _SHELL_DEPTH = 200, 40
"""How deep a tree is walked, and how many levels a shell inside a shell counts for."""
_OPERATOR = re.compile(r"[|(]")
_HEREDOC = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?")
_BRANCHES = frozenset(
    {"if_statement", "for_statement", "c_style_for_statement", "while_statement", "case_statement"}
    | {"function_definition"}
)
_REHEARSALS = frozenset({"--dry-run", "--help", "--check", "-whatif"})
_LISTINGS = frozenset({"-h", "--list", "-l", "list"})
_SCRIPT_OPTION = re.compile(r"-[a-z]{0,3}c|-command", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[^\s;&|<>()#'\"]+")
_NOT_A_PROGRAM = re.compile(r"-|\d+[smh]?$|\w+=")
_ESCAPE = re.compile(r"""\\([ "'$`()\[\]])""")


@dataclass
class Command:
    """One program with its arguments, without the wrappers that start it."""

    program: str
    """Its base name, in lowercase."""
    arguments: list[str]
    text: str
    folder: str
    after: str
    """The operator before it: `&&`, `||`, `|`, or `;` if it runs in any case."""
    is_conditional: bool
    """It is in a branch or a loop, so it may not have run."""
    is_detached: bool = False
    """It runs in the background."""
    is_masked: bool = False
    """The line's exit status may be 0 although it failed."""
    writes: list[tuple[str, str]] = field(default_factory=list)
    """Each redirection's operator, `>` or `>>`, and its file."""

    @cached_property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if word and not word.startswith("-")]

    @cached_property
    def subcommand(self) -> str:
        first = next(iter(self.operands), "")
        return "" if "/" in first or " " in first or first.startswith(".") else first

    @cached_property
    def is_rehearsal(self) -> bool:
        """Whether it only shows what it would do."""
        if self.program == "git" and self.subcommand != "commit" and "-n" in self.arguments:
            return True
        return any(word.partition("=")[0].lower() in _REHEARSALS for word in self.arguments)

    @cached_property
    def edits_in_place(self) -> bool:
        flags = self.arguments if self.program in ("sed", "perl") else ()
        return any(re.match(r"-[0-9Eanlprsuwz]*i|--in-place", flag) for flag in flags)

    @cached_property
    def file_action(self) -> str:
        """The row of `file_programs` that says what it does to its operands."""
        is_gits = self.program == "git" and self.subcommand in ("mv", "rm")
        if (is_gits and "--cached" in self.arguments) or self.is_rehearsal:
            return ""
        name = self.subcommand if is_gits else self.program
        return "edited" if self.edits_in_place else find_row("file_programs", name)

    @cached_property
    def is_search(self) -> bool:
        name = self.subcommand if self.program in ("git", "xargs") else self.program
        return find_row("programs", name) == "searches"

    @cached_property
    def only_looks(self) -> bool:
        """Whether its output is something stored, in which the word "error" says nothing about the call."""
        if self.program == "git":
            return self.subcommand in list_names("subcommands", "git_viewers")
        row = find_row("programs", self.program)
        is_idle = row in ("searches", "viewers", "incidental", "change_folder") or self.file_action == "read"
        return is_idle and not self.writes

    @cached_property
    def is_silent(self) -> bool:
        """Whether it only handles files, and so says nothing unless it fails."""
        is_staging = self.program == "git" and self.subcommand == "add"
        row = find_row("programs", self.program)
        writes_text = bool(self.writes) and row in ("incidental", "viewers")
        return bool(self.file_action) or is_staging or row == "silent" or writes_text

    @cached_property
    def effect(self) -> str:
        """The verb by which it changes something other than a file's text: `deploy` in `./deploy.sh`."""
        if self.only_looks or self.is_check or self.is_rehearsal or not _LISTINGS.isdisjoint(self.arguments):
            return ""
        if self.is_silent:  # what is done to single files is in the list of files
            is_recursive = any(re.match("-[a-z]*r", word) for word in self.arguments)
            return "remove" if self.file_action == "deleted" and is_recursive else ""
        if self.program == "curl":
            methods = (word.removeprefix("-X") for word in self.arguments)
            return (
                "send" if any(word in list_names("services", "changing_methods") for word in methods) else ""
            )
        is_plain_git = self.program == "git" and self.subcommand not in list_names(
            "subcommands", "git_groups"
        )
        named = self.operands[: 1 if is_plain_git else 2]
        words = (*(word.rpartition(":")[2] for word in named), *split_name(self.program))  # as in db:migrate
        if self.operands == ["tag"] or any(word in list_names("verbs", "looks") for word in words[:2]):
            return ""
        return next((word for word in words if word in list_names("verbs", "changes")), "")

    @cached_property
    def is_check(self) -> bool:
        """Whether it tests, lints or builds."""
        names = [self.program, *self.operands[: 2 if self.subcommand in ("run", "exec") else 1]]
        if self.only_looks or self.is_silent or self.program == "git":
            return False
        return any(
            has_word(get_base_name(name), "subcommands", "checks") for name in names if " " not in name
        )


def get_base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~", "\\\\")) or path[1:2] == ":"


def join_path(folder: str, path: str) -> str:
    """Join a path to the folder that it was given in, if that is known."""
    if not folder or is_absolute(path):
        return path
    return f"{folder}\\{path}" if "\\" in folder else posixpath.normpath(posixpath.join(folder, path))


def join_argv(argv: list[str]) -> str:
    """Turn a command that was given as a list of words into a line."""
    if len(argv) >= 3 and _runs_script(argv[0], argv[1:]):
        return argv[-1]
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else _quote(word) for word in argv)


def _quote(word: str) -> str:
    return '"' + word.replace('"', r"\"") + '"'


def _runs_script(program: str, arguments: list[str]) -> bool:
    is_shell = find_row("programs", _name_program(program)) == "shells"
    return is_shell and len(arguments) >= 2 and bool(_SCRIPT_OPTION.fullmatch(arguments[-2]))


def _name_program(word: str) -> str:
    return get_base_name(word).lower().removesuffix(".exe")


def parse_line(line: str, folder: str = "", depth: int = 0) -> list[Command]:
    """Parse a command line. What is substituted into an argument is not among the commands."""
    from tree_sitter import Parser

    source = _shorten(line).encode(errors="replace")
    walk = _Walk(source, folder)
    walk.visit(Parser(_load_grammar()).parse(source).root_node, depth, is_conditional=False)
    for later, command in pairwise(reversed(walk.commands)):
        command.is_masked |= later.is_masked or later.after != "&&"
    for earlier, command in pairwise(walk.commands):  # `[ -f a ] && rm a; ls` is a branch
        is_test = earlier.program in ("[", "test") or (earlier.is_search and "-q" in earlier.arguments)
        command.is_conditional |= is_test and command.after == "&&" and command.is_masked
    return walk.commands


@cache
def _load_grammar() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _Walk:
    """Visits a tree in the order of its text, in which a redirection follows the command that it is for."""

    def __init__(self, source: bytes, folder: str) -> None:
        self.commands: list[Command] = []
        self._source, self._folder, self._operator = source, folder, ";"
        self._last_folder, self._separator = folder, ";"

    def visit(self, node: Node, depth: int, *, is_conditional: bool) -> None:
        kind = node.type
        if kind == "command":
            self._add_command(node, depth, is_conditional=is_conditional)
        elif kind == "test_command":
            self._add(Command("[", [], self._read(node), self._folder, self._operator, is_conditional))
        elif kind == "file_redirect":
            self._add_redirection(node)
        elif kind in ("&&", "||", "|", "|&"):
            self._operator = "|" if kind == "|&" else kind
        elif kind == "&" and self.commands:
            self.commands[-1].is_detached = True
        elif depth < _DEEPEST and kind not in ("command_substitution", "heredoc_body"):
            folder = self._folder
            for child in node.children:
                self.visit(child, depth + 1, is_conditional=is_conditional or kind in _BRANCHES)
            self._folder = folder if kind == "subshell" else self._folder

    def _add(self, *commands: Command) -> None:
        self.commands += commands
        self._operator = self._separator

    def _add_command(self, node: Node, depth: int, *, is_conditional: bool) -> None:
        nodes = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = _strip_wrappers([self._read_word(word) for word in nodes])
        program, arguments = _name_program(words[0]) if words else "", words[1:]
        folder = self._folder
        if program == "git":
            while arguments[:1] in (["-C"], ["-c"]) and arguments[1:]:
                folder = join_path(folder, arguments[1]) if arguments[0] == "-C" else folder
                arguments = arguments[2:]
        elif program == "popd" or find_row("programs", program) == "change_folder":
            target = arguments[-1] if arguments else "~"
            self._folder = (
                self._last_folder if program == "popd" or target == "-" else join_path(folder, target)
            )
            self._last_folder = folder
        elif program == "set" and re.match("-[a-z]*e", "".join(arguments[:1])):
            self._separator = "&&"  # from here on, a failure ends the line
        elif _runs_script(program, arguments):
            inner = parse_line(arguments[-1], folder, depth + _SHELL_DEPTH)
            for command in inner:
                command.is_conditional |= is_conditional or self._operator == "||"
            for command in inner[:1]:
                command.after = self._operator
            self._add(*inner)
            return
        if program:
            self._add(Command(program, arguments, self._read(node), folder, self._operator, is_conditional))

    def _add_redirection(self, node: Node) -> None:
        operator = next((child.type for child in node.children if child.type in (">", ">>", "&>")), "")
        target = node.child_by_field_name("destination")
        if operator and target and self.commands and (path := self._read_word(target)) != "/dev/null":
            self.commands[-1].writes.append((operator, path))

    def _read(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _read_word(self, node: Node) -> str:
        """Read a word without its quotes. `"$(cat <<EOF …)"` is read as the text of its heredoc."""
        text = self._read(node)
        if node.type in ("concatenation", "command_name") and ("'" in text or '"' in text):
            return "".join(map(self._read_word, node.children))
        if node.type == "raw_string":
            return text[1:-1]
        if node.type == "string" and text.startswith('"$(cat <<'):
            return "\n".join(text.removesuffix('"').rstrip().removesuffix(")").rstrip().split("\n")[1:-1])
        return _ESCAPE.sub(r"\1", text[1:-1] if node.type == "string" else text)


def _strip_wrappers(words: list[str]) -> list[str]:
    """Strip what only starts a program: `sudo`, `uv run`, `python -m`."""
    while words:
        name = get_base_name(words[0]).lower()
        row = find_row("programs", name)
        is_module = name.startswith("python") and words[1:2] == ["-m"]
        if words[:2] == ["command", "-v"]:
            return ["which", *words[2:]]
        if not (row == "wrappers" or is_module or (row == "managers" and words[1:2] in (["run"], ["exec"]))):
            break
        words = words[1 + (row == "managers") :]
        while words and _NOT_A_PROGRAM.match(words[0]):
            words = words[1 + (words[0] in list_names("options", "of_wrappers")) :]
    return words


def _shorten(line: str) -> str:
    """Return as much of a line as is parsed. Long heredocs give way first, since their lines are data."""
    kept, position = "", 0
    while len(line) > _LINE_CHARS > len(kept):
        opening = _HEREDOC.search(line, position, position + _LINE_CHARS)
        body = line.find("\n", opening.end()) + 1 if opening else 0
        if not (opening and body):
            break
        end = _find_heredoc_end(line, body, opening[1])
        room = _HEREDOC_CHARS if len(kept) < _HEREDOC_CHARS else 0
        start = line[body : min(body + room, end - len(opening[1]))]
        kept += f"{line[position : min(body, position + _LINE_CHARS)]}{start.rstrip()}\n{opening[1]}"
        position = end
    kept = (kept + line[position : position + _LINE_CHARS])[:_LINE_CHARS]
    excess = next(islice(_OPERATOR.finditer(kept), _MOST_OPERATORS, None), None)
    return kept[: excess.start()] if excess else kept


def _find_heredoc_end(line: str, start: int, delimiter: str) -> int:
    """Find the end of the first line from `start` that is only the delimiter, or else the command's end."""
    while (at := line.find(f"{delimiter}\n", start)) >= 0:
        start = at + len(delimiter)
        if not line[line.rfind("\n", 0, at) + 1 : at].strip():
            return start
    return len(line)
