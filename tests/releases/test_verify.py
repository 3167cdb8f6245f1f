"""Verifying a release, whole and with one thing wrong."""

import gzip
import json
import os
import random
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import needs
from support.release_projects import STEM, members, release, repack
from support.workspace import Workspace, kernel, tree
from wgslbuild.releases import reading
from wgslbuild.releases.checksums import format_sums, hash_all
from wgslbuild.releases.verification import verify_release

ARCHIVE = f"{STEM}.tar.gz"


@pytest.fixture
def files(original):
    return members(original.root / "dist" / ARCHIVE)


@pytest.fixture
def alone(tmp_path):
    """Where an archive has no SHA256SUMS beside it."""
    return tmp_path / ARCHIVE


def unpack(files, folder):
    for name, data in files.items():
        Workspace(folder).write(name, data)
    return folder


def faults(path, **options):
    report = verify_release(str(path), **options)
    assert report.exit_status == 1 or not report.diagnostics
    return " | ".join(f"{each.file}: {each.message}" for each in report.diagnostics)


def relisted(files):
    others = {name: data for name, data in files.items() if name != "FILES.sha256"}
    return others | {"FILES.sha256": format_sums(hash_all(others))}


def flipped(data, index, bit=1):
    return data[:index] + bytes([data[index] ^ bit]) + data[index + 1 :]


def test_it_needs_no_engine_and_says_what_it_checked(dist):
    result = Workspace(dist).run("verify", ARCHIVE, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.status == 0
    assert "SHA256SUMS: valid\nsignature: not checked" in result.out
    assert "4 kernel digests" in result.out
    assert "wgslbuild.releases" in result.err and "wgpu" not in result.err.replace("webgpu", "")


def test_sound_copies_pass(files, alone, tmp_path):
    assert faults(repack(alone, files)) == ""
    assert verify_release(str(alone)).details["checksums"] == "not checked"
    top = unpack(files, tmp_path / "holder" / "renamed")
    assert faults(top) == faults(f"{top}/") == faults(top.parent) == ""
    with tarfile.open(alone, "w:gz") as tar:
        tar.add(top, f"./{STEM}")
    assert faults(alone) == ""


def test_one_changed_byte_in_any_member_fails(files, alone):
    chance = random.Random(1)
    for name, data in files.items():
        changed = flipped(data, chance.randrange(len(data))) if data else b"x"
        assert faults(repack(alone, files | {name: changed})), name


def test_no_byte_of_the_list_is_free(files, tmp_path):
    folder = unpack(files, tmp_path / STEM)
    listed = files["FILES.sha256"]
    spellings = [listed.upper()[:64] + listed[64:], listed.replace(b"  ", b" *", 1)]
    spellings += [listed[:-1], listed[:-1] + b"\r", listed + b"\n"]
    for changed in (*spellings, *(flipped(listed, index, 32) for index in range(90))):
        (folder / "FILES.sha256").write_bytes(changed)
        assert faults(folder), changed[:90]


def test_with_sums_any_byte_of_the_archive_fails(dist):
    sound = (dist / ARCHIVE).read_bytes()
    sampled = random.Random(2).sample(range(len(sound)), 100)
    for index in (*range(12), *sampled, *range(len(sound) - 12, len(sound))):
        (dist / ARCHIVE).write_bytes(flipped(sound, index))
        assert faults(dist / ARCHIVE), index
    # gzip's own checksum leaves out the time in its header, and a new name does not hide that.
    (dist / "renamed.tar.gz").write_bytes(flipped(sound, 4))
    assert "sha256 in SHA256SUMS" in faults(dist / "renamed.tar.gz")


@pytest.mark.parametrize("suffix", [".tgz", ".intoto.json"])
def test_the_files_beside_it_are_checked_if_they_are_there(dist, suffix):
    (dist / (STEM + suffix)).write_bytes(b"{}")
    assert STEM + suffix in faults(dist / ARCHIVE)
    (dist / (STEM + suffix)).unlink()
    assert faults(dist / ARCHIVE) == ""


def test_sums_as_people_save_them(dist):
    text = (dist / "SHA256SUMS").read_text().replace("  ", " *./").replace("\n", "\r\n")
    (dist / "SHA256SUMS").write_bytes(text.encode("utf-16"))
    assert verify_release(str(dist / ARCHIVE)).details["checksums"] == "valid"


def test_sums_of_another_release_are_not_a_pass(dist):
    (dist / "SHA256SUMS").write_text(f"{'0' * 64}  other-1.0.0.tar.gz\n")
    report = verify_release(str(dist / ARCHIVE))
    assert report.ok and report.diagnostics and report.details["checksums"] == "not checked"
    assert "does not list" in faults(dist / ARCHIVE, sums=str(dist / "SHA256SUMS"))
    assert "no such file" in faults(dist / ARCHIVE, sums=str(dist / "absent"))


def test_digests_are_recomputed_from_the_wgsl(files, alone):
    forged = relisted(files | {"wgsl/scale.wgsl": kernel("2.0").encode()})
    assert "scale.wgsl#main has the digest" in faults(repack(alone, forged))
    del forged["wgsl/scale.wgsl"]
    assert "WGSL of scale.wgsl#main is missing" in faults(repack(alone, relisted(forged)))


def test_the_copy_of_the_wgsl_for_bundlers_is_checked_too(files, alone):
    edited = files["js/kernels/0.js"].replace(b"= 1.0;", b"= 2.0;")
    assert "0.js: it and the manifest disagree on scale.wgsl#main" in faults(
        repack(alone, relisted(files | {"js/kernels/0.js": edited}))
    )
    del files["js/kernels/0.js"]
    assert "kernels.js: it lacks" in faults(repack(alone, relisted(files)))


def test_every_table_must_agree_with_the_manifest(files, alone):
    digest = json.loads(files["manifest.json"])["entries"]["scale.wgsl#main"]["digest"].encode()
    tables = [name for name, data in files.items() if digest in data and name != "manifest.json"]
    assert len(tables) >= 6
    for name in tables:
        for changed in (files[name].replace(digest, b"0" * 64), b"[1]"):
            assert name in faults(repack(alone, relisted(files | {name: changed})))


def test_extra_and_missing_files(files, alone, tmp_path):
    changed = files | {"js/extra.js": b""}
    del changed["js/index.js"]
    for path in (repack(alone, changed), unpack(changed, tmp_path / STEM)):
        assert "extra.js: an extra file" in faults(path)
        assert "index.js: the file is in FILES.sha256, and is missing" in faults(path)


@pytest.mark.parametrize(
    ("name", "kind", "said"),
    [
        (f"{STEM}/link", tarfile.SYMTYPE, "is a link"),
        (f"{STEM}/link", tarfile.LNKTYPE, "is a link"),
        (f"{STEM}/pipe", tarfile.FIFOTYPE, "special file"),
        (f"{STEM}/../up", tarfile.REGTYPE, "leaves its folder"),
        (f"{STEM}/..\\up", tarfile.DIRTYPE, "leaves its folder"),
        ("/absolute", tarfile.REGTYPE, "leaves its folder"),
        ("other/file", tarfile.REGTYPE, "outside the one top folder"),
        (STEM, tarfile.REGTYPE, "outside the one top folder"),
        (f"{STEM}/LICENSE", tarfile.REGTYPE, "is there twice"),
    ],
)
def test_members_that_no_release_has(files, alone, name, kind, said):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, "LICENSE"
    assert said in faults(repack(alone, files, [member]))


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_a_link_in_a_folder(files, tmp_path):
    folder = unpack(files, tmp_path / STEM)
    (folder / "js").rename(tmp_path / "js")
    (folder / "js").symlink_to(tmp_path / "js")
    assert "'js' is a link" in faults(folder)


def test_truncation_and_trailing_data(files, alone):
    sound = repack(alone, files).read_bytes()
    plain = gzip.decompress(sound)
    end = len(plain.rstrip(b"\0")) // 512 * 512 + 512
    cut = [sound[:size] for size in (0, 1, 9, len(sound) // 2, len(sound) - 1)]
    cut += [gzip.compress(plain[:size], 1) for size in (0, 100, 600, end // 2, end)]
    for data in (*cut, gzip.compress(plain + plain, 1)):
        alone.write_bytes(data)
        assert "truncated" in faults(alone)
    alone.write_bytes(sound + sound)
    assert "more data after its end" in faults(alone)


def test_damaged_headers_never_raise(files, alone):
    plain = gzip.decompress(repack(alone, files).read_bytes())
    with tarfile.open(alone) as tar:
        headers = [at for each in tar for at in range(each.offset, each.offset + 512)]
    for index in random.Random(3).sample(headers, 60):
        alone.write_bytes(gzip.compress(flipped(plain, index), 1))
        assert faults(alone), index


def test_limits(files, alone, tmp_path, monkeypatch):
    folder = unpack(files, tmp_path / STEM)
    repack(alone, files)
    for limit, value in (("MAX_RELEASE_BYTES", 2 * alone.stat().st_size), ("MAX_RELEASE_FILES", 5)):
        with monkeypatch.context() as patched:
            patched.setattr(reading, limit, value)
            assert all("over the limit of 256 MiB" in faults(each) for each in (alone, folder))


@pytest.mark.parametrize("name", ["release.json", "manifest.json"])
def test_a_newer_format_is_named(files, alone, name):
    newer = files[name].replace(b'"format": 1', b'"format": 2')
    assert "has format 2" in faults(repack(alone, relisted(files | {name: newer})))


def test_things_that_are_no_release(files, alone, dist):
    assert "should be 'demo-1.2.0'" in faults(repack(alone, files, top="other"))
    assert "it is no .tar.gz" in faults(dist / "SHA256SUMS")
    assert "has no release.json" in faults(dist / f"{STEM}.tgz")
    assert "verify the .tar.gz" in verify_release(str(dist / f"{STEM}.tgz")).diagnostics[0].hint
    assert "has no FILES.sha256" in faults(dist)
    assert "no such file" in faults(dist / "absent")


def make_key(tool, path):
    if tool == "minisign":
        command = [needs.program(tool, "minisign"), "-G", "-W", "-s", path, "-p", f"{path}.pub"]
    else:
        command = [needs.program(tool, "openssh-client"), "-t", "ed25519", "-N", "", "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return path, f"{path}.pub"


@pytest.mark.parametrize("tool", ["minisign", "ssh-keygen"])
def test_signatures(project, files, tmp_path, tool):
    secret, public = make_key(tool, tmp_path / "my këy")
    dist = project.root / "dist"
    assert release(project, "--sign", secret).report["release"]["signedWith"] == tool
    result = project.run("verify", dist / ARCHIVE, "--key", public, "--json")
    assert (result.status, result.report["signature"]) == (0, "valid")
    with open(public) as stream:
        text = stream.read()
    (tmp_path / "saved.pub").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    for key in (text.splitlines()[-1], str(tmp_path / "saved.pub")):
        assert verify_release(str(dist / ARCHIVE), key).details["signature"] == "valid"
    assert verify_release(str(unpack(files, dist / STEM)), public).details["signature"] == "valid"

    _, stranger = make_key(tool, tmp_path / "another")
    assert "not this key's" in faults(dist / ARCHIVE, key=stranger)
    assert project.run("verify", dist / ARCHIVE, "--key", secret).status == 2
    assert project.run("verify", dist / ARCHIVE, "--key", public, env={"PATH": ""}).status == 3

    # A forgery that agrees with itself passes without the key, and only without it.
    forged = relisted(files | {"js/index.js": b"// other code"})
    for path in (unpack(forged, dist / STEM), repack(dist / ARCHIVE, forged)):
        assert verify_release(str(path), public).details["signature"] == "invalid"
    shutil.rmtree(dist / STEM)
    made = {name: data for name, data in tree(dist).items() if name.startswith(STEM)}
    (dist / "SHA256SUMS").write_bytes(format_sums(hash_all(made)))
    assert faults(dist / ARCHIVE) == ""
    assert "not this key's" in faults(dist / ARCHIVE, key=public)

    assert release(project, "--version", "2.0.0").status == 0
    assert "no such signature" in faults(dist / "demo-2.0.0.tar.gz", key=public)


def test_an_allowed_signers_file_is_read_with_its_options(project, tmp_path):
    secret, public = make_key("ssh-keygen", tmp_path / "key")
    authority, stranger = make_key("ssh-keygen", tmp_path / "another")
    key, other = (Path(path).read_text().strip() for path in (public, stranger))

    def verdict(signers):
        (path := tmp_path / "allowed_signers").write_text(signers)
        return verify_release(str(project.root / "dist" / ARCHIVE), str(path)).details["signature"]

    assert release(project, "--sign", secret).status == 0
    for signers in (
        f"me@example.com {key}",
        f"# The team\r\nyou@example.com {other}\r\n\r\n*@example.com,me\t{key}\r\n",
        f'"my name" namespaces="git,wgslbuild",valid-after="20200101" {key}',
        f'git namespaces="git" {key}\nreleases namespaces="wgslbuild" {key}',
    ):
        assert verdict(signers) == "valid", signers
    for signers in (
        f"# {key}\n#me {key}\nyou {other}",
        f'me namespaces="git" {key}',
        f'me valid-before="20200101" {key}',
        f"me cert-authority {key}",
    ):
        assert verdict(signers) == "invalid", signers

    subprocess.run(["ssh-keygen", "-s", authority, "-I", "id", "-n", "me", public], check=True)
    sums = project.root / "dist" / "SHA256SUMS"
    sums.with_suffix(".sig").unlink()
    signing = ["ssh-keygen", "-Y", "sign", "-n", "wgslbuild", "-f", f"{secret}-cert.pub", sums]
    subprocess.run(signing, check=True)
    assert verdict(f"me cert-authority {other}") == "valid"
    assert verdict(f"you cert-authority {other}") == "invalid"


def test_a_key_that_cannot_sign_writes_nothing(project, tmp_path):
    secret, public = make_key("minisign", tmp_path / "key")
    for key in (public, tmp_path / "absent", project.root / "LICENSE"):
        assert release(project, "--sign", key).status == 2
    secret.write_text("untrusted comment: damaged\nAAAA\n")
    result = release(project, "--sign", secret, stdin=subprocess.DEVNULL)
    assert (result.status, result.codes) == (1, ["signature"])
    assert not (project.root / "dist").exists()
