"""The manual's pages, and where the checkout and the build are."""
import os
import pathlib
import re

ROOT = pathlib.Path(os.environ.get("SOURCE_DIR", ".")).resolve()
BUILD = pathlib.Path(os.environ.get("BUILD_DIR", "build")).resolve()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md",
         *sorted((ROOT / "docs").rglob("*.md"))]
WRITTEN_PAGES = [page for page in PAGES if page.parent.name != "reference"]

# A fenced block: the comment on the line before it, its language and its text.
BLOCK = re.compile(r"^(?:<!-- ([\w ]+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


def without_comments(source: str) -> str:
    return re.sub(r"/\*.*?\*/", "", source, flags=re.S)
