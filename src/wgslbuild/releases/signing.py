"""Signatures of SHA256SUMS, made and checked by minisign or by `ssh-keygen -Y`."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wgslbuild.base.diagnostics import ConfigError, InputError, UnavailableError
from wgslbuild.base.text import decode
from wgslbuild.releases.layout import SUMS
from wgslbuild.releases.reading import read_file

SSH_NAMESPACE = "wgslbuild"

_MINISIGN_PUBLIC_KEY = re.compile(r"^\s*(RW[A-Za-z0-9+/]{54})\s*$", re.MULTILINE)
_SSH_PUBLIC_KEY = re.compile(r"^\s*((?:ssh|ecdsa|sk)-\S+ AAAA[A-Za-z0-9+/=]+)", re.MULTILINE)
# A line of an allowed_signers file: principals, any options, and a key.
_SSH_SIGNER = re.compile(r"^[ \t]*([^\s#].*?[ \t](?:ssh|ecdsa|sk)-\S+[ \t]+AAAA.*)", re.MULTILINE)


class Tool(NamedTuple):
    program: str
    debian_package: str
    suffix: str
    """What it adds to a file's name to name the signature."""

    def locate(self) -> str:
        path = shutil.which(self.program)
        if path is None:
            hint = f"on Debian and Ubuntu: apt install {self.debian_package}"
            raise UnavailableError(f"the key needs {self.program}, which is missing", hint=hint)
        return path


MINISIGN = Tool("minisign", "minisign", ".minisig")
SSH_KEYGEN = Tool("ssh-keygen", "openssh-client", ".sig")
TOOLS = (MINISIGN, SSH_KEYGEN)


class Signer:
    """It is made before the build, so that a wrong key or a missing tool is reported at once."""

    def __init__(self, key_file: str) -> None:
        text = _read_key(key_file)
        if _MINISIGN_PUBLIC_KEY.search(text):
            raise ConfigError("--sign needs the secret key, not the public one", file=key_file)
        if text.startswith("untrusted comment:"):
            self.tool = MINISIGN
        elif "PRIVATE KEY-----" in text or _SSH_PUBLIC_KEY.search(text):  # then ssh-agent signs
            self.tool = SSH_KEYGEN
        else:
            raise ConfigError("this is neither a minisign key nor an SSH key", file=key_file)
        self._program = self.tool.locate()
        self._key_file = key_file

    def sign(self, sums: bytes, comment: str) -> bytes:
        """The tool asks for any passphrase itself, on the terminal."""
        key = os.path.abspath(self._key_file)
        if self.tool is MINISIGN:
            arguments = ["-S", "-s", key, "-t", comment, "-m", SUMS]
        else:
            arguments = ["-q", "-Y", "sign", "-f", key, "-n", SSH_NAMESPACE, SUMS]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, SUMS).write_bytes(sums)
            # minisign prompts on standard output, which must hold only our report.
            done = subprocess.run([self._program, *arguments], cwd=folder, stdout=2)
            signature = Path(folder, SUMS + self.tool.suffix)
            if done.returncode or not signature.exists():
                problem = f"{self.tool.program} could not sign with this key"
                raise InputError(problem, code="signature", file=self._key_file)
            return signature.read_bytes()


class PublicKey:
    def __init__(self, given: str) -> None:
        """`given` is a file, or the key itself. A file may list several SSH signers."""
        is_literal = _MINISIGN_PUBLIC_KEY.match(given) or _SSH_PUBLIC_KEY.match(given)
        text = given if is_literal and not os.path.exists(given) else _read_key(given)
        self._keys: list[str] = _MINISIGN_PUBLIC_KEY.findall(text)
        self.tool = MINISIGN if self._keys else SSH_KEYGEN
        if self.tool is SSH_KEYGEN:
            anonymous = [f"signer {key}" for key in _SSH_PUBLIC_KEY.findall(text)]
            self._keys = anonymous + _SSH_SIGNER.findall(text)
        if not self._keys:
            hint = "give the signer's .pub file, or an allowed_signers file"
            raise ConfigError("this is no minisign or SSH public key", file=given, hint=hint)
        self._program = self.tool.locate()

    def check(self, sums: bytes, sums_path: str) -> None:
        """Raises unless the signature beside `sums_path` is of exactly these bytes."""
        path = sums_path + self.tool.suffix
        if not os.path.exists(path):
            other = next((t for t in TOOLS if os.path.exists(sums_path + t.suffix)), None)
            hint = other and f"the release is signed with {other.program}: give that key"
            raise InputError("there is no such signature", code="signature", file=path, hint=hint)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "signature").write_bytes(decode(read_file(path), path).encode())
            for arguments in self._attempts(Path(folder), sums):
                command = [self._program, *arguments]
                done = subprocess.run(command, cwd=folder, input=sums, capture_output=True)
                if done.returncode == 0:
                    return
        said = " ".join(done.stderr.decode(errors="replace").split())
        problem = f"the signature is not this key's for {SUMS} ({self.tool.program}: {said})"
        raise InputError(problem.replace(": )", " refused it)"), code="signature", file=path)

    def _attempts(self, folder: Path, sums: bytes) -> Iterator[list[str]]:
        """The command lines to try, at least one. The signature is valid if any of them passes."""
        if self.tool is MINISIGN:
            (folder / SUMS).write_bytes(sums)
            yield ["-V", "-P", self._keys[0], "-x", "signature", "-m", SUMS]
            return
        # ssh-keygen verifies for one name, and looks names up only in a key's first line.
        files = ["-f", "signers", "-s", "signature"]
        lookup = [self._program, "-Y", "find-principals", *files]
        has_names = False
        for line in self._keys:
            (folder / "signers").write_bytes(f"{line}\n".encode())
            for name in subprocess.run(lookup, cwd=folder, capture_output=True).stdout.splitlines():
                has_names = True
                yield ["-Y", "verify", *files, "-I", os.fsdecode(name), "-n", SSH_NAMESPACE]
        if not has_names:  # for ssh-keygen's own account of what is wrong
            yield ["-Y", "verify", *files, "-I", "signer", "-n", SSH_NAMESPACE]


def _read_key(path: str) -> str:
    try:
        return decode(read_file(path), path)
    except InputError as error:
        raise ConfigError(f"cannot use this key: {error}", file=path) from None
