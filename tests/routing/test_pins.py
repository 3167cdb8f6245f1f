"""Finding pins, reporting them, and rewriting only their digests."""

import codecs
import re

import pytest

import needs
from wgslbuild.base.text import decode, line_at
from wgslbuild.building.checks.pins import PinFile, check_pins, update_pins

OLD, NEW = "0" * 64, "f" * 64
DIGESTS = {"a.wgsl#main": NEW, "größe.wgsl#vec4": NEW}

TEXT = """{ "note": "größe \U0001f600 sha256:OLD",   "ratio": 1.50, "big": 1e400,
  "steps": [[{"digest":"sha256:STALE" ,"entry":"main","kernel":"a.wgsl"}]],
\t"__proto__": {"kernel": "gr\\u00f6ße.wgsl", "entry": "vec4", "d\\u0069gest": "sha256:STALE"},
  "bare": {"kernel": " a.wgsl ", "digest": "STALE"},
  "twice": {"kernel": "a.wgsl", "entry": "", "digest": "sha256:OLD", "digest": "sha256:STALE"},
  "fresh": {"kernel": "a.wgsl", "entry": "main", "digest": "sha256:NEW"},
  "gone": {"kernel": "a.wgsl", "entry": "mian", "digest": "sha256:OLD"},
  "no pins": [{"kernel": {}, "entry": {}, "digest": {}}, {"kernel": "linux", "digest": "x"}]
}"""


def text_with(stale):
    return TEXT.replace("STALE", stale).replace("OLD", OLD).replace("NEW", NEW)


def test_reports():
    found = check_pins(PinFile(text_with(OLD), "m.json"), DIGESTS)
    assert [each.line for each in found] == [2, 3, 4, 5, 7]
    assert {(each.code, each.severity, each.file) for each in found} == {
        ("pin", "warning", "m.json")
    }
    assert (
        found[0].message
        == f"the pin of a.wgsl#main is stale: it has sha256:{OLD}, not sha256:{NEW}"
    )
    assert found[-1].message == "the pin of a.wgsl#mian names no entry of this build"
    assert found[-1].hint == "did you mean 'a.wgsl#main'?"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_an_update_changes_no_other_byte(mark, encoding, newline):
    old, new = (mark + text_with(x).replace("\n", newline).encode(encoding) for x in (OLD, NEW))
    assert update_pins(old, "m.json", DIGESTS) == new
    assert update_pins(new, "m.json", DIGESTS) == new


@pytest.mark.parametrize("placeholder", ['""', '"TODO"', "null", "0", f'"sha256:{NEW.upper()}"'])
def test_a_placeholder_is_filled_in(placeholder):
    pin = '{"kernel": "a.wgsl", "entry": "main", "digest": %s}'
    updated = update_pins((pin % placeholder).encode(), "m.json", DIGESTS)
    assert updated.decode() == pin % f'"sha256:{NEW}"'


def test_dopplers_model_configs():
    config = needs.doppler() / "src/config"
    table = (config / "kernels/kernel-ref-digests.js").read_text(encoding="utf-8")
    digests = dict(re.findall(r'"(.+)": "(\w{64})"', table))
    counts, messages, changed_lines = [], [], 0
    for path in config.rglob("*.json"):
        data = path.read_bytes()
        document = PinFile(decode(data, path.name), path.name)
        counts.append(len(document.pins))
        for found in check_pins(document, digests):
            assert '"digest"' in line_at(document.text, found.line)
            messages.append(found.message)
        updated = update_pins(data, path.name, digests)
        changed_lines += sum(map(bytes.__ne__, data.splitlines(), updated.splitlines()))
        assert not any(pin.is_stale(digests) for pin in PinFile(updated.decode(), "").pins)
    assert (sum(counts), sum(map(bool, counts))) == (531, 42)
    assert sum("is stale" in message for message in messages) == changed_lines == 37
    assert sum("names no entry" in message for message in messages) == 2
