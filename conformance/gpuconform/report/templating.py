"""The report's templates. Whatever they are given is escaped, and its control characters are spelt out."""

import jinja2
import markupsafe

from gpuconform.report.text import printable


def _finalize(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, markupsafe.Markup) else value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("gpuconform.report"),
    autoescape=True,
    finalize=_finalize,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def fill(template: str, **values: object) -> markupsafe.Markup:
    return markupsafe.Markup(_ENVIRONMENT.get_template(template).render(values))
