"""Which mask files and annotations belong to which image, by the formats' own conventions."""

import posixpath
import re
from collections.abc import Collection, Mapping

from ...schemas.errors import InputError, UnreadableFile
from ..readers.annotations import ANNOTATION_SUFFIXES, Shape, read_shapes, yolo_settings
from ..readers.file_index import FileIndex
from ..readers.listing import SourceFile, without_suffix
from ..sources.groups import group_by
from ..sources.people import word_key
from ..sources.table import NO_LESION, UNANNOTATED, Source
from .conventions import class_keys, images_of

BOXES_ONLY = "a lesion has a box and no outline"
NO_MASK = ("", NO_LESION, UNANNOTATED)
"""The values of a `mask` cell that name no file."""

_PICTURE_NAME = re.compile(r"(?i)\w\.(png|jpe?g|bmp|tiff?|dcm)\b")


def state_masks(lines: dict[str, Source], earlier: list[Source], classes: Collection[str]) -> None:
    """Fill the `mask` cells, and take the lines of masks and annotations out of the table."""
    files = {name: line.file for name, line in lines.items() if line.file.path}
    with_masks = {each.file.location: each for each in earlier if each.mask not in NO_MASK}
    for site in group_by((lines[name] for name in files), lambda line: line.file.root).values():
        masks = _Masks({line.file.name: line for line in site}, classes)
        masks.state()
        for name, line in ((each.file.name, each) for each in site):
            if old := with_masks.get(line.file.location):
                # If a second source was added since, the names now start with their source's.
                prefix = name.removesuffix(old.file.name) if name.endswith(old.file.name) else ""
                cell = ";".join(prefix + each for each in old.mask.split(";"))
                line.state("the earlier version", mask=cell)
        masks.propose()
        masks.attach(files)
        for name in masks.used & lines.keys():
            del lines[name]


class _Masks:
    """The masks and annotations of one source."""

    def __init__(self, lines: Mapping[str, Source], classes: Collection[str]) -> None:
        self._lines, self._classes = lines, class_keys(classes)
        self._pictures = [name for name, line in lines.items() if line.is_readable]
        self._by_stem = dict(group_by(self._pictures, lambda e: without_suffix(e).casefold()))
        self._shapes: dict[str, dict[str, list[Shape]]] = {}
        """By the image's name, and then by that of the annotation file."""
        self.used: set[str] = set()
        """The files that need no line of their own."""
        self._read_annotations()
        self._categories = self._categories_of(*self._shapes)

    def state(self) -> None:
        """Fill the cells that the conventions and the formats give."""
        masks: dict[str, list[str]] = {}
        for name in (each for each in self._pictures if self._lines[each].use != "no"):
            for image in images_of(name, self._by_stem):
                masks.setdefault(image, []).append(name)
        for image, names in masks.items():
            # Two folders of masks may show different things.
            if len(set(map(posixpath.dirname, names))) == 1:
                self._lines[image].state("the masks' names", mask=";".join(names))
        # Categories with the names of classes are classes, and a lone category is the lesion.
        are_classes = set(map(word_key, self._categories)) <= self._classes
        for image, files in self._shapes.items():
            line, own = self._lines[image], self._categories_of(image)
            if own and (are_classes or len(self._categories) == 1):
                label = own[0] if are_classes and len(own) == 1 else ""
                # Two files may be two readers' outlines, or an old and a new export.
                if not line.mask and len({repr(each) for each in files.values() if each}) > 1:
                    line.propose("files that differ annotate it", mask=";".join(files))
                line.state("its annotations", mask=";".join(files), label=label)
            elif not own and all(name.endswith(".txt") for name in files):
                line.state("an empty YOLO file", mask=NO_LESION)

    def propose(self) -> None:
        """Categories that share an image are more likely an organ and its lesion than classes."""
        mixed = next((own for own in map(self._categories_of, self._shapes) if own[1:]), None)
        for image, files in self._shapes.items():
            line, own = self._lines[image], self._categories_of(image)
            if own and not line.mask and mixed:
                mask = ";".join(f"{name}#{mixed[-1]}" for name in files)
                line.propose(f"of the categories, {mixed[-1]!r} is the lesion", mask=mask)
            elif own and not line.mask:
                line.propose("its category", mask=";".join(files), label=line.label or own[0])

    def attach(self, files: Mapping[str, SourceFile]) -> None:
        """Make what each `mask` cell names the line's companions. `files` has every source's."""
        for image, line in self._lines.items():
            shapes = self._shapes.get(image, {})
            for written in [line.mask] if line.mask in files else line.mask.split(";"):
                name, _, category = written.rpartition("#")
                if written in shapes:
                    line.companions += tuple(shapes[written])
                elif name in shapes and category in self._categories:
                    line.companions += tuple(e for e in shapes[name] if e.category == category)
                elif written == image:
                    raise InputError(f"A table makes {image!r} its own mask.")
                elif written not in NO_MASK:
                    line.companions += (files.get(written, SourceFile(written)),)
                    self.used.add(written)
            if not all(each.outline for each in line.companions if isinstance(each, Shape)):
                line.mask, line.companions, line.why = UNANNOTATED, (), (*line.why, BOXES_ONLY)

    def _categories_of(self, *images: str) -> list[str]:
        listed = (shapes for image in images for shapes in self._shapes[image].values())
        return list(dict.fromkeys(shape.category for shapes in listed for shape in shapes))

    def _read_annotations(self) -> None:
        """A file that serves no image becomes a question, unless it is only a note."""
        index = FileIndex(self._pictures)
        yolo = yolo_settings(line.file for line in self._lines.values())
        for name, line in self._lines.items():
            if not name.lower().endswith(ANNOTATION_SUFFIXES) or line.use == "no":
                continue
            stem, reason = without_suffix(name).casefold(), "the annotation of no image"
            own = images_of(name, self._by_stem) or self._by_stem.get(stem, [])
            folder, may_be_coco = posixpath.dirname(name), name.lower().endswith(".json")
            try:
                found = read_shapes(line.file, yolo) if own or may_be_coco else {}
            except UnreadableFile as error:
                found, reason = {}, str(error)
            scope = index.scope(found, folder)
            for written, shapes in found.items():
                images = [index.find(written, name, folder)] if written else own
                for image in (each for each in images if each and each.startswith(scope)):
                    self._shapes.setdefault(image, {}).setdefault(name, []).extend(shapes)
                    self.used.add(name)
            if name not in self.used and not _is_note(line.file, index):
                line.propose(f"it is {reason}", use="no")


def _is_note(file: SourceFile, pictures: FileIndex) -> bool:
    """nnU-Net's dataset.json only describes its folders. Text that names pictures is a table."""
    try:
        text = file.read(2**16).decode(errors="replace")
    except UnreadableFile:
        return False
    if file.name.endswith("classes.txt") or '"numTraining"' in text or "ImageSets/" in file.name:
        return True
    named = [any(map(pictures.matches, re.split(r"[\s,;]", e))) for e in text.splitlines()]
    is_text = file.name.lower().endswith(".txt") and "labels/" not in file.name
    return is_text and not _PICTURE_NAME.search(text) and sum(named) <= max(len(named) / 2, 2)
