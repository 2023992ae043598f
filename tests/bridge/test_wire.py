from hypothesis import given
from hypothesis import strategies as st

from annimpute._bridge.wire import decode_value, encode_value


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=2))
def test_int64_values_round_trip_exactly(numbers):
    numbers = [*numbers, -(2**31)]  # This is the bit pattern of R's integer NA.
    assert [int(number) for number in decode_value(encode_value(numbers))] == numbers
