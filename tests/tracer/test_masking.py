"""No secret reaches the disk, and nothing harmless is hidden."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agtrace.adapters.http.split_secrets import mask_split_secrets
from agtrace.adapters.models import openai_chat
from agtrace.adapters.models.wire import event_stream, parts_of
from agtrace.events import Write
from agtrace.recording import read_record
from agtrace.tracer.scribe import Scribe, snapshot
from agtrace.tracer.secrets.masking import Masker
from agtrace.tracer.secrets.redaction import Redactor
from agtrace.values.pieces import Assembler
from agtrace.values.tags import MASK

KEY = "sk-" + "proj-A1b2C3d4E5f6G7h8I9j0"

RANDOM = "Zq7vX2mK9pL4wR8tY1uB6nC3dF5gH0jA"
SECRET_NAMES = ["openai_key", "secret_key_base", "apiKey2", "new_password1", "secretString"]
TEXTS_WITH_A_SECRET = [
    "curl -u admin:# https://x.test", "curl --user 'admin:#' x", "deploy --token # --now",
    'login --password "#"', "PGPASSWORD=# psql", "A=1\nMAPS_KEY=#\n", 'MAPS_KEY = "#"', "DB_PASS=#",
    "Authorization: Token #", "**Password:** #", "**API key**: #", "<password>#</password>",
    "password => '#'", "- name: DB_PASSWORD\n  value: #", '{"name":"DB_PASSWORD","value":"#"}',
    '{"name": "api_key", "value": "#"}', "git clone https://#@git.test/a",
    "https://hooks.slack.com/services/T1/B1/#", "https://api.telegram.org/bot123:#/getMe",
    "https://discord.com/api/webhooks/123/#", "ya29.#", "r8_#", "pplx-#", "GOCSPX-#",
    "mysql -u root -p# shop", "mysqldump -h db -p'#' shop", "sshpass -p # ssh a", "hvs.#",
    "redis-cli -h db -a # ping", "docker login -u me -p #", "CREATE USER a WITH PASSWORD '#';",
    "ALTER USER a IDENTIFIED BY '#'", "machine x.test login me password #", "Password for admin: #",
    "The token for staging is #.", "Here is the API key # for it", "password: |\n  #",
    "| password | # |", '<add key="ApiKey" value="#"/>', "passcode: #",
    "id,password\n1,password\n2,password12\n3,#\n", 'api_key;user\r\n"#";bob',
    "user\taccess token\tx\nbob\t#\t1", "| user | Password |\n|---|---|\n| bob | # |",
    " user | password  \n-----+--\n bob | #\n(1 row)",
]  # fmt: skip


def stored(value, key="k", masker=None):
    lines = []
    scribe = Scribe("run", masker or Masker(lambda: b"key"), lines.append)
    scribe.write(Write(state="s", key=key, path=(key,), value=snapshot(value)))
    return read_record(lines[-1].decode(), Assembler(typed=False)).value


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ({"config": {"apiKey": "plainword"}}, "plainword"),
        ({"DB_PASSWORD": "x1"}, "x1"),
        ({"credentials": {"user": "me", "pin": "pin-value"}}, "pin-value"),
        ({"headers": [("Authorization", "Bearer abc.def")]}, "abc.def"),
        ({b"password": b"swordfish"}, "swordfish"),
        ("卡号4111111111111111", "4111111111111111"),
        ({"x-api-key": b"raw-bytes"}, "raw-bytes"),
        ({"api_keys": {"vendor": "plainword"}}, "plainword"),
        ({"auth": ("me", "plainword")}, "plainword"),
        ({"token": "t0ken-value"}, "t0ken-value"),
        ({"card_number": 4111111111111111}, "4111111111111111"),
        (f"use {KEY} now", KEY),
        ({KEY: 1}, KEY),
        (RuntimeError(f"bad key {KEY}"), KEY),
        ("postgres://me:p4ss@db/x", "p4ss"),
        ("https://x.test/a?b=1&access_token=abc123", "abc123"),
        ("Client(api_key='abc def')", "abc def"),
        ('{"refresh_token": "abc"}', "abc"),
        ("my password is hunter2!", "hunter2"),
        *((f"password = {it}", it) for it in ("swordfish", "ab(c1d", "$ecret", "john.doe", "{xyz")),
        ("card\n4111-1111-1111-1111.", "4111-1111"),
        ("in 2024 4111 1111 1111 1111 was used", "1111 1111"),
        ("in 2004 4012 8888 8888 1881, where two numbers overlap", "1881"),
        ("or 3782 822463 10005", "822463"),
        ("pay with 378282246310005", "378282246310005"),
        (["mysql", "-uroot", f"-p{RANDOM}"], RANDOM),
        (["sudo", "docker", "login", "-u", "me", "-p", RANDOM], RANDOM),
        ("-----BEGIN PGP " + "PRIVATE KEY BLOCK-----\nlQOYBF", "lQOYBF"),
        (["run", "--api-key", "plainword"], "plainword"),
        ("-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\n-----END RSA PRIVATE KEY-----", "MIIEow"),
        ({"url": "x?q=s3cret-value", "password": "s3cret-value"}, "s3cret-value"),
        *(({name: "plainword"}, "plainword") for name in SECRET_NAMES),
        *(({name: "s3cret"}, "s3cret") for name in ("smtp_pass", "dbPass", "pass")),
        ([{"name": "DB_PASSWORD", "value": "plainword"}], "plainword"),
        ([("id", "password"), (1, "x"), (2, RANDOM)], RANDOM),
        ({"Value": "plainword", "Key": "client_secret"}, "plainword"),
        *((text.replace("#", RANDOM), RANDOM) for text in TEXTS_WITH_A_SECRET),
    ],
    ids=repr,
)
def test_a_secret_is_masked(value, secret):
    text = repr(stored(value))
    assert secret not in text
    assert "[masked:" in text


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 500, "author": "me", "key": "name", "tokens": ["a"], "keywords": ["k"]},
        {"auth": "basic", "input_tokens": 1000, "keys": ["a"], "sort_keys": ["b"]},
        {"token": "Hello", "next_page_token": "CAoQAA1234", "password": None, "secret": False},
        {"password": {"type": "string", "description": "What to log in with"}},
        {"order": "4111111111111112", "ratio": 0.4111111111111111, "micros": 1700000000000000},
        "The secret is patience. Reset password: go to Settings. Basic understanding helps.",
        "task-management-framework and sk-learn-based-classifier, max_tokens=5, a@b.test",
        "https://x.test:8080/a@b?page=2",
        {"pass": True, "second_pass": "draft-2", "cache_key": RANDOM, "key_value": RANDOM},
        {"name": "get_password", "description": "Reads one", "token_count": 1234},
        {"name": "region", "value": RANDOM},
        "usage: run --api-key API_KEY --token $TOKEN -u 1000:1000 and the token 2fast4you",
        'SORT_KEY = "createdAtTimestamp"; <password>string</password>; if token>limit200: pass',
        "if password == x: Client(api_key=os.environ['KEY'], token=self.token, password=password)",
        'token: Optional[str]\nsecret = fetch_secret(name)\nauthorization = f"Bearer {token}"',
        "mysql -u root -p shop; mkdir -p run2x4y6; mysql -P3306 -p$PASS; docker run -p 8080:80 x",
        "After login, run ssh -p 2222 a, docker run --name mongo -p 27017:27017, find mysql -print",
        "Check the password reset2024 flow, the password sha256sum and the key a1b2c3d4e5f6a7b8c9",
        "Put the token in /etc/app2go/v1beta2/x, the secret deploy-v2a1b-Settings.yaml with it",
        "Enter a user, a password\nand press F12, 12abcd\nid,max_tokens\n1,gpt4turbo",
        "password,user\nrequired,ann2024\n\nrelease2x,notes",
        "self._api_key = api_key\nsecrets = {\nlog_in(token=session.token)",
        "TOKEN=${CI_TOKEN} PASSWORD=$PASSWORD run api_key=... ?token={api_token} pass: 120/150",
    ],
    ids=repr,
)
def test_a_harmless_value_stays_readable(value):
    assert stored(value) == value


@pytest.mark.parametrize("text", TEXTS_WITH_A_SECRET)
def test_a_replay_masks_a_stand_in_as_its_secret_was_masked(text):
    masked, replaying = stored(text.replace("#", RANDOM)), Masker(lambda: b"key")
    assert stored(replaying.unmask(masked), masker=replaying) == masked


def test_a_state_key_names_its_value():
    assert "plainword" not in stored("plainword", key="login.password")


def test_equal_secrets_stay_equal_and_different_ones_different():
    one, same, other = (stored({"password": text})["password"] for text in ("aaa", "aaa", "aab"))
    assert one == same != other
    assert stored({"password": "aaa"}, masker=Masker(lambda: b"another store"))["password"] != one


@pytest.mark.parametrize("secret", [KEY, "4111 1111 1111 1111", "378282246310005"])
def test_a_stand_in_has_the_same_shape_and_the_same_mask(secret):
    mask, replaying = stored(secret), Masker(lambda: b"key")
    stand_in = replaying.unmask(mask)
    assert stand_in != secret
    assert (len(stand_in), stand_in[0].isdigit()) == (len(secret), secret[0].isdigit())
    assert stored(stand_in, masker=replaying) == mask


def test_no_file_of_the_store_holds_a_secret_and_the_run_replays(project):
    project.env["SERVICE_TOKEN"] = "from-the-environment"
    project.write(f"""
        import os, sys, agtrace
        @agtrace.tool
        def log_in(word):
            return {{"session_token": "fresh-" + os.urandom(4).hex() + "-from-the-tool"}}
        @agtrace.tool
        def call(url): ...
        @agtrace.agent
        def user(state):
            state["note"] = "sent " + os.environ["SERVICE_TOKEN"] + sys.argv[2]
            call("https://x.test/" + log_in({KEY!r})["session_token"])
        user(agtrace.shared({{}}))
    """)
    project.agtrace("run", "--", project.python, "app.py", "--password", "0n-the-command-line")
    store = project.path / ".agtrace"
    written = b"".join(file.read_bytes() for file in store.rglob("*") if file.is_file())
    project.agtrace("export", "last", "-o", "run.jsonl")
    written += (project.path / "run.jsonl").read_bytes()
    assert b"log_in" in written
    for secret in (KEY, "from-the-environment", "from-the-tool", "0n-the-command-line"):
        assert secret.encode() not in written
    del project.env["SERVICE_TOKEN"]
    project.assert_replays()
    assert store.stat().st_mode & 0o077 == 0
    assert (store / ".gitignore").read_text() == "*\n"


def test_a_variable_that_is_replaced_or_taken_out_stays_masked(project):
    project.env |= {"DB_PASSWORD": "the-first-value", "SERVICE_TOKEN": "taken-out-value"}
    project.write("""
        import os, agtrace
        say = agtrace.tool(lambda text: None)
        say("ready")
        os.environ["DB_PASSWORD"] = "-".join(["the", "second", "value"])
        say(os.environ["DB_PASSWORD"])
        say(os.environ.pop("SERVICE_TOKEN"))
    """)
    project.record("app.py")
    said = [event["arguments"]["text"] for event in project.events("tool")]
    assert [bool(MASK.fullmatch(text)) for text in said] == [False, True, True]
    project.assert_replays()


def test_a_project_can_add_fields_and_patterns(project):
    settings = "[tool.agtrace]\nsecret_fields = ['ssn']\nsecret_patterns = ['EMP-\\d+']"
    project.write(settings, "pyproject.toml")
    project.run("import agtrace\nagtrace.claim('who', {'SSN': 123456789, 'note': 'ask EMP-77'})")
    [claim] = project.events("claim")
    assert claim["value"]["SSN"].startswith("[masked:")
    assert claim["value"]["note"].startswith("ask [masked:")


def test_a_secret_that_a_model_streams_in_pieces_is_masked():
    text, masker = f"Use {KEY}, or 4111 1111 1111 1111.", Masker(lambda: b"key")
    deltas = [{"content": text[at : at + 5]} for at in range(0, len(text), 5)]
    body = event_stream([{"choices": [{"delta": delta}]} for delta in deltas])
    reply = {"body": body, "chunks": [len(body)]}
    mask_split_secrets(reply, masker)
    on_disk = stored(reply, masker=masker)["body"]
    assert MASK.sub("", openai_chat.reply(parts_of(on_disk))["content"]) == "Use sk-, or ."
    assert parts_of(masker.unmask(on_disk)) == parts_of(body)


names = st.sampled_from([
    "password", "api_key", "token", "auth", "card", "credentials", "key", "value", "id", "note",
    "--api-key", 'a "b"', "$type", KEY, "name", "db_pass",
])  # fmt: skip
words = st.sampled_from([
    KEY, f"x{KEY}", "hunter2", "password=hunter2", "4111 1111 1111 1111", "4111111111111111", " ",
    "Bearer abc.def12", "://me:p4ssword@", '"', "\\", ":", "\n", "é", '"token": "t0ken-value"',
    "long " * 21, "Basic information", "Basic dXNlcjpwYXNz", "--token ", " -u me:",
])  # fmt: skip
texts = names | st.lists(words, max_size=4).map("".join)
trees = st.recursive(
    texts | st.sampled_from([None, True, 1234, 0.5, 4111111111111111, b"password"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


@given(trees, st.sampled_from(["k", "password", "card"]))
@settings(max_examples=600)
def test_masking_a_line_in_place_agrees_with_masking_its_whole_record(value, key):
    record, lines = Write(state="s", key=key, path=(key,), value=snapshot(value)), []
    Scribe("run", Masker(lambda: b"key"), lines.append).write(record)
    whole = json.loads(msgspec.json.encode(record))
    whole = Redactor(Masker(lambda: b"key")).mask_record(record, whole)
    assert json.loads(lines[0]) | {"sum": 0} == whole | {"sum": 0}


def test_a_forgotten_secret_is_learnt_again():
    masker = Masker(lambda: b"key")
    for number in (*range(700), 0):
        stored({"password": f"pass-{number:03}-word"}, masker=masker)
    assert MASK.fullmatch(stored("pass-000-word", masker=masker))


def test_many_secrets_are_all_found_again():
    masker = Masker(lambda: b"key")
    passwords = [f"pass-{number:03}-word" for number in range(500)]
    for password in [*passwords, KEY]:
        stored({"password": password}, masker=masker)
    for password in [*passwords[::37], KEY]:
        assert MASK.fullmatch(stored(f"x{password}", masker=masker)[1:])


def test_secrets_are_found_however_long_ago_the_last_was_learnt():
    masker = Masker(lambda: b"key")
    passwords = [f"pass-{number:03}-word" for number in range(150)]
    for number, password in enumerate(passwords):
        stored({"password": password}, masker=masker)
        for earlier in passwords[: number + 1] * 6 if number % 7 == 6 else ():
            assert MASK.fullmatch(stored(earlier, masker=masker))
