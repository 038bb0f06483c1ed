"""Parts of scripts for the stand-in."""

import re


def labels_in(call):
    return list(dict.fromkeys(re.findall(r"^\[(\w+_\d+)\]$", call.text, re.MULTILINE)))


def in_turn(*answers):
    remaining = iter(answers)
    return lambda call: next(remaining, None)
