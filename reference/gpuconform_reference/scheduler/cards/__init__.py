"""GPU cards: how they are accounted for, and how each share dialect spells inventory, decisions and locks."""

from gpuconform_reference.scheduler.cards.aliyun import Aliyun
from gpuconform_reference.scheduler.cards.hami import Hami
from gpuconform_reference.scheduler.cards.kai import Kai
from gpuconform_reference.scheduler.cards.model import ShareDialect
from gpuconform_reference.scheduler.cards.volcano import Volcano

SHARE_DIALECTS = {"volcano": Volcano, "aliyun": Aliyun, "hami": Hami, "kai": Kai, "none": ShareDialect}
