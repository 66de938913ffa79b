import json

from bench.conversations import Stretch
from bench.needed_later import Cut, count_tokens, facts_in, find_cuts, missing, sightings, used_unprompted
from bench.peers import Compacted, newest_messages
from bench.retention_trials import score, shows, try_ours

NAMES = "load_rows save_rows RowCache order-4471 9f2c41ab"


def user(text):
    return {"role": "user", "content": text}


def step(command, output="ok", prose=""):
    function = {"name": "shell", "arguments": json.dumps({"shell_command": command})}
    call = {"id": "a", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": prose, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": output},
    ]


def cuts(messages, every=1_000):
    return list(find_cuts(Stretch("talk", messages), first=5, every=every))


def test_facts_are_paths_symbols_and_ids_but_no_plain_or_short_words():
    text = "Please REMEMBER /srv/shop/cart.py, setup.toml, self.load_rows(a_b), RowCache and 9f2c41ab. ------"
    assert facts_in(text) == {"shop/cart.py", "setup.toml", "load_rows", "RowCache", "9f2c41ab"}


def test_a_fact_shown_again_before_its_use_is_not_needed():
    later = [*step("grep load_rows", "load_rows save_rows"), user("Try RowCache"), *step(NAMES)]
    assert used_unprompted(later) == {"load_rows", "order-4471", "9f2c41ab"}


def test_the_agents_own_prose_does_not_count_as_showing_a_fact():
    assert used_unprompted(step("grep load_rows", prose="Next is load_rows.")) == {"load_rows"}


def test_only_the_next_25_calls_count():
    assert used_unprompted([*step("ls") * 24, *step("load_rows"), *step("save_rows")]) == {"load_rows"}


def test_keys_and_escapes_of_arguments_are_no_facts():
    assert used_unprompted(step("x\nload_rows")) == {"load_rows"}


def test_a_cut_falls_before_an_assistant_message_and_needs_only_earlier_facts():
    (cut,) = cuts([user(NAMES), user("Go on."), *step(f"{NAMES} brand_new")])
    assert cut.messages == [user(NAMES), user("Go on.")]
    assert cut.needed == set(NAMES.split())


def test_a_cut_with_fewer_than_five_facts_is_skipped():
    assert cuts([user(NAMES), *step(NAMES.removesuffix("9f2c41ab"))]) == []


def test_cuts_keep_their_distance():
    found = cuts([user(NAMES), *step(NAMES) * 6], every=2 * count_tokens(step(NAMES)))
    assert [len(cut.messages) for cut in found] == [1, 5, 9]


def test_the_score_is_the_share_of_needed_facts_left_in_text_or_arguments():
    cut = Cut("talk", [user(NAMES)], frozenset(NAMES.split()))
    trial = score(cut, Compacted([user("load_rows"), *step("RowCache", "9f2c41ab")]))
    assert (trial.retention, trial.missed) == (0.6, ["order-4471", "save_rows"])
    assert missing(cut, cut.messages) == []


def test_a_miss_is_traced_to_its_last_sighting_of_each_kind():
    messages = [user("load_rows"), *step("load_rows"), *step("ls", "load_rows"), *step("ls")]
    assert sightings("load_rows", messages) == {"result": 2, "argument": 3, "user": 4}


def test_the_baseline_stops_at_the_first_message_that_does_not_fit():
    messages = [user("a"), user("word " * 50), user("b"), user("c")]
    assert newest_messages(messages, 10).messages == messages[2:]


def test_an_echo_of_the_query_is_no_hit():
    assert shows("1 hit for load_rows\nref:a1 def load_rows():", "load_rows")
    assert not shows("No hit for load_rows", "load_rows")
    assert not shows('Hits\nref:a1 load rows\nRead on with query="load_rows", offset=12000', "load_rows")


def test_a_fact_that_we_lose_is_looked_up_with_recall():
    filler = "the quick brown fox\n" * 2_000
    messages = [user("Read the log."), *step("cat log", f"{filler}zebras\n{filler}"), *step("ls")]
    trial = try_ours(Cut("talk", messages, frozenset({"zebras", "never_said"})), tail_tokens=0)
    assert trial.missed == ["never_said", "zebras"]
    assert trial.not_recalled == ["never_said"]
    assert trial.tokens_after < count_tokens(messages) / 4
