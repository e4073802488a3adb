"""Turns the status page into a C array: embed.py PAGE OUTPUT."""

import sys
from pathlib import Path

page = Path(sys.argv[1]).read_bytes()
Path(sys.argv[2]).write_text(f"const unsigned char status_page[] = {{{','.join(map(str, page))},0}};\n")
