"""No password, and no value under a secret's name, reaches the store."""

import pytest

from support.redis_server import serving

pytestmark = pytest.mark.slow

PROGRAM = """
import os, redis, agtrace
password, other, key, field = (word[::-1] for word in os.environ["WORDS"].split())

@agtrace.agent
def clerk(db):
    db.auth(password)
    db.execute_command("HELLO", 2, "AUTH", "default", password)
    db.execute_command(f"auth {password}")
    db.acl_setuser("ann", enabled=True, passwords=[f"+{other}"])
    db.config_set("masterauth", other)
    db.set("openai:api_key", key)
    db.hset("user", mapping={"name": "Ann", "password": field})
    db.xadd("signups", {"password": field})
    replies = db.pipeline().get("openai:api_key").hgetall("user").execute()
    replies += db.mget("openai:api_key"), db.hmget("user", "name", "password")
    replies += db.hget("user", "password"), db.xread({"signups": 0})
    print(replies)

clerk(redis.from_url(os.environ["ADDRESS"].replace("//", f"//:{password}@"), protocol=2))
"""
WORDS = ["swordfish", "marzipan", "periwinkle", "gooseberry"]


def test_passwords_never_reach_the_disk(project):
    with serving(project.path, "--requirepass", WORDS[0]) as server:
        project.env |= {"ADDRESS": server.url, "WORDS": " ".join(word[::-1] for word in WORDS)}
        printed = project.run(PROGRAM).stdout
    stored = b"".join(file.read_bytes() for file in project.path.glob(".agtrace/journals/*"))
    assert b"signups" in stored
    assert [word for word in WORDS if word.encode() in stored] == []
    assert project.assert_replays() == printed
