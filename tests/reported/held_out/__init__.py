"""The bugs that are kept for the measurement. Do not read these modules if you work on the kit's checks."""
