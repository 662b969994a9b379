"""The manual's Environments are valid, its links lead somewhere, and the messages that it explains exist."""

import ast
import re
import textwrap

import pytest

from plugins.plugin_utils._components.environment import load_environment
from plugins.plugin_utils._spec.load import Options
from plugins.plugin_utils._spec.problems import SpecError
from tests.support.checkout import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
HEADER = "apiVersion: provision.gpudeck/v1alpha1\nkind: Environment\nmetadata: {name: demo}\n"


def environments():
    """Each example that is an Environment, its `spec`, or its templates."""
    for page in PAGES:
        for number, found in enumerate(re.findall(r"(?ms)^ *```yaml\n(.*?)^ *```", page.read_text())):
            text = textwrap.dedent(found)
            if text.startswith("customTemplates:"):
                text = "spec:\n" + textwrap.indent(text, "  ")
            if text.startswith("spec:") or "\nkind: Environment\n" in text:
                yield pytest.param(HEADER + text if text.startswith("spec:") else text, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("text", list(environments()))
def test_an_example_is_valid_but_for_the_files_that_it_names(text, tmp_path):
    (tmp_path / "env.yaml").write_text(text)
    secrets = dict.fromkeys(re.findall(r"\w+", text), "a value")
    try:
        complaints = load_environment(str(tmp_path / "env.yaml"), Options(secrets=secrets)).warnings
    except SpecError as error:
        complaints = [line for line in str(error).splitlines() if "env.yaml:" in line]
    assert [each for each in complaints if not re.search("not found|provider", each)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def texts_in(node):
    """The strings below a node of Python's syntax tree, without docstrings. An f-string has `…` for each value."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def test_troubleshooting_quotes_the_code():
    """Headings have the collection's messages in backticks. Those of SSH, sudo and Ansible have none."""
    code = "\n".join(text for path in ROOT.glob("plugins/**/*.py") for text in texts_in(ast.parse(path.read_text())))
    headings = re.findall(r"(?m)^### (.*)", (ROOT / "docs/troubleshooting.md").read_text())
    quoted = [words for heading in headings for words in re.findall("`(.*?)`", heading)]
    assert quoted and [words for words in quoted if words not in code] == []
