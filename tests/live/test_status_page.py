"""The status page in headless Chromium: live from the watcher, and as a static report."""

import json

import pytest

import needs
from support.browser import chromium
from support.hub_packages import SHADER, write_package
from support.live_watcher import PATIENCE
from support.workspace import kernel

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>"
CONFIG = """
[profile.small]
limits = { maxComputeInvocationsPerWorkgroup = 128 }

[kernel.fill]
template = "fill.wgsl.jinja"
matrix = { size = [64, 256], value = [1, 2] }
"""
TEMPLATE = """{% include "params.jinja" %}
@group(0) @binding(0) var<storage, read_write> params: Params;
@compute @workgroup_size({{ size }})
fn main() { params.count = {{ value }}; }
"""
PARAMS = (
    "struct Params { count: u32, at: vec3f, turn: mat2x3f, many: array<u32, 400>, last: f32 }\n"
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE * 1000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def templated(project):
    project.write("wgslbuild.toml", CONFIG)
    project.write("templates/fill.wgsl.jinja", TEMPLATE)
    project.write("templates/params.jinja", PARAMS)
    return project


def open_report(page, project, *arguments):
    result = project.run("report", "--json", "--engine", "dawn", *arguments)
    page.goto((project.root / result.report["file"]).as_uri())
    page.wait_for_selector(".page")
    return result


def listed(page):
    return page.locator("a.row").evaluate_all("rows => rows.map((row) => row.title)")


def show(page, name):
    page.get_by_title(name, exact=True).first.click()
    page.get_by_role("heading", name=name, exact=True).wait_for()


def rows_of(page, heading):
    table = page.locator("section", has=page.get_by_role("heading", name=heading, exact=True))
    return [each.split() for each in table.locator("tbody tr").all_inner_texts()]


def test_a_report_shows_all_that_is_known_of_a_variant(templated, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    assert open_report(page, templated).status == 0
    assert templated.outputs() == {}
    assert ["small", "4", "of", "6", "2", "need", "more"] in rows_of(page, "Profiles")

    show(page, "fill_64_2.wgsl")
    page.get_by_role("link", name="256", exact=True).click()
    page.get_by_role("heading", name="fill_256_2.wgsl").wait_for()
    assert "dawn: valid" in page.inner_text(".title")
    limits = map(" ".join, rows_of(page, "Limits"))
    assert "Invocations 256 of 256 over 128 over 128" in limits
    assert rows_of(page, "Bindings") == [["0", "0", "params", "storage", "Params", "1,680", "B"]]
    assert page.locator(".padding").evaluate_all("all => all.map((each) => each.title)") == [
        f"{size} bytes of padding at {offset}"
        for size, offset in ((12, 4), (4, 28), (4, 44), (4, 60), (12, 1668))
    ]
    assert page.get_by_text("36 bytes of padding").is_visible()
    template, rendered = page.locator(".code").all_text_contents()
    assert template == TEMPLATE
    assert "params.count = 2;" in rendered
    page.get_by_role("button", name="templates/params.jinja").click()
    assert page.locator(".code").first.text_content() == PARAMS
    assert [url for url in requests if not url.endswith("wgslbuild-report.html")] == []


def test_search(templated, page):
    open_report(page, templated)
    for query, found in {
        "B.WGSL": ["b.wgsl"],
        "fill size=64 value=2": ["fill_64_2.wgsl"],
        "size=6": [],
        "unfit:small": ["fill_256_1.wgsl", "fill_256_2.wgsl"],
    }.items():
        page.fill("#search", query)
        assert listed(page) == found
    page.press("#search", "Enter")
    page.get_by_role("heading", name="fill_256_1.wgsl").wait_for()


def test_users_text_stays_text(project, page):
    name = "<b onclick=x>&amp;{x}'é.wgsl"
    project.write(f"kernels/{name}", kernel(f"oops /* {MARKUP} */"))
    config = (
        f"[profile.'<i>']\n[kernel.t]\ntemplate = 't.jinja'\nparams.note = {json.dumps(MARKUP)}\n"
    )
    project.write("wgslbuild.toml", config)
    project.write("templates/t.jinja", "// {{ note }}\n" + kernel())
    assert open_report(page, project, "--to", "pages/status.html").status == 1
    assert MARKUP in page.inner_text(".finding")
    assert "<i>" in page.inner_text("main")
    for each in (name, "t.wgsl"):
        show(page, each)
        assert MARKUP in page.locator(".code").last.text_content()
        assert page.locator("img, [onclick], [onerror]").count() == 0


def test_it_is_live(templated, watch, page):
    watcher = watch("--serve", "0")
    page.goto(watcher.first["url"])
    show(page, "fill_64_1.wgsl")
    page.fill("#search", "fill")

    templated.write("templates/fill.wgsl.jinja", TEMPLATE.replace("{{ value }}", "oops"))
    page.get_by_text("dawn: invalid").wait_for()
    assert page.locator(".line.error").first.get_attribute("data-line") == "4"
    assert "in 4 variants" in page.inner_text(".finding")
    assert len(listed(page)) == 4

    templated.write("templates/fill.wgsl.jinja", "{{ missing }}")
    page.locator(".finding", has_text="missing").wait_for()
    templated.write("wgslbuild.toml", "[")
    page.locator(".finding", has_text="wgslbuild.toml").wait_for()
    templated.write("wgslbuild.toml", CONFIG)
    templated.write("templates/fill.wgsl.jinja", TEMPLATE)
    page.get_by_text("dawn: valid").wait_for()
    watcher.stop()
    page.get_by_text("Watcher stopped").wait_for()


def test_a_long_list_holds_only_the_rows_in_view(templated, page):
    templated.write("wgslbuild.toml", CONFIG.replace("[1, 2]", str(list(range(150)))))
    open_report(page, templated)
    assert len(listed(page)) < 60
    page.evaluate("document.getElementById('list').scrollTop = 1e6")
    show(page, "fill_256_149.wgsl")
    assert "params.count = 149;" in page.locator(".code").last.text_content()


def test_pictures_account_for_every_byte_of_the_reference_layouts(workspace, page):
    for path in needs.shared("layouts").glob("*.wgsl"):
        workspace.write(f"kernels/{path.name}", path.read_bytes())
    open_report(page, workspace)
    measure = """cards => cards.map((card) => {
      const cells = [...card.querySelectorAll(".field, .padding")].map((cell) =>
        cell.matches(".skipped")
          ? Number(cell.textContent.replace(/\\D/g, ""))
          : cell.style.gridColumnEnd - cell.style.gridColumnStart);
      const size = card.querySelector("header .quiet").textContent.replace(",", "");
      return [parseInt(size), cells.reduce((sum, each) => sum + each)];
    })"""
    sizes = []
    for name in listed(page):
        show(page, name)
        sizes += page.locator(".card:has(.picture)").evaluate_all(measure)
    assert len(sizes) > 10
    assert [size for size, _ in sizes] == [drawn for _, drawn in sizes]


def test_a_report_never_replaces_a_source_and_needs_a_project(project):
    result = project.run("report", "--engine", "dawn", "--to", "kernels/a.wgsl")
    assert (result.status, project.read("kernels/a.wgsl")) == (2, kernel("1.0"))
    project.write("wgslbuild.toml", "[")
    assert project.run("report").status == 2
    assert not (project.root / "wgslbuild-report.html").exists()


def test_a_packages_shaders_are_listed_with_their_template(workspace, watch, page):
    write_package(workspace.root / "kernels/double")
    page.goto(watch("--serve", "0").first["url"])
    assert page.inner_text(".row.heading").startswith("com.example.Double")
    show(page, listed(page)[0])
    assert page.locator(".code").first.text_content() == SHADER
    assert [row[2] for row in rows_of(page, "Bindings")] == ["x", "y", "params"]
    workspace.write("kernels/double/double.wgsl.jinja", SHADER.replace("+", "*"))
    page.locator(".code").last.get_by_text("x[id.x] * x[id.x]").wait_for()
