"""Finds the binary of each module that a stopped process has loaded."""

from crashtriage.binaries.files import image_in
from crashtriage.binaries.image import Image
from crashtriage.model.memory import Module
from crashtriage.model.reported import innermost_name
from crashtriage.symbols.provider import Provider, Search, Wanted, search


class LoadedLibraries:
    """For one process. The unwinder and the naming of frames must agree, so each module is searched for once."""

    def __init__(self, providers: list[Provider], arch: str | None) -> None:
        self._providers = providers
        self._arch = arch
        # By the module's path.
        self.searches: dict[str, Search] = {}

    def image_of(self, module: Module) -> Image | None:
        """None also if several builds fit."""
        if module.path not in self.searches:
            self.searches[module.path] = self._search(module)
        images = self.searches[module.path].images
        return images[0] if len(images) == 1 else None

    def _search(self, module: Module) -> Search:
        if module.contents and (image := image_in(module.contents, module.path)):
            return Search([image], is_proved=True)
        path = module.path.removesuffix(" (deleted)")
        name = innermost_name(path)
        is_running = module.is_running and path == module.path
        found = search(self._providers, Wanted(name, module.build_id, self._arch, module.apk_offset, path, is_running))
        if found.is_proved or not found.images:
            return found
        if fitting := [image for image in found.images if _has_the_layout(image, module)]:
            return found._replace(images=fitting)
        why = f"{found.images[0].label} is not laid out as the process had it in memory, so it is another build"
        return Search([], state="build-id-mismatch", why=why, is_near_miss=True)


def _has_the_layout(image: Image, module: Module) -> bool:
    dynamic = image.dynamic_address()
    if dynamic is None or module.dynamic is None or module.start is None:
        return True
    return dynamic - image.first_address == module.dynamic - module.start
