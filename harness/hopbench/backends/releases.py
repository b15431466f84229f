"""Looks up the releases that the frameworks declare, which are written `NAME==VERSION`.

NAME is a framework or one of its backends. VERSION is always the framework's, so `pyg-lib==2.6.1` is PyG 2.6.1.
"""

from hopbench.backends.environments import installed_for
from hopbench.backends.framework import Framework, Overlay, Release
from hopbench.backends.registry import FRAMEWORKS, OPTIONAL
from hopsampler.errors import InputError, quote

WITH_RELEASES = tuple(framework for framework in FRAMEWORKS if framework.releases)
_RELEASE_ENVIRONMENTS = [release.environment for framework in WITH_RELEASES for release in framework.releases]
OVERLAYS = (*(each for each in _RELEASE_ENVIRONMENTS if isinstance(each, Overlay)), *OPTIONAL.values())


def find_release(name: str, version: str) -> Release:
    """The release that `name==version` stands for. Raises InputError, which lists the known ones, if there is none."""
    framework = _framework_of(name)
    if not framework:
        examples = " or ".join(f"{framework.name}==VERSION" for framework in WITH_RELEASES)
        raise InputError(f"{quote(name)} has no releases to choose from: leave out the version, or use {examples}")
    releases = releases_of(name)
    if version not in releases:
        raise InputError(
            f"unknown release {quote(f'{name}=={version}')}: for {name}, use one of these versions of "
            f"{framework.title}: {', '.join(releases)}"
        )
    return releases[version]


def releases_of(name: str) -> dict[str, Release]:
    """By version, all of a framework's releases, or those that run a backend."""
    framework = _framework_of(name)
    if not framework:
        return {}
    return {
        release.version: release
        for release in framework.releases
        if name == framework.name or name in release.environment.backends or is_pinned(release)
    }


def is_pinned(release: Release) -> bool:
    return not isinstance(release.environment, Overlay)


def release_python(backend: str, release: Release, cuda: bool) -> str | None:
    """The interpreter that runs a backend at a release, or None. Only the pinned release has a CUDA build to prefer."""
    environment = installed_for(backend, cuda) if is_pinned(release) else release.environment
    return environment.executable if environment else None


def release_install_command(name: str, release: Release) -> str:
    framework = _framework_of(name)
    assert framework
    return f"hopbench peers install {framework.name}=={release.version}"


def _framework_of(name: str) -> Framework | None:
    if name in OPTIONAL:
        return None
    for framework in WITH_RELEASES:
        if name == framework.name or any(name == backend.name for backend in framework.backends):
            return framework
    return None
