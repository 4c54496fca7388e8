"""The shape of a matrix file. It checks the file and yields the JSON Schema for editors."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, GetJsonSchemaHandler, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from bisect_env.errors import InputError, did_you_mean
from bisect_env.matrix import scalars as kinds
from bisect_env.matrix.scalars import Filled, Names, Scalar, one_or_more
from bisect_env.matrix.text import Section, mistake

FORMAT = 1


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    short: ClassVar[str | None] = None  # the key whose value may stand for the whole mapping
    where: str = Field("", exclude=True, alias="<where>")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            if cls.short is None:
                raise ValueError(f"expected a mapping with keys out of: {', '.join(cls.known_keys())}")
            return {cls.short: given, "<where>": getattr(given, "where", "")}
        for key in given:
            if key not in cls.known_keys():
                context = {"key": key, "tip": did_you_mean(key, cls.known_keys())}
                raise PydanticCustomError("unknown_key", "unknown key", context)
        return {**given, "<where>": getattr(given, "where", "")}

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items() if name != "where"]

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        schema = handler(core)
        whole = handler.resolve_ref_schema(schema)
        if whole.get("properties", {}).pop("<where>", None) and cls.short:
            long = dict(whole)
            whole.clear()
            whole["anyOf"] = [long, {"allOf": [long["properties"][cls.short], {"not": {"type": "object"}}]}]
        return schema


class Pypi(Shape):
    short = "package"
    package: Filled
    index: Filled | None = None


class Conda(Shape):
    short = "package"
    package: Filled
    channel: Filled | None = None


class Apt(Shape):
    short = "packages"
    packages: Annotated[Names, Field(min_length=1)]
    suite: Filled | None = None
    repository: Filled | None = None
    keyring: Filled | None = None
    allow_expired: kinds.Flag = False
    """Accept a Release file that is past its date, as those of a snapshot archive are."""


class Github(Shape):
    short = "repository"
    repository: Filled
    tag: Filled = "{version}"
    assets: Names = []
    """Glob patterns."""


class Url(Shape):
    url: Filled
    sha256: kinds.Sha256


class Git(Shape):
    repository: Filled
    build: Filled
    """A shell command that installs into $PREFIX."""


class Source(Shape):
    """Where values come from: exactly one key. {version} stands for the value."""

    path: Filled | None = None
    pypi: Pypi | None = None
    conda: Conda | None = None
    apt: Apt | None = None
    github: Github | None = None
    url: Url | None = None
    git: Git | None = None
    image: Filled | None = None


class Value(Shape):
    short = "name"
    name: Scalar | None = None
    source: Source | None = None
    env: dict[kinds.Variable, Scalar | None] = {}
    dockerfile: Filled | None = None
    """For the factor `image`."""


class Factor(Shape):
    short = "values"
    values: Annotated[list[Value], one_or_more(Value)] = []
    """In order. An unquoted A..B is every published version from A to B."""
    source: Source | None = None
    follows: Filled | None = None
    """Take whatever that factor's value pins, or the one of `values` that stands in the same place."""
    beneath: kinds.Flag = False
    """For env.NAME: the value takes the place of the image's own, so that layers still add to it."""
    check: Filled | None = None
    """For host.NAME: a command that prints the present value."""
    name: Scalar | None = None
    """With `env` and `dockerfile`: a single value, written in place."""
    env: dict[kinds.Variable, Scalar | None] = {}
    dockerfile: Filled | None = None


class Metric(Shape):
    short = "pattern"
    pattern: kinds.Pattern | None = None
    """Its last match is the metric."""
    time: Literal["wall", "cpu"] | None = None
    better: Literal["higher", "lower"] = "lower"
    tolerance: kinds.Fraction = 0.05


class SameOutput(Shape):
    short = "enabled"
    enabled: kinds.Flag = True
    tolerance: kinds.Number = 0.0


class Probe(Shape):
    short = "use"
    use: Filled | None = None
    """A built-in probe; see `bisect-env probes`."""
    options: dict[Scalar, Annotated[list[Scalar], Field(strict=True)] | Scalar] = Field({}, alias="with")
    name: Filled | None = None
    build: Filled | None = None
    """A shell command that writes into $BUILD_DIR."""
    run: Filled | None = None
    """A shell command. Exit 0 passes and 125 is untestable."""
    inputs: Names | None = None
    """What the probe is made from. Default: the matrix's folder."""
    fails_with: kinds.Pattern | None = None
    must_print: kinds.Patterns = []
    must_not_print: kinds.Patterns = []
    timeout: kinds.Duration | None = None
    warmup: kinds.Count | None = None
    metric: Metric | None = None
    same_output: SameOutput | None = None
    flaky: kinds.Rate | None = None
    """The rarest failure to look for, such as 10%."""


class Container(Shape):
    packages: Names = []
    shm: kinds.Size | None = None
    memory: kinds.Size | None = None
    network: kinds.Flag = False
    multiprocess: kinds.Flag = False
    """Allow what the processes of one GPU program need in order to share memory."""


Rule = dict[Scalar, Annotated[list[Scalar | None], one_or_more(Scalar | None)]]
Values = dict[Scalar, Scalar | None]


class Document(Shape):
    """A bisect-env matrix."""

    model_config = ConfigDict(title="bisect-env matrix")

    format: kinds.Count = FORMAT
    name: Filled | None = None
    folder: Filled | None = None
    """Where probes and relative paths start. Default: the matrix's own folder."""
    between: Annotated[list[Filled], one_or_more(Filled)] = []
    """The good and the bad environment. Their differences are factors, unless `factors` names them."""
    factors: dict[Scalar, Factor] = {}
    baseline: dict[Scalar, Scalar | None] = {}
    """Default: each factor's first value."""
    candidate: dict[Scalar, Scalar | None] = {}
    """Default: each factor's last value."""
    exclude: Annotated[list[Rule], one_or_more(Rule)] = []
    """Never try a stack that matches one of these."""
    suspects: Annotated[list[Values], one_or_more(Values)] = []
    """When the ends behave alike, try the baseline with each of these changes."""
    fix: kinds.Flag = True
    """When nothing varies and a probe fails, look for a change that makes it pass."""
    data: dict[kinds.Variable, Filled] = {}
    """Files and folders that probes read, each under the variable that names it."""
    inherit: kinds.Inherited = ()
    """Variables that probes get from the shell: true for all, or their names. Their values are never stored."""
    home: kinds.Flag = False
    """Probes on the host see your home folder, with its settings and downloads."""
    container: Container = Field(default_factory=Container.model_construct)
    flaky: kinds.Rate | None = None
    """For every probe that does not give its own."""
    probes: Annotated[list[Probe], one_or_more(Probe)] = []


def check(tree: Section) -> Document:
    try:
        return Document.model_validate(tree)
    except ValidationError as error:
        raise _explain(tree, error.errors()[0]) from None


def _explain(tree: Section, error: Any) -> InputError:
    if error["type"] == "unknown_key":
        key = next(key for key in error["input"] if key == error["ctx"]["key"])
        return mistake(key, f"unknown key '{key}'", error["ctx"]["tip"])
    # Shorthand adds steps to the error's path that the file does not have; they are passed over.
    node: Any = tree
    at: object = tree
    subject = "the matrix"
    for step in error["loc"]:
        if isinstance(node, dict) and step in node:
            at, subject = next(key for key in node if key == step), f"'{step}'"
        elif not (isinstance(node, list) and isinstance(step, int)):
            continue
        node = node[step]
        if hasattr(node, "where") and "[key]" not in error["loc"]:
            at = node
    if error["type"] == "missing":
        return mistake(at, f"{subject} needs the key '{error['loc'][-1]}'")
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].replace("'", "").replace(" or ", ", ").split(", ")
        return mistake(at, f"{subject} cannot be '{node}'", did_you_mean(str(node), choices))
    said = {"dict_type": "expected a mapping", "list_type": "expected a value or a list", "too_short": "it is empty"}
    return mistake(at, f"{subject}: {said.get(error['type'], error['msg'].removeprefix('Value error, '))}")
