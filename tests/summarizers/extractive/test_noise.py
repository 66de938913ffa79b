"""What is not worth its tokens stays out."""

import json

import pytest

from tests.support.histories import filler, reply, user, work
from tests.support.stories import act, change, lines_with, sections, shell, summarize_rounds
from tests.support.summaries import section, summarize

ERROR = "error: linker `cc` not found"
WRAPPED = {
    "colour": (
        "\x1b[1m\x1b[38;5;9merror\x1b[0m\x1b[1m: linker `cc` not found\x1b[0m",
        ["\x1b", "[0m", "38;5"],
    ),
    "progress": (
        f"\x1b[?25l\x1b[2KBuilding 10%\r\x1b[2KBuilding 90%\r\x1b[2K{ERROR}\x1b[?25h",
        ["\x1b", "[2K", "?25", "10%"],
    ),
    "colour_in_json": (
        json.dumps({"stdout": "", "stderr": f"\x1b[31m{ERROR}\x1b[0m\n", "exit_code": 101}),
        ["u001b", "[31m", '"stderr"', "\\n"],
    ),
    "metadata": (
        json.dumps({"output": f"{ERROR}\n", "metadata": {"exit_code": 101, "duration_seconds": 0.4}}),
        ["duration_seconds", '"output"'],
    ),
    "header": (
        (
            "Chunk ID: 9f31ab\nWall time: 0.4 seconds\nProcess exited with code 101\nOriginal token "
            f"count: 9\nOutput:\n{ERROR}"
        ),
        ["Chunk ID", "Wall time", "token count"],
    ),
    "tags": (f"<returncode>101</returncode>\n<output>\n{ERROR}\n</output>", ["<output>", "<returncode>"]),
    "content": (
        json.dumps({"content": [{"type": "text", "text": ERROR}], "isError": True}),
        ['"type"', "isError"],
    ),
}


@pytest.mark.parametrize(("output", "noise"), WRAPPED.values(), ids=WRAPPED)
async def test_an_error_is_quoted_without_its_wrapping(output, noise):
    summary = await summarize(user("Build it."), shell("cargo build", output, failed=True))
    assert "linker `cc` not found" in section(summary, "Blocked")
    assert [piece for piece in noise if piece in summary] == []


LISTINGS = {
    "ls": (
        shell(
            "ls -l scans",
            "\n".join(f"-rw-r--r-- 1 ana staff {n}041 Feb 3 10:12 scan_{n}.tif" for n in range(40)),
        ),
        "rw-r",
    ),
    "tree": (shell("tree docs", "docs\n" + "\n".join(f"├── error_{n}.md" for n in range(40))), "├──"),
    "drive": (
        act(
            "list_drive_files",
            json.dumps([{"name": f"Minutes {n}", "mimeType": "application/pdf"} for n in range(40)]),
        ),
        "application/pdf",
    ),
}


@pytest.mark.parametrize(("step", "noise"), LISTINGS.values(), ids=LISTINGS)
async def test_a_listing_is_not_quoted(step, noise):
    assert noise not in await summarize(user("See what we have."), step, *work(2))


PAGES = {
    "en": (
        "When does the Alder ferry leave?",
        "We value your privacy. We and our 842 partners use cookies. You must accept them to continue.",
        "The Alder ferry leaves at 07:40 on weekdays.",
        "842",
    ),
    "de": (
        "Was kostet der Anwohnerausweis?",
        "Wichtig: Wir verwenden Cookies und Dienste von 842 Partnern. Alle akzeptieren",
        "Der Anwohnerausweis kostet 120 Euro im Jahr.",
        "842",
    ),
    "fr": (
        "Quand ferme le musée ?",
        "Ce site utilise des cookies, conservés 13 mois. Tout accepter ou continuer sans accepter.",
        "Le musée ferme à 18 h 30.",
        "cookies",
    ),
    "ja": (
        "図書館は何時まで？",
        "当サイトではCookieを使用しています。続行するには同意が必要です。",
        "図書館は20時まで開館しています。",
        "Cookie",
    ),
}


@pytest.mark.parametrize(("question", "banner", "fact", "noise"), PAGES.values(), ids=PAGES)
async def test_a_cookie_banner_is_not_a_finding(question, banner, fact, noise):
    page = act("web_fetch", f"{banner}\n\nHome | Menu | Login\n\n{fact}", url="https://example.org/info")
    assert noise not in await summarize(user(question), page, *work(2))


@pytest.mark.parametrize(
    "fragment",
    [
        "That's the problem.",
        "This is why it fails.",
        "I'll go with that one instead.",
        "Das ist die Ursache.",
        "Ese es el problema.",
        "これが原因です。",
    ],
    ids=["problem", "why", "that_one", "de", "es", "ja"],
)
async def test_a_fragment_with_no_referent_is_left_out(fragment):
    step = act("read_file", "retries: 0", saying=fragment, path="queue.yml")
    assert fragment not in await summarize(user("Find out why jobs vanish."), step, *work(3))


REPEATS = {
    "same": (
        [shell("npm run build", "Error: Cannot find module 'sharp'", failed=True) for _ in range(4)],
        "Cannot find module",
    ),
    "commands": (
        [
            shell(f"kubectl get {kind}", "error: You must be logged in to the server", failed=True)
            for kind in ("pods", "nodes", "jobs", "secrets")
        ],
        "must be logged in",
    ),
    "request_ids": (
        [
            act("send_sms", f"Error: monthly quota exhausted (request r-{n}7f)", failed=True, to=f"guest {n}")
            for n in range(4)
        ],
        "quota exhausted",
    ),
    "one_output": (
        [
            shell(
                "make",
                "\n".join(f"src/u{n}.c:3: fatal error: zlib.h: No such file" for n in range(6)),
                failed=True,
            )
        ],
        "zlib.h: No such",
    ),
}


@pytest.mark.parametrize("in_rounds", [False, True], ids=["once", "rounds"])
@pytest.mark.parametrize(("steps", "error"), REPEATS.values(), ids=REPEATS)
async def test_one_error_is_not_said_three_times(steps, error, in_rounds):
    rounds = [[user("Try it."), step] for step in steps] if in_rounds else [[user("Try it."), *steps]]
    assert 1 <= (await summarize_rounds(*rounds)).count(error) <= 2


@pytest.mark.parametrize(
    "prefix",
    [
        "/srv/checkouts/harbour-logistics/backend/",
        "C:\\Users\\Noor\\Documents\\harbour-logistics\\",
    ],
    ids=["posix", "windows"],
)
async def test_a_shared_path_prefix_is_said_once(prefix):
    names = [f"{name}.kt" for name in ("Berth", "Crane", "Manifest", "Pilot", "Tide", "Tug")]
    summary = await summarize(user("Raise the limits."), *(change(prefix + name) for name in names))
    assert all(name in section(summary, "Relevant Files") for name in names)
    assert summary.count("harbour-logistics") == 1


@pytest.mark.parametrize(
    "sentence",
    [
        "Room {n} gets oak shelves and a lamp by the window.",
        "La sala {n} lleva estantes de roble y una lámpara.",
        "第{n}号室には本棚と窓際の照明を置いてください。",
    ],
    ids=["en", "es", "ja"],
)
async def test_a_long_latest_request_is_not_said_twice(sentence):
    sentences = [sentence.format(n=n) for n in range(40)]
    summary = await summarize(user("Hello."), reply("Hello."), user(" ".join(sentences)), *work(2))
    assert sum(summary.count(each) for each in sentences) < len(sentences)


PASTES = {
    "log": "\n".join(
        f"2025-06-01T10:{n % 60:02}:00Z WARN worker-{n} must retry, never acknowledged" for n in range(150)
    ),
    "csv": "\n".join(f"{n},Customer {n},Rua das Flores {n},paid,{n * 7}.50" for n in range(150)),
    "terms": "\n".join(
        f"{n}. The tenant must not alter fixture {n} and shall always keep it in repair." for n in range(150)
    ),
    "fenced": f"```\n{filler(1_200)}\n```",
}


@pytest.mark.parametrize("paste", PASTES.values(), ids=PASTES)
async def test_a_paste_does_not_fill_the_users_words(paste):
    summary = await summarize(
        user(f"What stands out in this?\n\n{paste}\n\nDo not share it with Brokman."),
        reply("Nothing unusual."),
        user("Now draft the cover letter."),
        *work(2),
    )
    words = section(summary, "User's Words")
    assert "What stands out" in words
    assert "Do not share it with Brokman." in words
    assert len(words) < len(paste) / 5


async def test_a_summary_does_not_grow_to_fill_its_budget():
    turns = (user("Read the archive."), *work(150, tokens=200))
    summary = await summarize(*turns, summary_tokens=8_000)
    assert len(summary) < 6_000
    assert "Reading part" not in sections(summary, "Done", "Key Decisions", "Critical Context")


async def test_runs_that_all_passed_are_not_listed_one_by_one():
    runs = [shell("npx vitest run", f"Tests  {n} passed ({n})") for n in range(20, 40)]
    assert len(lines_with(await summarize(user("Watch the tests."), *runs), "passed")) <= 2
