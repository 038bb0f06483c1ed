"""An equation of Word or PowerPoint as one line of text."""

from mcp_swarms.workspace.documents.drawings import Element, tag

_M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_FORMS = {
    "num": "({})/",
    "den": "({})",
    "deg": "[{}]",
    "fName": "{} ",
    "sup": "^({})",
    "sub": "_({})",
    "lim": "_({})",
}
#: What stands between the parts of a matrix, of its rows, and of a system of equations.
_SEPARATORS = {"m": "; ", "mr": ", ", "eqArr": "; "}


def equation(element: Element) -> str:
    return f"[Equation, simplified: {_text(element)}]"


def _text(element: Element) -> str:
    def sign(name: str, usual: str) -> str:
        found = element.find(f"*/{_M}{name}")
        return usual if found is None else str(found.get(f"{_M}val", ""))

    if (name := tag(element)) == "del":  # A tracked change.
        return ""
    if name == "t":
        return str(element.text or "")
    parts = [_text(child) for child in element if not tag(child).endswith("Pr")]
    match name:
        case "nary":
            return f"{sign('chr', '∫')}{''.join(parts[:-1])} {parts[-1]}"
        case "rad":
            return f"√{''.join(parts[:-1])}({parts[-1]})"
        case "d":
            return sign("begChr", "(") + sign("sepChr", "|").join(parts) + sign("endChr", ")")
        case "acc" | "bar":
            return "".join(parts) + sign("chr", "\u0302" if name == "acc" else "\u0305")
    text = _SEPARATORS.get(name, "").join(parts)
    return text and _FORMS.get(name, "{}").format(text)
