"""The network's own proxy, through which the application would have reached a provider."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit


def proxy_for(url: str, variables: Mapping[str, str]) -> SplitResult | None:
    target = urlsplit(url)
    named = _setting(f"{target.scheme}_proxy", variables) or _setting("all_proxy", variables)
    if not named or is_loopback(url) or _is_exempt(target, _setting("no_proxy", variables)):
        return None
    return urlsplit(named if "://" in named else f"http://{named}")


def exempting_loopback(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables to change, so that calls to our own proxy do not leave the machine."""
    exempt = _setting("no_proxy", variables)
    is_proxied = _setting("http_proxy", variables) or _setting("all_proxy", variables)
    if not is_proxied or _is_exempt(urlsplit("//127.0.0.1"), exempt):
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, [exempt, "127.0.0.1"])))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _setting(name: str, variables: Mapping[str, str]) -> str:
    return variables.get(name) or variables.get(name.upper(), "")


def _is_exempt(target: SplitResult, exempt: str) -> bool:
    hosts = f".{target.hostname}", f".{target.netloc.rpartition('@')[2].lower()}"
    names = filter(None, (name.strip().lstrip("*.") for name in exempt.lower().split(",")))
    return exempt.strip() == "*" or any(h.endswith(f".{name}") for name in names for h in hosts)
