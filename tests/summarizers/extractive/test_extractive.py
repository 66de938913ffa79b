import pytest

from hermes_mcp import Compactor
from tests.support.histories import call, history, reply, user, work
from tests.support.summaries import section, summarize

FAILING = "FAILED tests/test_tax.py::test_rounding - AssertionError: 10.01 != 10.0\n1 failed, 41 passed in 2s"


def todos(**statuses):
    return call(
        "TodoWrite", "ok", todos=[{"content": text, "status": status} for text, status in statuses.items()]
    )


def run_of_tests(output):
    return call("bash", output, command="pytest -q 2>&1 | tail -20")


def edit(path="tax.py", old="round(total)", new="round_half_even(total)"):
    return call("edit", "ok", path=path, old_string=old, new_string=new)


@pytest.mark.parametrize(
    "plan",
    [
        todos(parse="completed", render="in_progress", publish="pending"),
        call("update_plan", "ok", plan=[
            {"step": "parse", "status": "completed"},
            {"step": "render", "status": "in_progress"},
            {"step": "publish", "status": "pending"},
        ]),
        call("list_files", "a.py", task_progress="- [x] parse\n- [ ] render\n- [ ] publish"),
    ],
)  # fmt: skip
async def test_a_plan_fills_done_in_progress_and_next_steps(plan):
    summary = await summarize(user("Build the site."), reply("", plan), *work(5))
    assert "Build the site." in section(summary, "Goal")
    for heading, task in (("Done", "parse"), ("In Progress", "render"), ("Next Steps", "publish")):
        assert f": {task}\n" in section(summary, heading)


async def test_an_update_moves_finished_tasks_and_mended_failures_to_done():
    compactor = Compactor()
    messages = history(
        "openai",
        user("Fix the rounding."),
        *work(20),
        reply("", todos(rounding="in_progress", changelog="pending")),
        reply("", run_of_tests(FAILING)),
    )
    first = await compactor.compress_context(messages=messages, tail_tokens=0)
    assert "test_rounding" in section(first.summary, "Blocked")
    later = history(
        "openai",
        reply("", edit()),
        reply("", run_of_tests("42 passed in 2s")),
        reply("", todos(rounding="completed", changelog="in_progress")),
        *work(20, start=20),
    )
    summary = (await compactor.compress_context(messages=first.messages + later, tail_tokens=0)).summary
    assert "ticked off: rounding\n" in section(summary, "Done")
    assert "after changes to tax.py" in section(summary, "Done")
    assert "rounding" not in section(summary, "In Progress")
    assert "changelog" in section(summary, "In Progress")
    assert section(summary, "Blocked") == "None.\n"
    assert section(summary, "Critical Context").count("Last run") == 1
    assert "42 passed" in section(summary, "Critical Context")


@pytest.mark.parametrize(
    ("failed", "passed", "stays_open"),
    [
        ("pytest tests/test_tax.py", "pytest tests/test_mail.py", True),
        ("pytest tests/", "pytest tests/ -k mail", True),
        ("pytest tests/test_tax.py", "pytest tests/test_tax.py::test_other", True),
        ("pytest", "pytest --collect-only", True),
        ("npm test", "npm test -- -t 'sends mail'", True),
        ("pytest tests/a.py tests/b.py", "pytest tests/a.py", True),
        ("pytest tests/test_tax.py -k rounding", "cd app && uv run pytest /app/tests/test_tax.py -v", False),
        ("pytest tests/test_tax.py", "pytest", False),
        ("(source env.sh && pytest -x)", "(source env.sh && pytest)", False),
    ],
)
async def test_a_failure_is_closed_only_by_a_run_that_covers_it(failed, passed, stays_open):
    summary = await summarize(
        user("Fix it."),
        reply("", call("bash", FAILING, command=failed)),
        reply("", call("bash", "3 passed", command=passed)),
    )
    assert ("test_rounding" in section(summary, "Blocked")) == stays_open


@pytest.mark.parametrize(
    "refused",
    [
        call("refund_order", '{"success": false, "message": "too late"}', order="W7"),
        call("refund_order", '{"status":"rejected","why":"too late"}', order="W7"),
        call("refund_order", "Cannot refund: too late.", order="W7"),
        call("bash", "rm: cannot remove 'W7.txt': too late", command="rm W7.txt"),
        call(
            "bash",
            "To origin\n ! [rejected] W7\nerror: failed to push, too late",
            command="git push origin W7",
        ),
    ],
)
async def test_a_refusal_that_the_host_did_not_flag_is_not_done(refused):
    summary = await summarize(user("Do it."), reply("", refused))
    assert "too late" in section(summary, "Blocked")
    assert "W7" not in section(summary, "Done") + section(summary, "Relevant Files")


@pytest.mark.parametrize(
    "output", ["nothing to commit, working tree clean", "ruff......Failed\n- hook id: ruff"]
)
async def test_a_commit_that_was_not_made_is_not_done(output):
    summary = await summarize(
        user("Commit."), reply("", call("bash", output, command="git commit -m 'Fix it'"))
    )
    assert "Committed" not in summary


async def test_a_call_that_the_user_declined_blocks_until_the_next_task_and_then_stays_known():
    declined = call("bash", "The user doesn't want to proceed.", failed=True, command="git push --force")
    summary = await summarize(user("Ship it."), reply("", declined))
    assert "`git push --force` was refused" in section(summary, "Blocked")
    later = [
        reply("I have stopped."),
        user("Explain the build instead of shipping it, in plain words for a new member of the team."),
    ]
    summary = await summarize(user("Ship it."), reply("", declined), *later, session_id="later")
    assert "`git push --force` was refused" in section(summary, "Critical Context")
    assert section(summary, "Blocked") == "None.\n"


async def test_an_error_in_a_file_that_was_only_read_is_no_failure():
    summary = await summarize(
        user("Explain."), reply("", call("bash", f"# log\n{FAILING}", command="cat old.log"))
    )
    assert section(summary, "Blocked") == "None.\n"


async def test_edits_after_the_last_test_run_are_said_to_be_untested():
    summary = await summarize(user("Go."), reply("", run_of_tests("42 passed")), reply("", edit("mail.py")))
    assert "Untested: mail.py, changed since the last run of `pytest -q` [5]" in section(
        summary, "Next Steps"
    )
    assert "`round(total)` became `round_half_even(total)`" in section(summary, "Relevant Files")


@pytest.mark.parametrize(
    "decision",
    [
        "I'll store amounts as integers because floats drift by a cent.",
        "Vou guardar os valores como inteiros porque os decimais perdem precisão.",
        "浮動小数点では誤差が出るため、金額は整数で保存します。",
    ],
)
async def test_a_decision_keeps_its_reason_and_filler_is_dropped(decision):
    summary = await summarize(user("Go."), reply(f"{decision}\n\nLet me check the file.", edit()), *work(5))
    assert decision in section(summary, "Key Decisions")
    assert "Let me check" not in summary


async def test_commits_and_calls_that_change_the_world_are_done():
    summary = await summarize(
        user("Ship it and refund Ines."),
        reply("", call("bash", "[main 4be1c07] Round half even", command='git commit -am "Round half even"')),
        reply("", call("refund_order", '{"ok": true}', order="W5521907")),
        reply("", call("cancel_order", "Error: already shipped", order="W1")),
    )
    assert "Committed 4be1c07: Round half even" in section(summary, "Done")
    assert "refund_order(order=W5521907)" in section(summary, "Done")
    assert "already shipped" in section(summary, "Blocked")


async def test_a_ticket_that_the_request_names_is_quoted_as_a_tools_text():
    ticket = "Invoices round each line twice. Totals are then a cent too high. Round only once.\n"
    summary = await summarize(
        user("Do TAX-2207."), reply("", call("bash", ticket, command="jira view TAX-2207")), *work(5)
    )
    assert f'bash(jira view TAX-2207) returned: "{ticket.strip()}"' in section(summary, "Critical Context")


@pytest.mark.parametrize(
    ("between", "request_", "goes_on"),
    [
        (reply("The importer is written."), "Translate the manual into Dutch.", False),
        (reply("", edit()), "Never mind that. Translate the manual into Dutch.", False),
        (reply("The importer is written."), "ok, also handle empty rows", True),
        (reply("Which delimiter do your files use?"), "Semicolons in all of them.", True),
    ],
    ids=["finished", "cancelled", "follow-up", "answer"],
)
async def test_a_finished_or_cancelled_request_is_no_longer_the_goal(between, request_, goes_on):
    goal = section(await summarize(user("Write a CSV importer."), between, user(request_), *work(5)), "Goal")
    assert request_ in goal
    assert ("CSV importer" in goal) == goes_on


@pytest.mark.parametrize("aside", ["Excellent work, thank you!", "where is the log of this session kept"])
async def test_thanks_or_a_question_does_not_replace_the_goal(aside):
    summary = await summarize(
        user("Write a CSV importer."), reply("It is written."), user(aside), reply("Sure.")
    )
    assert "CSV importer" in section(summary, "Goal")


async def test_what_the_last_report_leaves_open_is_a_next_step():
    report = "## Result\nThe importer is written.\n\n## Remaining\n- quoted fields\n- a progress bar"
    summary = await summarize(user("Write an importer."), reply("", edit()), reply(report))
    assert "The importer is written." in section(summary, "Done")
    assert "Remaining: quoted fields; a progress bar" in section(summary, "Next Steps")


async def test_focus_decides_what_stays_when_room_is_short():
    topics = ["the websocket timeout", *(f"column number {n}" for n in range(80))]
    turns = [
        user("Tune it."),
        *(reply(f"I raised {topic} because it was too low.", edit()) for topic in topics),
    ]
    assert "websocket" not in await summarize(*turns, summary_tokens=600)
    assert "websocket" in await summarize(*turns, summary_tokens=600, focus="WebSocket", session_id="focused")


async def test_a_hosts_summary_that_opens_the_history_is_not_lost():
    earlier = (
        "This session is being continued from a previous conversation.\n\n- The API key rotates on Mondays."
    )
    summary = await summarize(user(earlier), user("Go on."), *work(5))
    assert "rotates on Mondays" in section(summary, "Critical Context")
