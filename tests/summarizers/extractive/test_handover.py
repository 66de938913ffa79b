"""What the next agent is told is done, running, open and next."""

import json
import re

import pytest

from tests.support.histories import FORMATS, reply, user, work
from tests.support.stories import OPEN, act, change, lines_with, sections, shell, summarize_rounds
from tests.support.summaries import section, summarize

UNDONE = {
    "cline": (
        act("write_to_file", "The user denied this operation.", path="infra/dns.tf", content="ttl = 60"),
        "dns.tf",
    ),
    "gemini_cli": (
        act(
            "run_shell_command",
            "[Operation Cancelled] Reason: User did not allow tool call",
            command="git push origin release-9",
        ),
        "release-9",
    ),
    "copilot": (
        act(
            "run_in_terminal",
            "The user chose to skip the tool call, they want to proceed without running it",
            command="rm ledger.db",
        ),
        "ledger.db",
    ),
    "interrupted": (
        shell("git commit -am 'Drop the beta flag'", "[Request interrupted by user for tool use]"),
        "beta flag",
    ),
    "hook": (
        act(
            "Write",
            "PreToolUse:Write hook blocked this call: protected path",
            file_path="deploy/vault.hcl",
            content="ui = true",
        ),
        "vault.hcl",
    ),
    "cancelled_json": (
        act("book_room", '{"status": "cancelled", "reason": "approval timed out"}', room="Aurora"),
        "Aurora",
    ),
    "ok_false": (
        act("post_message", '{"ok": false, "error": "not_in_channel"}', channel="launch-war-room"),
        "launch-war-room",
    ),
    **{
        status: (act("send_payment", json.dumps({"id": "p1", "status": status}), payee="Okoro"), "Okoro")
        for status in ("insufficient_funds", "not_sent", "bounced", "pending", "pending_approval")
    },
    "no_rows": (act("update_rows", '{"updated": 0, "matched": 0}', table="guests"), "guests"),
    "no_yes": (act("Bash", "Proceed?\n\nApply cancelled.", command="tofu apply"), "tofu apply"),
    "misquoted": (
        act("edit", "Error: no such text", path="rates.py", old_string="a", new_string="b"),
        "rates.py",
    ),
    "http": (act("create_invoice", "HTTP 402 Payment Required", customer="Okafor"), "Okafor"),
    "bounce": (
        act("send_email", "550 5.1.1 Recipient address rejected: User unknown", to="mara@example.org"),
        "mara@",
    ),
    "es": (
        act("create_booking", "No se pudo completar la reserva: no quedan plazas.", hotel="Alcázar"),
        "Alcázar",
    ),
    "de": (
        act("send_payment", "Fehler: Überweisung abgelehnt, Tageslimit überschritten.", payee="Stadtwerke"),
        "Stadtwerke",
    ),
    "fr": (act("delete_file", "L'utilisateur a refusé cette action.", path="bilan.xlsx"), "bilan.xlsx"),
    "ja": (
        act("create_event", "エラー: 権限がないため予定を作成できませんでした。", title="役員会"),
        "役員会",
    ),
    "zh": (act("send_message", "发送失败：对方已拒收。", to="王经理"), "王经理"),
}


@pytest.mark.parametrize(("step", "fact"), UNDONE.values(), ids=UNDONE)
async def test_an_action_that_did_not_happen_is_told_and_is_not_done(step, fact):
    summary = await summarize(user("Take care of today's list."), step, *work(3), format="openai")
    assert fact not in section(summary, "Done")
    assert fact in sections(summary, "Key Decisions", "Critical Context", *OPEN)


@pytest.mark.parametrize("format", FORMATS)
async def test_a_refusal_is_still_known_two_rounds_later(format):
    refused = shell(
        "terraform destroy -target=aws_db.reports", "Permission to run this was denied by the user."
    )
    summary = await summarize_rounds(
        [user("Cut our cloud bill."), refused], [user("Go on.")], [user("Continue.")], format=format
    )
    assert "aws_db.reports" not in section(summary, "Done")
    assert "aws_db.reports" in sections(summary, "Key Decisions", "Critical Context", *OPEN)


@pytest.mark.parametrize(
    ("step", "fact"),
    [
        (act("cancel_subscription", '{"status": "cancelled", "refund": 12.5}', plan="GymPlus"), "GymPlus"),
        (act("send_email", "Sent: 'Your claim was rejected'", to="ito@example.org"), "ito@"),
        (
            shell(
                "git commit -m 'Retry denied requests'",
                "[main 4be91c2] Retry denied requests\n 1 file changed",
            ),
            "Retry denied",
        ),
    ],
    ids=["cancellation", "subject", "commit"],
)
async def test_a_success_that_only_speaks_of_refusal_is_done(step, fact):
    summary = await summarize(user("Take care of today's list."), step, format="openai")
    assert fact in section(summary, "Done")
    assert fact not in section(summary, "Blocked")


JOBS = {
    "notice": (
        act(
            "Bash",
            "Command running in background with ID: q7w2e5r",
            command="cargo bench",
            run_in_background=True,
        ),
        "q7w2e5r",
        act("TaskOutput", "<task_id>q7w2e5r</task_id>\n<status>running</status>", task_id="q7w2e5r"),
        user(
            "<task-notification>\n<task-id>q7w2e5r</task-id>\n<status>completed</status>\n</task-notification>"
        ),
    ),
    "stdin": (
        act(
            "exec_command",
            "Process running with session ID 40921\nOutput:\nframe=12",
            cmd="ffmpeg -i a.mov a.mp4",
        ),
        "40921",
        act(
            "write_stdin",
            "Process running with session ID 40921\nOutput:\nframe=900",
            session_id=40921,
            chars="",
        ),
        act("write_stdin", "Process exited with code 0\nOutput:\nframe=4100", session_id=40921, chars=""),
    ),
    "export": (
        act("start_export", '{"job_id": "exp-5521", "status": "queued"}', report="payroll"),
        "exp-5521",
        act("get_export", '{"job_id": "exp-5521", "status": "running", "percent": 40}', job_id="exp-5521"),
        act("get_export", '{"job_id": "exp-5521", "status": "succeeded"}', job_id="exp-5521"),
    ),
}


@pytest.mark.parametrize(("start", "handle", "poll", "end"), JOBS.values(), ids=JOBS)
async def test_a_job_keeps_its_handle_over_rounds_and_polls(start, handle, poll, end):
    summary = await summarize_rounds(
        [user("Start the long run."), start],
        [user("Meanwhile, proofread the manual."), poll],
        [user("Go on.")],
    )
    assert len(lines_with(section(summary, "In Progress"), handle)) == 1


@pytest.mark.parametrize("in_rounds", [False, True], ids=["once", "rounds"])
@pytest.mark.parametrize(("start", "handle", "poll", "end"), JOBS.values(), ids=JOBS)
async def test_a_job_that_ended_is_not_in_progress(start, handle, poll, end, in_rounds):
    first, second = [user("Start the long run."), start, poll], [user("Go on."), end, *work(1)]
    summary = await summarize_rounds(*([first, second] if in_rounds else [first + second]))
    assert handle not in section(summary, "In Progress")


async def test_the_end_of_one_job_leaves_the_other_running():
    (bench, running, *_), (video, ended, _, end) = JOBS["notice"], JOBS["stdin"]
    present = section(await summarize(user("Start both."), bench, video, end), "In Progress")
    assert running in present
    assert ended not in present


INTENTS = {
    "en": ("The flights are compared. Next I'll check the visa rules for Vietnam.", "visa rules"),
    "remaining": ("Chapters 1 to 3 are proofread. Still to do: the bibliography.", "bibliography"),
    "es": ("Ya tengo los precios. Ahora voy a revisar las condiciones de cancelación.", "cancelación"),
    "de": ("Die Belege sind erfasst. Als Nächstes prüfe ich die Reisekosten.", "Reisekosten"),
    "fr": ("Le plan est prêt. Ensuite, je vais rédiger l'introduction.", "l'introduction"),
    "ja": ("集計が終わりました。次にグラフを作成します。", "グラフ"),
    "zh": ("数据已经整理好了。接下来我会核对库存。", "核对库存"),
}


@pytest.mark.parametrize(("words", "fact"), INTENTS.values(), ids=INTENTS)
async def test_the_last_stated_intent_is_next(words, fact):
    earlier = act("read_file", "Notes.", saying="First I'll open the agenda.", path="notes.txt")
    steps = section(await summarize(user("Work through my notes."), earlier, reply(words)), "Next Steps")
    assert fact in steps
    assert "agenda" not in steps


ASKED = {
    "not_last": (
        "Should the refund go to the card or to store credit? I'll wait before I touch it.",
        "store credit",
    ),
    "no_mark": (
        "The form is filled in. Please confirm the passport number before I submit it.",
        "passport number",
    ),
    "pt": ("Há dois horários. Você prefere terça ou quinta-feira?", "quinta-feira"),
    "ja": ("候補は二つです。新宿と品川のどちらにしますか。", "品川"),
    "zh": ("有两个方案。您想用顺丰还是邮政？", "顺丰"),
}


@pytest.mark.parametrize(("words", "fact"), ASKED.values(), ids=ASKED)
async def test_a_question_is_open_until_the_user_answers(words, fact):
    asked = [user("Sort out my order."), reply(words)]
    assert fact in section(await summarize(*asked), "Next Steps")
    assert fact not in sections(await summarize_rounds(asked, [user("The first.")]), *OPEN)


PLANS = {
    "en": (
        "Here is the plan:",
        ["Export the member list", "Remove lapsed members", "Print the badges"],
        "Shall I start?",
        "Looks good, go ahead.",
    ),
    "de": (
        "Mein Plan:",
        ["Inventar zählen", "Lieferanten anschreiben", "Regale beschriften"],
        "Soll ich anfangen?",
        "Ja, mach das.",
    ),
    "zh": ("计划如下：", ["备份客户数据", "合并重复记录", "通知销售团队"], "可以开始吗？", "可以"),
}


@pytest.mark.parametrize(("opening", "steps", "question", "approval"), PLANS.values(), ids=PLANS)
async def test_a_plan_approved_in_prose_is_handed_over(opening, steps, question, approval):
    plan = "\n".join([opening, *(f"{n}. {step}" for n, step in enumerate(steps, 1)), question])
    summary = await summarize_rounds(
        [user("Make a plan."), reply(plan), user(approval), *work(2)], [user("Go on.")]
    )
    assert [step for step in steps if step not in sections(summary, *OPEN)] == []


async def test_a_rejected_plan_is_not_next():
    plan = "1. Shard the events table\n2. Backfill the shards\n3. Drop the original"
    rejected = act("exit_plan_mode", "The user rejected the plan.", plan=plan)
    pending = sections(await summarize(user("Plan it."), rejected), "In Progress", "Next Steps")
    assert all(re.search("refus|reject|declin", line) for line in lines_with(pending, "Backfill"))


@pytest.mark.parametrize(
    ("command", "passed", "path"),
    [
        ("go test ./...", "ok  \texample.org/quota\t0.41s", "limit.go"),
        ("cargo test", "test result: ok. 18 passed; 0 failed", "limit.rs"),
        ("bundle exec rspec", "31 examples, 0 failures", "limit.rb"),
    ],
    ids=["go", "cargo", "rspec"],
)
async def test_a_change_is_open_until_it_is_tested_and_committed(command, passed, path):
    changed = [user("Raise the limit, test it and commit."), shell(command, passed), change(path)]
    assert path in sections(await summarize(*changed), *OPEN)
    tested = [*changed, shell(command, passed)]
    assert "commit" in section(await summarize(*tested), "Next Steps").lower()
    committed = shell("git commit -am 'Raise the limit'", "[main 91ac0de] Raise the limit\n 1 file changed")
    pending = sections(await summarize_rounds(changed, [user("Go on."), tested[-1], committed]), *OPEN)
    assert path not in pending
    assert "Uncommitted" not in pending


@pytest.mark.parametrize(
    ("item", "report", "request_"),
    [
        ("Email the caterer", "All done: I emailed the caterer.", "Great. Now find a florist."),
        ("Enviar el contrato", "Listo, he enviado el contrato.", "Gracias. Ahora busca un notario."),
        ("見積書を送る", "見積書の送付が完了しました。", "ありがとう。次は会場を探してください。"),
    ],
    ids=["en", "es", "ja"],
)
async def test_work_that_was_finished_without_ticking_it_off_is_not_pending(item, report, request_):
    summary = await summarize(
        user(item),
        act("update_plan", "Plan updated", plan=[{"step": item, "status": "in_progress"}]),
        act(
            "send_email",
            json.dumps({"status": "sent"}),
            saying=f"I'll do this now: {item}",
            to="a@example.org",
        ),
        reply(report),
        user(request_),
        *work(2),
    )
    assert item not in sections(summary, *OPEN)


@pytest.mark.parametrize("budget", [450, 700])
async def test_the_handover_is_the_last_to_be_evicted(budget):
    past = [
        turn
        for n in range(15)
        for turn in (
            user(f"Raise the limit of service {n}."),
            change(f"services/s{n}/limits.py", saying=f"I'll use 25 because service {n} peaks at 20."),
            reply(f"Done: service {n} allows 25."),
        )
    ]
    start, handle, *_ = JOBS["notice"]
    summary = await summarize(
        *past,
        user("Benchmark the tokenizer."),
        start,
        reply("It is running. Do you want the results as CSV or as a chart?"),
        summary_tokens=budget,
    )
    assert "tokenizer" in section(summary, "Goal")
    assert handle in section(summary, "In Progress")
    assert "as a chart" in section(summary, "Next Steps")


RESOLVED = {
    "failure": (
        shell("go test ./...", "--- FAIL: TestLeapYear (0.00s)\nFAIL", failed=True),
        [change("date.go"), shell("go test ./...", "ok  \texample.org/date\t0.2s")],
        "TestLeapYear",
    ),
    "job": (JOBS["stdin"][0], [JOBS["stdin"][3]], "40921"),
    "question": (reply("Do you want the aisle or the window?"), [user("Window."), reply("Booked.")], "aisle"),
    "todo": (
        act("TodoWrite", "ok", todos=[{"content": "Label the samples", "status": "in_progress"}]),
        [act("TodoWrite", "ok", todos=[{"content": "Label the samples", "status": "completed"}])],
        "Label the samples",
    ),
}


@pytest.mark.parametrize(("opened", "resolving", "fact"), RESOLVED.values(), ids=RESOLVED)
async def test_what_the_tail_resolved_is_not_shown_as_open(opened, resolving, fact):
    too_long_for_the_tail = work(2, tokens=3_000) if opened.calls else []
    if not opened.calls:
        opened = reply("There are seats left in every row of the plane. " * 300 + opened.text)
    summary = await summarize(user("See to it."), opened, *too_long_for_the_tail, *resolving, tail_tokens=800)
    assert fact not in sections(summary, *OPEN)


async def test_a_script_that_was_run_after_the_edit_is_a_check():
    turns = user("Mend the rounding."), change("tax.py"), change("repro.py")
    assert "Untested" in section(await summarize(*turns), "Next Steps")
    assert "Untested" not in await summarize(*turns, shell("python repro.py", "12.50"))


async def test_a_report_of_one_more_fix_leaves_nothing_open():
    summary = await summarize(
        user("Raise the limit."), change("a.py"), reply("Done. Also fixed `load_rows`.")
    )
    assert "load_rows" not in section(summary, "Next Steps")


async def test_a_failed_edit_is_forgotten_once_its_file_is_changed():
    failed = act("edit", "Error: no such text", path="rates.py", old_string="a", new_string="b")
    rewritten = act("write_file", "Saved.", path="rates.py", content="b")
    assert "no such text" not in sections(await summarize(user("Mend it."), failed, rewritten), *OPEN)


async def test_a_turn_that_ends_on_a_failure_leaves_it_open():
    run = shell("psql -f m.sql", "Exit code: 0\npsql:m.sql:1: ERROR:  must be owner of table orders")
    assert "must be owner" in section(await summarize(user("Migrate."), run, reply("I ran it.")), "Blocked")


async def test_a_cancelled_rerun_leaves_the_failure_open():
    failed = shell("npm test", "Tests: 2 failed, 8 passed", failed=True)
    summary = await summarize(user("Mend it."), failed, change("a.js"), shell("npm test", "Command aborted"))
    assert "2 failed" in section(summary, "Blocked")


async def test_a_services_job_that_failed_blocks():
    end = act("get_export", '{"status": "failed", "error": "no bucket"}', job_id="exp-5521")
    assert "no bucket" in section(
        await summarize(user("Export."), JOBS["export"][0], end, *work(4)), "Blocked"
    )


@pytest.mark.parametrize("command", ["git reset --hard", "git checkout -- .", "git restore parser.py"])
async def test_an_edit_that_was_undone_is_not_shown_as_present(command):
    summary = await summarize(user("Try it."), change("parser.py"), shell(command, "Exit code: 0"))
    assert "limit = 25" not in summary
    assert "Uncommitted" not in summary


async def test_a_to_do_is_shown_with_what_the_user_said_of_it():
    todos = act("TodoWrite", "ok", todos=[{"content": "Rewrite admin", "status": "pending"}])
    summary = await summarize(user("Upgrade."), todos, user("And skip the admin rewrite."), reply("OK."))
    assert "skip the admin rewrite" in lines_with(section(summary, "Next Steps"), "Rewrite admin")[0]


async def test_a_question_in_reply_to_a_poll_awaits_the_user():
    poll, alert = (
        user("[cron:7 fares] Check, or reply NO_REPLY."),
        reply("LH441 is at 579 EUR. Shall I buy it?"),
    )
    turns = user("Watch the fare."), reply("I will."), poll, alert, poll, reply("NO_REPLY")
    assert "579 EUR" in section(await summarize(*turns), "Next Steps")
    assert "579 EUR" in section(await summarize(*turns, user("yes")), "Goal")


async def test_a_run_with_no_handle_is_told_as_unfinished():
    summary = await summarize(user("Test it."), shell("npm test", "Command is still running."), *work(4))
    assert "had not ended" in lines_with(summary, "npm test")[0]


async def test_a_refusal_leaves_blocked_once_the_work_has_gone_on():
    summary = await summarize(user("Set it up."), UNDONE["cline"][0], *work(8))
    assert "dns.tf" not in section(summary, "Blocked")
    assert "refused" in lines_with(section(summary, "Critical Context"), "dns.tf")[0]


async def test_a_programs_output_needs_no_test():
    summary = await summarize(user("Preview it."), shell("node cli.js a.log > a.html", "Exit code: 0"))
    assert "Untested" not in summary


async def test_a_note_loses_a_line_that_a_later_edit_replaced():
    first = change("app.toml", "[run]", "[run]\n[wheel]\nonly = 1")
    note = lines_with(
        await summarize(user("Pack it."), first, change("app.toml", "only = 1", "force = 1")), "app.toml: "
    )
    assert "[wheel]" not in note[0]
    assert "force = 1" in note[0]


async def test_after_another_agents_work_it_is_not_said_that_nothing_changed():
    steps = section(
        await summarize(user("Build it."), act("Task", "I built it.", prompt="Build.")), "Next Steps"
    )
    assert "agents reported" in steps
    assert "No change" not in steps
