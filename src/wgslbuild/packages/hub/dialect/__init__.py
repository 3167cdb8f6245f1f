"""The Hub's Jinja dialect, as `@huggingface/jinja` 0.5.10 runs it. Start reading at `template`.

jinja2's lexer and parser do not fit: they normalise line ends, read other numbers and escapes,
bind `~`, filters and signs differently, chain comparisons, and require commas.
"""
