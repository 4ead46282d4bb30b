import pytest

from edformer.model.backends.cache import SPARE, Cache, slots_within


class Owner:
    cached = range(0)


def use(cache, *owners):
    """Gives each owner's slot, and whether it still held their tokens."""
    with cache.lend(owners) as slots:
        found = [(slot, bool(owner.cached)) for slot, owner in zip(slots, owners, strict=True)]
        for owner in owners:
            owner.cached = range(5)
    return found


@pytest.fixture
def owners():
    return Owner(), Owner(), Owner()


def test_the_least_recently_used_owner_is_evicted_and_nothing_of_theirs_is_trusted(owners):
    cache, (a, b, c) = Cache(3), owners
    assert use(cache, a, b) == [(1, False), (2, False)]
    assert use(cache, a) == [(1, True)]
    assert use(cache, c) == [(2, False)]
    assert use(cache, b, c) == [(1, False), (2, True)]


def test_a_slot_in_use_is_not_taken_and_those_left_over_get_the_spare(owners):
    cache, (a, b, c) = Cache(3), owners
    with cache.lend([a]) as [first]:
        assert (first, use(cache, b, c)) == (1, [(2, False), (SPARE, False)])
    assert use(cache, a, b, c)[2] == (SPARE, False)


def test_a_dropped_owners_slot_is_given_for_clearing_and_used_again_before_a_new_one(owners):
    cache, (a, b, _) = Cache(9), owners
    use(cache, a)
    for expected in 1, SPARE:
        with cache.dropping(a) as slot:
            assert slot == expected
    assert (use(cache, b), cache.touched) == ([(1, False)], 1)


def test_there_is_a_spare_slot_even_with_no_budget():
    assert [slots_within(budget, 1 << 20) for budget in (0, 10 << 20)] == [1, 10]
