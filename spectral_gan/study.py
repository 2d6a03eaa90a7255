"""The entry point from Python: trains generators against a victim, and measures their samples."""

import functools
from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import require
from offlabel_core.io.hashing import compute_fingerprint
from offlabel_core.training.loop import get_last_state
from offlabel_core.training.stages import StageRunner
from offlabel_core.training.sweeps import Sweep
from offlabel_core.victims.oracle import VictimFunction
from spectral_gan.data.classes import ClassReference
from spectral_gan.data.scenes import Scene
from spectral_gan.data.splits import Split, split_scene
from spectral_gan.evaluation import measures
from spectral_gan.evaluation.svm import RbfClassifier, fit_reference_classifier
from spectral_gan.settings import GanSettings, ResolvedGanSettings
from spectral_gan.training.example_queries import query_examples
from spectral_gan.training.generators import SpectrumGenerator
from spectral_gan.training.postprocessing import build_generator
from spectral_gan.training.trainer import train
from spectral_gan.victims.blackbox import BlackBox, to_oracle
from spectral_gan.victims.queried_scene import MIN_PIXELS, QueriedScene
from spectral_gan.victims.reference import ReferenceVictim
from spectral_gan.victims.validation import validate_victim
from spectral_gan.victims.victim_classes import resolve_victim_classes
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.train_step import GanState


class Study(QueriedScene):
    """Finds the natural adversarial spectra of `victim` on `scene`.

    Args:
      victim: takes float32 spectra [n, bands] in the scene's units, and returns class ids or
        names [n], or probabilities [n, classes].
      seed: the seed of the split and of the candidates.
      victim_classes, victim_labels, victim_is_random, allow_low_accuracy: see `validate_victim`.
      split: by default `split_scene(scene, seed)`.
      validate: whether to run `validate_victim`. A victim built for this scene does not need it.

    Raises:
      VictimError: the victim fails validation.
    """

    def __init__(
        self,
        scene: Scene,
        victim: VictimFunction,
        seed: int = 0,
        victim_classes: Sequence[ClassReference] | None = None,
        split: Split | None = None,
        *,
        victim_labels: Sequence[int | str] | None = None,
        victim_is_random: bool = False,
        allow_low_accuracy: bool = False,
        validate: bool = True,
    ) -> None:
        require(len(scene.classes) > 1, f"{scene.name} has one class; label at least two.")
        split, oracle = split or split_scene(scene, seed), to_oracle(victim)
        if validate:
            black_box = validate_victim(
                oracle,
                scene,
                split.training,
                victim_classes=victim_classes,
                victim_labels=victim_labels,
                victim_is_random=victim_is_random,
                allow_low_accuracy=allow_low_accuracy,
            )
        else:
            class_names = resolve_victim_classes(scene, victim_classes, oracle.class_names)
            black_box = BlackBox(oracle, class_names, victim_labels)
        super().__init__(scene, split, black_box)
        self.seed = seed

    @property
    def reference_victim(self) -> ReferenceVictim | None:
        """The victim, if it is a built-in CNN or MLP."""
        function = self.victim.oracle.function
        return function if isinstance(function, ReferenceVictim) else None

    @functools.cached_property
    def reference_classifier(self) -> RbfClassifier:
        """The independent classifier of `describe` and `measure`, which training does not use."""
        rows = self.split.training
        return fit_reference_classifier(
            self.scene.spectra[rows], self.scene.labels[rows], self.seed
        )

    def resolve_settings(self, settings: GanSettings) -> ResolvedGanSettings:
        """Returns `settings` with the preset applied, and `target_class` as an id."""
        return settings.resolve_preset(self.scene.class_names)

    def create_sweep(
        self, settings: GanSettings | Sequence[GanSettings]
    ) -> Sweep[ResolvedGanSettings]:
        """Returns the resolved settings of one run or a sweep."""
        if isinstance(settings, Sequence):
            return Sweep([self.resolve_settings(config) for config in settings])
        return Sweep(self.resolve_settings(settings))

    def select_target_classes(self, settings: GanSettings | Sequence[GanSettings]) -> list[int]:
        """Returns the ids of the classes that one run or a sweep generates."""
        configs = self.create_sweep(settings).configs
        targets = [config.target_class for config in configs if config.target_class is not None]
        class_ids = sorted(set(map(self.resolve_target_class, targets)))
        if len(targets) < len(configs):
            class_ids = self.classes
        require(class_ids, f"No class of {self.scene.name} has {MIN_PIXELS} pixels; label more.")
        return class_ids

    def examples(self, settings: GanSettings | Sequence[GanSettings]) -> Examples:
        """Makes every query of the victim that training needs, for one run or a sweep."""
        class_ids = self.select_target_classes(settings)
        return query_examples(self, class_ids, self.create_sweep(settings).first, self.seed)

    def fit(self, settings: GanSettings = GanSettings()) -> SpectrumGenerator:
        """Trains one generator. For progress, sweeps or resuming, use `examples` and `train`."""
        examples = self.examples(settings)
        return self.generator(settings, examples, get_last_state(train(settings, examples)))

    def train_generators(
        self, settings: GanSettings | Sequence[GanSettings], runner: StageRunner, stage: str = "gan"
    ) -> list[SpectrumGenerator]:
        """Trains one generator for each run of a sweep, as the stage `stage` of `runner`."""
        sweep, examples = self.create_sweep(settings), self.examples(settings)
        training = functools.partial(train, settings, examples)
        states = sweep.unstack_runs(
            runner.train(stage, training, sweep.first.steps, show=["distance"])
        )
        return [
            self.generator(config, examples, state)
            for config, state in zip(sweep.configs, states, strict=True)
        ]

    def generator(
        self, settings: GanSettings, examples: Examples, state: GanState
    ) -> SpectrumGenerator:
        """Returns the generator of one run's training state."""
        return build_generator(
            settings,
            examples,
            state,
            band_range=(self.low, self.high),
            wavelengths=self.scene.wavelengths,
            victim_classes=self.victim.class_names,
            victim_labels=self.victim.labels,
        )

    def describe(
        self, class_id: ClassReference, settings: GanSettings = GanSettings()
    ) -> measures.ClassDescription:
        """Returns statistics of the real spectra of a class, which is given by id or name."""
        class_id, resolved = self.scene.resolve_class(class_id), self.resolve_settings(settings)
        return measures.describe_class(self, self.reference_classifier, class_id, resolved)

    def measure(
        self, samples: np.ndarray, class_id: ClassReference, predicted: np.ndarray | None = None
    ) -> measures.SampleMeasures:
        """Returns the measures of generated spectra.

        Args:
          samples: [n, bands] in the scene's units.
          class_id: the id or name of the class that they imitate.
          predicted: [n] the victim's class ids for `samples`; by default the victim is queried.
        """
        class_id = self.resolve_target_class(class_id)
        if predicted is None:
            predicted = self.victim(samples, class_id).class_ids
        return measures.measure_samples(
            self, self.reference_classifier, samples, class_id, predicted
        )


def compute_scene_digest(scene: Scene) -> str:
    """Returns a digest of the spectra, labels and class names, for the identity of a run."""
    arrays = {"spectra": scene.spectra, "labels": scene.labels}
    return compute_fingerprint(repr(scene.class_names), arrays)[:16]
