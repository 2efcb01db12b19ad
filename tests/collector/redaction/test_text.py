import base64
import json
import sys
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runfacts.collector.redaction.known import KnownValues
from runfacts.collector.redaction.redactor import Redactor
from runfacts.collector.redaction.rules import RedactionSettings
from runfacts.problems import Problem

KNOWN = 'Tr0ub4dor/&3 "é"+xkcd-936z'
KEY_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
# In two parts, so that scanners do not take this file for a leak.
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))

# Each § stands for a secret. Nothing else may change.
PLACES = [
    "password=§",
    "login failed user=ann password=§ attempt=2",
    "Server=db;Uid=ann;Pwd=§;Database=shop",
    "export STRIPE_KEY=§",
    "password = §",
    "db:\n  password: §\n  host: h",
    "using token: §",
    '{"user": "ann", "apiKey": "§", "n": 1}',
    '{"password":§,"n":1}',
    r'body="{\"password\": \"§\"}"',
    "{'client_secret': '§', 'id': 3}",
    "User(name='ann', password='§')",
    "User(name=ann, password=§)",
    "<QueryDict: {'password': ['§'], 'user': ['ann']}>",
    "ImmutableMultiDict([('user', 'ann'), ('password', '§')])",
    "[(b'host', b'x'), (b'x-api-key', b'§')]",
    '[{"name": "X-Api-Key", "value": "§"}]',
    "['psql', '--password', '§', '--host', 'h']",
    "deploy --api-key § --force",
    "deploy --token=§",
    "<password>§</password>",
    '<input name="csrf_token" type="hidden" value="§">',
    'Content-Disposition: form-data; name="password"\r\n\r\n§\r\n--x',
    "Authorization: §\r\nHost: h",
    "curl -H 'Cookie: §' http://h",
    "sent Bearer § upstream",
    "postgresql://ann:§@db:5432/shop",
    "redis://:§@cache/0",
    "https://h/cb?state=1&access_token=§&next=/home",
    "GET /login?user=ann&password=§ HTTP/1.1",
    "https://h/?next=%2Fcb%3Ftoken%3D§",
    "user=ann&user%5Bpassword%5D=§&x=1",
    "line one\\npassword=§\\nline three",
    "\x1b[31mpassword\x1b[0m=\x1b[35m§\x1b[0m",
    "config['SECRET_KEY'] = '§'",
    '    api_key: str = "§"',
    "os.environ.get('API_TOKEN', '§')",
    "monkeypatch.setenv('API_TOKEN', '§')",
    "UPDATE users SET name = 'ann', password = '§' WHERE id = 1",
    "SELECT * FROM \"u\" WHERE \"u\".\"api_key\" IN ('§', '§') AND name = 'ann'",
    "INSERT INTO u (name, password, n) VALUES ('a,b', '§', 1), (lower('B'), md5('§'), 2)",
    "CREATE USER ann WITH PASSWORD '§'",
    "ALTER USER ann IDENTIFIED BY '§'",
    "[SQL: INSERT INTO u (n, at, password) VALUES (?, ?, ?)]\n[parameters: ('a', D(1, 2), '§')]",
    "UPDATE u SET token = $2 WHERE name = $1; args=('ann', '§')",
    "UPDATE u SET password = %(p)s WHERE name = %(n)s params={'n': 'ann', 'p': '§'}",
]
INNOCENT = [
    "max_tokens=256 author=ann session_count=3 key=17 PWD=/home/ann",
    '    password = request.form["password"]',
    '    token = os.environ["API_TOKEN"]',
    "    return login(user, password=password, token=self.token)",
    ">       connect(host, password=pw)",
    "    api_key = settings.STRIPE_KEY",
    "    token = new_token",
    "    if password == confirmation:",
    "def check(password: str, token: Token | None = None) -> bool:",
    '    password = input("Password: ")',
    '    headers = {"Authorization": f"Bearer {token}"}',
    '    headers = {"Authorization": "Bearer " + token, "api_key": key}',
    '    url = base + "?token=" + token',
    '    fields = ["password", "email", "name"]',
    '@sensitive_variables("password1", "password2")',
    "KeyError: 'STRIPE_API_KEY'",
    "Missing setting API_KEY: not set",
    "Invalid token: signature has expired",
    "Basic authentication failed; a Bearer token is needed",
    "tests/test_auth.py::test_token PASSED\ntests/test_password.py:12: AssertionError",
    "FAILED tests/test_a.py::TestToken::test_password - assert 1 == 2",
    "password=None token='' secret=%s",
    "# pass 3\n# fail 0\npass: 12",
    "SELECT password FROM users WHERE token = ? AND name = 'ann' LIMIT 1",
    "INSERT INTO u (name, password) VALUES (%s, %s)",
    "Please select a password of 8 characters, not 'short'",
    "https://ann@example.com:8080/a?key=17&page=2 http://h:80?to=a@b.c git@host:a/b.git",
    "task-0123456789abcdef0123456789 sha256:" + "ab" * 32,
]


@pytest.mark.parametrize("secret", ["hunter2xyz", "Zq8-w_Lm.41x"])
@pytest.mark.parametrize("place", PLACES)
def test_a_named_secret_is_removed_and_nothing_else(place, secret):
    redacted = place.replace("§", "[REDACTED]")
    assert Redactor().text(place.replace("§", secret)) == redacted
    assert Redactor().text(redacted) == redacted


@pytest.mark.parametrize("text", INNOCENT)
def test_text_that_only_mentions_a_secret_survives(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize(
    "token",
    [
        "sk_live_" + "a1B2" * 6,
        "ghp_" + "a1B2" * 9,
        "xoxb-" + "123456789012-abcdefABCDEF",
        "AKIA" + "ABCDEFGH23456789",
        "AIza" + "a1B2-" * 7,
        "sk-proj-" + "a1B2" * 10,
        "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    ],
)
def test_a_well_known_token_needs_no_name(token):
    assert Redactor().text(f"got {token} back") == "got [REDACTED] back"


@pytest.mark.parametrize("newline", ["\n", "\\n", "\r\n"])
@pytest.mark.parametrize("end", [END, ""])
def test_a_private_key_is_removed_even_when_cut_short(newline, end):
    redacted = Redactor().text(newline.join(["a", BEGIN, KEY_BODY, KEY_BODY, end, "- b"]))
    assert KEY_BODY[:8] not in redacted
    assert redacted.endswith("- b")


@pytest.mark.parametrize(
    "spelt",
    [
        KNOWN,
        quote(KNOWN, safe=""),
        quote_plus(KNOWN),
        json.dumps(KNOWN)[1:-1],
        repr(KNOWN.encode())[2:-1],
        base64.b64encode(KNOWN.encode()).decode(),
    ],
)
def test_a_learned_value_is_found_however_it_is_encoded(spelt):
    assert knowing(KNOWN).text(f"<{spelt}>") == "<[REDACTED]>"


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_a_learned_value_is_found_inside_longer_base64(user):
    encoded = base64.b64encode(f"{user}{KNOWN}:x".encode()).decode()
    assert len(knowing(KNOWN).text(encoded).replace("[REDACTED]", "")) <= 12


def test_a_learned_value_is_found_when_pytest_cuts_it_short():
    text = f"assert '{KNOWN[:12]}...{KNOWN[-13:]}' == 'Tr0ub4 is a word'"
    assert knowing(KNOWN).text(text) == "assert '[REDACTED]...[REDACTED]' == 'Tr0ub4 is a word'"


def test_each_of_many_values_that_begin_alike_is_found_when_cut_short():
    tokens = [f"eyJhbGciOiJIUzI1NiIsInR5.{number:03}.c2lnbmF0dXJl" for number in range(100)]
    redactor = knowing(*tokens)
    assert {redactor.text(f"<{token[:-5]}>") for token in tokens} == {"<[REDACTED]>"}


def test_a_value_that_is_cut_short_before_a_dot_of_its_own_is_found():
    assert knowing("k3y-9f8e.7d6c5b4a").text("<k3y-9f8e...>") == "<[REDACTED]...>"


REPETITIVE = st.lists(st.sampled_from(["a" * 7, "ab" * 4, "a", "b", "c", "..."]), max_size=12)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(REPETITIVE.map("".join), min_size=1, max_size=3), st.data())
def test_every_long_start_and_end_of_a_value_is_found_however_it_repeats_itself(middles, data):
    values = [f"aaaaaa{middle}ababab" for middle in middles]
    pieces = [piece for v in values for n in range(1, len(v) + 1) for piece in (v[:n], v[-n:])]
    text = "".join(data.draw(st.lists(st.sampled_from([*pieces, " ", "..."]), max_size=5)))
    expected = set()
    for value in values:
        for size in range(6, len(value) + 1):
            cut = "" if size >= 20 or size == len(value) else "..."
            for at in range(len(text) - size + 1):
                is_head = text.startswith(value[:size] + cut, at)
                if is_head or text.endswith(cut + value[-size:], 0, at + size):
                    expected.update(range(at, at + size))
    found = KnownValues(values).ranges(text)
    assert {at for start, end in found for at in range(start, end)} == expected


@pytest.mark.parametrize(
    "value", ["test", "postgres", "password", "12345", "test-secret", "/tmp/a"]
)
def test_a_short_or_ordinary_value_is_redacted_by_its_name_only(value):
    assert knowing(value).text(f"{value} api_key='{value}'") == f"{value} api_key='[REDACTED]'"


def test_the_environment_teaches_secrets_and_passwords_inside_urls():
    redactor = Redactor()
    redactor.learn_environment(
        {"A_TOKEN": "tok-93hf8s", "DB": "pg://ann:p%40ss-w0rd9@h/db", "HOME": "/home/ann9"}
    )
    assert redactor.text("tok-93hf8s p@ss-w0rd9 /home/ann9") == "[REDACTED] [REDACTED] /home/ann9"


def test_source_code_loses_literals_and_keeps_expressions():
    code = "token = t2\nSECRET_KEY = 'k9'\nd = {'password': pw1}\n"
    assert Redactor().source(code) == code.replace("k9", "[REDACTED]")


def test_patterns_in_the_settings_remove_their_first_group():
    redactor = Redactor(RedactionSettings(patterns=[r"pilot (\d+)", r"é-\d+"]))
    assert redactor.text("é pilot 42, é-7") == "é pilot [REDACTED], [REDACTED]"
    with pytest.raises(Problem, match="not a RE2 expression"):
        Redactor(RedactionSettings(patterns=["("]))


@given(st.lists(st.integers(0, 250), max_size=12))
def test_a_stream_gives_the_same_text_wherever_it_is_split(cuts):
    text = f"a {KNOWN} b\npassword=abc\n{BEGIN}\n{KEY_BODY}\nab==\n{END}\nend {KNOWN}"
    stream, edges = knowing(KNOWN).stream(), [0, *sorted(cuts), len(text)]
    pieces = [stream.feed(text[a:b]) for a, b in pairwise(edges)]
    assert "".join(pieces) + stream.flush() == knowing(KNOWN).text(text)


def test_a_stream_releases_an_endless_line_without_splitting_a_secret():
    stream = knowing(KNOWN).stream()
    text = f"{KNOWN} " * 10_000
    released = "".join(stream.feed(text[at : at + 1000]) for at in range(0, len(text), 1000))
    assert released
    assert released + stream.flush() == "[REDACTED] " * 10_000


PIECES = ["password", "=", ":", " ", "'", '"', "\\", "(", ")", "[", ",", "\n", "x1", "://", "@"]
PIECES += ["select ", "insert into t ", "values", "?", "args=", "\ud800", "é", "--", "<", ">"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.lists(st.sampled_from(PIECES)))
def test_no_surroundings_hide_a_learned_value(before, after):
    redacted = knowing(KNOWN).text("".join([*before, KNOWN, *after]))
    assert b"ub4dor" not in redacted.encode()


AWS, GITHUB = "AKIA" + "ABCDEFGH23456789", "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        (f"a {KNOWN}{GITHUB} b", "a § b"),
        (f"a {AWS}{KNOWN} b", "a § b"),
        (f"{AWS}--token hunter2xyz b", "§--token § b"),
        (f"{KNOWN}Bearer k93jd82hs7 b", "§Bearer § b"),
    ],
)
def test_a_secret_that_another_one_hid_goes_with_it(text, redacted):
    redactor, redacted = knowing(KNOWN), redacted.replace("§", "[REDACTED]")
    stream = redactor.stream()
    assert redactor.text(text) == redacted
    assert (stream.feed(text) + stream.flush()).replace("][REDACTED", "") == redacted


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, KNOWN, AWS, GITHUB, "Bearer ", ";", "[REDACTED]"])))
def test_a_second_pass_changes_nothing(pieces):
    redactor = knowing(KNOWN)
    for redact in (redactor.text, redactor.source):
        once = redact("".join(pieces))
        assert redact(once) == once


def test_a_long_chain_of_secrets_that_hide_each_other_goes_whole():
    assert Redactor(RedactionSettings(patterns=[r"\bab"])).text("ab" * 50) == "[REDACTED]"


def test_a_pattern_that_matches_the_marker_leaves_it_whole():
    redactor = Redactor(RedactionSettings(patterns=["[A-Z]{4}"]))
    assert redactor.text(redactor.text("a WXYZ b")) == "a [REDACTED] b"


@pytest.mark.parametrize(
    "unit",
    ["password=", "token:'", 'token=\\"', "token=(", "select key=?,", "a://b:@", BEGIN, "eyJ"],
)
def test_work_grows_in_step_with_repetitive_text(unit):
    def calls(text):
        events = []
        redactor = Redactor()
        sys.setprofile(lambda *_: events.append(None))
        try:
            redactor.text(text)
        finally:
            sys.setprofile(None)
        return len(events)

    calls(unit)
    assert calls(unit * 800) < 5 * calls(unit * 200)


def knowing(*values):
    redactor = Redactor()
    for value in values:
        redactor.learn(value)
    return redactor


@pytest.mark.parametrize(
    ("line", "stays"),
    [
        ('SESSION_KEY = "_auth_user_id"', True),
        ('RESET_SESSION_TOKEN = "_password_reset_token"', True),
        ('CART_KEY = "shop.cart"', True),
        ('SESSION_KEY = "k3j2h4g5f6d7s8a9"', False),
        ('SECRET_KEY = "_my_dev_thing"', False),
        ('API_KEY = "correct_horse"', False),
        ('DB_PASSWORD = "_correct_horse"', False),
    ],
)
def test_a_constant_that_names_a_slot_is_no_secret(line, stays):
    assert (Redactor().source(line) == line) is stays


def test_each_of_many_secrets_is_known_from_the_moment_it_is_learned():
    redactor, learned = Redactor(), []
    for number in range(40):
        learned.append(f"zq8-{number:03}-Lk29xw")
        redactor.learn(learned[-1])
        assert redactor.text(" ".join(learned)).count("[REDACTED") == len(learned)
