"""Compares the wordfreq example with a second implementation, on generated input."""

from __future__ import annotations

import collections
import itertools
import os
import random
import subprocess
import tempfile
import unicodedata
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import IO

WORDFREQ = Path(os.environ.get("BUILD_DIR", "build")).resolve() / "examples/wordfreq"
SEED = int(os.environ.get("TEST_SEED") or random.getrandbits(32))
PIECE = 64 << 10

# Old characters only, so that the two sides' versions of Unicode do not matter. None is both cased
# and case-ignorable, as ʰ is: libraries differ on whether a sigma beside such a letter is final.
LETTERS = "abcXYZ019éÉßẞİıΣσςΟΔЖж語ǅー٣𐐀𐐨"
MARK = "\u0301"
OTHERS = " \n\r\t\0_-'.²½Ⅷ。\u0301\u00a0\ufeff\ufffd😀"
INVALID = [b"\x80", b"\xff", b"\xc3", b"\xe8\xaa", b"\xf0\x90\x90", b"\xc1\x81", b"\xed\xa0\x80",
           b"\xf4\x90\x80\x80"]


def decode(data: bytes) -> str:
    has_mark = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    return data.decode("utf-16" if has_mark else "utf-8", errors="replace")


def words_in(text: str) -> Iterator[str]:
    runs = itertools.groupby(text, lambda c: c.isalpha() or c.isdecimal() or c == MARK)
    for is_word, run in runs:
        if is_word and (word := "".join(run).lstrip(MARK)):
            yield unicodedata.normalize("NFC", word.lower())


def expected(*files: bytes, top: int | None = None) -> bytes:
    counts = collections.Counter(word.encode() for data in files for word in words_in(decode(data)))
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return b"".join(b"%d %s\n" % (count, word) for word, count in ranked[:top])


class Wordfreq(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="rookery-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.random = random.Random(SEED)

    def write(self, name: str, data: bytes) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return name

    def call(self, *arguments: str, stdin: bytes = b"", stdout: int | IO[bytes] = subprocess.PIPE,
             **variables: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([str(WORDFREQ), *arguments], cwd=self.folder, input=stdin,
                              stdout=stdout, stderr=subprocess.PIPE, timeout=120, check=False,
                              env={**os.environ, "LC_ALL": "C", **variables})

    def check_counts(self, *files: bytes, **variables: str) -> None:
        names = [self.write(f"file{number}", data) for number, data in enumerate(files)]
        done = self.call("--top", "0", *names, stdin=b"", stdout=subprocess.PIPE, **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(done.stdout, expected(*files))

    def text(self, length: int, extra: str = "") -> str:
        return "".join(self.random.choices(LETTERS * 3 + OTHERS + extra, k=length))

    def test_a_known_answer(self) -> None:
        done = self.call("-", stdin="\ufeffThe ΟΔΟΣ, the İ_x2 b\nb a's THE".encode())
        self.assertEqual(done.stdout.decode(), "3 the\n2 b\n1 a\n1 i\u0307\n1 s\n1 x2\n1 οδος\n")
        self.assertEqual((done.returncode, done.stderr), (0, b""))

    def test_a_decomposed_letter_is_the_same_letter(self) -> None:
        done = self.call("-", stdin="Café cafe\u0301 한 \u1112\u1161\u11ab".encode())
        self.assertEqual(done.stdout.decode(), "2 café\n2 한\n")
        done = self.call("-", stdin="Vi\u1ec7t vie\u0323\u0302t x\u0301y".encode())
        self.assertEqual(done.stdout.decode(), "2 vi\u1ec7t\n1 x\u0301y\n")
        done = self.call("-", stdin="vi\u1ec7t vie\u0302\u0323t vi\u00ea\u0323t".encode())
        self.assertEqual(done.stdout.decode(), "3 vi\u1ec7t\n")

    def test_a_combining_mark_continues_its_word(self) -> None:
        for word in ("हिन्दी", "தமிழ்", "ภาษาไทยที่", "كَتَبَ", "বাংলা"):
            done = self.call("-", stdin=f"{word} \u0301{word} \u0301".encode())
            self.assertEqual((done.stdout.decode(), done.stderr), (f"2 {word}\n", b""))

    def test_a_mark_or_the_option_names_the_encoding(self) -> None:
        text = "Café œuf café\n" * 6000 + "é"
        counts = ("12000 café\n6000 œuf\n1 é\n", b"")
        for form in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
            done = self.call("-", stdin=f"\ufeff{text}".encode(form))
            self.assertEqual((done.stdout.decode(), done.stderr), counts, form)
        # CP1258 holds each letter back, in case a mark follows.
        for form in ("UTF-16LE", "UTF-16BE", "UTF-16", "UTF-32BE", "CP1252", "CP1258", "GB18030"):
            done = self.call("--encoding", form, "-", stdin=text.encode(form))
            self.assertEqual((done.stdout.decode(), done.stderr), counts, form)

    def test_text_that_is_not_valid_gets_one_warning_that_names_its_file(self) -> None:
        self.write("good", "café".encode())
        for data in ("café olé".encode("latin-1"), "plain".encode("utf-16-le"), b"cut \xc3",
                     "plain".encode("utf-32-be"), "ab".encode("utf-16") + b"c"):
            done = self.call("good", self.write("bad", data), "good")
            self.assertEqual(done.returncode, 0)
            self.assertIn("2 café\n", done.stdout.decode())
            self.assertRegex(done.stderr.decode(), r"\Awordfreq: bad: warning: .*--encoding\n\Z")
        done = self.call("--encoding", "ASCII", "good")
        self.assertIn(b"good: warning: not valid ASCII", done.stderr)

    def test_a_letter_is_never_taken_apart(self) -> None:
        for word in ("\u0958\u0932\u092e", "\ufb2a\u05dc\u05dd", "\uf900"):
            self.assertEqual(self.call("-", stdin=word.encode()).stdout.decode(), f"1 {word}\n")

    def test_utf8_with_invalid_bytes(self) -> None:
        parts = (self.text(20).encode() + self.random.choice(INVALID) for _ in range(20000))
        self.check_counts(b"".join(parts), b"ab\xc3", b"\xa9cd")

    def test_utf16_with_lone_surrogates_and_an_odd_byte(self) -> None:
        text = "\ufeff" + self.text(150000, "\ud801\udc00")
        self.check_counts(text.encode("utf-16-le", "surrogatepass"),
                          text.encode("utf-16-be", "surrogatepass") + b"a")

    def test_every_byte_of_a_word_may_fall_on_a_split(self) -> None:
        words = "aΣ𐐀語Σ。e\u0301"
        texts = ["\ufeff" + " " * (PIECE - shift) + words for shift in range(28)]
        self.check_counts(*(text.encode(form) for text in texts for form in ("utf-8", "utf-16-be")))

    def test_giant_words_and_empty_files(self) -> None:
        self.check_counts(b"A" * 3000000, "𐐀É".encode() * 100000 + b" x", b"", b"\xff\xfe", b"z")

    def test_any_number_of_schedulers_and_stress_mode(self) -> None:
        data = self.text(100000).encode()
        for schedulers in ("1", "7"):
            self.check_counts(data, data, ROOKERY_SCHEDULERS=schedulers)
        self.check_counts(self.text(2000).encode(), ROOKERY_STRESS="1")

    def test_a_vocabulary_that_workers_pass_on_in_parts(self) -> None:
        words = b" ".join(b"W%d" % number for number in range(300000))
        self.check_counts(words, words.lower(), ROOKERY_SCHEDULERS="2")

    def test_top(self) -> None:
        data = self.text(5000).encode()
        self.write("-a", data)
        self.assertEqual(self.call("./-a").stdout, expected(data, top=20))
        self.assertEqual(self.call("./-a", "--top=3").stdout, expected(data, top=3))
        self.assertEqual(self.call("--top", "9" * 30, "--", "-a").stdout, expected(data))

    def test_links_and_pipes_are_read_only_when_named(self) -> None:
        self.write("tree/.hidden", b"one")
        self.write("tree/a b/é\udcff", b"one two")
        os.mkfifo(self.folder / "tree/pipe")
        (self.folder / "tree/loop").symlink_to(".")
        (self.folder / "tree/dangling").symlink_to("nowhere")
        (self.folder / "link").symlink_to("tree")
        done = self.call("link", "/dev/stdin", "/dev/null", stdin=b"three")
        self.assertEqual((done.returncode, done.stdout), (0, b"2 one\n1 three\n1 two\n"))

    def test_an_unreadable_path_is_named_and_the_rest_counted(self) -> None:
        (self.folder / "loop").symlink_to("loop")
        for path in ("missing", "loop", "good/below", ""):
            done = self.call(path, self.write("good", b"word"))
            self.assertEqual((done.returncode, done.stdout), (1, b"1 word\n"))
            self.assertIn(f"wordfreq: {path}: ".encode(), done.stderr)

    @unittest.skipIf(os.geteuid() == 0, "root can read everything")
    def test_a_forbidden_file_or_folder_is_named(self) -> None:
        self.write("good", b"word")
        (self.folder / self.write("secret", b"hidden")).chmod(0)
        (self.folder / "closed").mkdir(0)
        done = self.call(".")
        self.assertEqual((done.returncode, done.stdout), (1, b"1 word\n"))
        self.assertIn(b"./secret: Permission denied", done.stderr)
        self.assertIn(b"./closed: Permission denied", done.stderr)

    def test_a_failed_write_is_reported(self) -> None:
        with open("/dev/full", "wb") as full:
            done = self.call("-", stdin=b"word", stdout=full)
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"No space left on device", done.stderr)

    def test_bad_options(self) -> None:
        for arguments, complaint in (("", b"usage"), ("--top", b"usage"), ("--x -", b"--x"),
                                     ("--top -1 -", b'"-1"'), ("--top= -", b'""'),
                                     ("--top 5x -", b'"5x"'), ("--encoding elvish -", b'"elvish"'),
                                     ("--encoding= -", b'""')):
            done = self.call(*arguments.split())
            self.assertEqual((done.returncode, done.stdout), (2, b""))
            self.assertIn(complaint, done.stderr)

    @unittest.skipIf(os.environ.get("SANITIZE"), "a sanitizer holds on to freed memory")
    def test_memory_does_not_follow_the_input(self) -> None:
        # Only the first has an ASCII separator to cut at.
        blocks = [b"some words " * 100000, "語。".encode() * 200000, "\u00a0".encode() * 500000]
        with subprocess.Popen([str(WORDFREQ), "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              env={**os.environ, "ROOKERY_SCHEDULERS": "2"}) as process:
            assert process.stdin
            for block in blocks:
                process.stdin.writelines([block] * 40)
            status = Path(f"/proc/{process.pid}/status").read_text(encoding="ascii")
            output = process.communicate()[0]
        self.assertEqual(output.decode(), "8000000 語\n4000000 some\n4000000 words\n")
        self.assertLess(int(status.split("VmHWM:")[1].split()[0]), 32 << 10)


if __name__ == "__main__":
    print(f"TEST_SEED={SEED}", flush=True)
    unittest.main()
