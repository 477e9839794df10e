"""A node's DRA driver, tested with the kit as its kubelet and its scheduler."""
