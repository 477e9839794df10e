"""The reference scheduler: gangs, their volumes and racks, queues, preemption, GPU shares and DRA.

`shell` takes a snapshot of what it watches, asks `rounds.decide` for writes, and hands them to `writer`. Nothing but
`shell`, `writer` and `lease` touches the network or the clock. Start reading at `rounds`, then `admission`.
"""
