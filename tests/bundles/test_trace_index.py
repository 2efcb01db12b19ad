import pytest

from runfacts.bundles.local.trace_index import TraceIndex


@pytest.mark.parametrize("size", [1, 2000])
def test_two_indexes_meet_only_if_they_have_a_hash_in_common(size):
    even, odd = TraceIndex(0, range(0, 9000, 2)), [*range(1, 2 * size, 2)]
    assert not even.meets(TraceIndex(0, odd))
    assert even.meets(TraceIndex(0, [*odd, 8998]))
    assert not TraceIndex(0, odd).meets(even)
    assert TraceIndex(0, [*odd, 8998]).meets(even)
