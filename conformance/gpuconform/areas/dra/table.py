"""What the area adds to a target file."""

from gpuconform.config.area import Section


class DraSection(Section):
    pass
