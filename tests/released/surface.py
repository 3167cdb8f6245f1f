"""Lists what an installed wgslbuild offers its users, as lines of text by topic.

surface.json holds the lines of the releases ab69a4a and 8a121ed. To record a later one too, run
this file with that release's Python: it adds lines and never removes one.
"""

import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import wgslbuild

HERE = Path(__file__).parent
RECORD = HERE / "surface.json"


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tool(*arguments, cwd=None):
    return run(sys.executable, "-m", "wgslbuild", *arguments, cwd=cwd)


def parameters(name, function):
    """One line for each way in which a caller can pass a parameter, or leave it out."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    for position, parameter in enumerate(signature.parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name}: argument {position} is {parameter.name}"
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name}: takes {parameter.name}="
        if parameter.default is not parameter.empty:
            yield f"{name}: {parameter.name} is optional"
            if isinstance(parameter.default, str | int | None):
                yield f"{name}: {parameter.name} defaults to {parameter.default!r}"


def describe(name, value):
    yield name
    if inspect.isfunction(value) or inspect.isclass(value):
        yield from parameters(name, value)
    if inspect.isclass(value):
        inherited = {*dir(Exception), *dir(tuple), *dir(dict)}
        for member in dir(value):
            if not member.startswith("_") and member not in inherited:
                yield f"{name}.{member}"
                if inspect.isfunction(method := getattr(value, member)):
                    yield from parameters(f"{name}.{member}", method)


def python_api():
    for name in wgslbuild.__all__:
        lines = describe(name, getattr(wgslbuild, name))
        # Only `load_operator` makes these two: their constructors take private types.
        yield from (line for line in lines if not line.startswith(("Operator:", "GpuTensor:")))


def commands():
    def options(*command):
        text = tool(*command, "--help")
        name = " ".join(command)
        yield name
        for flags in re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE):
            yield from (f"{name} {flag}" for flag in re.findall(r"(?:^|, )(--?[\w-]+)", flags))
            for choices in re.findall(r"\{([\w,-]+)\}", flags):
                yield from (f"{name} {flags.split()[0]} {word}" for word in choices.split(","))

    named = {line.split()[0] for line in recorded().get("commands", ())}
    # A later help may lay its list out otherwise, so recorded commands are asked for by name.
    for name in sorted(named.union(re.findall(r"^  ([a-z]+)  ", tool("--help"), re.MULTILINE))):
        yield from options(name)
    for action in ("verify", "check", "metadata", "plan"):
        yield from options("package", action)


def javascript_runtime(out):
    script = """
        import { readdirSync } from "node:fs";
        import { pathToFileURL } from "node:url";
        for (const file of readdirSync(".").filter((name) => name.endsWith(".js"))) {
          const module = await import(pathToFileURL(file));
          for (const [name, value] of Object.entries(module)) {
            console.log(`${file}: ${name} (${typeof value})`);
          }
        }
        const { getKernel } = await import(pathToFileURL("index.js"));
        const kernel = getKernel("add.wgsl#main");
        const objects = { kernel, packer: kernel.structs.Params, binding: kernel.bindings.params };
        objects.operator = (await import(pathToFileURL("operator.js"))).Operator.prototype;
        for (const [label, object] of Object.entries(objects)) {
          for (let at = object; at && at !== Object.prototype; at = Object.getPrototypeOf(at)) {
            for (const name of Object.getOwnPropertyNames(at)) {
              if (!/^_|^constructor$/.test(name)) console.log(`${label}.${name}`);
            }
          }
        }
    """
    yield from run("node", "--input-type=module", "-e", script, cwd=out / "js").splitlines()
    for path in (out / "js").glob("*.d.ts"):
        pattern = r"^export (?:declare )?(?:interface|type) (\w+)"
        for name in re.findall(pattern, path.read_text("utf-8"), re.MULTILINE):
            yield f"{path.name}: type {name}"


def python_runtime(out):
    """In another process, so that this one imports no generated package."""
    return run(sys.executable, __file__, str(out / "python")).splitlines()


def _imported_runtime(folder):
    sys.path.insert(0, str(folder))
    package = __import__("wgsl_kernels")
    for name in package.__all__:
        yield from describe(name, getattr(package, name))
    for path in (folder / "wgsl_kernels").glob("[a-z]*.py"):
        module = __import__(f"wgsl_kernels.{path.stem}", fromlist=["*"])
        yield f"module {path.stem}"
        for name in package.__all__:
            value = getattr(module, name, None)
            home = getattr(value, "__module__", None)
            # A name that moves may stay importable, so the test asks for recorded ones anywhere.
            line = f"module {path.stem}: {name}"
            if home == module.__name__ or (value and line in recorded().get("python runtime", ())):
                yield line


def generated_files(out):
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        if path.is_file() and not re.search(
            r"/internal/|/_[a-z]|__pycache__|_kernels/.*json", name
        ):
            yield name


def recorded():
    return json.loads(RECORD.read_text("utf-8")) if RECORD.exists() else {}


def record():
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(HERE / "stored" / "project", Path(scratch, "project"))
        tool("build", "--engine", "dawn", cwd=project)
        out = project / "out"
        topics = {
            "python api": list(python_api()),
            "commands": list(commands()),
            "generated files": list(generated_files(out)),
            "javascript runtime": list(javascript_runtime(out)),
            "python runtime": python_runtime(out),
        }
    before = recorded()
    merged = {topic: sorted({*lines, *before.get(topic, ())}) for topic, lines in topics.items()}
    RECORD.write_text(json.dumps(merged, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*_imported_runtime(Path(sys.argv[1])), sep="\n")
    else:
        record()
