"""doppler-gpu's 238 kernels, built to their published digests."""

import json

import needs


def test_the_corpus_builds_to_its_published_table(workspace):
    source = needs.doppler() / "src"
    registry = source / "config/kernels/registry.json"
    result = workspace.build(
        "--kernels", source / "gpu/kernels", "--registry", registry, engine="auto"
    )

    assert result.status == 0
    assert result.counts["entries"] == result.counts["validated"] == 296
    published = (source / "config/kernels/kernel-ref-digests.js").read_bytes().decode()
    ours = workspace.read("digests/kernel-ref-digests.js")
    assert ours.split("\n")[2:] == published.split("\n")[2:]

    over = [each for each in result.diagnostics if each["code"] == "limit"]
    assert [each["severity"] for each in over] == ["warning"] * 18
    listed = needs.SHARED / "doppler/over-default-limits.json"
    if listed.exists():
        keys = {f"{each['kernel']}#{each['entry']}" for each in over}
        assert keys == json.loads(listed.read_bytes()).keys()
