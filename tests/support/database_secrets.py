"""Secrets with the keys that databases' operators and charts write, and passwords that are hard to pass on."""

from tests.support.manifests import extensions, secret, store

HARD_PASSWORDS = [
    "a,b,ssl=true", "it's", 'say "hi"', "$HOME", "${HOME}", "a$PATH$$", "100%", "%40%zz", "me@host:1/db?x=y", "a #b",
    "#a", "0123", "12345", "1e3", "null", "~", "true", "no", " both ends ", "a\tb", "a\nb", "pässwörd", "пароль密码",
    "🔑\u2028\u0085", "back\\slash\\", "\\u002c\\x24", "*x", "&a;b=c", "a: b", "[{", '{"a": 1}', "!tag", "a+b", "`x`",
    "- a", "|", "2025-01-01", "password=x", "$(HOME)", "long, " * 15,
]  # fmt: skip

ON_DATABASES = extensions(
    connections={
        "registry": {"type": "postgres", "secret": "pg-app"},
        "offline": {"type": "postgres", "secret": "pg-app", "caSecret": "pg-ca"},
        "online": {"type": "redis", "secret": "cache", "host": "cache-master", "keys": {"password": "redis-password"}},
    }
)


def cloud_native_pg(password="canary-pg", name="pg-app", **changed):
    uri = f"postgresql://app:{password}@pg-rw.ml:5432/features"
    login = {"user": "app", "username": "app", "password": password, "uri": uri}
    return secret(name, **{"host": "pg-rw", "port": "5432", "dbname": "features", **login, **changed})


def secrets_of_databases(password="canary-pw"):
    """Those that ON_DATABASES names."""
    authority = secret("pg-ca", **{"ca.crt": "a certificate", "ca.key": "canary-ca-key"})
    return [cloud_native_pg(password), authority, secret("cache", **{"redis-password": password})]


def connected(*patches, **roles):
    return store(extensions(connections=roles), *patches)
