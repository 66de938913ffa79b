import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_mcp.formats import parse_messages
from hermes_mcp.text.redaction import REDACTED, redact, redact_step

# Keys are put together here, so that no scanner takes this file for a leak.
NOISE = "q7Zt4Lm9Xw2Rb8Kd5Vn3Hs6Jf1Gp0CyAe4Tu"
PREFIXES = """sk-ant-api03- sk-proj- sk-or-v1- sk- sk_live_ whsec_ ghp_ github_pat_ glpat- xoxb-12- AIza
    GOCSPX- hf_ npm_ gsk_ xai- pypi-Ag"""
KEYS = [
    *(prefix + NOISE for prefix in PREFIXES.split()),
    "AKIA" + NOISE[:16].upper(),
    "dop_v1_" + "3fa9" * 16,
    f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}",
]
NAMED = [
    ("export ACME_API_KEY={}", NOISE),
    ("STRIPE_KEY={}", NOISE),
    ('{{"apiKey": "{}", "region": "eu"}}', NOISE),
    ('{{\\"access_token\\": \\"{}\\"}}', NOISE),
    ("aws_secret_access_key = {}", f"{NOISE[:20]}/{NOISE[:19]}"),
    ('os.environ["SERVICE_TOKEN"] = "{}"', NOISE),
    ('api_key: str = "{}"', NOISE),
    ("x-api-key: {}", "6f1d2c3b-0a9e-4d7c-8b6a-5f4e3d2c1b0a"),
    ("https://api.example.test/v1?api_key={}&page=2", NOISE),
    ("https://api.example.test/v1?token=next&access_token={}", NOISE),
    ("https://files.example.test/a.zip?sv=1&sig={}", NOISE),
    ("postgres://app:{}@db.example.test:5432/shop", "s3cr@t!"),
    ("redis://:{}@cache:6379", "swordfish"),
    ("git clone https://{}@git.example.test/a.git", NOISE),
    ("curl -H 'Authorization: Bearer {}' localhost", "opaquetoken"),
    ('{{"Authorization": "Basic {}"}}', "YWRhOmxvdmVsYWNl"),
    ("curl -s -u ada:{} localhost", "lovelace"),
    ("Cookie: sid={}", NOISE),
    ("rejected \x1b[1;31m{}\x1b[0m", f"ghp_{NOISE}"),
    ("rejected \\u001b[m{}", f"AKIA{NOISE[:16].upper()}"),
    ("\\u0022{}", f"sk-ant-api03-{NOISE}"),
    ("mysql -u root -p{} shop", "hunter22"),
    ("- name: DB_PASSWORD\n  value: {}", "hunter22"),
    ("DB_PASSWORD={}", "swordfish"),
    ("DB_PASSWORD={}", "p@ss&word!9"),
    ("  POSTGRES_PASSWORD: {}", "swordfish"),
    ("connect(user='ada', password='{}')", "swordfish"),
    ("Server=db;Pwd={};Timeout=5", "hunter22"),
    ("<password>{}</password>", "hunter22"),
    ("deploy --password {} --force", "hunter22"),
    ("İşte 日本語 my password is {}", "hunter22"),
    ('passphrase = "{}"', "correct horse battery"),
    ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{NOISE}\n{NOISE}\nAb==\n"),
    ("-----BEGIN OPENSSH PRIVATE KEY-----{}\n(cut short)", f"\n{NOISE}\n{NOISE}"),
]
HARMLESS = [
    "token = get_token()",
    "token = tokens2[0]",
    "Set token: max_tokens=4096",
    "mysql -u root -P3306 -p shop",
    "max_tokens=100, token_count=12345678",
    "password = self.config.password",
    "login(password=password, api_key=api_key_v2)",
    "def login(password: str, secret: SecretStr) -> None:",
    'password = os.environ["DB_PASSWORD"]',
    "API_KEY=${SERVICE_KEY} DB_PASSWORD=$DB_PASSWORD",
    "API_KEY=your-api-key-here",
    'headers = {"Authorization": f"Bearer {token}"}',
    '"password": "Enter your password"',
    "The password is required, and the secret is elsewhere.",
    "PWD=/srv/app2 PRIVATE_KEY=/etc/ssl/server2048.pem",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    'cache_key = "9fceb02d0ae598e95dc970b74767f19372d61af8"',
    '{"key": "6f1d2c3b-0a9e-4d7c-8b6a-5f4e3d2c1b0a"}',
    "token: ref:a123456789012345",
    f'"nextPageToken": "{NOISE}"',
    f"task-{NOISE} disk-usage-of-the-build-machines sk-learn-compatible-estimator",
    "http://localhost:8080/users/@ada and git@example.test:team/repo.git",
    'text.startswith("-----BEGIN PRIVATE KEY-----")',
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("frame", ["{}", "Use {} now.", "one\\n{}\\n", "?next=k%3D{}&a=1", "鍵{}だ"])
def test_a_key_of_a_known_shape_goes_whole(frame, key):
    assert redact(frame.format(key)) == frame.format(REDACTED)


@pytest.mark.parametrize(("frame", "secret"), NAMED)
def test_a_secret_goes_and_what_surrounds_it_stays(frame, secret):
    redacted = redact(frame.format(secret))
    assert redacted == frame.format(REDACTED)
    assert redact(redacted) is redacted


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_identifiers_stay(text):
    assert redact(text) is text


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*KEYS, *HARMLESS, *(frame.format(secret) for frame, secret in NAMED)])))
def test_neighbouring_lines_do_not_change_what_is_redacted(lines):
    redacted = redact("\n".join(lines))
    assert redacted == "\n".join(map(redact, lines))
    assert redact(redacted) is redacted


@pytest.mark.parametrize(
    "unit", ["token=", 'key="', "sk-", "eyJ", "://a:", "curl ", "_", "-----BEGIN PRIVATE KEY-----", "bearer "]
)
def test_a_key_is_found_after_a_long_run_of_false_starts(unit):
    assert redact(f"{unit * (300_000 // len(unit))}\n{KEYS[0]}").endswith(f"\n{REDACTED}")


def steps(request, arguments, output):
    call = {"id": "1", "type": "function", "function": {"name": "login", "arguments": json.dumps(arguments)}}
    return parse_messages(
        [
            {"role": "user", "content": request},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": output},
        ]
    ).steps


def test_every_text_of_a_step_is_redacted_and_its_refs_stay():
    arguments = {"account": {"name": "ada", "password": "swordfish"}, "command": f"use {KEYS[1]}"}
    for step in steps(f"Use {KEYS[0]}", arguments, f"token={NOISE}"):
        redacted = redact_step(step)
        assert NOISE not in repr(redacted)
        assert "swordfish" not in repr(redacted)
        assert [passage.ref for passage in redacted.passages] == [passage.ref for passage in step.passages]
    assert redacted.calls[0].fields["account.name"] == "ada"


def test_a_clean_step_is_returned_as_it_is():
    for step in steps("Log in", {"key": "Enter", "max_tokens": 100}, "ok"):
        assert redact_step(step) is step
