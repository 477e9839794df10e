"""`python launch.py EDITS ARGS...` is `gpuconform-reference ARGS...` with edits, given as JSON, applied on import."""

import importlib.machinery
import json
import sys

PACKAGE = "gpuconform_reference"


def edited(source, module, edits):
    for name, old, new in edits:
        if f"{PACKAGE}.{name}" == module:
            assert source.count(old) == 1, f"{name} has {source.count(old)} occurrences of {old!r}"
            source = source.replace(old, new)
    return source


def main(edits, arguments):
    loader = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_edited_code(self, module):
        if not any(f"{PACKAGE}.{name}" == module for name, _, _ in edits):
            return get_code(self, module)
        return compile(edited(self.get_source(module), module, edits), self.path, "exec")

    loader.get_code = get_edited_code
    sys.argv[1:] = arguments
    from gpuconform_reference.cli import main

    return main()


if __name__ == "__main__":
    del sys.path[0]  # the modules beside this one must not hide others
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
