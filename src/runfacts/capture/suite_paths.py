"""Knows test code by its path."""

import re
from functools import lru_cache

_TEST = re.compile(
    r"""(^|/)(tests?|__tests__|specs?|e2e|\w+_tests)/
      | (^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.(py|go|[cm]?[jt]s)$
      | \.(test|spec)\.[cm]?[jt]sx?$
      | (Tests?|IT)\.(java|kt|scala)$
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def is_test(file: str) -> bool:
    return bool(_TEST.search(file))
