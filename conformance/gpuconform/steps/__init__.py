"""Scenarios as a list of steps, in any order, that are judged by general rules and need no expectations of their own.

`sweep` and `explore` run these, and save what they find in this form.
"""

from gpuconform.steps.claims import ClaimSteps
from gpuconform.steps.plugin import PluginSteps
from gpuconform.steps.pods import GangSteps, ShareSteps

__all__ = ["ClaimSteps", "GangSteps", "PluginSteps", "ShareSteps"]
