"""Which of a repository's rules apply to some files."""

import pytest

from mcp_swarms.workspace.guidelines import LONGEST_FILE, read_guidelines
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sources import AtRevision, Disk
from tests.support.harness import write
from tests.support.repositories import commit

CLAUDE, COPILOT = ".claude/rules/deep/a.md", ".github/instructions/a.instructions.md"
CURSOR = ".cursor/rules/a.mdc"


def rules(project, files, source=None, **options):
    write(project, files)
    source, warnings = source or Disk(Roots([project.parent])), []
    found = read_guidelines(source, project, project, ["src/ui/a.tsx"], warnings.append, **options)
    return found, "\n".join(warnings)


@pytest.mark.parametrize(
    ("name", "fields", "applies"),
    [
        (CLAUDE, "", True),
        (CLAUDE, 'paths:\n  # Why\n  - "lib/**"\n  - "src/**/*.{ts,tsx}" # Why', True),
        (CLAUDE, "paths:\n- lib/**\n- ui/*.tsx", False),
        (CLAUDE, "paths: [\n  'lib/**',\n  './src/ui/'\n]", True),
        (CLAUDE, 'paths: ["src/**", "!*.tsx"]', False),
        (COPILOT, 'applyTo: "**/*.py,**/*.tsx"', True),
        (COPILOT, "applyTo: '*'", True),
        (COPILOT, "applyTo: src/*.tsx", False),
        (COPILOT, "description: By hand", False),
        (COPILOT, 'applyTo: "**"\nexcludeAgent: "code-review"', False),
        (CURSOR, "description: Use: always\nglobs: *.py, *.tsx\nalwaysApply: false", True),
        (CURSOR, "globs: *.py\nalwaysApply: True", True),
        (CURSOR, "description: On request\nglobs:\nalwaysApply: false", False),
        (f"src/{CURSOR}", "globs: ui/*", True),
        (f"lib/{CURSOR}", "alwaysApply: true", False),
    ],
)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_scoped_rule_needs_a_matching_file(project, name, fields, applies, encoding, line_end):
    text = f"---\n{fields}\n---\nRule\n"
    saved = text.replace("\n", line_end).encode(encoding)
    assert rules(project, {name: saved}) == ({name: text} if applies else {}, "")


def test_each_kind_is_read_from_a_revision_and_a_copy_is_given_once(git, project):
    names = ["REVIEW.md", "AGENTS.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md"]
    files = {name: name for name in [*names, ".cursorrules", CLAUDE, "docs/a.md"]}
    files["AGENTS.md"] = "@docs/a.md"
    commit(git, project, files | {"CLAUDE.md": "@docs/a.md"})
    source = AtRevision(Roots([project]), project, "HEAD")
    assert rules(project, dict.fromkeys(files, "Approve."), source) == (files, "")
    assert "REVIEW.md" not in rules(project, {}, source, for_review=False)[0]


def test_imports_are_followed_outside_code_and_once(project):
    text = (
        "See @d/__a__.md#top, ask @sam or x@no.md.\n\n`@no.md`\n```\n@no.md\n```\n<!-- @no.md -->"
    )
    files = {"CLAUDE.md": text, "d/__a__.md": r"(@b\ c.md) @../CLAUDE.md", "d/b c.md": "@__a__.md"}
    assert rules(project, files | {"no.md": "No"}) == (files, "")


def test_imports_stay_in_the_repository_and_reach_no_secret(project):
    (project.parent / "out.md").write_text("LEAK")
    (project / "link.md").symlink_to("../out.md")
    text = f"@../out.md @link.md @{project.parent}/out.md @~/out.md @.env @gone.md"
    found, warnings = rules(project, {"AGENTS.md": text, ".env": "LEAK"})
    assert found == {"AGENTS.md": text}
    assert warnings.count("is outside the repository") == 4
    assert ".env, which may hold secrets" in warnings
    assert "gone.md, which is not in the repository" in warnings


def test_what_is_too_deep_or_too_long_is_named(project):
    chain = {f"{n}.md": f"@{n + 1}.md" for n in range(1, 7)}
    found, warnings = rules(project, chain | {"CLAUDE.md": "@1.md"})
    assert list(found) == ["CLAUDE.md", *list(chain)[:5]]
    assert warnings == "Left out (each is over 5 imports deep): 6.md."
    long = {"REVIEW.md": "a " * LONGEST_FILE, "AGENTS.md": "b " * LONGEST_FILE}
    found, warnings = rules(project, long)
    assert list(found) == list(long)
    assert all(text.endswith("[The rest is left out.]") for text in found.values())
    assert "first 30,000 characters of REVIEW.md" in warnings
    assert "first 20,000 characters of AGENTS.md" in warnings
    assert "left out: CLAUDE.md." in warnings
