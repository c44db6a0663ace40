"""Makes the tables and plots of the commands that ask questions of words: `evaluate` and `align`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import SupportsFloat

import numpy as np
import xarray as xr

from ..core.options import Record
from ..errors import require
from ..summaries.recorded import options_as
from .canvas import SHARE_LIMITS, Canvas, curve, line_style, literal, spectrum_axes
from .families import (
    ENDS,
    accuracy,
    bounded,
    category_curves,
    category_rows,
    coverage,
    dot_rows,
    family_curves,
    family_dots,
    family_rows,
    overall,
)
from .layers import HiddenStates, heading
from .per_question import question_records, worst_failures
from .tables import Parts, dimension_table, figure, interval, table

SHOWN_CHANGES = 12
SHOWN_NEIGHBOURS = 4
NO_QUESTIONS = "The shared words answer none of the questions."
BASELINES = {
    "correct_only_c": "c alone",
    "correct_sum": "b + c",
    "correct_opposite": "c − (b − a)",
    "correct_reversed": "reversed",
}


@dataclass(frozen=True)
class EvaluateOptions:
    dims: Sequence[int] | None
    order: str | None
    similarity: Sequence[str] | None


@dataclass(frozen=True)
class AlignOptions:
    vectors: Sequence[str | None]


def _eigenvalues(result: xr.Dataset, canvas: Canvas) -> None:
    require(
        "eigenvalues" in result, "This result has no eigenvalues. They come with dims, in the order variance."
    )
    positive = result["eigenvalues"].where(result["eigenvalues"] > 0)
    ax = canvas.single(result["rank"], None, **spectrum_axes(positive))
    curve(ax, result["rank"], positive, **line_style(0))
    ax.set_title("The Gram matrix of the centred vectors")


def _baselines(result: xr.Dataset) -> dict[str, str]:
    return {name: title for name, title in BASELINES.items() if name in result}


def _similarities(result: xr.Dataset) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each file's name, its coverage, and ρ with its bounds."""
    for index in range(result.sizes.get("similarity", 0)):
        one = result.isel(similarity=index)
        known = f"{int(one['rated_known'])}/{int(one['rated_total'])}"
        yield one["similarity"].item(), known, bounded(one["rho"], one, "rho")


def evaluate_tables(result: xr.Dataset) -> Parts:
    yield from heading(result)
    yield from (_by_dimension if "dim" in result.dims else _at_one_dimension)(result)
    for columns in result.get("rated_columns", ()):
        yield f"Read {columns['similarity'].item()} from its columns {columns.item()}"
    yield from worst_failures(result)


def _at_one_dimension(result: xr.Dataset) -> Parts:
    rows = [
        [
            family,
            f"{round(float(at['correct']), 1):g}",
            int(at["answered"]),
            int(at["total"]),
            figure(accuracy(at)),
            " to ".join(figure(at[f"accuracy_{end}"]) for end in ENDS) if at["answered"] else "–",
        ]
        for family, at in family_rows(result)
    ]
    protocol = result.protocol
    yield table(["family", "correct", "answered", "total", f"accuracy\n({protocol})", "95% interval"], rows)
    if "echoed" in result:
        echoed = figure(accuracy(overall(result), "echoed"))
        yield f"The share of questions whose nearest word is one of their own: {echoed}"
    if others := _baselines(result):
        yield "The accuracy beside Linzen's baselines, for a : b :: c : ?"
        yield table(
            ["family", "answered", protocol, *others.values()],
            [
                [family, coverage(at), *(figure(accuracy(at, name)) for name in ("correct", *others))]
                for family, at in family_rows(result)
            ],
        )
    if "rho" in result:
        yield table(
            ["word similarity", "pairs known", "Spearman's ρ [95% interval]"],
            [[name, known, interval(rho, ".3f")] for name, known, rho in _similarities(result)],
        )


def _by_dimension(result: xr.Dataset) -> Parts:
    total = overall(result)
    rows = [(family, coverage(at), accuracy(at).values) for family, at in family_rows(result)]
    rows += [(f"95% interval, {end}", "", total[f"accuracy_{end}"].values) for end in ENDS]
    further = {"echoed": "own word nearest"} if "echoed" in result else {}
    further |= {name: f"baseline: {title}" for name, title in _baselines(result).items()}
    rows += [(title, "", accuracy(total, name).values) for name, title in further.items()]
    columns = "principal components" if options_as(EvaluateOptions, result).order == "variance" else "columns"
    yield f"Accuracy of the first K {columns} under {result.protocol}"
    yield dimension_table(["family", "answered"], result["dim"].values, rows)
    if "rho" in result:
        yield "Word similarity, as Spearman's ρ"
        rows = [(name, known, rho[0]) for name, known, rho in _similarities(result)]
        yield dimension_table(["file", "pairs known"], result["dim"].values, rows)


def evaluate_columns(result: xr.Dataset) -> xr.Dataset:
    """Return the columns. Each row has the bounds of its category and of all questions, and each file's ρ."""
    kept = result.drop_dims(["rank", "similarity", "question"], errors="ignore")
    shape = result["rho"].dims[:-1] if "rho" in result else ()
    return kept.assign({f"rho_{name}": (shape, rho[0]) for name, _, rho in _similarities(result)})


def _number(value: SupportsFloat) -> float | None:
    return None if math.isnan(number := float(value)) else number


def _totals(scores: xr.Dataset) -> Record:
    correct = float(scores["correct"])
    answered = int(scores["answered"])
    others = {name.removeprefix("correct_"): _number(accuracy(scores, name)) for name in _baselines(scores)}
    return {
        "correct": correct,
        "answered": answered,
        "total": int(scores["total"]),
        "accuracy": correct / answered if answered else None,
        **({"echoed": float(scores["echoed"])} if "echoed" in scores else {}),
        **({"baselines": others} if others else {}),
    }


def _bounds(scores: xr.Dataset) -> list[float] | None:
    return [float(scores[f"accuracy_{end}"]) for end in ENDS] if scores["answered"] else None


def evaluate_json(result: xr.Dataset) -> Record:
    if "dim" in result.dims:
        return {"dims": {str(dim): evaluate_json(result.sel(dim=dim)) for dim in result["dim"].values}}
    groups = {
        "families": {str(name): result.sel(family=name) for name in result["family"].values},
        "categories": dict(category_rows(result)),
    }
    total = overall(result)
    record = _totals(total) | {"protocol": result.protocol}
    intervals = {}
    if "layer" in result.coords:
        states = options_as(HiddenStates, result)
        record |= {"prompt": states.prompt, "raw_states": states.raw_states}
    for key, group in groups.items():
        if group:
            record[key] = {name: _totals(scores) for name, scores in group.items()}
            intervals[key] = {name: _bounds(scores) for name, scores in group.items()}
    record["intervals"] = {"all": _bounds(total), **intervals}
    if "rho" in result:
        record["similarity"] = {
            name: {
                "rho": _number(rho[0]),
                "interval": list(map(_number, rho[1:])),
                "known": int(result["rated_known"][index]),
                "total": int(result["rated_total"][index]),
                "columns": result["rated_columns"][index].item(),
            }
            for index, (name, _, rho) in enumerate(_similarities(result))
        }
    if "answer_rank" in result:
        record["questions"] = question_records(result)
    return record


def _families(result: xr.Dataset, canvas: Canvas) -> None:
    if "dim" in result.dims:
        return family_curves(result, canvas)

    def markers(scores: xr.Dataset) -> dict[str, np.ndarray]:
        others = {title: accuracy(scores, name).values for name, title in _baselines(result).items()}
        return {result.protocol: bounded(accuracy(scores), scores, "accuracy")} | others

    xlabel = "accuracy, with its 95% interval"
    title = "By family (questions answered/all)"
    family_dots(result, canvas, markers, xlabel=xlabel, xlim=SHARE_LIMITS, title=title)


def _accuracy(result: xr.Dataset, canvas: Canvas) -> None:
    if result.sizes.get("dim", 1) == 1:
        return _families(result.isel(dim=0, missing_dims="ignore"), canvas)
    total = overall(result)
    dims = result["dim"]
    ax = canvas.single(dims, ylabel=f"accuracy, {result.protocol}", ylim=SHARE_LIMITS)
    curve(
        ax, dims, *bounded(accuracy(total), total, "accuracy"), **line_style(0, "all, with its 95% interval")
    )
    further = _baselines(result) | ({"echoed": "own word nearest"} if "echoed" in result else {})
    for index, (name, title) in enumerate(further.items(), 1):
        curve(ax, dims, accuracy(total, name), **line_style(index, title, "--"))
    category_curves(result, canvas)


def _similarity(result: xr.Dataset, canvas: Canvas) -> None:
    require("rho" in result, "This result has no word similarity. Give evaluate a file for similarity.")
    rows = {f"{literal(name)} ({known} pairs)": rho for name, known, rho in _similarities(result)}
    label = "Spearman's ρ, with its 95% interval"
    if "dim" not in result.dims:
        return dot_rows(canvas, list(rows), {"": list(rows.values())}, xlabel=label)
    ax = canvas.single(result["dim"], ylabel=label)
    for index, (name, rho) in enumerate(rows.items()):
        curve(ax, result["dim"], *rho, **line_style(index, name))


EVALUATE_FIGURES = {
    "accuracy": _accuracy,
    "families": _families,
    "eigenvalues": _eigenvalues,
    "similarity": _similarity,
}


def evaluate_saved(study: xr.Dataset) -> list[str]:
    options = options_as(EvaluateOptions, study)
    needs = {
        "families": options.dims,
        "eigenvalues": options.order == "variance",
        "similarity": options.similarity,
    }
    return [name for name in EVALUATE_FIGURES if needs.get(name, True)]


def _side_names(result: xr.Dataset) -> list[str]:
    given = filter(None, options_as(AlignOptions, result).vectors)
    names = [PurePath(name.removeprefix("hf:")).name or name for name in given]
    return names if len(set(names)) == 2 else ["first", "second"]


def _difference(scores: xr.Dataset) -> np.ndarray:
    """Return the first side's accuracy less the second's, and its bounds."""
    both = accuracy(scores)
    return bounded(both.isel(side=0) - both.isel(side=1), scores, "difference")


def align_tables(result: xr.Dataset) -> Parts:
    yield from heading(result)
    first, second = names = _side_names(result)
    sizes = [
        f"{int(result['words'][side]):,} words in {int(result['width'][side]):,} dimensions"
        for side in (0, 1)
    ]
    yield f"{first} has {sizes[0]}, and {second} {sizes[1]}. They share {int(result['shared']):,} words."
    rows = [
        ("Procrustes error", result["procrustes_error"].values),
        ("CKA", result["cka"].values),
        (f"variance of {first} that {second} explains", result["explained"].values[0]),
        (f"variance of {second} that {first} explains", result["explained"].values[1]),
    ]
    if "correct" in result:
        rows += zip((f"accuracy of {name}" for name in names), accuracy(overall(result)).values, strict=True)
    yield dimension_table([""], result["dim"].values, rows)
    if "correct" in result:
        last = result.isel(dim=-1)
        yield f"Accuracy on the same questions at K = {int(last['dim'])}, under {result.protocol}"
        yield table(
            ["family", "answered", *names, "difference [95% interval]"],
            [
                [family, coverage(at), *map(figure, accuracy(at)), interval(_difference(at), "+.3f")]
                for family, at in family_rows(last)
            ],
        )
    overlap = result["overlap"]
    yield (
        f"Among the first {overlap.size:,} shared words, the two agree on {float(overlap.mean()):.0%} of a "
        f"word's {int(result['neighbours_compared'])} nearest neighbours."
    )
    changed = [word for word in result["changed"].values[:SHOWN_CHANGES] if overlap.sel(word=word) < 1]
    if changed:
        nearest = result["neighbours"].isel(place=slice(SHOWN_NEIGHBOURS))
        cells = [
            [word, f"{overlap.sel(word=word):.0%}", *map(" ".join, nearest.sel(changed=word).values)]
            for word in changed
        ]
        yield table(["they differ most on", "agreed", *(f"nearest in {name}" for name in names)], cells, 4)


def align_columns(result: xr.Dataset) -> xr.Dataset:
    """Return a row for each side, dimension and family."""
    first = ["correct", "answered", "total", "accuracy"] if "correct" in result else []
    bounds = [name for name in result.data_vars if "difference" in str(name)]
    return result[[*first, "explained", "procrustes_error", "cka", *bounds]]


def _agreement(result: xr.Dataset, canvas: Canvas) -> None:
    first, second = map(literal, _side_names(result))
    curves = {
        f"variance of {first}\nthat {second} explains": result["explained"][0],
        f"variance of {second}\nthat {first} explains": result["explained"][1],
        "CKA": result["cka"],
        "variance that a rotation explains,\n1 − (Procrustes error)²": 1 - result["procrustes_error"] ** 2,
    }
    title = f"{int(result['shared']):,} shared words"
    ax = canvas.single(result["dim"], ylabel="share", ylim=SHARE_LIMITS, title=title)
    for index, (name, values) in enumerate(curves.items()):
        curve(ax, result["dim"], values, **line_style(index, name))


def _accuracy_by_side(result: xr.Dataset, canvas: Canvas) -> None:
    if "correct" not in result:
        return canvas.notice(NO_QUESTIONS)
    dims = result["dim"]
    total = overall(result)
    title = f"Questions answered/all: {coverage(total)}"
    ax = canvas.single(dims, ylabel=f"accuracy, {result.protocol}", title=title)
    for index, name in enumerate(_side_names(result)):
        curve(ax, dims, accuracy(total)[index], **line_style(index, literal(name)))
    curve(ax, dims, *_difference(total), **line_style(6, "their difference,\nwith its 95% interval"))


def _difference_by_family(result: xr.Dataset, canvas: Canvas) -> None:
    if "correct" not in result:
        return canvas.notice(NO_QUESTIONS)
    (first, second) = map(literal, _side_names(result))
    last = result.isel(dim=-1)
    xlabel = f"accuracy of {first} less that of {second}, with its paired 95% interval"
    title = f"K = {int(last['dim'])}, {result.protocol} (questions answered/all)"
    family_dots(last, canvas, lambda scores: {"": _difference(scores)}, xlabel=xlabel, title=title)
    canvas.panels[0].axvline(0, color="black", linewidth=0.8)


ALIGN_FIGURES = {"agreement": _agreement, "accuracy": _accuracy_by_side, "families": _difference_by_family}
