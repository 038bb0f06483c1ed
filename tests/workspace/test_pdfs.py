import pytest

from tests.support.documents import read

HELVETICA = "/Subtype/Type1/BaseFont/Helvetica"


def pdf(text="(Form)", font=HELVETICA, marks=(), catalog="", more=()):
    """One page. The objects in `more` are numbered from 5."""
    page = f"BT /F1 12 Tf 10 50 Td {text} Tj ET"
    annotations = "".join(f"<<{mark}>>" for mark in marks)
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Annots[{annotations}]"
        f"/Resources<</Font<</F1<</Type/Font{font}>>>>>>>>",
        f"<</Length {len(page)}>>stream\n{page}\nendstream",
        *more,
    ]
    body = "".join(f"{n} 0 obj\n{o}\nendobj\n" for n, o in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\nstartxref\n0\n%%EOF".encode()


def numbered_font(registered, encoding="Identity-H"):
    """A font whose characters are known only by their numbers in a registered set."""
    about = f"/CIDSystemInfo<</Registry(Adobe)/Ordering({registered})/Supplement 0>>"
    inner = f"/Type/Font/Subtype/CIDFontType0/BaseFont/A{about}/FontDescriptor<</FontName/A>>"
    return f"/Subtype/Type0/BaseFont/A/Encoding/{encoding}/DescendantFonts[<<{inner}>>]"


FIELDS = {
    "[Field a: Ada]": "/FT/Tx/T(a)/V(Ada)",
    "[Field b (Town): Łó]": "/FT/Tx/T(b)/TU(Town)/V<FEFF014100F3>",
    "[Field c: (empty)]": "/FT/Tx/T(c)/V null/Ff null",
    "[Field d: ☒]": "/FT/Btn/T(d)/V/Yes",
    "[Field e: ☐]": "/FT/Btn/T(e)/V/Off",
    "[Field f: Norway; SE]": "/FT/Ch/T(f)/V[(NO)(SE)]/Opt[[(NO)(Norway)](SE)]",
    "[Field g: (signed)]": "/FT/Sig/T(g)/V<</Type/Sig>>",
    "[Field h: one\ntwo]": r"/FT/Tx/T(h)/V(one\rtwo)",
}


def widgets(*fields):
    return [f"/Subtype/Widget{field}" for field in fields]


def test_a_form_gives_its_values():
    data = pdf(marks=widgets(*FIELDS.values(), "/FT/Btn/T(Send)/Ff 65536"))
    assert read(data) == ("\n".join(["[Page 1]", "Form", *FIELDS]), [])


def test_a_group_of_radio_buttons_gives_the_chosen_one():
    group = "<</FT/Btn/Ff 32768/T(pay)/V/1/Opt[(Cash)(Card)]/Parent<</T(order)>>>>"
    data = pdf(marks=widgets("/Parent 5 0 R/AS/Off", "/Parent 5 0 R/AS/1"), more=[group])
    assert read(data) == ("[Page 1]\nForm\n[Field order.pay: ☒ Card]", [])


def test_what_is_hidden_damaged_or_left_out_is_named():
    marks = [
        *widgets("/FT/Tx/T(a)/V(7)/F 2", "/FT/Ch/T(b)/Opt 3"),
        *("/Subtype/FreeText/Contents(Typed)", "/Subtype/Text/Contents(Why?)"),
    ]
    text, warnings = read(pdf(marks=marks))
    lines = ["Form", "[Field a (hidden): 7]", "[Damaged field left out]", "[Text box: Typed]"]
    assert text.split("\n")[1:] == lines
    assert warnings == [
        "a was read without 1 damaged field, 1 comment.",
        "a has hidden form fields, which the models can read.",
    ]


def test_an_xfa_form_gets_a_warning():
    _, [warning] = read(pdf(catalog="/AcroForm<</Fields[]/XFA[(a)]>>"))
    assert "XFA form, whose values are not read" in warning


@pytest.mark.parametrize(
    ("registered", "encoding", "codes", "text"),
    [
        ("Korea1", "Identity-H", "08010A7F", "보정"),
        ("Korea1", "KSCms-UHC-H", "한국어".encode("cp949").hex(), "한국어"),
        ("Japan1", "Identity-H", "034B034D", "あい"),
    ],
)
def test_korean_and_japanese_fonts_are_read(registered, encoding, codes, text):
    data = pdf(f"<{codes}>", numbered_font(registered, encoding))
    assert read(data) == (f"[Page 1]\n{text}", [])


@pytest.mark.parametrize(
    ("text", "font"),
    [
        ("<00410042>", numbered_font("Identity")),
        ("<E357>", numbered_font("Korea1", "UniKS-UCS2-H") + "/ToUnicode/Identity-H"),
    ],
)
def test_text_that_may_be_wrong_gets_a_warning(text, font):
    _, [warning] = read(pdf(text, font))
    assert warning.endswith("text may be wrong on these pages: 1.")
