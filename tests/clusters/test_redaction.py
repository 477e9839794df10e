"""What is taken out of text and data, and what has to stay."""

import base64
import json
from urllib.parse import quote, quote_plus

import orjson
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.engine.targets import load_target
from gpuconform_clusters.redaction import Secrets


def knowing(**variables):
    secrets = Secrets()
    for name, value in variables.items():
        secrets.add_variable(name, value)
    return secrets


def test_tokens_are_known_by_their_shape_and_nothing_by_its_name(monkeypatch):
    monkeypatch.setenv("AUTH_MODE", "anonymous")
    line = "anonymous Bearer abcdefgh123 https://me:pw@example.test eyJhbGciOiJub25l.e30.c2ln"
    assert Secrets().blank(line) == "anonymous Bearer [redacted] https://[redacted]@example.test [redacted]"


@pytest.mark.parametrize(
    "spell", [str, json.dumps, repr, lambda text: quote(text, safe=""), lambda text: base64.b64encode(text.encode())]
)
def test_a_value_is_found_as_programs_print_it(spell):
    value = 'p@ss "w\\ord"\né-second-line'
    assert str(knowing(A=value).blank(f"x={spell(value)}")).strip("x=b'\"") == "${A}"


@pytest.mark.parametrize(
    "spell", [quote, quote_plus, lambda text: quote(text, "!*'()"), lambda text: text.replace("&", "\\u0026")]
)
def test_a_value_is_found_however_much_of_it_an_encoder_leaves(spell):
    assert knowing(A="Zq7/fa ke+(9&x)").blank(f"?t={spell('Zq7/fa ke+(9&x)')}") == "?t=${A}"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "u", "u:", "us:"])
@pytest.mark.parametrize("after", ["", "\n", "@host"])
def test_a_value_is_found_inside_longer_base64(encode, before, after):
    left = knowing(A="Zq7?fake>>>LiC~9").blank(encode(f"{before}Zq7?fake>>>LiC~9{after}".encode()).decode())
    head, tail = left.split("${A}")
    assert (len(head) <= 4 * len(before) / 3 + 1, len(tail.rstrip("=")) <= 4 * len(after) / 3 + 2) == (True, True)


def test_a_value_is_found_as_the_key_of_a_label_but_the_kits_own_keys_stay():
    secrets = knowing(A="tokq8fake41xyz", NAMESPACE="gpuconform", B="hostname")
    own = {"gpuconform.io/gang": "g", "kubernetes.io/hostname": "n"}
    labels = {"tokq8fake41xyz": "x", "acme.example/tokq8fake41xyz": "y", **own}
    assert secrets.blank_data({"labels": labels}) == {"labels": {"${A}": "x", "acme.example/${A}": "y", **own}}


def test_a_short_value_is_replaced_only_as_a_word_and_a_tiny_one_never():
    secrets = knowing(LEVEL="info", V="2")
    assert secrets.blank("info: 2 informers") == "${LEVEL}: 2 informers"


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(min_size=8), st.text(), st.text())
def test_no_value_survives_in_data_and_a_second_pass_changes_nothing(value, before, after):
    assume(value not in "${A}")
    secrets, entry = knowing(A=value), {"annotations": {"a": [before + value + after]}}
    assert secrets.may_be_in(orjson.dumps(entry))
    blanked = secrets.blank_data(entry)
    assert value not in blanked["annotations"]["a"][0].split("${A}")[0]
    assert secrets.blank_data(blanked) == blanked


def test_what_the_judge_reads_is_not_changed_by_a_variable_that_happens_to_equal_it():
    secrets = knowing(PHASE="Running", MIB="131072", UNIT="1024", KEY="acme.example/card", NS="gc-abcdef")
    pod = {
        "metadata": {"namespace": "gc-abcdef", "annotations": {"acme.example/card": "1024"}},
        "status": {"phase": "Running", "allocatable": {"memory": "131072"}},
    }
    assert secrets.blank_data(pod) == pod


def test_a_grant_keeps_only_the_values_that_are_judged():
    dialect = load_target("reference-hami").tables[ShareDialect]
    grant = {dialect.grant.cards: "GPU-1", "CUDA_DEVICE_MEMORY_LIMIT_1": "512m", "LICENCE": "hunter2"}
    assert dialect.kept_of_grant(grant) == grant | {"LICENCE": "[not kept]"}
