"""Pure functions from a history to a verdict. Nothing here touches a cluster."""
