"""Claims that reserve GPUs for VMs: SET, CAP, ORD, NODE, ATT, DEL and GATE."""
