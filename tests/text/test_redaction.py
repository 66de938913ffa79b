import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_mcp.formats import parse_messages
from hermes_mcp.text.redaction import _WINDOW, REDACTED, redact, redact_step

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
    ("SESSION_TOKEN={} next", NOISE * 30),
    ("SMTP_PASSWORD_EU_WEST={}", "swordfish"),
    ("The wifi password is {}.", "swordfish"),
    ("my password is '{}', sorry", "swordfish"),
    ("ENV ADMIN_PASSWORD {}", "swordfish"),
    ('the password is "{}"', "tiger"),
    ("the password is {}", "summer-2024"),
    ("the client secret is {}", "hunter22"),
    ("- name: API_TOKEN\n  value: {}", "swordfish"),
    ("API_KEY={}", "qZtLmXwRbKdVnHsJfGpCyAeTu"),
    ("ENV ADMIN_PASSWORD {}", "tigers"),
    ("deploy --password {} --force", "swordfish"),
    ("create role ada login password '{}';", "tiger"),
    ("CREATE USER ada IDENTIFIED BY {};", "tiger"),
    ('<property name="password">{}</property>', "swordfish"),
    ("the token for CI is {}", "3fa9" * 10),
    ("API_KEY_EU={}", "3fa9" * 8),
]
FOR_KEYS = r"""
    MAPS_API_KEY_3=@
    GITHUB_TOKEN_READONLY=@
    stripeSecretKeyLive: '@',
    x-api-key-old: @
    mailgunKey = "@"
    API_KEYS=@
    API_KEY_PAYMENT_SERVICE=@
    APIKEYPROD=@
    gh auth login --with-token <<< @
    az keyvault secret set --name maps --value @
    maps.api_key.prod=@
    API key (staging): @
    | `MAPS_API_KEY` | @ |
    {"auth": "@"}
    Our API key is @.
    Here's the access token for the staging cluster: @
    The OpenAI key is **@**, I think
    Use the token `@` for now
    I rotated the client secret to @
    The API key I use is @
    private readonly apiKey?: string | undefined = '@';
    var apiKey string = "@"
    apiKey := []byte("@")
    const API_KEY: &'static str = "@";
    let api_key: String = String::from("@");
    api_key: Final[Optional[str]] = "@"
    signing_key: bytes = b"@"
    token: SecretStr = SecretStr("@")
    private static final String API_KEY_V2 = "@";
    public string ApiKey { get; set; } = "@";
    val apiKey: String? = "@"
    static const char api_key[] = "@";
    #define API_KEY "@"
    const key = process.env.API_KEY || "@";
    os.getenv("API_KEY", "@")
    client.setApiKey("@")
    ENV SERVICE_TOKEN @
    {"name": "SERVICE_TOKEN", "value": "@"}
    {\"key\":\"apiKey\",\"type\":\"text\",\"value\":\"@\"}
    {"value": "@", "name": "SERVICE_TOKEN"}
    <add key="ApiKey" value="@" />
    <name>api.key</name><value>@</value>
    aws configure set profile.ci.aws_session_token @
    aws ssm put-parameter --name /prod/api_key --value @
    setx SERVICE_TOKEN "@"
    set -gx SERVICE_TOKEN @
    npm config set //npm.example.test/:_authToken @
    git config --global github.token @
    gh secret set DEPLOY_TOKEN --body "@"
    gh secret set DEPLOY --repo a/b -b @
    dotnet user-secrets set "Maps:ApiKey" "@"
    echo @ | docker login -u ada --password-stdin
"""
FOR_PASSWORDS = r"""
    ADMIN_PASSWORD_OLD=@
    PASSWORD_REPLICA=@
    DB_PW=@
    password_for_user_ada = "@"
    dbPasswordProd = "@"
    PGPASSWORD=@ psql
    password: ${DB_PASSWORD:-@}
    the password for staging is @.
    The password for the admin account on db1 was @, not that.
    Log in with password @ and wait
    I changed the password to "@"
    if password == "@":
    define('DB_PASSWORD', '@');
    ALTER ROLE ada WITH ENCRYPTED PASSWORD '@';
    CREATE LOGIN ada WITH PASSWORD = N'@';
    alter user 'ada'@'%' identified with caching_sha2_password by '@';
    SET PASSWORD FOR ada = '@';
    ParameterKey=DBPassword,ParameterValue=@
    variable "db_password" { default = "@" }
    machine example.test login ada password @
    curl --user=ada:@ localhost
    mysqldump -u root -p'@' shop
    sshpass -p @ ssh -p 2222 db1
    docker login -u ada -p @ example.test
    redis-cli -h cache -a @ ping
    sqlcmd -U sa -P "@"
    keytool -list -storepass @
    htpasswd -bc users ada @
    openssl rsa -passin pass:@ -in a.pem
"""
NAMED += [
    (re.sub(r"@(?!'%)", "{}", line.strip().replace("{", "{{").replace("}", "}}")), secret)
    for frames, secret in ((FOR_KEYS, NOISE), (FOR_PASSWORDS, "hunter22"))
    for line in frames.strip().splitlines()
]
NAMED += [
    ('{{\n  "name": "API_KEY",\n  "value": "{}"\n}}', NOISE),
    ("Here is my API key:\n\n{}", NOISE),
    ("- value: {}\n  name: API_KEY", NOISE),
    ('const apiKey =\n  "{}";', NOISE),
    ("curl localhost \\\n  -u ada:{}", "lovelace"),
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
    "TOKEN_URL=https://auth.example.test/v2/token PASSWORD_MIN_LENGTH=12 TOKEN_TTL_SECONDS=86400000",
    "secret_name=prod-db-2024 secretKeyRef: postgres-15 KMS_KEY_ID=6f1d2c3b-0a9e-4d7c",
    "API_KEY_FILE=secrets/maps2024 PRIVATE_KEY=certs/server2048.pem PASSWORD_HASHER=argon2id",
    "password_hash VARCHAR(255) NOT NULL, password varchar(128), token CHAR(36)",
    "interface Options { apiKey: string; password?: string }",
    'def login(password: str, user="ada12345"): ...',
    "const apiKey: string = process.env.API_KEY_2",
    'tokenizer = "o200k_base_2024" keyboard: "us-intl-2024" bypass=route66a',
    "MAX_TOKENS_PER_DAY=100000000 token_budget_left=12345678 TOKEN_BUCKET_RATE=10000000",
    "The password is wrong. The password is incorrect. My password is case-sensitive.",
    "The password for staging is elsewhere. The password is base64-encoded. The secret is patience.",
    "The token is 256-bit. The API key is `settings.api_key2`. The key is user_profile_v2.",
    "The key is 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "Revert token 9fceb02d0ae598e95dc970b74767f19372d61af8 and fix password auth2.py",
    "Pass the password to handler2. The password is $DB_PASSWORD",
    "Use the --password option, or the --password argument, or --password-stdin example2.test",
    "psql --no-password shop2024; docker build --secret id=npmrc2 .",
    "kubectl create secret generic db-credentials-2; gh secret set API_KEY < key.txt",
    "ENV API_KEY $API_KEY",
    'fields = ("password", "username"); rows are identified by \'uuid\'',
    '{"name": "API_KEY"}, {"value": "q7Zt4Lm9Xw2Rb8Kd"}',
    "- value: release-2024-05-01-b\n- name: API_KEY\n  valueFrom: vault12345",
    '{"name": "TOKEN_URL", "value": "auth2.example.test"}',
    '<label for="password">Passwort</label>',
    "mkdir -p build/out2; docker run -u 1000:1000 -p 8080:80 mysql:8; ssh -p 2222 db1",
    "docker run --name mysql -p3306:3306 mysql; docker run mongo -p 27017:27017",
    "def sign(key: Ed25519PrivateKey): from_tiktoken('cl100k_base')",
    'token = r"[-!#0-9a-zA-Z]+"',
    "access = KEY_READ | winreg.KEY_WOW64_32KEY; key: Ed25519PrivateKey | Ed448PrivateKey",
    "PASSWORD_SET_ON=2024-05-01T10:00:00Z TOKEN_CEILING=150_000_000 SECRET_BUCKET=acme-123456",
    "Unexpected token 0x7ffe1234. The password is bcrypt2-hashed. Drop password 9fceb02d",
    "token = readTokenFromTheEnvOrAskTheUserForOne; The secret is prod-db-credentials-2024",
    "--- PASS: TestLogin2Factor (0.01s)",
    f'publicKey = "{NOISE}"',
    '{"key": "useAuthenticatedUser2Query"}',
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


@pytest.mark.parametrize(
    "line", [KEYS[0], f"the API key for staging is {NOISE}", f"TOKEN={NOISE * 12_000}"], ids=len
)
def test_a_secret_is_found_across_the_edge_of_a_window(line):
    for overhang in (1, 5, 12, 30):
        padding = "." * (_WINDOW - overhang - 1) + "\n"
        assert redact(f"{padding}{line}\n{padding}") == f"{padding}{redact(line)}\n{padding}"
    assert NOISE[:9] not in redact(line)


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


def test_the_value_of_a_pair_in_a_calls_arguments_goes():
    pairs = [{"name": "API_KEY", "value": NOISE}, {"name": "REGION", "value": "eu-west-1"}]
    [call] = redact_step(steps("Deploy", {"env": pairs}, "ok")[1]).calls
    assert NOISE not in repr(call)
    assert list(call.fields.values()) == ["API_KEY", REDACTED, "REGION", "eu-west-1"]


def test_a_clean_step_is_returned_as_it_is():
    for step in steps("Log in", {"key": "Enter", "max_tokens": 100}, "ok"):
        assert redact_step(step) is step


@pytest.mark.parametrize(
    "form",
    [
        "INSERT INTO users (id, name, password) VALUES (now(), 'ada', 'NULL'), (2, 'o''b, c', '{}');",
        "db:\n  password: |\n    {}\n  port: 5432",
        "requests.get(url, auth=('ada', '{}'))",
        'session.auth = HTTPBasicAuth("ada", "{}")',
    ],
)
def test_a_value_that_only_its_position_names_is_redacted_alone(form):
    assert redact(form.format("q7Xv9LmT2rKp8ZbW4nYc")) == form.format(REDACTED)
