"""How the claim controller reads a VM's annotation."""

import pytest

from gpuconform_reference.claims.model import Template
from gpuconform_reference.claims.reading import references


def test_entries_keep_their_order():
    text = '[{"claim":"a"},{"claimTemplate":{"className":"l40s","count":2}}]'
    assert references(text) == ("a", Template("l40s", 2))


@pytest.mark.parametrize(
    "entry",
    [
        "{}",
        "7",
        '{"claim":"a"}',
        '{"claim":""}',
        '{"claim":"b","other":1}',
        '{"claim":"b","claimTemplate":{"className":"c","count":1}}',
        '{"claimTemplate":{"count":1}}',
        '{"claimTemplate":{"className":"c","count":0}}',
        '{"claimTemplate":{"className":"c","count":true}}',
        '{"claim":"b"}] [',
    ],
)
def test_one_invalid_entry_voids_the_list(entry):
    assert references(f'[{{"claim":"a"}},{entry}]') == ()
