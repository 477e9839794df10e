"""A toy area: a server gives each Licence one of a few slots."""
