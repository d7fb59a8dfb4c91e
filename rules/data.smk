DOWNLOAD = STORE / "download-{key}"
UNPACKED = STORE / "unpacked-{key}"
GENERATED = STORE / "generated-{key}"
INDEX = STORE / "index-{key}"
SUPPORTS = STORE / "supports-{key}/fold{fold}/seed{seed}"


rule download:
    """One archive. It runs on the submitting host, since compute nodes often have no network."""
    output:
        archive=DOWNLOAD / "archive",
        record=DOWNLOAD / "record.json",
    log:
        DOWNLOAD / "log.txt",
    benchmark:
        DOWNLOAD / "benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule unpack:
    """The official archives, with Pascal's trainaug derived from them."""
    input:
        archives=needs("archives", "archive"),
    output:
        data=directory(UNPACKED / "data"),
        record=UNPACKED / "record.json",
    log:
        UNPACKED / "log.txt",
    benchmark:
        UNPACKED / "benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule generate:
    """The demo's shapes."""
    output:
        data=directory(GENERATED / "data"),
        record=GENERATED / "record.json",
    log:
        GENERATED / "log.txt",
    benchmark:
        GENERATED / "benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule index:
    """Checks every file, and stores the labels in one form. A user's own data is in the key, by its content."""
    input:
        data=needs("data", "data"),
    output:
        index=INDEX / "index.sqlite",
        record=INDEX / "record.json",
    log:
        INDEX / "log.txt",
    benchmark:
        INDEX / "benchmark.tsv"
    threads: allowed_threads
    resources:
        slurm_partition="",
        gpu_model="",
        mem_mb=8000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule supports:
    """The labelled images of one fold and seed."""
    input:
        index=needs("index", "index.sqlite"),
    output:
        supports=SUPPORTS / "supports.json",
        record=SUPPORTS / "record.json",
    log:
        SUPPORTS / "log.txt",
    benchmark:
        SUPPORTS / "benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)
