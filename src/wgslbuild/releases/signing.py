"""Signatures of SHA256SUMS, made and checked by minisign or by `ssh-keygen -Y`."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from wgslbuild.base.diagnostics import ConfigError, InputError, UnavailableError
from wgslbuild.base.text import decode
from wgslbuild.releases.layout import SUMS
from wgslbuild.releases.reading import read_file

SSH_NAMESPACE = "wgslbuild"

_MINISIGN_PUBLIC_KEY = re.compile(r"^\s*(RW[A-Za-z0-9+/]{54})\s*$", re.MULTILINE)
_SSH_PUBLIC_KEY = re.compile(r"^\s*((?:ssh|ecdsa|sk)-\S+ AAAA[A-Za-z0-9+/=]+)", re.MULTILINE)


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
    """Made before the build, so that a wrong key or a missing tool is reported at once."""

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
        """`given` is a file, or the key itself. A file may hold several SSH keys."""
        is_literal = _MINISIGN_PUBLIC_KEY.match(given) or _SSH_PUBLIC_KEY.match(given)
        text = given if is_literal and not os.path.exists(given) else _read_key(given)
        self._keys: list[str] = _MINISIGN_PUBLIC_KEY.findall(text)
        self.tool = MINISIGN if self._keys else SSH_KEYGEN
        self._keys = self._keys or _SSH_PUBLIC_KEY.findall(text)
        if not self._keys:
            hint = "give the signer's .pub file"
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
            done = subprocess.run(
                [self._program, *self._arguments(Path(folder), sums)],
                cwd=folder,
                input=sums,
                capture_output=True,
            )
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            problem = f"the signature is not this key's for {SUMS} ({self.tool.program}: {said})"
            raise InputError(problem.replace(": )", " refused it)"), code="signature", file=path)

    def _arguments(self, folder: Path, sums: bytes) -> list[str]:
        if self.tool is MINISIGN:
            (folder / SUMS).write_bytes(sums)
            return ["-V", "-P", self._keys[0], "-x", "signature", "-m", SUMS]
        (folder / "signers").write_bytes("".join(f"signer {k}\n" for k in self._keys).encode())
        identity = ["-f", "signers", "-I", "signer", "-n", SSH_NAMESPACE]
        return ["-Y", "verify", *identity, "-s", "signature"]


def _read_key(path: str) -> str:
    try:
        return decode(read_file(path), path)
    except InputError as error:
        raise ConfigError(f"cannot use this key: {error}", file=path) from None
