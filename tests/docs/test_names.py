#!/usr/bin/env python3
"""What the manual names exists, and what users can set is in the manual."""
import pathlib
import re
import subprocess
import unittest

from pages import BLOCK, BUILD, PAGES, ROOT, WRITTEN_PAGES, without_comments

FOLDERS = ".ci bench cmake docs elixir examples include scripts src tests tools".split()
PATHS = [*ROOT.glob("*.*"), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*")
                              if "node_modules" not in path.parts)]
MAN_PAGE = ROOT / "tools/rookery/rookery.1"
OPTIONS = (ROOT / "docs/options.md").read_text()


def code_in(*folders: str) -> str:
    return "".join(without_comments(path.read_text())
                   for folder in folders for path in (ROOT / folder).rglob("*.[chS]"))


def variables_read() -> set[str]:
    code = code_in("src", "tools")
    options = re.findall(r'(?:OPTION\([\w.]+,|(?<!define )\bPREFIX)\s+"(\w+)"', code)
    return {*(f"ROOKERY_{name}" for name in options),
            *re.findall(r'"((?:ROOKERY|ERL|OMPI|PMI|SLURM|XDG)_[A-Z_]+)"', code),
            *re.findall(r'(?:getenv|variable)\("([A-Z_]+)"', code)}


def anchors(page: pathlib.Path) -> set[str]:
    """As GitHub makes them."""
    found: set[str] = set()
    for heading in re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text())):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        found.add(next(name for name in (slug, *(f"{slug}-{n}" for n in range(1, 9)))
                       if name not in found))
    return found


def links(page: pathlib.Path) -> list[tuple[pathlib.Path, str]]:
    prose = re.sub(r"`[^`\n]*`", "code", BLOCK.sub("", page.read_text()))
    return [((page.parent / path).resolve() if path else page, anchor)
            for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)]


def help_of(*verb: str) -> str:
    return subprocess.check_output([BUILD / "bin/rookery", *verb, "--help"], text=True)


class Names(unittest.TestCase):
    def test_links_lead_somewhere(self) -> None:
        known = {page: anchors(page) for page in PAGES}
        self.assertEqual([f"{page.name}: {target.name}#{anchor}"
                          for page in PAGES for target, anchor in links(page)
                          if not target.exists()
                          or anchor and anchor not in (known.get(target) or anchors(target))], [])

    def test_every_page_is_linked_to(self) -> None:
        reached = [ROOT / "README.md"]
        for page in reached:
            reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
        self.assertEqual(set(PAGES) - set(reached), set())

    def test_calls_and_constants_exist(self) -> None:
        """Only the pages about the inside may name what is not public."""
        name = re.compile(r"\b(?:rk|RK)_\w+\b(?!\*`)")
        public, private = (set(name.findall(code_in(folder))) for folder in ("include", "src"))
        self.assertEqual([f"{page.name}: {word}" for page in [*WRITTEN_PAGES, MAN_PAGE]
                          for word in name.findall(page.read_text())
                          if word not in public and not (word in private and (
                              "__" in word or page.parent.name == "design"
                              or page.name == "CONTRIBUTING.md"))], [])

    def test_files_exist(self) -> None:
        named = re.compile(rf"`((?:{'|'.join(map(re.escape, FOLDERS))})/[\w./-]*"
                           r"|[\w./-]+\.(?:c|h|md|py|sh|pml|cmake|terms|tsv))`")
        known = "".join(f"/{path.relative_to(ROOT)}\n" for path in PATHS)
        known += "".join(f"/{folder}\n" for folder in FOLDERS)
        self.assertEqual([f"{page.name}: {path}" for page in WRITTEN_PAGES
                          for path in named.findall(page.read_text())
                          if f"/{path.rstrip('/')}\n" not in known
                          and not re.search("NAME|FOLDER", path)], [])

    def test_variables_exist(self) -> None:
        build = "".join(path.read_text() for path in PATHS if path.is_file() and re.match(
            r"CMakeLists|cmake/|scripts/[^/]*$|bench/[^.]*$", str(path.relative_to(ROOT))))
        placeholders = {"ROOKERY_WITH_NAME", "ROOKERY_URL"}
        known = {*variables_read(), *re.findall(r"ROOKERY_\w+", build), *placeholders}
        self.assertEqual([f"{page.name}: {word}" for page in [*PAGES, MAN_PAGE]
                          for word in re.findall(r"ROOKERY_\w+", page.read_text())
                          if word not in known], [])

    def test_every_variable_is_listed(self) -> None:
        variables = variables_read()
        self.assertLessEqual({"ROOKERY_SEED", "ROOKERY_COOKIE", "NO_COLOR"}, variables)
        self.assertEqual([name for name in variables if f"`{name}`" not in OPTIONS], [])

    def test_every_option_is_listed(self) -> None:
        structs = dict(re.findall(r"struct (rk_\w*options) {(.*?)}", code_in("include"), re.S))
        fields = re.findall(r"(\w+)[,;]",
                            structs.pop("rk_options") + structs.pop("rk_telemetry_options"))
        self.assertIn("schedulers", fields)
        self.assertEqual([name for name in [*structs, *fields] if "__" not in name
                          and not re.search(rf"[`.]{name}[`.]", OPTIONS)], [])

    def test_verbs_and_flags_agree_with_the_help(self) -> None:
        verbs = re.findall(r"(?m)^  (\w+) +[A-Z]", help_of())
        self.assertIn("stats", verbs)
        page = (ROOT / "docs/command.md").read_text()
        man = MAN_PAGE.read_text().replace("\\-", "-")
        sections = dict(re.findall(r"(?ms)^\.S[SH] (\w+)(.*?)(?=^\.S[SH])", man))
        flag = r"(?m)^(?:  |\.BI? )(--[\w-]+)"
        for verb in verbs:
            with self.subTest(verb):
                own, _, filters = help_of(verb).partition("\nFilters:\n")
                self.assertIn(f"| `{verb}", page)
                self.assertEqual(re.findall(flag, sections[verb]), re.findall(flag, own))
                self.assertEqual(re.findall(rf"\| `{verb}` \| `(--[\w-]+)", page),
                                 re.findall(flag, own))
                for name in re.findall(flag, filters):
                    self.assertIn(name, re.findall(flag, sections["FILTERS"]))
                    self.assertIn(f"`{name} ", page)
                for default in re.findall(r"; default ([\w,]*\w)", own):
                    self.assertIn(f"default is {default}", sections[verb])
                    self.assertRegex(page, rf"\| `{verb}` \|.*\| `?{default}`? \|")


if __name__ == "__main__":
    unittest.main()
