"""The tutorial's files and commands do what it shows, and the links between pages lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.command import COMMAND

ROOT = Path(__file__).parents[2]
PROGRAMS = {"pnnx-py": COMMAND, "python": sys.executable}


def test_following_the_tutorial(tmp_path):
    """A block that starts with a file's name is saved. In a command's output, `...` stands for any text."""
    page, commands = (ROOT / "docs/tutorial.md").read_text("utf-8"), 0
    for block in re.findall(r"^```\w*\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (tmp_path / named[1]).write_text(block, "utf-8")
        for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            program, *words = shlex.split(line)
            done = subprocess.run([PROGRAMS[program], *words], cwd=tmp_path, capture_output=True, text=True)
            expected, said = ".*".join(map(re.escape, shown.strip().split("..."))), done.stdout + done.stderr
            assert re.fullmatch(expected, said.strip(), re.DOTALL), f"{line}\n{said}"
            assert done.returncode == shown.startswith("error")
            commands += 1
    assert commands == page.count("\n$ ") > 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
