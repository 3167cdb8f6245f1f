"""The package docs, followed to the letter."""

import re

import jinja2

import needs
from support.hub_packages import rendering
from wgslbuild.base.diagnostics import InputError


def page(name):
    return (needs.REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def test_the_guide_leads_from_an_empty_folder_to_a_verified_package(workspace):
    needs.adapter()
    guide = page("packages.md")
    for name, text in re.findall(r"(?ms)^`([\w./-]+)`\n\n```\w+\n(.*?)^```", guide):
        workspace.write(name, text)
    (script,) = re.findall(r"(?ms)^```sh\n(.*?)^```", guide)
    for command in script.splitlines():
        result = workspace.run(*command.split()[1:], "--strict")
        assert result.status == 0, command + result.err
    metadata = workspace.json("out/packages/com.example.Scale/build/webgpu/metadata.json")
    assert list(metadata["webgpu"]["variants"]) == ["vec4", "scalar"]


def test_the_table_of_differences_from_jinja2_is_true():
    table = page("reference/package-format.md").partition("| Written |")[2].partition("\n\n")[0]
    rows = [row[2:-2].split(" | ") for row in table.splitlines()[2:]]
    assert len(rows) > 10

    def cell(render, text):
        try:
            return f"`{render('{{ ' + text + ' }}')}`"
        except (InputError, TypeError, ZeroDivisionError):
            return "an error"

    for written, here, stock in rows:
        text = written.strip("`").replace("\\|", "|")
        assert cell(lambda each: rendering(each).text, text) == here
        assert cell(lambda each: jinja2.Template(each).render(), text) == stock
