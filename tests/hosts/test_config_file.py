import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing import json_text
from hermes_mcp.hosts.installing.config_file import ConfigFile

KEYS = ["servers", "hermes"]
ENTRY = {"command": "C:\\Users\\Zoë O'Neil\\python.exe", "args": ["-m", 'a "b" // c'], "env": {"A": "/x y"}}

JSONC = {
    "indented": '{\n  "servers": {\n    "a": {"command": "x"}\n  },\n  "n": 1.50\n}\n',
    "tabs": '{\n\t"servers": {\n\t\t"a": {}\n\t}\n}',
    "no servers yet": '{\n  "servers": {}\n}\n',
    "trailing commas": '{\n  "servers": {\n    "a": {"args": [1,],},\n  },\n}\n',
    "comments": '// top\n{\n  /* { */ "servers": {\n    "a": {} // mine, }\n    // "b": {},\n  } // end\n}\n',
    "signs in text": '{\n  "url": "http://a/*b*/,}",\n  "servers": {\n    "a\\"": "\\\\"\n  }\n}\n',
    "names reused": '{\n  "p": {"servers": {"hermes": 1}},\n  "servers": {\n    "a": "\\ud83d"\n  }\n}\n',
}
TOML = {
    "empty": "",
    "no servers yet": '# mine\nmodel = "x"  # why\n',
    "tables": '[servers.a]\ncommand = "x"\n\n# Where I work\n[projects."/a b"]\ntrust = true\n',
    "scattered": '[servers.a]\ncommand = "x"\n\n[ui]\nb = 1\n\n[servers.b]\ncommand = "y"\n',
    "parent with a header": '[servers]\na = { command = "x" }\n',
    "inline": 'servers = { a = { command = "x" } }\n',
    "dotted": 'servers.a.command = "x"\nmodel = "y"\n\n[ui]\nb = 1\n',
    "no last newline": '[servers.a]\ncommand = "x"',
    "header in text": 'text = """\n[servers.hermes]\n"""\n',
}
SAMPLES = [pytest.param("jsonc", text, id=name) for name, text in JSONC.items()]
SAMPLES += [pytest.param("toml", text, id=f"toml {name}") for name, text in TOML.items()]


@pytest.fixture
def edit(tmp_path):
    def edit(syntax, text, value):
        path = tmp_path / "config"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        config = ConfigFile(path, syntax)
        config.remove(KEYS) if value is None else config.set(KEYS, value)
        return config.plan_changes()[0].text

    return edit


def parse(syntax, text):
    return tomllib.loads(text) if syntax == "toml" else json_text.parse(text)


def is_within(part, whole):
    letters = iter(whole)
    return all(letter in letters for letter in part)


@pytest.mark.parametrize(("syntax", "text"), SAMPLES)
def test_an_entry_is_added_and_no_character_is_lost(edit, syntax, text):
    expected = parse(syntax, text)
    expected.setdefault("servers", {})["hermes"] = ENTRY

    edited = edit(syntax, text, ENTRY)

    assert parse(syntax, edited) == expected
    assert is_within(text, edited)


@pytest.mark.parametrize(("syntax", "text"), SAMPLES)
def test_removing_it_gives_the_file_back(edit, syntax, text):
    restored = edit(syntax, edit(syntax, text, ENTRY), None)

    assert restored.strip() == text.strip()


@pytest.mark.parametrize(("syntax", "text"), SAMPLES)
def test_an_entry_is_updated_in_place(edit, syntax, text):
    moved = ENTRY | {"command": "/new", "names": ["K"], "env": {"B": "1"}}

    edited = edit(syntax, edit(syntax, text, ENTRY), moved)

    assert parse(syntax, edited)["servers"]["hermes"] == moved
    assert is_within(text, edited)


@pytest.mark.parametrize(("syntax", "text"), [("jsonc", JSONC["comments"]), ("toml", TOML["tables"])])
def test_a_byte_order_mark_and_crlf_stay(edit, syntax, text):
    def as_windows_saves(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    assert edit(syntax, as_windows_saves(text), ENTRY) == as_windows_saves(edit(syntax, text, ENTRY))


@pytest.mark.parametrize("text", ["", " \n\n", "{}", "// nothing yet"])
def test_a_blank_file_is_an_empty_config(edit, text):
    assert json_text.parse(edit("jsonc", text, ENTRY)) == {"servers": {"hermes": ENTRY}}


def test_an_entry_in_scattered_parts_is_removed_whole(edit):
    text = '[servers.hermes]\nb = 2\n\n# Colors\n[ui]\nd = 4\n\n[servers.hermes.env]\nC = "3"\n'

    assert edit("toml", text, None) == "# Colors\n[ui]\nd = 4\n"


@pytest.mark.parametrize("other", ["", '[servers.a]\ncommand = "x"\n\n'])
def test_what_the_user_wrote_after_installing_outlives_our_entry(edit, other):
    before, later = other + "[ui]\nd = 4\n", '\n# Added later\n[servers.z]\ncommand = "z"\n'

    assert edit("toml", edit("toml", before, ENTRY) + later, None) == before + later


def test_the_comment_that_heads_the_next_table_outlives_our_entry(edit):
    text = 'a = 1\n\n[servers.hermes]\nb = 2\n\n[servers.hermes.env]\nC = "3"\n\n# Colors\n[ui]\nd = 4\n'

    assert edit("toml", text, None) == "a = 1\n\n# Colors\n[ui]\nd = 4\n"


@pytest.mark.parametrize(
    ("syntax", "text", "cause"),
    [
        ("json", '{\n"a": 1\n"b": 2}', "line 3"),
        ("json", '{"a": 1 // why\n}', "line 1"),
        ("jsonc", '/* one\ntwo */\n{"a": }', "line 3"),
        ("jsonc", "{,}", "line 1"),
        ("json", '{"servers": {}, "servers": {}}', "'servers' stands twice"),
        ("json", "[]", "the top level should hold names"),
        ("json", '{"servers": []}', "servers should hold names"),
        ("json", "{}".encode("utf-16"), "not valid UTF-8"),
        pytest.param("json", "[" * 100_000, "not valid", id="too deep"),
        ("toml", "a = 1\na = 2\n", "line 2"),
        ("toml", "[[servers]]\n", "servers should hold names"),
    ],
)
def test_a_refusal_names_its_cause(edit, syntax, text, cause):
    with pytest.raises(InputError, match=cause):
        edit(syntax, text, ENTRY)


names = st.text('ab"\\/*,{}\n', max_size=4)
values = st.recursive(
    st.none() | st.integers() | names,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=60, deadline=None, database=None)
@given(st.dictionaries(names, values, max_size=3), names, values, st.sampled_from([None, 0, 2, "\t"]))
def test_editing_json_text_agrees_with_editing_its_value(document, key, value, indent):
    edited = json_text.set_value(json.dumps(document, indent=indent), [key], value)

    assert json.loads(edited) == document | {key: value}
    for gone in {*document, key}:
        rest = {name: item for name, item in (document | {key: value}).items() if name != gone}
        assert json.loads(json_text.remove_value(edited, [gone])) == rest


@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from("abd")), st.sampled_from(["", ","]))
def test_a_lists_comments_outlive_any_change_of_its_entries(old, new, ending):
    entries = ", // next\n".join(f"/* {entry} */ '{entry}'" for entry in old)
    text = f"{{list: [ // mine\n{entries}{ending * bool(old)} /* last */], after: 1}}"

    edited = json_text.set_value(text, ["list"], new)

    assert json_text.parse_json5(edited) == {"list": new, "after": 1}
    assert [edited.count(mark) for mark in ("//", "/*")] == [text.count(mark) for mark in ("//", "/*")]
