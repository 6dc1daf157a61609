"""Which files in a folder may be tiles."""

import os
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ...core.errors import UserError
from ...core.progress import Progress

WORK_PREFIX = "archaeo-survey-"
_MOST_FILES = 5_000_000


def _suffixes(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Such a file is a tile, so it is damaged if it does not open.
_RASTERS = _suffixes("tif tiff gtif asc img xyz jp2 bil bip bsq flt dem hgt sdat rst bt grd nc ecw sid vrt")
_SIDE_CARS = _suffixes(
    "tfw tifw tiffw wld jgw pgw j2w prj xml aux ovr rrd msk hdr stx sgrd mgrd rdc ige qml qmd sld lyr adf "
    "shp shx dbf cpg qix sbn sbx json geojson gml kml kmz xls xlsx ods pdf htm html md doc docx log db "
    "ini md5 sha256 qgs qgz lax safetensors rtf odt ppt pptx xsd xsl gfs csvt lyrx mxd aprx exe dll lnk "
    "atx gdbtable gdbtablx gdbindexes spx freelist horizon lock gpkg-wal gpkg-shm dxf dwg"
)
POINT_CLOUDS = _suffixes("las laz e57")
# A table of sites can pass for a grid.
_NEVER_TILES = POINT_CLOUDS | {"csv"}
# Without a place on the map, these are previews.
PICTURES = _suffixes("jpg jpeg png gif bmp webp ico svg")
_ARCHIVES = _suffixes("tar tgz 7z rar bz2 xz zip")
_UNFINISHED = _suffixes("part crdownload download filepart")


class ListedFile(NamedTuple):
    """`name` is from the top folder, and `path` is for GDAL. `beside` are the files that share its stem."""

    name: str
    path: str
    file: str
    beside: list[str]

    @property
    def suffix(self) -> str:
        return suffix_of(self.name.removesuffix(".gz"))

    @property
    def is_surely_a_tile(self) -> bool:
        return self.suffix in _RASTERS or self.suffix == "adf"


@dataclass
class Listing:
    """`problems` gives the reason for each name. `passed_over` counts files by their suffix.

    `others` are not read as tiles, but may hold ground.
    """

    candidates: list[ListedFile] = field(default_factory=list)
    others: list[ListedFile] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)


def suffix_of(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[2].rpartition(".")[2].lower()


def list_folder(top: Path, pattern: str, progress: Progress) -> Listing:
    """`pattern` applies to a file's name, or to its path from `top`, in any case."""
    listing, seen, pattern = Listing(), 0, (pattern if set(pattern) & set("*?[") else f"*{pattern}*").lower()

    def take(candidate: ListedFile) -> None:
        name = candidate.name.lower()
        wanted = fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern)
        if not wanted or (candidate.suffix in _SIDE_CARS and not name.endswith("/hdr.adf")):
            listing.passed_over[candidate.suffix] += 1
        elif candidate.suffix in _UNFINISHED:
            listing.problems[candidate.name] = "Its download is not finished."
        elif candidate.suffix in _ARCHIVES or (
            candidate.path.startswith("/vsizip/") and name.endswith(".gz")
        ):
            listing.problems[candidate.name] = (
                "It is an archive that may hold tiles. Unpack it, and move it away."
            )
        elif candidate.suffix in _NEVER_TILES:
            listing.others.append(candidate)
        else:
            listing.candidates.append(candidate)

    for folder, names in _folders(top, listing):
        if (seen := seen + len(names)) > _MOST_FILES:
            raise UserError(f"{top} holds more than {_MOST_FILES:,} files. Choose the folder of the tiles.")
        prefix = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
        by_stem = defaultdict(list)
        for name in names:
            by_stem[_stem(name)].append(name)
        for name in progress.checked(names):
            file = f"{folder}{os.sep}{name}"
            if suffix_of(name) == "zip":
                for member in _members(file, prefix + name, listing):
                    take(ListedFile(f"{prefix}{name}/{member}", f"/vsizip/{{{file}}}/{member}", file, [name]))
            else:
                path = f"/vsigzip/{file}" if suffix_of(name) == "gz" else file
                take(ListedFile(prefix + name, path, file, by_stem[_stem(name)]))
    return listing


def _stem(name: str) -> str:
    """Shared by tile.tif, tile.tfw and tile.tif.aux.xml, but not by dtm.1.tif and dtm.2.tif."""
    stem = name.lower()
    while "." in stem and (
        (suffix := suffix_of(stem)) in _SIDE_CARS or suffix in _RASTERS or suffix[:1].isalpha()
    ):
        stem = stem.rpartition(".")[0]
    return "" if name.lower().endswith(".adf") else stem


def _folders(top: Path, listing: Listing) -> Iterator[tuple[Path, list[str]]]:
    def refused(error: OSError) -> None:
        listing.problems[Path(error.filename).relative_to(top).as_posix()] = f"{error.strerror}."

    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=refused, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not _is_hidden(name))
        yield Path(folder), sorted(name for name in names if not _is_hidden(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "$", "__MACOSX", "System Volume Information", WORK_PREFIX))


def _members(file: str, name: str, listing: Listing) -> list[str]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.namelist() if not member.endswith("/")]
    except (OSError, zipfile.BadZipFile):
        listing.problems[name] = "The archive cannot be opened, so it may be damaged or incomplete."
        return []
    return [member for member in members if not any(map(_is_hidden, member.split("/")))]
