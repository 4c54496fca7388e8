"""The keys of format 1 of the snapshot. One may be added, with a default in its class. None is renamed or removed."""

from bisect_env.stored import GPU, ByName, Record

SNAPSHOT = Record(
    "format kind image image_id machine start python installed",
    machine=Record(
        "kernel gpus parameters sycl_devices drivers",
        gpus=GPU,
        sycl_devices=Record("backend type name driver aspects"),
    ),
    python=Record("version prefix"),
    start=Record("entry_point command user working_folder architecture"),
    installed=Record(
        "os glibc env components packages unowned whole",
        components=ByName(Record("component version prefix packages libraries links found_by")),
        packages=ByName(Record("manager name version prefix requires files build")),
    ),
)
