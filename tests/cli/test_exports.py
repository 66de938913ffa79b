import json
import re
import zipfile
from datetime import datetime

import pytest

from hermes_mcp.hosts.logs import sizes
from tests.hosts.logs.exported import MORNING, chatgpt, node, one_of_each, sharegpt
from tests.support.command_line import MARKUP_AND_CODES, SPELLED_OUT, on_terminal, result_of, run, saved

TITLES = ["Kitchen plans", "Pears", "Pears", None, f"{MARKUP_AND_CODES}\n\tmore"]
CHATS = [
    chatgpt(
        node("user", f"Remember that shed {at} is green."),
        node("assistant", "Noted."),
        title=title,
        id=f"0000000{at}-0000-4000-8000-000000000000",
        time=MORNING + at * 86_400,
    )
    for at, title in enumerate(TITLES)
]
SPLIT = {"conversations-000.json": CHATS[:2], "conversations-001.json": CHATS[2:], "user.json": {"id": "u"}}


def local_time(chat):
    return f"{datetime.fromtimestamp(chat['update_time']):%Y-%m-%d %H:%M}"


def zipped(folder, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path := folder / "export.zip", "w", method) as archive:
        for name, value in files.items():
            archive.writestr(name, json.dumps(value))
    return path


def unzipped(folder):
    for name, value in SPLIT.items():
        saved(folder, value, name)
    return folder


FORMS = {
    "json": lambda folder: saved(folder, CHATS, "conversations.json"),
    "zip": lambda folder: zipped(folder, {"conversations.json": CHATS, "shared_conversations.json": CHATS}),
    "split-zip": lambda folder: zipped(folder, {f"export/{name}": value for name, value in SPLIT.items()}),
    "folder": unzipped,
}


@pytest.fixture(params=FORMS)
def export(request, tmp_path):
    return FORMS[request.param](tmp_path)


def test_inspect_lists_the_conversations_newest_first(export):
    printed = run("inspect", export)
    rows = [line.split("\t") for line in printed.stdout.splitlines()]
    assert printed.exit_code == 0
    assert [row[3] for row in rows] == [
        f"{SPELLED_OUT} more",
        "Remember that shed 3 is green.",
        "Pears",
        "Pears",
        "Kitchen plans",
    ]
    assert rows[-1][:3] == [CHATS[0]["conversation_id"], local_time(CHATS[0]), "1 KB"]
    assert "--conversation" in printed.stderr


def test_a_title_stays_text_on_a_terminal(tmp_path):
    shown = on_terminal("inspect", FORMS["zip"](tmp_path), columns=200)
    assert f"00000004  {local_time(CHATS[4])}  1 KB  {SPELLED_OUT} more" in shown


def test_a_chat_is_continued_as_the_command_says(export):
    printed = run("compress", export, "--conversation", "kitchen")
    name = re.search(r'say: Call get_summary with session_id "(.*)"', printed.stdout)[1]
    assert name == "kitchen-plans-00000000"
    assert "shed 0 is green" in run("summary", name).stdout
    assert "shed 0 is green" in run("recall", "shed", "--session", name).stdout
    assert "shed 1" not in run("recall", "shed").stdout


def test_a_later_export_adds_to_the_same_session(tmp_path):
    turns = [node("user", "Plant the quince"), node("assistant", "Planted"), node("user", "Water it")]
    results = [result_of("compress", saved(tmp_path, [chatgpt(*turns[:count])])) for count in (2, 3)]
    assert [(result["session_id"], result["version"]) for result in results] == [
        ("orchard-6f1a2b3c", 1),
        ("orchard-6f1a2b3c", 2),
    ]


def test_the_session_can_be_given_another_name(tmp_path):
    assert result_of("compress", saved(tmp_path, CHATS[:1]), "--session", "shed")["session_id"] == "shed"


@pytest.mark.parametrize("command", ["compress", "inspect", "prune"])
def test_an_ambiguous_choice_is_refused_with_ids_that_settle_it(command, tmp_path):
    export = FORMS["zip"](tmp_path)
    refused = run(command, export, "--conversation", "pears")
    ids = re.findall(r"^  (\w+) .* Pears$", refused.stderr, re.MULTILINE)
    assert (refused.exit_code, ids) == (1, ["00000002", "00000001"])
    assert run(command, export, "--conversation", ids[0]).exit_code == 0


def test_a_refusal_shows_only_the_newest_of_many(tmp_path):
    refused = run("compress", saved(tmp_path, CHATS * 5))
    assert "holds 25 conversations" in refused.stderr
    assert "and 15 more" in refused.stderr
    assert "\x1b" not in refused.stderr


@pytest.mark.parametrize(
    ("files", "method", "cause"),
    [
        ({"user.json": {}}, zipfile.ZIP_STORED, "holds no conversations.json"),
        ({"chats.zip": {}}, zipfile.ZIP_STORED, "give the zip file in it"),
        ({"conversations.json": CHATS}, zipfile.ZIP_BZIP2, "Unpack it first"),
    ],
)
def test_a_zip_file_that_cannot_be_read_is_refused_with_the_cause(files, method, cause, tmp_path):
    assert cause in run("inspect", zipped(tmp_path, files, method)).stderr


def test_a_download_that_broke_off_is_refused(tmp_path):
    export = FORMS["zip"](tmp_path)
    export.write_bytes(export.read_bytes()[:-60])
    assert "damaged or incomplete" in run("inspect", export).stderr


def test_an_export_is_never_rewritten(tmp_path):
    export = saved(tmp_path, CHATS[:1])
    assert [run(command, export, "-o", export).exit_code for command in ("compress", "prune")] == [2, 2]
    assert json.loads(export.read_text()) == CHATS[:1]


def test_clines_file_is_saved_whole_unless_a_new_history_is_asked_for(tmp_path):
    session = one_of_each("Plant", {"command": "dig"}, "hole")["cline"]
    path = saved(tmp_path, session)
    assert "Saved a summary: session 1773_x94" in run("compress", path).stdout
    assert result_of("compress", path)["messages"] == session["messages"]
    assert json.loads(run("compress", path, "-o", "-").stdout) == session


def test_a_file_of_an_unpacked_export_is_never_rewritten(tmp_path):
    file = unzipped(tmp_path) / "conversations-000.json"
    assert run("prune", tmp_path, "--conversation", "kitchen", "-o", file).exit_code == 2
    assert json.loads(file.read_text()) == CHATS[:2]


def test_plain_json_is_not_written_under_a_compressed_name(tmp_path):
    history = saved(tmp_path, [{"role": "user", "content": "Plant"}])
    assert "not compressed" in run("prune", history, "-o", tmp_path / "history.json.zst").stderr


def test_an_export_past_the_limit_is_refused_without_being_read(export, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_FILE_GB", 1e-6)
    monkeypatch.delattr(sizes.Sizes, "count_read")
    assert "GB, the most that is read" in run("inspect", export).stderr


def trajectory(prompt):
    return sharegpt(("human", prompt), ("gpt", "Noted."))


@pytest.mark.parametrize(("number", "prompt"), [("2", "Water it"), ("18", None)])
def test_among_numbered_conversations_a_number_is_no_part_of_a_title(number, prompt, tmp_path):
    export = saved(tmp_path, [trajectory("Plant 18 pears in 2 rows"), trajectory("Water it")])
    printed = run("compress", export, "--conversation", number)
    assert prompt in printed.stdout if prompt else "No conversation" in printed.stderr


def test_a_listing_says_that_a_damaged_record_is_missing_from_it(tmp_path):
    export = tmp_path / "trajectories.jsonl"
    export.write_text(f'{json.dumps(trajectory("Plant"))}\n{{"conv\n{json.dumps(trajectory("Water"))}\n')
    assert "damaged record at line 2" in run("inspect", export).stderr
