"""The target file: how a vendor describes an implementation."""
