"""Joins the status page with its style sheet and scripts, as a C array: embed.py PAGE OUTPUT DEPFILE.

It is served as one piece because a browser would not send the token for the others."""

import re
import sys
from pathlib import Path

REFERENCE = re.compile(r'<link rel="stylesheet" href="(?P<style>[\w.]+)">|<script src="(?P<script>[\w.]+)"></script>')


def main(page: Path, output: Path, depfile: Path) -> None:
    parts = []

    def inline(reference: re.Match[str]) -> str:
        tag = "style" if reference["style"] else "script"
        parts.append(page.with_name(reference[tag]))
        return f"<{tag}>\n{parts[-1].read_text('utf-8')}</{tag}>"

    whole = REFERENCE.sub(inline, page.read_text("utf-8")).encode()
    output.write_text(f"const unsigned char status_page[] = {{{','.join(map(str, whole))},0}};\n")
    depfile.write_text(f"{output}: " + " ".join(str(part).replace(" ", "\\ ") for part in parts) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
