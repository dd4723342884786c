"""Are the procedural breasts real enough, and quick enough to draw?

    python benchmarks/breasts.py statistics FOLDER   # beside published ones, VICTRE's and MRI's
    python benchmarks/breasts.py times
    python benchmarks/breasts.py sheet               # writes docs/images/breasts.png
    python benchmarks/breasts.py transfer FOLDER     # trains on them, and scores on real volumes

FOLDER holds `victre/` and `breast-mri-labels/`. Set OMP_NUM_THREADS=1 for `times` and `transfer`.
"""

import gzip
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import matplotlib.pyplot as plt
import numpy as np
import SimpleITK
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import measure

from sonoset.generators.phantoms.lesions import draw_lesion
from sonoset.generators.phantoms.procedural import Breast
from sonoset.generators.plan import seeded_rng
from sonoset.schemas import Acquisition
from sonoset.schemas.labels import LABEL_TABLES
from sonoset.schemas.medium import SOUND_SPEED
from sonoset.schemas.synthetic import DensityClass, Lesions, LesionType, Synthetic
from sonoset.schemas.tissues import DRAWN_TISSUES, TISSUE_TABLES
from sonoset.solvers import Simulator

PUBLISHED_FAT_SHARES = {"fatty": 0.95, "scattered": 0.85, "heterogeneous": 0.66, "dense": 0.40}
BREASTS = 400
PLANES = 12
PIXEL_MM = 0.4
WINDOW_MM = 32
BAND_PER_MM = (0.06, 0.4)
"""The exponent's band. The MRI volumes' voxels of 1 mm hold little above it."""
TIMED = 100
TRAINING_ROWS = 8000
TUNING_PEOPLE = ("01", "09", "17", "25", "33", "41")
"""The MRI people whom the breasts were tuned on. The other six are the test."""
OUT = Path("out/breasts")


class Plane(NamedTuple):
    """Each pixel's share of a coronal section. `fat` is part of `tissue`, and so is `skin`."""

    tissue: np.ndarray
    skin: np.ndarray
    fat: np.ndarray


class Measures(NamedTuple):
    fat_share: float
    """Of the volume under the skin."""
    gland_share: float
    """All that is not fat, with the skin, as a share of the volume."""
    exponent: float
    skin_mm: float


def measures(planes: Sequence[Plane], pixel_mm: float) -> Measures:
    """Of one person, from evenly spaced planes."""
    tissue, skin, fat = np.array([[each.sum() for each in plane] for plane in planes]).T
    # A plane cuts the skin squarely only where the breast is widest.
    wide = np.flatnonzero(tissue > 0.8 * tissue.max())
    outlines = [measure.perimeter_crofton(planes[each].tissue > 0.5) for each in wide]
    return Measures(
        fat.sum() / (tissue - skin).sum(),
        1 - fat.sum() / tissue.sum(),
        exponent(planes, pixel_mm),
        pixel_mm * skin[wide].sum() / sum(outlines),
    )


def exponent(planes: Sequence[Plane], pixel_mm: float) -> float:
    """β in f^−β, fitted to the mean power spectrum of Hann-windowed squares under the skin."""
    side = round(WINDOW_MM / pixel_mm)
    window, power = np.outer(*[np.hanning(side)] * 2), np.zeros((side, side))
    for plane in planes:
        fits = ndimage.minimum_filter(plane.tissue - plane.skin > 0.99, side, mode="constant")
        for y, x in np.argwhere(fits[:: side // 4, :: side // 4]) * (side // 4) - side // 2:
            square = plane.fat[y : y + side, x : x + side]
            power += np.abs(np.fft.fft2((square - square.mean()) * window)) ** 2
    if not power.any():
        return np.nan  # No square fits in this breast.
    line = np.fft.fftfreq(side)
    rings = np.rint(np.hypot(line, line[:, None]) * side)
    fitted = np.arange(round(BAND_PER_MM[0] * WINDOW_MM), round(BAND_PER_MM[1] * WINDOW_MM) + 1)
    return -np.polyfit(np.log(fitted), np.log(ndimage.mean(power, rings, fitted)), 1)[0]


def procedural_measures(settings: Synthetic, count: int) -> Iterator[Measures]:
    for number in range(count):
        breast = Breast(seeded_rng(0, "statistics", number), settings)
        depths = (np.arange(PLANES) + 0.5) / PLANES * breast.dome.length_mm
        sections = (breast.section(float(depth), PIXEL_MM) for depth in depths)
        planes = [Plane(sum(each.values()), each["skin"], each["fat"]) for each in sections]
        yield measures(planes, PIXEL_MM)


def labelled_planes(slices: np.ndarray, table: str, pixel_mm: float) -> Iterator[Plane]:
    """The pieces of these slices that are one breast each: no chest, not cut, and under 160 mm."""

    def share(labels: np.ndarray, name: str) -> np.ndarray:
        return np.isin(labels, [key for key, own in LABEL_TABLES[table].items() if own == name])

    for whole in slices:
        for piece in measure.regionprops(measure.label(~share(whole, "water"))):
            labels = np.pad(whole[piece.slice] * piece.image, 1)
            fat = share(labels, "fat") + share(labels, "transition") / 2
            is_breast = share(labels, "fibroglandular").mean() > 0.01 and fat.mean() > 0.1
            if (
                is_breast
                and max(labels.shape) * pixel_mm < 160
                and not share(labels, "chest").any()
            ):
                yield Plane(1.0 * ~share(labels, "water"), 1.0 * share(labels, "skin"), fat)


def statistics(folder: str) -> None:
    def report(name: str, people: Sequence[Measures]) -> None:
        cells = zip(np.nanmean(people, 0), np.nanstd(people, 0), strict=True)
        under = np.mean([each.gland_share < 0.45 for each in people])
        print(f"{name:<30}", *(f"{mean:8.3f} ± {sd:.3f}" for mean, sd in cells), f"{under:10.1%}")

    headings = "Fat under skin", "Gland with skin", "Exponent", "Skin, mm"
    print(f"{'':<30}", *(f"{each:>16}" for each in headings), " Under 45%")
    print(
        f"{'Published':<30}",
        *(f"{x:>16}" for x in ("", 0.193, "1.75 ± 0.42", "1.44 ± 0.25")),
        "       95%",
    )
    report("Procedural, default shares", list(procedural_measures(Synthetic(), BREASTS)))
    for name, published in PUBLISHED_FAT_SHARES.items():
        own = procedural_measures(Synthetic(class_shares={name: 1}), BREASTS // 10)
        report(f"  {name} (fat {published:.2f})", list(own))

    raw = gzip.decompress(Path(folder, "victre/p_1.raw.gz").read_bytes())
    slices = np.frombuffer(raw, np.uint8).reshape(449, 448, 374).transpose(2, 0, 1)[::4]
    report("VICTRE", [measures(list(labelled_planes(slices, "victre", 0.2)), 0.2)])
    people = []
    for path in sorted(Path(folder, "breast-mri-labels").glob("*.mha")):
        image = SimpleITK.ReadImage(path)
        slices, pixel_mm = np.rint(SimpleITK.GetArrayFromImage(image)), image.GetSpacing()[0]
        people.append(measures(list(labelled_planes(slices, "pelicano", pixel_mm)), pixel_mm))
    report(f"MRI, {len(people)} people", people)


def shares_with_lesion(
    rng: np.random.Generator, breast: Breast, depth_mm: float, pixel_mm: float, lesions: Lesions
) -> dict[str, np.ndarray]:
    shares = breast.section(depth_mm, pixel_mm)
    allowed = sum(shares.values()) - shares["skin"] > 0.999
    is_due, gland = rng.random() < lesions.rate, shares["fibroglandular"]
    if is_due and (lesion := draw_lesion(rng, lesions, allowed, pixel_mm, gland)):
        shares = {name: each * (1 - lesion.share) for name, each in shares.items()}
        shares[lesion.tissue] = lesion.share
    return shares


def times() -> None:
    """CPU time for a new breast and its section, with lesions at the default rate."""
    for preset, widths in {"ring20": (70, 160), "ring220": (160, 160)}.items():
        acquisition, seconds = Acquisition.preset(preset), []
        for number in range(TIMED + 1):
            start, rng = time.process_time(), seeded_rng(0, "times", number)
            breast = Breast(rng, Synthetic(width_mm=widths))
            depth = breast.draw_depth_mm(rng) if preset == "ring20" else breast.dome.length_mm
            filling = breast.dome.diameter_mm(depth) / (acquisition.region.diameter_nodes - 3)
            pixel_mm = filling if preset == "ring20" else PIXEL_MM
            shares = shares_with_lesion(rng, breast, depth, pixel_mm, Lesions())
            seconds.append(time.process_time() - start)
        speeds = speed_map(shares, acquisition.grid_size)
        simulator = Simulator(acquisition, "frontal")
        simulator.signals(speeds)
        start = time.process_time()
        simulator.signals(speeds)
        solve = time.process_time() - start
        print(
            f"{preset}, widths of {widths[0]} to {widths[1]} mm: {np.mean(seconds[1:]):.4f} s to "
            f"draw a section, and {solve:.4f} s to solve it."
        )


def speed_map(shares: dict[str, np.ndarray], size: int) -> np.ndarray:
    tissues = TISSUE_TABLES["anastasio"] | DRAWN_TISSUES["anastasio"]
    means = {name: tissues[name].distribution(SOUND_SPEED).mean for name in shares}
    contrast = sum(share * (means[name] - 1500) for name, share in shares.items())
    margin = size - len(contrast)
    return 1500 + np.pad(contrast, (margin // 2, margin - margin // 2))


def sheet() -> None:
    """The first six breasts of each class, none picked. The last four have one lesion type each."""
    figure, axes = plt.subplots(4, 6, figsize=(15.4, 10), layout="constrained")
    lesion_types = (None, None, *get_args(LesionType))
    for row, density_class in zip(axes, get_args(DensityClass), strict=True):
        for number, (panel, lesion_type) in enumerate(zip(row, lesion_types, strict=True)):
            rng = seeded_rng(0, "sheet", density_class, number)
            breast = Breast(rng, Synthetic(class_shares={density_class: 1}))
            depth = breast.dome.length_mm * rng.uniform(0.45, 0.85)
            lesions = (
                Lesions(rate=1, type_shares={lesion_type: 1}) if lesion_type else Lesions(rate=0)
            )
            shares = shares_with_lesion(rng, breast, depth, PIXEL_MM, lesions)
            size = len(shares["fat"]) + 6
            image = panel.imshow(speed_map(shares, size), cmap="gray", vmin=1430, vmax=1580)
            panel.text(
                0.02,
                0.02,
                f"{breast.dome.diameter_mm(depth):.0f} mm",
                color="white",
                transform=panel.transAxes,
            )
            panel.set(xticks=[], yticks=[])
        row[0].set_ylabel(density_class.capitalize(), size=15)
    for panel, lesion_type in zip(axes[0], lesion_types, strict=True):
        panel.set_title(
            {None: "No lesion", "cyst": "Cyst"}.get(lesion_type)
            or f"{lesion_type.capitalize()} mass",
            size=15,
        )
    figure.colorbar(image, ax=axes, aspect=50, pad=0.01).set_label("Sound speed, m/s", size=15)
    figure.canvas.draw()
    picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("L")
    # 64 greys keep the file small.
    picture = ImageOps.posterize(picture, 6).point(lambda grey: grey * 255 // 252)
    picture.save(Path(__file__).parents[1] / "docs/images/breasts.png", optimize=True)


def transfer(folder: str) -> None:
    """The default network after four minutes on procedural breasts alone, in `ring20`."""
    from sonoset.trainers import evaluate

    def sonoset(*words: object) -> None:
        subprocess.run([sys.executable, "-m", "sonoset.cli", *map(str, words)], check=True)

    def score(name: str, sources: Sequence[Path], recipe: str, splits: Sequence[str]) -> None:
        (OUT / f"{name}.toml").write_text(f"test_tumor = 0\n{recipe}")
        sonoset(
            "generate", "phantoms", *sources, "--recipe", OUT / f"{name}.toml", "--out", OUT / name
        )
        reports = (evaluate(OUT / "run", [OUT / name], split=each, misfit=False) for each in splits)
        errors = [report.scores["errors"][0] for report in reports]
        rows = [each["rows"] for each in errors]
        mean = np.average([each["mae_m_s"]["mean"] for each in errors], weights=rows)
        print(f"{name}: MAE {mean:.2f} m/s on {sum(rows)} sections", flush=True)

    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / "synthetic.toml").write_text('tissue_table = "paper"\ntest_tumor = 0\n')
    sonoset(
        *("generate", "phantoms", "synthetic", "--recipe", OUT / "synthetic.toml"),
        *("--train", TRAINING_ROWS, "--validation", 64, "--test", 64, "--out", OUT / "synthetic"),
    )
    sonoset("train", OUT / "synthetic", "--minutes", 4, "--out", OUT / "run")

    victre, splits = [Path(folder, "victre")], ("train", "validation", "test")
    whole = "gap_fraction = 0\nlabelled_tumors_in_training = true\n"
    # The first is the test set of benchmarks/papers.sh.
    score("victre-test", victre, "train = 0\nvalidation = 0\ntest_fraction = 0.4\n", ["test"])
    score("victre-whole", victre, whole, splits)
    people = sorted(Path(folder, "breast-mri-labels").glob("*.mha"))
    for name, is_tuned in {"mri-tuning": True, "mri-held-out": False}.items():
        own = [each for each in people if each.stem.endswith(TUNING_PEOPLE) == is_tuned]
        score(name, own, f"{whole}skin_thickness_mm = 1.5\n", splits)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (statistics, times, sheet, transfer)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
