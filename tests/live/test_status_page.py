"""The status page in headless Chromium: live from the watcher, and as a static report."""

import json
import shutil

import pytest
from playwright.sync_api import expect

import needs
from support.browser import chromium
from support.hub_packages import PASS, SHADER, case, variant, write_package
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


def long_list(project):
    project.write("wgslbuild.toml", CONFIG.replace("[1, 2]", str(list(range(40)))))


def test_tab_crosses_the_list_in_one_step_and_the_arrows_move_within_it(templated, page):
    long_list(templated)
    open_report(page, templated)
    page.keyboard.press("/")
    stops = []
    for _ in range(5):
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.id"))
    assert stops == ["", "", "", "list", "main"]
    page.keyboard.press("Shift+Tab")
    for _ in range(52):
        page.keyboard.press("ArrowDown")
    page.get_by_role("heading", name="fill_256_9.wgsl").wait_for()
    expect(page.locator("a.row[aria-current=true]")).to_be_in_viewport()
    show(page, "fill_256_11.wgsl")
    page.keyboard.press("Tab")
    expect(page.locator("main")).to_be_focused()


def test_at_phone_width_the_search_box_stays(templated, page):
    page.set_viewport_size({"width": 375, "height": 700})
    open_report(page, templated)
    page.fill("#search", "fill")
    for name in ("fill_64_1.wgsl", "fill_64_2.wgsl"):
        page.keyboard.press("ArrowDown")
        page.get_by_role("heading", name=name).wait_for()
    expect(page.locator("#search")).to_be_focused()
    show(page, "fill_256_1.wgsl")
    expect(page.locator("#list")).to_be_hidden()
    page.fill("#search", "absent")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No kernel matches")).to_be_visible()
    page.fill("#search", "b.wgsl")
    show(page, "b.wgsl")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_enter_opens_the_kernel_of_that_exact_name(project, page):
    names = ("add_norm", "fused/norm", "norm", "norm_f16", "x/Gelu", "bias_gelu")
    for value, name in enumerate(names):
        project.write(f"kernels/{name}.wgsl", kernel(value))
    open_report(page, project)
    show(page, "norm_f16.wgsl")
    for query, keys, name in [
        ("norm", ["Enter"], "norm.wgsl"),
        ("gelu.wgsl ", ["Enter"], "x/Gelu.wgsl"),
        ("norm", ["ArrowDown", "ArrowDown", "Enter"], "fused/norm.wgsl"),
        ("NORM.wgsl", ["Enter"], "norm.wgsl"),
    ]:
        page.fill("#search", query)
        for key in keys:
            page.press("#search", key)
        expect(page.locator("h1")).to_have_text(name)


PHONES = """
[profile.phone]
features = ["shader-f16"]
limits = { maxComputeInvocationsPerWorkgroup = 128 }
[profile.phone-old]
limits = { maxComputeInvocationsPerWorkgroup = 32 }
[kernel.sum]
template = "sum.wgsl.jinja"
matrix = { acc_dtype = ["i32", "u32"], dtype = ["i32", "u32"] }
output = "sum_{acc_dtype}_{dtype}.wgsl"
"""


@pytest.fixture
def phones(workspace, page):
    workspace.write("wgslbuild.toml", PHONES)
    workspace.write("templates/sum.wgsl.jinja", "// {{ acc_dtype }} {{ dtype }}\n" + kernel(size=1))
    workspace.write("kernels/medium.wgsl", kernel(size=64))
    workspace.write("kernels/wide.wgsl", "enable f16;\n" + kernel(size=256))
    open_report(page, workspace)


def test_a_profile_or_a_parameter_must_match_whole(phones, page):
    for query, names in {
        "unfit:phone": ["wide.wgsl"],
        "unfit:phone-old": ["medium.wgsl", "wide.wgsl"],
        "dtype=i32": ["sum_i32_i32.wgsl", "sum_u32_i32.wgsl"],
        "ACC_dtype=i32 dtype=u32": ["sum_i32_u32.wgsl"],
    }.items():
        page.fill("#search", query)
        assert listed(page) == names


def test_kernels_that_do_not_fit_say_why(phones, page):
    page.get_by_role("button", name="2 need more").click()
    reasons = ["invocations: 64, over 32", "needs shader-f16; invocations: 256, over 32"]
    assert page.locator(".row .reason").all_inner_texts() == reasons
    page.locator("summary", has_text="phone-old").click()
    expect(page.locator(".unfit span")).to_have_text(reasons)


def test_the_table_of_profiles_is_not_cut_off(templated, page):
    templated.write("wgslbuild.toml", CONFIG.replace("small", "an-older-small-phone"))
    open_report(page, templated)
    box = page.locator(".scrolls", has_text="need more")
    for width in range(780, 1400, 20):
        page.set_viewport_size({"width": width, "height": 900})
        assert box.evaluate("box => box.scrollWidth - box.clientWidth") == 0, width


@pytest.mark.parametrize("width", [1400, 375])
def test_digests_and_field_names_are_shown_whole(templated, page, width):
    fields = "count: u32, sliding_window_start_position: u32, kv_len_source: u32"
    templated.write("templates/params.jinja", f"struct Params {{ {fields} }}\n")
    page.set_viewport_size({"width": width, "height": 900})
    open_report(page, templated)
    show(page, "fill_64_1.wgsl")
    measure = """elements => elements.map((element) => {
      const text = document.createRange();
      text.selectNodeContents(element);
      const room = element.getBoundingClientRect().right + 1;
      const lines = [...text.getClientRects()];
      return [lines.length, lines.every((line) => line.right <= Math.min(room, innerWidth))];
    })"""
    lines, whole = zip(*page.locator(".digest, .field b").evaluate_all(measure), strict=True)
    assert whole == (True,) * 4
    assert (lines == (1,) * 4) == (width == 1400)


def test_warnings_that_fail_a_strict_build_are_its_errors(project, page):
    project.write("kernels/huge.wgsl", kernel(size="32, 16"))
    assert open_report(page, project, "--strict").status == 1
    assert page.inner_text("#verdict").endswith("1 error")
    assert page.inner_text(".tile.error").split() == ["1", "error"]
    assert "a warning, which fails under --strict" in page.inner_text(".finding")
    assert open_report(page, project).status == 0
    assert page.inner_text("#verdict").endswith("Passing")


def rebuilt(page, project, name, text):
    page.evaluate("document.querySelector('.page').dataset.old = ''")
    project.write(name, text)
    page.wait_for_selector(".page:not([data-old])")


def test_a_rebuild_keeps_the_readers_place_on_a_kernels_page(templated, watch, page):
    long_list(templated)
    params = PARAMS + "// filler\n" * 200
    templated.write("templates/params.jinja", params)
    page.goto(watch("--serve", "0").first["url"])
    page.wait_for_selector(".page")
    page.evaluate("document.getElementById('list').scrollTop = 600")
    show(page, "fill_64_30.wgsl")
    page.get_by_role("button", name="templates/params.jinja").click()
    page.locator(".code").first.evaluate("block => block.scrollTop = 900")
    page.locator("main").evaluate("main => main.scrollTop = 1e6")
    place = """() => {
      const top = (selector) => document.querySelector(selector).getBoundingClientRect().top;
      const { scrollTop, dataset } = document.querySelector(".code");
      const tops = [".code", "[title='fill_64_30.wgsl'].row"].map(top).map(Math.round);
      return [tops, dataset.scroll, scrollTop, document.activeElement.textContent];
    }"""
    before = page.evaluate(place)
    assert before[1:] == ["templates/params.jinja", 900, "templates/params.jinja"]
    rebuilt(page, templated, "kernels/added.wgsl", kernel())
    assert page.evaluate(place) == before
    # The struct's picture, which is above the source, grows.
    rebuilt(page, templated, "templates/params.jinja", params.replace("last", "more: mat4x4f, z"))
    assert page.evaluate(place) == before


def test_a_rebuild_keeps_the_readers_place_among_the_errors(project, watch, page):
    for number in range(30):
        project.write(f"kernels/k{number}.wgsl", kernel("oops"))
    page.goto(watch("--serve", "0").first["url"])
    page.get_by_role("button", name="Show more").click()
    last = page.locator(".finding").nth(29)
    last.scroll_into_view_if_needed()
    top = last.bounding_box()["y"]
    rebuilt(page, project, "kernels/a.wgsl", kernel("3.0"))
    assert (page.locator(".finding").count(), last.bounding_box()["y"]) == (30, top)


def test_a_stopped_watcher_leaves_what_was_loaded_and_says_so(project, watch, page):
    watcher = watch("--serve", "0")
    page.goto(watcher.first["url"])
    show(page, "a.wgsl")
    watcher.stop()
    show(page, "b.wgsl")
    assert "has stopped, so its details cannot be loaded" in page.get_by_role("status").inner_text()
    show(page, "a.wgsl")
    assert page.locator(".code").text_content() == kernel("1.0")
    show(page, "b.wgsl")
    watch("--serve", watcher.first["url"].rstrip("/").rpartition(":")[2])
    page.locator(".code", has_text="2.0").wait_for()
    assert page.get_by_role("status").count() == 0


def test_packages_whose_include_is_broken_are_listed_with_that_file(workspace, watch, page):
    shutil.copytree(needs.REPOSITORY / "templates/ops", workspace.root / "templates/ops")
    for package in ("kernels/ai.onnx.GRU", "kernels/ai.onnx.LSTM"):
        shutil.copytree(needs.REPOSITORY / package, workspace.root / package)
        (workspace.root / package / "bench.json").unlink()
        suite = workspace.json(f"{package}/test.json")
        workspace.write(f"{package}/test.json", json.dumps(suite | {"cases": suite["cases"][:1]}))
    page.goto(watch("--serve", "0").first["url"])
    page.fill("#search", "LSTM/general variant=general")
    show(page, listed(page)[0])
    page.fill("#search", "")

    include = "templates/ops/rnn-activations.wgsl.jinja"
    sound = workspace.read(include)
    workspace.write(include, sound.replace("{% endif %}", "", 1))
    page.get_by_role("heading", name="ai.onnx.LSTM/general", exact=True).wait_for()
    assert "this block has no {% endif %}" in page.inner_text(".finding")
    assert page.inner_text(".tab[aria-pressed=true]") == include
    assert "{% if" in page.inner_text(".line.error")
    assert {name.partition("/")[0] for name in listed(page)} == {"ai.onnx.GRU", "ai.onnx.LSTM"}
    assert page.locator("a.row .mark.error").count() == len(listed(page))

    workspace.write(include, sound)
    page.get_by_text("dawn: valid").wait_for()
    workspace.write("kernels/ai.onnx.GRU/manifest.json", '{\n  "name": oops\n}')
    page.get_by_role("button", name="Errors").click()
    show(page, "kernels/ai.onnx.GRU")
    assert page.locator(".line.error").get_attribute("data-line") == "2"


@pytest.mark.parametrize("fault", ["oops", "{% if %}"])
def test_a_variant_is_marked_when_only_one_of_its_shaders_is_broken(workspace, watch, page, fault):
    second = {**PASS, "id": "second", "shader": "second.wgsl.jinja"}
    variants = [variant("one", when=["size == 4"]), {"id": "two", "passes": [PASS, second]}]
    cases = {"cases": [case(), case("eight", shape=(8,))]}
    files = {"second.wgsl.jinja": SHADER.replace("+", fault), "test.json": cases}
    write_package(workspace.root / "kernels/double", files, variants=variants)
    page.goto(watch("--serve", "0").first["url"])
    page.fill("#search", "variant=one")
    show(page, listed(page)[0])
    assert page.locator("a.choice:has(.dot.error)").first.inner_text() == "two"
    page.get_by_role("link", name="two", exact=True).click()
    assert "second.wgsl.jinja" in page.inner_text(".finding")


def test_a_link_to_what_does_not_exist_says_so(project, watch, page):
    url = watch("--serve", "0").first["url"]
    page.goto(f"{url}#kernel=c<b>.wgsl")
    assert page.get_by_role("alert").inner_text() == "There is no kernel c<b>.wgsl."
    page.goto(f"{url}#kernel=a.wgsl&entry=other")
    expect(page.get_by_role("alert")).to_have_text("There is no entry point other.")
    page.goto(f"{url}#kernel=c.wgsl")
    project.write("kernels/c.wgsl", kernel("3.0"))
    page.get_by_role("heading", name="c.wgsl").wait_for()
    assert page.get_by_role("alert").count() == 0
