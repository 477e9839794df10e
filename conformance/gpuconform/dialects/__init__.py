"""What a vendor's own dialect may build on."""
