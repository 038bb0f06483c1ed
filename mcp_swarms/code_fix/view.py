"""A fix as HTML: each attempt with its outcome, its cost and its diff."""

from markupsafe import Markup

from mcp_swarms.code_fix import report
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.tags import tag


def fix_report(fix: Fix, names: Names) -> Markup:
    return tag("div.fix", tag("p", report.headline(fix)))
