import pytest

from runfacts.bundles.local.trace_index import TraceIndex


@pytest.mark.parametrize("size", [1, 2000])
def test_an_index_finds_its_own_among_few_hashes_and_among_many(size):
    even, odd = TraceIndex(0, range(0, 9000, 2)), {*range(1, 2 * size, 2), 9000}
    assert even.among(odd) == set()
    assert even.among(odd | {0, 8998}) == {0, 8998}
