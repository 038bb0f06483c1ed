"""How much of a changed file a reviewer is sent."""

import pytest

from mcp_swarms.code_review.excerpts import NumberedFile, split
from mcp_swarms.workspace.git.change import ChangedFile, Edit

#: For each file: the line that opens its class, a function, and the line that closes the class.
CODE = {
    "a.py": (
        "class A(B):",
        "    @cache\n    def f(\n        a,\n    ) -> int:\nBODY\n# Off\n        s = '''\nx\n'''",
        "",
    ),
    "top.py": ("", "def f():\n    try:\nBODY\n    finally:\n        end()", ""),
    "a.go": ("", "func (a *A) f() {\n\ts := `\nraw\n`\nloop:\nBODY\n}", ""),
    "a.c": ("", "static struct a *\nf(void)\n{\n#ifdef A\nBODY\n#endif\nout:\n\treturn a;\n}", ""),
    "a.cs": ("public class A\n{", "    [Fact]\n    public object F()\n    {\nBODY\n    }", "}"),
    "A.java": ("final class A {", "  @Test\n  void f()\n      throws E {\nBODY\n  }", "}"),
    "a.rs": (
        "impl<T> A<T> {",
        "    #[inline]\n    fn f<'a>()\n    where\n        T: B,\n    {\nBODY\n    }",
        "}",
    ),
    "a.rb": ("module A", "  def f\n    s = <<~SQL\nx\n    SQL\nBODY\n  rescue E\n  end", "end"),
    "a.test.ts": ("describe('a', () => {", "  it('b', async () => {\nBODY\n  })", "})"),
    "a.js": ("module.exports = {", "  f: function () {\nBODY\n  },", "}"),
    "a.tsx": ("", "export const F = ({\n  a,\n}: Props) => {\nBODY\n}", ""),
    "a.sh": ("", "f() {\n  ls a/*\n  cat <<EOF\nx\nEOF\nBODY\n}", ""),
}


def sent(path, text):
    """The lines that are sent if the one that holds CHANGED was replaced."""
    at = text[: text.index("CHANGED")].count("\n") + 1
    edit = Edit(old_start=at, removed=["        old()"], new_start=at, added=1)
    file = NumberedFile(ChangedFile(path=path, status="modified", text=text, edits=[edit]))
    (part,), _ = split([file], 100_000)
    lines = [line for start, end in part[path] for line in file.lines[start:end]]
    return [line.text for line in lines if line.mark != "-"]


def body(lines):
    return "        go()\n" * lines + "        CHANGED()" + "\n        go()" * lines


@pytest.mark.parametrize("path", CODE)
def test_a_changed_function_is_sent_whole_and_no_other(path):
    opening, function, closing = CODE[path]
    other, changed = function.replace("BODY", "        other()"), function.replace("BODY", body(90))
    text = "\n\n".join([opening, other, changed, other, closing])
    assert sent(path, text) == opening.splitlines()[:1] + changed.splitlines()


def test_a_huge_function_is_sent_by_its_heading_and_the_lines_near_the_change():
    assert sent("a.py", f"def f():\n{body(300)}") == ["def f():", *body(30).splitlines()]


@pytest.mark.parametrize("path", ["CHANGELOG", "docs/a.md", "a.json", "ci.yml", "a.toml"])
def test_prose_and_data_get_a_few_lines(path):
    assert sent(path, f"Heading\n{body(20)}") == body(3).splitlines()
