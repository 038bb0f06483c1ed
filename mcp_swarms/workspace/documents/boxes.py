"""Ticks and boxes, which Word and PowerPoint often store as letters of a font of symbols."""

BOXES = ("☐", "☑", "☒")
_FONTS = {
    "wingdings": {0x6F: "☐", 0x71: "☐", 0xA8: "☐", 0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"},
    "wingdings 2": {0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒", 0xA3: "☐"},
}
# The same letters are also stored from U+F000 up.
_TABLES = {font: at | {0xF000 + n: sign for n, sign in at.items()} for font, at in _FONTS.items()}


def with_boxes(text: str, font: str | None) -> str:
    """`text`, with the ticks and boxes that it shows in this font."""
    table = _TABLES.get((font or "").lower())
    return text.translate(table) if table else text


def bullet(character: str, font: str | None) -> str:
    """What starts an item of a list. Only a box has a meaning."""
    shown = with_boxes(character, font)
    return f"- {shown} " if shown in BOXES else "- "
