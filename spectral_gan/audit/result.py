"""The result of a spectral audit, as typed values, JSON and an HTML page."""

import dataclasses
import functools
from pathlib import Path

from offlabel_core.io import files, paths
from offlabel_core.reporting.page import render_page
from offlabel_core.reporting.verdict import Verdict
from offlabel_core.reporting.versions import get_versions
from spectral_gan.audit.verdict import ClassEvidence
from spectral_gan.evaluation.label_noise import SuspectLabel
from spectral_gan.reporting.result_files import render_figures
from spectral_gan.reporting.results import StudyResult


@dataclasses.dataclass(frozen=True, eq=False)
class AuditResult:
    """The result of `audit_victim`.

    Attributes:
      classes: the evidence on each class by id, most exposed first.
      suspect_labels: the pixels whose label both the victim and cross-validation contradict.
      study_result: the generator, its samples and their measures.
    """

    verdict: Verdict
    classes: dict[int, ClassEvidence] = dataclasses.field(repr=False)
    suspect_labels: list[SuspectLabel] = dataclasses.field(repr=False)
    study_result: StudyResult = dataclasses.field(repr=False)

    @functools.cached_property
    def figures(self) -> dict[str, bytes]:
        """The content of each figure of the page, by relative path."""
        return render_figures(self.study_result)

    def to_json(self) -> dict[str, object]:
        """Returns the content of `results.json`."""
        first = self.study_result.classes[0]
        entries = {result.class_id: result.to_json() for result in self.study_result.classes}
        return {
            "verdict": self.verdict._asdict(),
            **self.study_result.to_json(),
            "classes": [
                {
                    **entries[class_id],
                    "confirmed_fooling_rate": evidence.confirmed_fooling_rate,
                    "confirmed_errors": evidence.confirmed_errors,
                    "suspect_label_count": evidence.suspect_labels,
                }
                for class_id, evidence in self.classes.items()
            ],
            "suspect_labels": list(map(self._format_suspect_label, self.suspect_labels)),
            "scene_notes": list(self.study_result.study.scene.notes),
            "kind": "spectra",
            "seed": first.settings.seed,
            "num_samples": len(first.predicted),
            "versions": get_versions(),
        }

    def save_html(self, path: Path | str) -> None:
        """Writes the report as one page that needs no other file, replacing any file at `path`."""
        page = render_page(__package__, "spectra.html", self.to_json(), self.figures.__getitem__)
        files.write_text(paths.to_path(path), page)

    def _format_suspect_label(self, suspect: SuspectLabel) -> dict[str, object]:
        study = self.study_result.study
        positions = study.scene.positions
        return {
            **suspect._asdict(),
            "position": None if positions is None else positions[suspect.row].tolist(),
            "label_name": study.get_class_name(suspect.label),
            "predicted_name": study.get_class_name(suspect.predicted),
        }
