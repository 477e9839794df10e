"""Scenarios as a list of steps, in any order, that are judged by general rules and need no expectations of their own.

`sweep` and `explore` run these, and save what they find in this form.
"""

from gpuconform.areas.claims.steps import ClaimSteps
from gpuconform.areas.dra.steps import DraSteps
from gpuconform.areas.gang.steps import GangSteps
from gpuconform.areas.share.plugin.steps import PluginSteps
from gpuconform.areas.share.steps import ShareSteps

__all__ = ["ClaimSteps", "DraSteps", "GangSteps", "PluginSteps", "ShareSteps"]
