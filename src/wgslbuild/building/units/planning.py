"""Which kernels a project has, from its files, its config and its generators."""

import dataclasses
import posixpath
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import Diagnostic, InputError, Suggester, suggest
from wgslbuild.base.paths import is_glob, is_wesl
from wgslbuild.building.units.scan import is_listed, kernel_name, output_name, scan_kernels
from wgslbuild.building.units.unit import Source
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.config import GeneratorConfig
from wgslbuild.inputs.project.globs import matching_files, name_matcher
from wgslbuild.inputs.project.kernel_config import SOURCE_PLACEHOLDER, KernelConfig
from wgslbuild.inputs.project.project import Project, load_variants
from wgslbuild.inputs.project.variants import NO_SETTINGS, KernelSettings, ListedVariant
from wgslbuild.language.dialects.hosts import names_strings, split_source


class Planned(NamedTuple):
    name: str
    file: str
    """Its source: under the templates folder, the kernels folder or a generator's folder.

    A host file's string is named from the project, as `src/app.js#blur`.
    """
    settings: KernelSettings
    config: KernelConfig | None = None
    named_at: Cursor | None = None
    """The table that gives it its name. `None` for a file that is built under its own."""
    generated: Source | None = None


class KernelPlanner:
    def __init__(self, db: Database, project: Project) -> None:
        self._db = db
        self._project = project
        self._found, self.packages = scan_kernels(project, db.files)
        self._suggester = Suggester(self._found)
        self.diagnostics: list[Diagnostic] = []
        self.fragments: set[str] = set()
        self.kernels: dict[str, Planned] = {}
        self._clashing: set[Cursor] = set()
        self._tables: dict[str, KernelConfig] = {}
        """By file: the table that gives settings to it and to its listed variants."""
        self._dialects: dict[str, str] = {}
        """By file, from any table that names it."""

    def plan(self) -> None:
        """Fills `kernels`: first the files that are built by themselves, then the variants."""
        config = self._project.config
        tables = [table for table in config.kernels if table.source]
        listed = self._listed(config.variants)
        own = {table: self._listed(table.listed) for table in tables}
        self._find_fragments(tables, [*listed, *(v for group in own.values() for v in group)])
        self._find_strings()
        strings = self._strings_by_table(tables)
        exact = {kernel_name(table.source or "") for table in tables}
        exact.update(kernel_name(name) for names in strings.values() for name in names)
        files = {
            table: strings[table] if table in strings else self._files_of(table, exact)
            for table in tables
        }
        # What a table names is built, whatever `ignore` says.
        self._found |= {kernel_name(file): file for own in files.values() for file in own}
        self._assign_settings(files)

        variants = [planned for variant in listed if (planned := self._variant(variant))]
        for table in config.kernels:
            sources = [table.template] if table.template else files[table]
            variants += self._variants_of(table, sources, own.get(table, []))
        used = {kernel_name(v.file) for v in variants if not (v.config and v.config.template)}
        used.update(
            kernel_name(file) for table in tables if table.has_variants for file in files[table]
        )
        for name, file in self._found.items():
            if name not in used and file not in self.fragments:
                named = self._tables.get(name)
                settings = named.settings if named else NO_SETTINGS
                self._add(Planned(output_name(name), file, settings, named))
        for planned in variants:
            self._add(planned)

    def add_generated(self, generator: GeneratorConfig) -> None:
        from wgslbuild.building.units.generated import CODE, generate

        if not self._project.run_project_code:
            problem = "was not run, so its kernels are not checked"
            skipped = generator.table.diagnostic("command", problem)
            self.diagnostics.append(dataclasses.replace(skipped, severity="warning", code=CODE))
            return
        try:
            sources, variants = generate(self._db, self._project, generator)
        except InputError as error:
            self.diagnostics += error.diagnostics
            return
        unlisted, prefix = dict(sources), f"{generator.name}/"
        for at, file, output, settings in variants:
            name = kernel_name(file or "")
            if settings.params or settings.prepend or settings.dialect not in (None, "wgsl"):
                problem = "cannot have 'params', 'prepend' or 'dialect': generated WGSL is plain"
                self._report(at, None, problem)
            if source := sources.get(name):
                unlisted.pop(name, None)
                self._add(Planned(prefix + (output or name), name, settings, None, at, source))
            else:
                self._report(at, "source", "must name a .wgsl file that the generator wrote")
        for name, source in unlisted.items():
            self._add(Planned(prefix + name, name, NO_SETTINGS, None, generator.table, source))

    def no_such_kernel(self, name: str) -> tuple[str, str | None]:
        hint = self._suggester.hint(name)
        if is_glob(name):
            hint = "only the 'source' of a [kernel.NAME] table may be a glob"
        elif any(name.startswith(f"{g.name}/") for g in self._project.config.generators):
            hint = "a generated kernel's settings go in a variants.json that its generator writes"
        return f"names {self.shown(name)}, which is not a kernel file", hint

    def shown(self, file: str) -> str:
        if names_strings(file):
            return split_source(file)[0]
        return self._db.files.display(join(self._project.kernels, file))

    def _report(self, at: Cursor, key: str | None, problem: str, hint: str | None = None) -> None:
        fault = at.diagnostic(key, problem, hint)
        self.diagnostics.append(dataclasses.replace(fault, code="input"))

    def _listed(self, items: Sequence[ListedVariant | Cursor]) -> list[ListedVariant]:
        """Replaces each pattern with the variants in the files that it matches."""
        variants: list[ListedVariant] = []
        paths: set[str] = set()
        for item in items:
            if isinstance(item, ListedVariant):
                variants.append(item)
                continue
            matches = matching_files(self._db, self._project, item.value)
            if not matches:
                self.diagnostics.append(
                    item.diagnostic(None, f"is '{item.value}', which matches no file")
                )
            for path in matches:
                if path not in paths:
                    paths.add(path)
                    variants += (self._beside(path, v) for v in load_variants(self._db, path))
        return variants

    def _beside(self, path: str, variant: ListedVariant) -> ListedVariant:
        """A variant list in the kernels folder, like the recorder's, may name files next to it."""
        kernels = self._project.kernels
        if variant.source and variant.source not in self._found and is_within(path, kernels):
            folder = posixpath.dirname(path[len(kernels) :].replace("\\", "/")).lstrip("/")
            if kernel_name(source := posixpath.join(folder, variant.source)) in self._found:
                return variant._replace(source=source)
        return variant

    def _find_fragments(self, tables: list[KernelConfig], listed: list[ListedVariant]) -> None:
        settings = [table.settings for table in tables] + [variant.settings for variant in listed]
        prepended = {file for given in settings for file in given.prepend or ()}
        dialects = {self._project.config.dialect, *(given.dialect for given in settings)}
        # A project of plain WGSL has none, and listing it reads no kernel.
        if prepended or dialects - {"wgsl", None} or any(map(is_wesl, self._found)):
            from wgslbuild.building.units.fragments import find_fragments

            named = {table.source for table in tables} | {variant.source for variant in listed}
            sources = {file for name in named if name and (file := self._existing(name))}
            candidates = [file for file in self._found.values() if file not in sources]
            self.fragments, unused = find_fragments(
                self._db, self._project, candidates, sources, prepended
            )
            message = "not checked: it has no entry point, and no other file imports it"
            self.diagnostics += (
                Diagnostic("note", "unlisted", message, self.shown(file)) for file in unused
            )

    def _find_strings(self) -> None:
        config = self._project.config
        for at in config.table["strings"].one_or_many():
            self._found |= {kernel_name(name): name for name in self._strings(at, at.value, True)}

    def _strings_by_table(self, tables: list[KernelConfig]) -> dict[KernelConfig, list[str]]:
        """A table that names a string wins over one that names its file, and that over a glob."""
        ranks = {
            table: (is_glob(source), not split_source(source)[1])
            for table in tables
            if names_strings(source := table.source or "")
        }
        best: dict[str, tuple[bool, bool]] = {}
        strings = {}
        for table, rank in sorted(ranks.items(), key=lambda item: item[1]):
            names = self._strings(table.table["source"], table.source or "", rank[0])
            strings[table] = [name for name in names if best.setdefault(name, rank) == rank]
        return strings

    def _strings(self, at: Cursor, source: str, may_ignore: bool) -> list[str]:
        from wgslbuild.building.units.strings import host_files, strings_of

        project, (pattern, string) = self._project, split_source(source)
        left_out = project.config.left_out if may_ignore else ()
        files = host_files(self._db, project, pattern, is_source=at.path[0] != "strings")
        names: list[str] = []
        for file in files:
            try:
                names += [] if is_listed(project, left_out, file) else strings_of(self._db, file)
            except InputError as error:
                self.diagnostics += error.diagnostics
                if not may_ignore:
                    return []
        wanted = name_matcher(string or "*")
        chosen = [name for name in names if wanted(split_source(name)[1])]
        if not files:
            languages = "JavaScript, TypeScript, Rust, C++ or Python"
            self._report(at, None, f"is '{source}', which matches no file of {languages}")
        elif not (chosen or may_ignore):
            hint = suggest(string, (split_source(name)[1] for name in names))
            self._report(
                at, None, f"is '{source}', which names no string with an entry point", hint
            )
        return [name for name in chosen if not is_listed(project, left_out, name)]

    def _existing(self, name: str) -> str | None:
        """A source that is named may be ignored, or have any ending."""
        if file := self._found.get(kernel_name(name)):
            return file
        return name if self._db.files.type_of(join(self._project.kernels, name)) == "file" else None

    def _files_of(self, table: KernelConfig, exact: Container[str]) -> list[str]:
        """A glob leaves out the files in `exact`, which have tables of their own."""
        source = kernel_name(table.source or "")
        if file := self._existing(source):
            return [file]
        if is_glob(source):
            if names := list(filter(name_matcher(source), self._found)):
                files = (self._found[name] for name in names if name not in exact)
                return [file for file in files if file not in self.fragments]
            problem = f"is '{source}', which matches no kernel file"
            hint = "a glob matches only .wgsl and .wesl files that are not under 'ignore'"
            self._report(table.table, "source", problem, hint)
        else:
            self._report(table.table, "source", *self.no_such_kernel(source))
        return []

    def _assign_settings(self, files: dict[KernelConfig, list[str]]) -> None:
        for table, own in files.items():
            for name in map(kernel_name, () if table.has_variants else own):
                if (other := self._tables.setdefault(name, table)) is not table:
                    problem = f"gives the kernel '{name}', and so does 'kernel.{other.name}'"
                    self._clash(table.table, "source", problem, "let only one table match it")
            if table.settings.dialect:
                self._dialects |= dict.fromkeys(own, table.settings.dialect)

    def _variants_of(
        self, table: KernelConfig, files: list[str], listed: list[ListedVariant]
    ) -> Iterator[Planned]:
        for file in files:
            for output, params in table.variants.items():
                name = output if table.template else _with_source(output, file)
                settings = table.settings._replace(params=params)
                yield Planned(name, file, settings, table, table.table)
        for variant in listed:
            for file in [variant.source] if variant.source else files:
                named = variant.output and _with_source(variant.output, file)
                if planned := self._variant(variant._replace(source=file, output=named), table):
                    yield planned

    def _variant(self, variant: ListedVariant, table: KernelConfig | None = None) -> Planned | None:
        source = variant.source
        if not source:
            self.diagnostics.append(variant.at.diagnostic(None, "has no 'source'"))
        elif file := self._one_string(variant) if names_strings(source) else self._existing(source):
            table = table or self._tables.get(kernel_name(file))
            settings = variant.settings.over(table.settings) if table else variant.settings
            if not (table or settings.dialect):
                settings = settings._replace(dialect=self._dialects.get(file))
            name = variant.output or output_name(kernel_name(file))
            return Planned(name, file, settings, table, variant.at)
        elif not names_strings(source):
            self._report(variant.at, "source", *self.no_such_kernel(source))
        return None

    def _one_string(self, variant: ListedVariant) -> str | None:
        names = self._strings(variant.at["source"], variant.source or "", may_ignore=False)
        if names[1:]:
            problem = f"names {len(names)} strings, and a variant has one"
            self._report(variant.at, "source", problem, f"name one, such as '{names[0]}'")
        return names[0] if len(names) == 1 else None

    def _add(self, planned: Planned) -> None:
        other = self.kernels.setdefault(planned.name, planned)
        if other is planned:
            return
        if planned.named_at and planned.named_at is other.named_at:
            problem = f"gives two files the same output, '{planned.name}'"
            self._clash(planned.named_at, None, problem, "tell them apart in 'output': {source}")
            return
        if other.named_at is None:
            rival = f"the file {self.shown(other.file)}"
        else:
            document = other.named_at.faults.document
            rival = document.name_of(other.named_at.path)
            if not planned.named_at or planned.named_at.faults.document is not document:
                rival += f" of {document.file}"
        if planned.named_at:
            problem = f"gives the kernel '{planned.name}', and so does {rival}"
            key = "output" if planned.named_at["output"] else None
            hint = "rename one of them, or give it another 'output'"
            self._clash(planned.named_at, key, problem, hint)
        else:
            message = f"this file gives the kernel '{planned.name}', and so does {rival}"
            hint = "rename one of them, or list it under 'ignore'"
            file = self.shown(planned.file)
            self.diagnostics.append(Diagnostic("error", "input", message, file, hint=hint))

    def _clash(self, at: Cursor, key: str | None, problem: str, hint: str) -> None:
        """Reports only a table's first clash."""
        if at not in self._clashing:
            self._clashing.add(at)
            self.diagnostics.append(at.diagnostic(key, problem, hint))


def _with_source(output: str, file: str) -> str:
    return output.replace(SOURCE_PLACEHOLDER, posixpath.splitext(output_name(kernel_name(file)))[0])
