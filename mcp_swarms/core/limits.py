"""Sizes past which a call is refused."""

MAX_AGENTS = 256
MAX_PROMPT_CHARACTERS = 1_000_000
MAX_CODE_CHARACTERS = 100_000
MAX_CALLS = 10_000
MAX_LOOPS = 1_000
MAX_MESSAGE_DEPTH = 16
#: These two hold for a call, and for a whole conversation.
MAX_FILES = 500
MAX_FILE_BYTES = 20 * 10**6
MAX_PATH_CHARACTERS = 8_192
MAX_GLOB_CHARACTERS = 2_000
MAX_GLOB_PARTS = 32
MAX_IGNORE_WILDCARDS = 8
MAX_PATH_PATTERNS = 100
#: For a change. Its text in all is within MAX_FILE_BYTES.
MAX_CHANGED_FILES = 5_000
MAX_CHANGED_FILE_BYTES = 5 * 10**6
#: Both versions of each file, and binary files that only their content gives away.
MAX_COMPARED_BYTES = 100 * 10**6
MAX_INTERJECTIONS = 100
