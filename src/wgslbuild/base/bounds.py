"""Sizes and times past which input is refused. docs/limits.md lists them for users."""

MAX_FILE_BYTES = 32 * 2**20
MAX_RENDERED_CHARACTERS = 8 * 2**20
MAX_RENDER_SECONDS = 5.0
MAX_INCLUDE_DEPTH = 32
MAX_MATRIX_VARIANTS = 100_000
MAX_JSON_DEPTH = 200
