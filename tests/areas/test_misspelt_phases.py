"""A phase that does not exist is refused, since a check for it would pass whatever happened."""

import pytest

from gpuconform.areas.claims.objects import Claim
from gpuconform.areas.common.pods import is_in_phase
from gpuconform_fixtures.kubelet import Kubelet
from gpuconform_fixtures.kubevirt import KubeVirt

POD = {"kind": "Pod", "metadata": {"name": "a", "uid": "u"}, "spec": {"containers": []}}
USES = {
    "a pod's": lambda phase: is_in_phase(POD, phase),
    "a claim's": lambda phase: Claim("a", "ns", None, 1).is_in_phase(phase),
    "a pod's end": lambda phase: Kubelet.finish(None, POD, phase),
    "a VMI's end": lambda phase: KubeVirt.end(None, None, phase),
}


@pytest.mark.parametrize("use", USES)
def test_a_misspelt_phase_is_answered_with_the_real_ones(use):
    with pytest.raises(ValueError, match=r"'failed' is not one of [A-Z]"):
        USES[use]("failed")
