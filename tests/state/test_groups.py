import pytest
from xxhash import xxh3_64_digest

from edformer.errors import Conflict, Damaged, NewerFormat
from edformer.state import groups

PLACES = [("7", 1, 41, 0), None, ("a\nb", 2, 3, 1)]


def test_a_group_reads_back_in_either_format():
    assert groups.decode(groups.encode(PLACES)) == PLACES
    assert groups.decode({"p": b'[1,[["7",1,41,0],null,["a\\nb",2,3,1]]]'}) == PLACES


def test_a_change_to_any_byte_of_a_group_is_noticed():
    fields = groups.encode(PLACES)
    for name, value in fields.items():
        for at in range(len(value)):
            for harmed in value[:at], value[:at] + bytes([value[at] ^ 1]) + value[at + 1 :]:
                with pytest.raises(Damaged):
                    groups.decode({**fields, name: harmed})


def test_a_later_format_is_told_from_damage():
    with pytest.raises(NewerFormat):
        groups.decode({"p": b"[3,{}]", "k": xxh3_64_digest(b"[3,{}]")})


def test_a_group_may_be_repeated_only_with_its_own_rows_and_those_of_erased_learners():
    groups.check_repeat([None, *PLACES[1:]], [("8", 1, 41, 0), ("9", 1, 1, 0), PLACES[2]])
    for other in PLACES[:2], [("8", 1, 41, 0), *PLACES[1:]]:
        with pytest.raises(Conflict):
            groups.check_repeat(PLACES, other)
