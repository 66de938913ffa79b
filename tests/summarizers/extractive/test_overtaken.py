"""What was reversed, refuted or corrected does not stand alone, and causes outlive reports of success."""

import pytest

from tests.support.histories import reply, user, work
from tests.support.stories import change, lines_with, sections, shell, summarize_rounds
from tests.support.summaries import summarize

BELIEFS = ("Done", "In Progress", "Next Steps", "Key Decisions", "Critical Context")
OVERTAKEN = {
    "decision": (
        "I'll use Redis for the sessions because it expires keys itself.",
        reply("Redis is not allowed on this host, so I'm switching to Memcached instead."),
        "Redis",
        "Memcached",
    ),
    "decision_by_user": (
        "We'll go with Helvetica for the poster because it reads well from afar.",
        user("No, not Helvetica. Use Garamond."),
        "Helvetica",
        "Garamond",
    ),
    "decision_es": (
        "Decidí usar Correos porque es más barato.",
        user("Correos no entrega los sábados. Mejor usa SEUR."),
        "Correos",
        "SEUR",
    ),
    "decision_de": (
        "Wir nehmen den Flixbus, weil er günstiger ist.",
        user("Doch nicht den Flixbus, nimm stattdessen den Nightjet."),
        "Flixbus",
        "Nightjet",
    ),
    "decision_ja": (
        "安いため、配送はヤマトにします。",
        user("やっぱりヤマトはやめて、佐川に変更してください。"),
        "ヤマト",
        "佐川",
    ),
    "decision_zh": (
        "我决定使用MySQL，因为团队更熟悉。",
        reply("MySQL不支持这个功能，所以改用PostgreSQL。"),
        "MySQL",
        "PostgreSQL",
    ),
    "diagnosis": (
        "The root cause is the DNS cache, which keeps stale records.",
        reply("I was wrong about the DNS cache. The real cause is an expired certificate."),
        "DNS cache",
        "expired certificate",
    ),
    "diagnosis_unnamed": (
        "The problem is caused by the thermostat, which reads too high.",
        reply("That theory was wrong. It turns out the cause is a stuck valve."),
        "thermostat",
        "stuck valve",
    ),
    "diagnosis_fr": (
        "La cause est le pare-feu, qui bloque le port.",
        reply("Je me suis trompé, ce n'est pas le pare-feu. La vraie cause est le proxy."),
        "pare-feu",
        "proxy",
    ),
    "diagnosis_pt": (
        "A causa é o câmbio, que foi aplicado duas vezes.",
        reply("Na verdade não é o câmbio. A causa real é o frete duplicado."),
        "câmbio",
        "frete",
    ),
    "value": (
        "Note that the deposit is 1,450 euros.",
        reply("Correction: the deposit is 1,540 euros."),
        "1,450",
        "1,540",
    ),
    "value_by_user": (
        "I found that the gateway listens on port 8443.",
        user("That's out of date, the gateway moved to port 9443."),
        "8443",
        "9443",
    ),
    "value_de": (
        "Wichtig: Die Frist endet am 14. Mai.",
        reply("Korrektur: Die Frist endet am 21. Mai."),
        "14. Mai",
        "21. Mai",
    ),
}


@pytest.mark.parametrize("in_rounds", [False, True], ids=["once", "rounds"])
@pytest.mark.parametrize(("claim", "correction", "old", "new"), OVERTAKEN.values(), ids=OVERTAKEN)
async def test_what_was_overtaken_leaves_or_stands_with_its_replacement(
    claim, correction, old, new, in_rounds
):
    rounds = [
        [user("Look into it and decide."), reply(claim)],
        [user("Go on."), correction, *work(1)],
        [user("Now write it up.")],
    ]
    summary = await summarize_rounds(*(rounds if in_rounds else [[t for turns in rounds for t in turns]]))
    assert new in summary
    assert [line for line in lines_with(sections(summary, *BELIEFS), old) if new not in line] == []


async def test_a_reversal_leaves_other_decisions_alone():
    summary = await summarize(
        user("Set up the shop."),
        reply("I'll use Stripe for the shop's payments because it handles VAT."),
        user("Go on."),
        reply("I'll use Algolia for the shop's search because it tolerates typos."),
        user("Don't use Algolia, use Meilisearch instead."),
        *work(2),
    )
    payments = lines_with(sections(summary, *BELIEFS), "Stripe")
    assert payments
    assert "Meilisearch" not in "".join(payments)


PROPOSALS = {
    "en": (
        "I'd go with the fixed rate because it caps your risk. Let me know if you agree and I'll sign.",
        "fixed rate",
    ),
    "if": ("If you approve, I'll drop the legacy schema because nothing reads it.", "legacy schema"),
    "es": ("Propongo cerrar la tienda de Gijón porque pierde dinero. ¿Estás de acuerdo?", "Gijón"),
    "de": ("Ich würde den Wartungsvertrag kündigen, weil er zu teuer ist. Einverstanden?", "Wartungsvertrag"),
    "ja": ("費用が安いため、年間契約をおすすめします。進めてよろしいですか？", "年間契約"),
}


@pytest.mark.parametrize("answers", [[], [user("No."), reply("Understood.")]], ids=["unanswered", "declined"])
@pytest.mark.parametrize(("proposal", "fact"), PROPOSALS.values(), ids=PROPOSALS)
async def test_a_proposal_is_no_decision(proposal, fact, answers):
    summary = await summarize(user("What are my options?"), reply(proposal), *answers)
    claims = lines_with(sections(summary, "Key Decisions", "Done"), fact)
    assert [line for line in claims if "declined" not in line] == []


TASKS = [
    ("Fix the blank thumbnails.", "The cause is that CMYK images skip the converter.", "thumbnails", "CMYK"),
    (
        "Fix the double reminders.",
        "This happens because both replicas run the cron job.",
        "reminders",
        "replicas",
    ),
    (
        "Arregla los acentos del PDF.",
        "La causa es que la fuente Courier no se incrusta.",
        "acentos",
        "Courier",
    ),
    (
        "ログインの不具合を直してください。",
        "原因はCookieの有効期限が短すぎることです。",
        "ログイン",
        "Cookie",
    ),
]


def routine(n):
    return [
        user(f"Bump the version of plugin {n}."),
        change(f"plugins/p{n}/version.py"),
        shell("pytest -q", f"{60 + n} passed in 3s"),
        reply(f"Done. Plugin {n} is bumped and all {60 + n} tests pass. Everything works as expected."),
    ]


@pytest.mark.parametrize(("task", "cause", "subject", "fact"), TASKS, ids=["en", "because", "es", "ja"])
async def test_an_earlier_task_keeps_its_cause_through_many_successes(task, cause, subject, fact):
    mended = [
        user(task),
        change("app/core.py", saying=cause),
        shell("pytest -q", "60 passed"),
        reply("Done."),
    ]
    summary = await summarize_rounds(mended, *(routine(n) for n in range(10)), summary_tokens=1_000)
    assert [line for line in lines_with(summary, fact) if subject in line]


@pytest.mark.parametrize(
    ("attempt", "fact"),
    [
        ("I tried raising the pool size, but it did not help.", "pool size"),
        ("Pinning urllib3 made no difference, so I reverted it.", "urllib3"),
        ("Ich habe den Treiber neu installiert, aber das hat nicht geholfen.", "Treiber"),
        ("我试过清除缓存，但是没有用。", "清除缓存"),
    ],
    ids=["tried", "reverted", "de", "zh"],
)
async def test_a_failed_attempt_outlives_reports_of_success(attempt, fact):
    mended = [
        user("Fix the timeouts."),
        change("app/net.py", saying=attempt),
        reply("Fixed, the tests pass."),
    ]
    assert fact in await summarize_rounds(mended, *(routine(n) for n in range(10)), summary_tokens=1_000)


async def test_tidying_up_takes_no_report_back():
    summary = await summarize(
        user("Fix the mode parameter."),
        change("evaluator.py"),
        reply("The `Evaluator` now takes a string, and the project builds."),
        user("Go on."),
        change("scratch.py", saying="I'll remove the scratch file to keep the project clean."),
    )
    assert "Later, at" not in summary


@pytest.mark.parametrize(
    ("said", "correction"),
    [
        ("I recommend the island, which costs 19,000 EUR.", "Change the date to 19 May and make it shorter."),
        ("I'll use Redis because it has 16 databases.", "Actually, move the meeting to room 16."),
    ],
)
async def test_a_small_number_alone_ties_no_correction_to_an_entry(said, correction):
    summary = await summarize(
        user("What do you advise?"),
        reply(said),
        user("Now draft the invitation."),
        reply("Here it is."),
        user(correction),
        reply("Changed."),
    )
    [line] = lines_with(summary, said)
    assert "Later, at" not in line
