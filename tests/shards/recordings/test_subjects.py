import pytest
from hypothesis import given
from hypothesis import strategies as st

from wince.shards.recordings.subjects import person


@pytest.mark.parametrize(
    "spellings",
    [
        "P-07|P07|p 7|P_007|p.7|#P7|\uff30\uff17",
        "7|7.0|007|7,00|\u0667",
        "site-é1|site-e1|SITE-E\u03011",
        "Søren|Soren",
        "Łukasz|lukasz",
        "P1-1|P01_01|p1.1",
        "O'Neil|O Neil|oneil",
        "Ελένη|ΕΛΕΝΗ",
        "P\u200b3|P3",
        "İpek|ipek",
    ],
)
def test_spellings_of_one_id_are_one_person(spellings):
    assert len(set(map(person, spellings.split("|")))) == 1


@pytest.mark.parametrize(
    "ids",
    [
        "P1-1|P11|P1|P10|P1-0",
        "1.1|1.10|11|110",
        "7|70|7.5",
        "王伟|王芳|李伟",
        "Иван|Иванна",
        "कमल|कमला|कोमल",
        "カキ|ガキ",
        "?|!",
    ],
)
def test_different_ids_stay_apart(ids):
    assert len(set(map(person, ids.split("|")))) == len(ids.split("|"))


@given(st.lists(st.integers(0, 200), min_size=1, max_size=3), st.lists(st.integers(0, 200), min_size=1, max_size=3))
def test_ids_are_one_person_only_if_their_numbers_agree(these, those):
    plain, padded = "p" + "-".join(map(str, these)), "P_" + ".".join(f"{number:03d}" for number in those)
    assert (person(plain) == person(padded)) == (these == those)
