"""Hub packages in the graph: their shaders go to the same engines and cache as any kernel."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import tomli_w

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.hub.dialect.faults import LimitError
from wgslbuild.packages.checking.conformance import check_conformance
from wgslbuild.packages.checking.survey import Survey
from wgslbuild.packages.checking.targets import targets_of
from wgslbuild.packages.folder import MANIFEST, PackageFolder
from wgslbuild.packages.publishing.bundle import bundle
from wgslbuild.packages.publishing.provenance import git_provenance
from wgslbuild.workspace.context import Context
from wgslbuild.workspace.kernel_checks import Checked, check_module

_PROFILE_CODES = ("limit", "feature")


class PackageCheck:
    """Making one sets the engines to work, and `finish` waits for them."""

    def __init__(self, context: Context, folder: PackageFolder) -> None:
        self._context = context
        self._faults: list[Diagnostic] = []
        self.checked: list[Checked] = []
        self.survey: Survey | None = None
        try:
            self.survey = Survey(folder, targets_of(context.project), context.steps)
        except InputError as error:
            self._faults = error.diagnostics
            if isinstance(error, LimitError):
                context.steps.repeatable = False
        self.shaders = self.survey.shaders if self.survey else []
        self._modules = context.checker.submit([shader.kernel for shader in self.shaders])

    def finish(self) -> list[Diagnostic]:
        survey, context = self.survey, self._context
        if survey is None:
            return self._faults
        found = [*survey.diagnostics, *(_absent(survey.folder, path) for path in survey.absent)]
        for module, (kernel, uses) in zip(self._modules, self.shaders, strict=True):
            # A shader has to fit only the devices that it was planned for.
            planned_for = (survey.targets[use["target"]].profile for use in uses)
            profiles = tuple({profile.name: profile for profile in planned_for}.values())
            project = dataclasses.replace(context.project, chosen=profiles)
            checked = check_module(dataclasses.replace(context, project=project), module)
            self.checked.append(checked)
            found += checked.diagnostics
            if checked.compiles and module.facts:
                conformance = functools.partial(check_conformance, kernel, module.facts, uses)
                found += context.steps.memo(("conformance", survey.key, module.key), conformance)
        if context.project.chosen:
            return found
        return [
            dataclasses.replace(each, severity="warning")
            if each.code in _PROFILE_CODES and each.severity == "error"
            else each
            for each in found
        ]

    def summary(self) -> dict[str, Any]:
        if self.survey is None:
            return {}
        coverage = self.survey.coverage
        return {
            "name": self.survey.name,
            "profiles": [name for name, each in self.survey.targets.items() if each.compiled],
            "cases": coverage["cases"],
            "variants": list(coverage["variants"]),
            "shaders": len(self.shaders),
            "unreached": [name for name, each in coverage["variants"].items() if not each["uses"]],
            "unserved": coverage["unserved"],
        }


def _absent(folder: PackageFolder, path: str) -> Diagnostic:
    shared = f" or in {folder.files.display(folder.templates)}" if folder.templates else ""
    message = f"a pass uses the template '{path}', which is not in the package{shared}"
    document = folder.document(MANIFEST)
    before = document.text.partition(f'"{path}"') if document else ("", "", "")
    line = before[0].count("\n") + 1 if before[1] else None
    return Diagnostic(
        "error", "input", message, folder.label(MANIFEST), line, hint=folder.hint_if_missing
    )


class PackageBuild:
    """The project's packages. Making one sets the engines to work, and `finish` waits for them."""

    def __init__(self, context: Context, folders: Iterable[str]) -> None:
        project, files = context.project, context.files
        self._context = context
        self._checks = [
            PackageCheck(context, PackageFolder(path, files, project.templates)) for path in folders
        ]
        self._faults: list[Diagnostic] = []
        self._locked: dict[str, Any] = {}
        self.out: dict[str, bytes] = {}
        self._bundle([check.survey for check in self._checks if check.survey])
        self.counts = {
            "packages": len(self._checks),
            "shaders": sum(len(check.shaders) for check in self._checks),
        }

    def _bundle(self, surveys: Sequence[Survey]) -> None:
        context = self._context
        provenance = git_provenance(context.project, context.files)
        owners: dict[str, Survey] = {}
        for survey in surveys:
            try:
                if (first := owners.setdefault(survey.name.lower(), survey)) is not survey:
                    raise InputError(
                        f"{first.folder.label(MANIFEST)} is also the operator '{first.name}'",
                        file=survey.folder.label(MANIFEST),
                        hint="change one's 'domain' or 'name'",
                    )
                made = bundle(survey, context.steps, context.project.config.license, provenance)
            except InputError as error:
                self._faults += error.diagnostics
                continue
            self.out |= {f"packages/{survey.name}/{n}": data for n, data in made.files.items()}
            metadata = made.metadata
            self._locked[survey.name] = {"id": metadata["id"], "files": metadata["digest"]["files"]}

    @property
    def shaders(self) -> list[Checked]:
        return [each for check in self._checks for each in check.checked]

    def lock_sections(self) -> bytes:
        """Ids and digests, and no provenance, so that a commit does not make the lock stale."""
        return b"\n" + tomli_w.dumps({"package": dict(sorted(self._locked.items()))}).encode()

    def finish(self) -> list[Diagnostic]:
        return [*self._faults, *(found for check in self._checks for found in check.finish())]
