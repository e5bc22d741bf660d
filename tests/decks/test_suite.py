"""CalculiX's own test decks, where Debian's calculix-ccx-test is installed."""

import shutil

import pytest

from calculix_suite import EXPLAINED, IN_SCOPE, SUITE, compared, is_right, names, unpacked
from dgfem import InputError
from dgfem.io.decks.analyses import DeckAnalyses

pytestmark = pytest.mark.skipif(
    not (SUITE.is_dir() and shutil.which("ccx")), reason="CalculiX's decks are not installed"
)

REFUSED = "beamd2"
"""Its pressure is that of a node of a fluid network."""


@pytest.mark.parametrize("name", sorted({*IN_SCOPE} - {*EXPLAINED, REFUSED}))
def test_a_deck_in_scope_matches_its_reference(name, tmp_path):
    assert is_right(found := compared(name, tmp_path)), found


@pytest.mark.parametrize("name", [REFUSED, *sorted({*names()} - {*IN_SCOPE})[::8]])
def test_another_deck_is_right_or_refused_with_its_line(name, tmp_path):
    try:
        DeckAnalyses(unpacked(name, tmp_path).with_suffix(".inp"))
    except InputError as error:
        refusal = str(error)
    else:
        refusal = None
    assert "line" in refusal if refusal else is_right(compared(name, tmp_path))
