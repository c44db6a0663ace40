"""Claims a study's folder, and changes only the files that jaxsem wrote, so that nothing is lost."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import xarray as xr

from ..core.options import Record
from ..errors import JaxsemError, require, warn
from ..io.ledger import LEDGER, Ledger
from ..io.output import require_writable, unfinished_name
from ..io.results import RESULT, Damaged, read_result, recorded_options, stamp, write_result
from ..io.upgrades import files_without_ledger, upgraded, upgraded_key
from ..montecarlo.grid import digest, point_id
from ..montecarlo.identity import Fingerprints, IdentityCheck, changed_functions, verify
from ..montecarlo.points import Point
from ..montecarlo.programs import PointTrial
from ..montecarlo.replay import Replay
from ..montecarlo.store import ChunkStore
from ..reports.results import import_plotting, writers
from ..system import hosts
from ..system.locks import LOCK, locked
from .manifest import CHUNKS, MANIFEST, Manifest, read_manifest
from .stored_result import StoredResult, fingerprints_in
from .study_key import GROWING, StudyKey, key_of

Points = Sequence[Point[PointTrial]]


class Folder:
    """Manages a study's place on disk.

    Args:
        points: those of the study, if it has trials that can be replayed.

    Attributes:
        stored: the manifest of the chunks that this study resumes, if there are any.
        holds_own_result: whether the `result.nc` that is there belongs to this study.
    """

    def __init__(self, path: Path, study: StudyKey, points: Points, replay: Replay) -> None:
        self.path = path
        self.study = study
        self.points = points
        self.replay = replay
        self.writers = writers(study.kind, json.dumps(study.options))
        self.stored: Manifest | None = None
        self.holds_own_result = False
        self._unverified: Points = ()
        self._importer = ThreadPoolExecutor(1)

    def claim(self, stack: ExitStack, force: bool) -> None:
        """Lock the folder, and refuse it if running there would lose anything, unless with `force`."""

        def insist(objection: str) -> None:
            require(force, f"{objection} Choose another --out, or replace it with --force.")

        require_writable(self.path)
        # Some versions of filelock empty the file that they lock.
        if Ledger(self.path).is_foreign(LOCK):
            insist(self._foreign(LOCK))
        stack.enter_context(locked(self.path))
        self.ledger = Ledger(self.path)
        if self.ledger.is_foreign(LOCK):
            os.truncate(self.path / LOCK, 0)
        for objection in self._objections():
            insist(objection)
        for path in [*self.path.glob(".*"), *self.path.glob(f"{CHUNKS}/.*")]:
            own_names = (RESULT, LEDGER, *self.writers) if path.parent == self.path else (MANIFEST,)
            if unfinished_name(path) in own_names:
                path.unlink()
        # This overlaps with compiling and running. A user's code might import the same modules meanwhile.
        if not any(point.program.has_user_code for point in self.points):
            stack.enter_context(self._importer).submit(import_plotting)

    def _foreign(self, name: str) -> str:
        return f"{self.path} holds a {name} that jaxsem did not write, or that was changed since."

    def _objections(self) -> Iterator[str]:
        """Yield the reasons not to run here."""
        header = None
        is_damaged = False
        try:
            if (self.path / RESULT).exists():
                header = read_result(self.path / RESULT, with_data=False)
        except Damaged:
            is_damaged = True
        except JaxsemError as error:
            yield str(error)

        result_key = None
        guesses = {}
        if header is not None:
            as_stored = key_of(header.attrs.get("kind", ""), recorded_options(header))
            result_key = upgraded_key(as_stored, header.attrs, self.study.key)
            guesses[digest(as_stored)] = result_key
        try:
            manifest = read_manifest(self.path, self.study.key, guesses)
        except JaxsemError as error:
            yield str(error)
            manifest = None

        yield from self._losses(header, result_key, manifest)
        if is_damaged and manifest:
            warn(f"{self.path / RESULT} is damaged, and will be made again.")
        elif is_damaged:
            yield f"{self.path} holds a {RESULT} that is damaged, or that jaxsem did not write."
        if not self.ledger.checksums:
            self.ledger.adopt(self.writers if is_damaged and manifest else files_without_ledger(header))
        yield from (self._foreign(name) for name in self.writers if self.ledger.is_foreign(name))

    def _losses(
        self, header: xr.Dataset | None, result_key: Record | None, manifest: Manifest | None
    ) -> Iterator[str]:
        """Yield what would be lost of the study that the result, or the chunks, belong to."""
        # Chunks are newer than a result that they disagree with: that run was told to replace it.
        stored_key = manifest.key if manifest else result_key
        if stored_key is None:
            return
        is_replaced = manifest is not None and manifest.replaces_result
        is_own_result = result_key is not None and not (is_replaced or self.study.difference(result_key))
        in_result = fingerprints_in(upgraded(header)) if header is not None and is_own_result else {}
        difference = self.study.difference(stored_key)
        identity_check = IdentityCheck(difference) if difference else self._verify(manifest, in_result)
        if identity_check.objection:
            yield f"{self.path} holds a different study: {identity_check.objection}."
            return
        self.stored = manifest
        self.holds_own_result = is_own_result
        self._unverified = [
            point for point in identity_check.unverified if manifest and point.program.has_user_code
        ]
        held = recorded_options(header).get("realizations") if header is not None and is_own_result else None
        wanted = self.study.options.get("realizations")
        if isinstance(held, int) and isinstance(wanted, int) and wanted < held:
            yield f"{self.path} holds this study with {held:,} realizations, and fewer would lose some."

    def _verify(self, manifest: Manifest | None, in_result: Fingerprints) -> IdentityCheck:
        """Hold the study's functions against those that made the chunks, or else the result."""
        if not self.points:
            return self._verify_without_replay(manifest.fingerprints if manifest else in_result)
        if manifest is None:
            if not self.study.fingerprints:
                return IdentityCheck(None)
            result = self._read_trials()
            if result is None:
                return IdentityCheck(
                    f"its {RESULT} is damaged, so your own functions cannot be checked against it"
                )
            held = [point for point in self.points if result.holds(point.at)]
            return verify(held, in_result, result, self.replay)

        store = manifest.store(self.path)
        if self.study.fingerprints:
            held = [
                point for point in self.points if store.revisions(point.at) or point_id(point.at) in in_result
            ]
        else:  # Trials of another revision are computed again anyway.
            held = [point for point in self.points if point.revision in store.revisions(point.at)]
        stored = manifest.fingerprints
        if stored is None and in_result:
            # The result cannot vouch for chunks that may be newer, but it can still show a change.
            fresh = self.study.fingerprints
            stored = {name: at_point for name, at_point in in_result.items() if at_point != fresh.get(name)}
        return verify(held, stored, store, self.replay)

    def _verify_without_replay(self, stored: Fingerprints | None) -> IdentityCheck:
        fresh = self.study.fingerprints
        unknown = IdentityCheck("nothing shows that its trials are those of this study")
        if stored is None:
            return unknown if self.study.kind in GROWING else IdentityCheck(None)
        if fresh and not stored:
            return unknown
        for name, at_point in stored.items():
            changed = changed_functions(at_point, fresh[name]) if name in fresh else None
            if changed is None:
                return unknown
            if changed:
                return IdentityCheck(f"it ran another function for {' and '.join(changed)}")
        return IdentityCheck(None)

    def _read_trials(self) -> StoredResult | None:
        with suppress(Damaged):
            return StoredResult(upgraded(read_result(self.path / RESULT)))
        return None

    def held_realizations(self) -> dict[str, int]:
        """Return how many realizations the study's earlier result has at each point, by `point_id`."""
        result = self._read_trials() if self.holds_own_result else None
        return {point_id(point.at): result.realizations(point.at) for point in self.points} if result else {}

    def _manifest(self) -> Manifest:
        study = self.study
        if self.stored is None:
            return Manifest(study.key, digest(study.key), study.fingerprints)
        return Manifest(study.spelled_like(self.stored.key), self.stored.prefix, study.fingerprints)

    def _tidied_store(self) -> ChunkStore:
        """Remove the chunks that are not this study's, and return the others."""
        store = self._manifest().store(self.path)
        store.remove_others()
        if self.stored is None:
            store.remove_all()
        return store

    def open_store(self) -> ChunkStore:
        """Return the store of the study's trials, ready to be resumed and written to."""
        store = self._tidied_store()
        if self._unverified:
            warn(
                f"At {len(self._unverified):,} of its points, {self.path} holds no single trial against "
                "which your own functions could be checked. Those points are computed again."
            )
        for point in self._unverified:
            store.forget(point.at)
        # This comes last, since it vouches for all the chunks that are left.
        replaces_result = (self.path / RESULT).exists() and not self.holds_own_result
        self.stored = self._manifest()._replace(replaces_result=replaces_result)
        self.stored.write(self.path)
        return store

    def write(self, result: xr.Dataset) -> None:
        # The ledger comes first: beside a result of this version, no file is adopted any more.
        self.ledger.save()
        write_result(result, self.path / RESULT)
        self._tidied_store()
        if self.stored and self.stored.replaces_result:
            self._manifest().write(self.path)
        self._importer.shutdown()
        for name, writer in self.writers.items():
            self.ledger.write(name, partial(writer, result))
        self.ledger.remove_all_but(self.writers)


class Destination:
    """Saves a result. Without a folder, and in all processes but the first, nothing is written."""

    def __init__(self, study: StudyKey, folder: Folder | None) -> None:
        self.study = study
        self.folder = folder

    def open_store(self) -> ChunkStore | None:
        """Return the store of the study's trials, if this process has a folder."""
        stores = []
        hosts.on_leader(lambda: stores.append(self.folder.open_store()) if self.folder else None)
        return stores[0] if stores else None

    def held_realizations(self) -> dict[str, int]:
        """Return how many realizations the study's earlier result has at each point, by `point_id`."""
        return hosts.on_leader(lambda: self.folder.held_realizations() if self.folder else {})

    def save(self, result: xr.Dataset, options: Record | None = None, **attrs: str) -> xr.Dataset:
        """Stamp the result, write its files, and return it.

        Args:
            options: what to record, if the run has settled more than the study knew.
            attrs: attributes that replace those of the stamp.
        """
        result = stamp(result, self.study.kind, options or self.study.options).assign_attrs(attrs)
        if self.study.fingerprints:
            result.attrs["fingerprints"] = json.dumps(self.study.fingerprints, sort_keys=True)
        if self.folder:
            plots = [name.removesuffix(".png") for name in self.folder.writers if name.endswith(".png")]
            result.attrs["figures"] = " ".join(plots)
        hosts.on_leader(lambda: self.folder.write(result) if self.folder else None)
        return result


@contextmanager
def claimed(
    path: Path | None, force: bool, study: StudyKey, points: Points = (), replay: Replay | None = None
) -> Iterator[Destination]:
    """Hold the folder for a study while the block runs."""
    others = hosts.agree(lambda: digest([study.options, study.fingerprints]))
    require(len(set(others)) == 1, "The processes were started with different options or functions.")
    folder = (
        Folder(path, study, points, replay or Replay()) if path is not None and hosts.rank() == 0 else None
    )
    with ExitStack() as stack:
        hosts.on_leader(lambda: folder.claim(stack, force) if folder else None)
        yield Destination(study, folder)
