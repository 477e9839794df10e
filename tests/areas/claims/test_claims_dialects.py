"""Overriding the names of a claims dialect."""

from pathlib import Path

import pytest

from gpuconform.areas.claims.area import AREA
from gpuconform.config.dialects import load_dialect
from gpuconform_clusters.errors import BadInput


def load(override):
    return load_dialect(AREA, AREA.table(dialect="cozystack", override=override), Path("t.toml"))


def test_overridden_kinds_reach_objects_and_crds():
    dialect = load({"api": {"group": "acme.example", "claim": {"kind": "GPUDevice", "plural": "gpudevices"}}})
    claim = dialect.new_claim("a", "ns", "gpu", 1)
    assert (claim["apiVersion"], claim["kind"]) == ("acme.example/v1alpha1", "GPUDevice")
    assert [crd["metadata"]["name"] for crd in dialect.crds()][:2] == [
        "gpudevices.acme.example",
        "gpuclasses.acme.example",
    ]


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ({"api": {"group": "../v1"}}, "api.group"),
        ({"api": {"class": {"plural": "GPUClasses"}}}, "api.class.plural"),
        ({"keys": {"gate": "two words"}}, "keys.gate"),
        ({"keys": {"template-name": "{vmi.__class__}-{index}"}}, "keys.template-name"),
        ({"keys": {"finalizer": "a"}}, "keys.finalizer"),
    ],
)
def test_bad_name_is_refused_with_its_key(override, key):
    with pytest.raises(BadInput, match=rf"t\.toml: claims\.override: {key}: "):
        load(override)
