"""The check that the symbols of a library have been kept, so that its crashes can be read later."""

from crashtriage.binaries.image import Image
from crashtriage.model import Notice
from crashtriage.model.audits import Problem
from crashtriage.symbols.provider import Provider, Wanted


def check_symbols(name: str, image: Image, archive: Provider) -> tuple[list[Problem], list[Notice]]:
    """They are looked up as `analyze` will look them up."""
    search = archive.find(Wanted(name, image.build_id, image.arch))
    fitting = [found for found in search.images if search.is_proved or found.code_ranges() == image.code_ranges()]
    if not any(not found.is_stripped for found in fitting):
        if fitting:
            text = f"{fitting[0].names_label} is the same build, but is stripped too"
        elif not image.build_id:
            text = "it has no build id, and no file given with -s has its name and layout. Link it with -Wl,--build-id"
        elif search.state == "unreadable":
            text = search.why
        else:
            other = "; one of its name is another build" if search.state == "build-id-mismatch" or search.images else ""
            text = f"no file given with -s has its build id {image.build_id}{other}"
        return [Problem("symbols-missing", text)], []
    if search.is_proved:
        return [], []
    text = f"{image.label}: with no build id to compare, its symbols were matched by name and layout alone"
    return [], [Notice("matched-by-name", text)]
