"""The keys of format 1 of the journal. One may be added, with a default in its class. None is renamed or removed."""

from bisect_env.stored import GPU, ByName, Record

_PACKAGE = Record("manager name version build origin prefix index url editable hashes digest extras requires provides")
_VALUE = Record(
    "name source version env digest image device module release masked packages python pin",
    packages=_PACKAGE,
    python=Record("version program"),
    source=Record(
        "kind path package index channel packages suite repository keyring allow_expired tag assets url sha256 build "
        "image"
    ),
    image=Record("id env glibc repo_digest"),
    device=Record("name kind gpus pci_id drivers cannot_show", gpus=GPU),
)

_PROBE = Record(
    "name run build inputs fails_with must_print must_not_print timeout warmup metric same_output flaky builtin env "
    "files needs builds_with executes",
    metric=Record("pattern time better tolerance"),
    same_output=Record("tolerance"),
)

PLAN = Record(
    "name factors probes baseline candidate mode exclude folder file text settings data container inputs host "
    "fingerprint notes shell_python inherit inherited inherited_digests masked masked_probes end_names "
    "environment constraints home suspects fix",
    factors=Record("name kind values follows pinned declared check beneath shared coarse after_gaps", values=_VALUE),
    environment=Record(
        "held replaces indexes channels tool wanted pythons",
        held=_PACKAGE,
        indexes=Record("main extra links trusted off"),
    ),
    constraints=Record("rule by reason"),
    probes=_PROBE,
    container=Record("packages shm memory network multiprocess"),
)

WITNESS = Record(
    "host gpu kernel module parameters firmware image glibc build build_key inputs libraries layers system checks "
    "opened preloaded used replaced",
    libraries=Record("path sha256 owner scratch"),
    layers=ByName(Record("version digest library_only parts files build_files complete instead")),
)

# Its `witness` is the checksum of a witness record.
TRIAL = Record(
    "id probe stack observation witness signs:output obstacle",
    observation=Record(
        "exit_code signal timed_out panicked stdout stderr dropped wall cpu kernel kernel_log out_of_memory "
        "left_behind",
        kernel=Record("release module parameters firmware"),
    ),
    signs=Record(
        "failure_class failure_line fails_with wrong_output undecided metric stdout notes facts error swallowed "
        "swallowed_fatal work",
        work=Record("libraries fallbacks marks passed failed skipped"),
    ),
    obstacle=Record("reason factors needs_execution"),
)
