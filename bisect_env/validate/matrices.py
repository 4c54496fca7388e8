"""The three matrices behind a cell: the images as they are, taken apart, and with a cause held back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_env.compare import between, images, variables
from bisect_env.compare.between import Compared
from bisect_env.compare.pair import ImagePair
from bisect_env.matrix import dump
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.model.plan import DEVICE, IMAGE


@dataclass(frozen=True)
class Matrices:
    """The baseline is always the current image."""

    pair: ImagePair
    device: str
    given: Matrix  # has the probes, with their folder, data and container
    extra: tuple[Mapping[str, str], ...] = ({}, {})  # variables that the probes need in each image

    def as_they_are(self) -> Matrix:
        return self._completed(images.separated(self.pair, (), ()))

    def taken_apart(self, components: Sequence[str]) -> tuple[Matrix, Compared | None]:
        """With all of the pair's components, this is `between`. Also gives the packages and files, if any differ."""
        compared = between.of_images(self.pair, components)
        if not compared.changes.factors:
            return self._completed(compared.others), None
        return self._completed(replace(compared.others, between=tuple(it.name for it in self.pair.sides))), compared

    def held_back(self, names: Collection[str]) -> Matrix:
        """The candidate is the next image as it is, but for these factors, which it has from the current one."""
        components = [name for name in self.pair.components if name in names]
        apart = [name for name in self.pair.variables if f"env.{name}" in names]

        def fixed(spec: FactorSpec) -> FactorSpec:
            if spec.name in names:
                return replace(spec, values=spec.values[:1])
            return replace(spec, follows=IMAGE) if spec.name != IMAGE and len(spec.values) > 1 else spec

        return self._completed(Matrix(tuple(map(fixed, images.separated(self.pair, components, apart).factors))))

    def _completed(self, separated: Matrix) -> Matrix:
        image, *others = separated.factors
        values = (replace(it, env={**it.env, **more}) for it, more in zip(image.values, self.extra, strict=True))
        factors = (replace(image, values=tuple(values)), *others, FactorSpec.listing(DEVICE, DEVICE, self.device))
        matrix = replace(
            self.given,
            name="validate",
            factors=factors,
            baseline={},
            candidate={},
            exclude=separated.exclude,
            between=separated.between,
        )
        return replace(matrix, text=dump(variables.shown(matrix)))
