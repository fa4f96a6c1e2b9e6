"""The interface to a source of binaries."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from crashtriage.binaries.image import Image, Part
from crashtriage.model import Notice, SymbolState

if TYPE_CHECKING:
    from crashtriage.binaries.elf.file import Elf

# Why a library that was found names no frame.
UNKNOWN_LOAD_ADDRESS = "where it was loaded is not known; add gdb's `info sharedlibrary`"


class Wanted(NamedTuple):
    """What a report says of a module. Each part but the name may be unknown."""

    module: str
    build_id: str | None = None
    arch: str | None = None
    # Where it lies in the APK that `module` names.
    apk_offset: int | None = None
    # Where a dump says that the process had it. A path in a text report is never followed.
    path: str | None = None
    # The process is on this machine now, so the file at that path is the very one.
    is_running: bool = False
    # What the providers before this one have not found.
    needs: frozenset[Part] = frozenset({"code", "names"})


class Search(NamedTuple):
    """The builds that may be the wanted one."""

    images: list[Image]
    # The build id fits. Otherwise only the name and the architecture do.
    is_proved: bool = False
    # With no images, the reason: for a frame's `symbols`, and in words.
    state: SymbolState = "not-found"
    why: str = ""
    # A file of that name was there but is of no use, which the user will want to know.
    is_near_miss: bool = False
    # The library's own name, where `module` is only that of its APK.
    name: str | None = None


class Provider(ABC):
    """Somewhere to look for the binaries that a crash ran, such as the user's folders."""

    def __init__(self) -> None:
        # What has gone wrong with the source as a whole.
        self.notices: list[Notice] = []

    @abstractmethod
    def find(self, wanted: Wanted) -> Search:
        """Is asked again for every crash, so it should remember its answers."""

    def refresh(self) -> None:  # noqa: B027
        """Is called before each crash, for a source that can change during a run."""

    def singled_out(self) -> list[str]:
        """The names of files that the user pointed to one by one, to be tried for a frame that names no module."""
        return []

    def companions(self, path: str, build_id: str | None) -> "Iterable[Elf]":
        """The files that may be the one that another provider's debug information refers to."""
        return ()

    def all_images(self) -> list[Image]:
        """Everything that it holds, if that can be listed."""
        return []


def search(providers: list[Provider], wanted: Wanted) -> Search:
    """Asks each in turn until one proves a match. Failing that, gives the first of the best answers.

    The other providers are then asked for what that build lacks, such as the debug file of a stripped library.
    """
    answers: list[Search] = []
    for provider in providers:
        answers.append(provider.find(wanted))
        if answers[-1].is_proved:
            break
    best = max(answers, key=lambda answer: (answer.is_proved, bool(answer.images), answer.is_near_miss))
    if len(best.images) != 1 or not best.images[0].build_id:
        return best
    (image,) = best.images
    for provider in providers[answers.index(best) + 1 :]:
        if image.lacks:
            build_id = max(image.build_id or "", wanted.build_id or "", key=len)
            more = provider.find(wanted._replace(build_id=build_id, needs=image.lacks))
            image = image.joined_with(more.images[0]) if more.is_proved else image
    return best if image is best.images[0] else best._replace(images=[image])
