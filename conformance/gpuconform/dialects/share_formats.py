"""The public names for a share dialect's own formats."""

from gpuconform.areas.share.cards import Card, Share
from gpuconform.areas.share.formats import DecisionFormat, InventoryFormat

__all__ = ["Card", "DecisionFormat", "InventoryFormat", "Share"]
