"""Gangs and preemption: GANG and TXN. Other areas import only `public`."""
