"""Goal is the present task."""

import pytest

from tests.support.histories import FORMATS, reply, user, work
from tests.support.stories import act, change, shell, summarize_rounds
from tests.support.summaries import section, summarize

REMINDERS = {
    "never_mind": (
        "Draft the grant report for the wetland project.",
        "Never mind the typos for now, keep going.",
        "wetland",
    ),
    "stop": ("Port the scheduler to asyncio.", "Don't stop until the linter is clean too.", "scheduler"),
    "es": ("Prepara el presupuesto de la boda de Lucía.", "No te olvides del fotógrafo.", "boda"),
    "de": ("Übersetze den Mietvertrag ins Englische.", "Vergiss die Anlagen nicht.", "Mietvertrag"),
    "fr": (
        "Rédige le compte rendu du conseil municipal.",
        "N'oublie pas la liste des absents.",
        "conseil municipal",
    ),
    "ja": ("京都出張の旅程を作成してください。", "領収書のことも忘れないでください。", "京都出張"),
    "zh": ("请整理第三季度的销售报告。", "别忘了加上退货数据。", "销售报告"),
}


@pytest.mark.parametrize(("task", "reminder", "fact"), REMINDERS.values(), ids=REMINDERS)
async def test_a_reminder_leaves_the_task_standing(task, reminder, fact):
    goal = section(await summarize(user(task), *work(2), user(reminder), *work(2, start=2)), "Goal")
    assert fact in goal
    assert "withdrawn" not in goal


async def test_a_task_outlives_rounds_of_remarks():
    remarks = ["Keep going.", "Remember the loans from Ghent too.", "How far along are you?", "ok, carry on"]
    summary = await summarize_rounds(
        [user("Catalogue the museum's textile collection by century.")], *([user(text)] for text in remarks)
    )
    assert "textile collection" in section(summary, "Goal")


QUESTIONS = {
    "en": (
        "Renew the parking permit.",
        "The permit is renewed.",
        "Could you find me a dentist near the office?",
        "Would you draft a complaint to the airline about my suitcase?",
        "parking",
        "suitcase",
    ),
    "es": (
        "Corrige la factura de enero.",
        "Listo, ya está corregida.",
        "¿Puedes reservar una sala para el jueves?",
        "¿Podrías traducir el folleto al inglés?",
        "factura",
        "folleto",
    ),
    "de": (
        "Kündige das Zeitungsabo.",
        "Erledigt, es ist gekündigt.",
        "Kannst du einen Tisch für Freitag reservieren?",
        "Könntest du die Steuerbelege sortieren?",
        "Zeitungsabo",
        "Steuerbelege",
    ),
    "pt": (
        "Atualize a planilha de férias.",
        "Pronto, está atualizada.",
        "Você pode marcar a reunião com o contador?",
        "Pode escrever o convite da formatura?",
        "férias",
        "formatura",
    ),
    "ja": (
        "請求書の宛名を直してください。",
        "修正が完了しました。",
        "会議室を予約してもらえますか？",
        "議事録を英語に翻訳してもらえますか？",
        "請求書",
        "議事録",
    ),
    "zh": (
        "修改合同里的日期。",
        "已经完成了。",
        "能帮我订一张去成都的机票吗？",
        "可以帮我写一份年终总结吗？",
        "合同",
        "年终总结",
    ),
}


@pytest.mark.parametrize("in_rounds", [False, True], ids=["once", "rounds"])
@pytest.mark.parametrize("story", QUESTIONS.values(), ids=QUESTIONS)
async def test_a_task_asked_as_a_question_replaces_a_finished_one(story, in_rounds):
    first, done, second, third, old, new = story
    rounds = [
        [user(first), reply(done)],
        [user(second), *work(2), reply(done)],
        [user(third), *work(2, start=2)],
    ]
    summary = await summarize_rounds(*(rounds if in_rounds else [[t for turns in rounds for t in turns]]))
    assert new in section(summary, "Goal")
    assert old not in section(summary, "Goal")


ASSENTS = {
    "sure": (
        "Why is my bill so high?",
        "You pay for two lines. Want me to cancel the tablet line?",
        "sure, go for it",
        "tablet line",
    ),
    "emoji": (
        "Why is CI so slow?",
        "It compiles each time. I could cache the Gradle directory if you like.",
        "👍",
        "Gradle directory",
    ),
    "choice": (
        "How do I get to Turin?",
        "Two ways:\n1. The morning flight via Munich\n2. The sleeper train via Lyon\nWhich shall I book?",
        "2",
        "sleeper train",
    ),
    "es": (
        "¿Por qué rebotan los correos?",
        "Falta un registro. ¿Quieres que añada el registro SPF?",
        "sí, dale",
        "registro SPF",
    ),
    "de": (
        "Warum ist die Platte voll?",
        "Es sind alte Daten. Soll ich die Sicherungen von 2021 löschen?",
        "Ja, bitte.",
        "Sicherungen von 2021",
    ),
    "fr": (
        "Pourquoi le devis est-il si cher ?",
        "C'est le repas. Voulez-vous que je contacte un autre traiteur ?",
        "oui, vas-y",
        "autre traiteur",
    ),
    "pt": (
        "Por que o pedido atrasou?",
        "Está retido. Quer que eu abra uma reclamação na transportadora?",
        "pode ser",
        "transportadora",
    ),
    "ja": (
        "なぜ表示が遅いのですか？",
        "画像が大きすぎます。WebPに変換しましょうか？",
        "はい、お願いします",
        "WebP",
    ),
    "zh": ("为什么报销被退回了？", "缺少材料。要我重新提交酒店发票吗？", "好的", "酒店发票"),
}


@pytest.mark.parametrize(("question", "proposal", "assent", "fact"), ASSENTS.values(), ids=ASSENTS)
async def test_a_bare_assent_brings_the_proposal(question, proposal, assent, fact):
    assert fact in section(await summarize(user(question), reply(proposal), user(assent), *work(2)), "Goal")


@pytest.mark.parametrize("format", FORMATS)
async def test_an_assent_brings_a_proposal_from_the_round_before(format):
    summary = await summarize_rounds(
        [
            user("Why do uploads fail?"),
            reply("The proxy caps them. Should I raise client_max_body_size to 50m?"),
        ],
        [user("yep")],
        format=format,
    )
    assert "client_max_body_size" in section(summary, "Goal")
    assert "Should I raise" not in section(summary, "Next Steps")


WITHDRAWALS = {
    "en": (
        "Write a press release on the merger.",
        "Scrap that. Write the staff newsletter instead.",
        "merger",
        "newsletter",
    ),
    "es": ("Busca vuelos a Lima.", "Olvida eso. Mejor busca hoteles en Cádiz.", "Lima", "Cádiz"),
    "de": (
        "Plane die Weihnachtsfeier.",
        "Vergiss das. Schreib stattdessen den Jahresbericht.",
        "Weihnachtsfeier",
        "Jahresbericht",
    ),
}


@pytest.mark.parametrize(("task", "instead", "old", "new"), WITHDRAWALS.values(), ids=WITHDRAWALS)
async def test_a_task_that_was_called_off_is_not_what_the_goal_builds_on(task, instead, old, new):
    goal = section(await summarize(user(task), *work(2), user(instead), *work(2, start=2)), "Goal")
    assert new in goal
    assert old not in goal or "withdrawn" in goal


async def test_a_question_on_the_side_leaves_the_unfinished_task():
    summary = await summarize(
        user("Upgrade the storefront to React 19."),
        change("package.json"),
        shell("npm test", "Tests: 4 failed, 80 passed, 84 total", failed=True),
        user("btw what does useTransition do?"),
        reply("It marks an update as one that can wait."),
        user("ok continue"),
        change("src/Cart.tsx"),
    )
    assert "React 19" in section(summary, "Goal")


async def test_thanks_is_not_the_task():
    summary = await summarize(
        user("Send the seating chart to the venue."),
        act("send_email", "Sent.", to="venue@example.org", subject="Seating chart"),
        reply("It is sent."),
        user("Thanks a lot!"),
    )
    assert "seating chart" in section(summary, "Goal")


async def test_a_nudge_does_not_take_the_place_of_the_task_that_a_request_builds_on():
    summary = await summarize(
        user("Compare the three heat pump offers."),
        reply("I have read the first."),
        user("Go on."),
        *work(2),
        user("Now write it up."),
    )
    assert "heat pump" in section(summary, "Goal")
    assert "Go on." not in section(summary, "Goal")


async def test_a_task_given_meanwhile_is_part_of_the_goal():
    summary = await summarize_rounds(
        [user("Start the backup.")], [user("Meanwhile, proofread the manual.")], [user("Go on.")]
    )
    assert "proofread the manual" in section(summary, "Goal")


async def test_after_a_hosts_summary_the_goal_points_to_it():
    told = "This session is being continued from a previous conversation.\n\nPort the billing job to Go."
    summary = await summarize(user(told), *work(3))
    assert "host's summary" in section(summary, "Goal")
    assert "billing job" in section(summary, "Critical Context")


async def test_a_new_task_typed_in_answer_to_a_report_replaces_the_old_one():
    report = act(
        "attempt_completion", "<feedback>\nWrite a parser for invoices.\n</feedback>", summary="It is a CRM."
    )
    goal = section(await summarize(user("Describe this repository."), report, *work(2)), "Goal")
    assert "parser for invoices" in goal
    assert "repository" not in goal
