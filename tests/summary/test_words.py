import random

import pytest

from hermes_mcp import Compactor
from hermes_mcp.text.tokens import count_tokens
from tests.support.histories import filler, history, reply, user, work
from tests.support.summaries import section, summarize

RULES = [
    "Never push to main.",
    "Don't touch anything under vendor/, it is generated.",
    "From now on, write commit messages in the imperative.",
    "I'd rather you used pnpm than npm here.",
    "Tabs, not spaces.",
    "The staging database is off limits until Friday.",
    "Ask me first if a change needs a new dependency.",
    "Amounts are in cents everywhere, and floats are banned.",
    "No, the timeout is 45 seconds, not 30.",
    "Our customers read these logs, so keep the wording polite.",
    "本番のデータベースは絶対に変更しないでください。",
    "コメントは日本語で書くこと。",
    "所有接口都必须保持向后兼容。",
    "테스트 파일은 삭제하지 마세요.",
    "Nunca subas claves al repositorio.",
    "Les dates s'écrivent toujours au format ISO.",
    "Bitte keine neuen Abhängigkeiten hinzufügen.",
    "Não mexa na pasta de migrações.",
    "Не меняй публичные имена функций.",
    "Vastaa minulle suomeksi ja pidä vastaukset lyhyinä.",
]
_SUBJECTS = ["invoice list", "login page", "export job", "search box", "billing report", "settings dialog"]
_REMARKS = [
    "I looked at the {} again this morning and it seems fine to me",
    "can you take a look at the {} when you get there",
    "the {} took about {} seconds on my laptop",
    "a colleague asked how the {} handles {} rows",
    "please add a short paragraph on the {} to the notes",
    "what does the {} show when there are {} entries",
]


def chatter(chance, sentences):
    remarks = (
        chance.choice(_REMARKS).format(chance.choice(_SUBJECTS), chance.randrange(999))
        for _ in range(sentences)
    )
    return " ".join(f"{remark.capitalize()}." for remark in remarks)


async def after_ten_rounds(messages_with_rule):
    compactor, messages, typed = Compactor(), [], 0
    for round_number in range(10):
        turns = []
        for rule in RULES[2 * round_number : 2 * round_number + 2]:
            for text in messages_with_rule(rule):
                typed += count_tokens(text)
                turns += [user(text), reply("Noted.")]
        messages += history("openai", *turns, user("Go on."), *work(12, start=12 * round_number, tokens=900))
        result = await compactor.compress_context(messages=messages, session_id="rules", tail_tokens=1_000)
        messages = result.messages
    assert result.version == 10
    return section(result.summary, "User's Words"), typed


async def test_twenty_rules_stand_verbatim_after_ten_rounds():
    chance = random.Random(1)
    words, _ = await after_ten_rounds(lambda rule: [rule, chatter(chance, 2), "ok"])
    assert [rule for rule in RULES if rule not in words] == []


@pytest.mark.parametrize(
    "messages_with_rule",
    [
        lambda rule, chance: [rule, *(chatter(chance, 2) for _ in range(25))],
        lambda rule, chance: [
            f"{chatter(chance, 1)} {rule} {chatter(chance, 1)}",
            *(chatter(chance, 2) for _ in range(25)),
        ],
        lambda rule, chance: [rule, chatter(chance, 60)],
        lambda rule, chance: [f"{chatter(chance, 30)} {rule} {chatter(chance, 30)}"],
        lambda rule, chance: [f"{rule}\n\nHere is the log:\n{filler(900, chance.random())}"],
    ],
    ids=[
        "many short messages",
        "inside a short message",
        "long messages",
        "inside a long message",
        "before a paste",
    ],
)
async def test_rules_stay_when_the_user_has_typed_more_than_the_budget(messages_with_rule):
    chance = random.Random(2)
    words, typed = await after_ten_rounds(lambda rule: messages_with_rule(rule, chance))
    assert typed > 12_000
    assert sum(rule in words for rule in RULES) >= 18


async def test_a_long_paste_becomes_an_excerpt_whose_ref_opens_all_of_it():
    paste = f"Why does this crash?\n{filler(9_000)}\nIt began yesterday."
    words = section(
        await summarize(user(paste), reply("Looking."), user("Thanks."), reply("Done.")), "User's Words"
    )
    assert "Why does this crash?" in words
    assert "It began yesterday." in words
    ref = words.split("whole message: ")[1].split(")")[0]
    assert await Compactor().recall(ref=ref, max_chars=len(paste)) == paste


async def test_words_keep_their_order_and_spelling_and_leave_out_the_host():
    summary = await summarize(
        user("first:  teh `parser`\nis slow"),
        reply("On it."),
        user("<system-reminder>Plan mode is active.</system-reminder>"),
        user("then the lexer<system-reminder>Mind the to-do list.</system-reminder>"),
        reply("Done."),
    )
    words = section(summary, "User's Words")
    assert words.index("first:  teh `parser`\nis slow") < words.index("then the lexer")
    assert "Plan mode" not in words
    assert "to-do list" not in words
