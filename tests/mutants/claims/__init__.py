"""Claim controllers that break a rule. The tests look for every replacement here."""

from mutants.claims.attachment_bugs import *  # noqa: F403
from mutants.claims.capacity_bugs import *  # noqa: F403
from mutants.claims.gate_bugs import *  # noqa: F403
from mutants.claims.name_bugs import *  # noqa: F403
from mutants.claims.node_bugs import *  # noqa: F403
from mutants.claims.pod_bugs import *  # noqa: F403
from mutants.claims.set_bugs import *  # noqa: F403
