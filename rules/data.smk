rule download:
    """Runs on the submitting host, since compute nodes often have no network."""
    input:
        pipeline.needs("download"),
    output:
        pipeline.done("download"),
    localrule: True
    resources:
        runtime=pipeline.minutes("download"),
    run:
        pipeline.run(output, threads)


rule unpack:
    """The official archives, with Pascal's trainaug derived from them."""
    input:
        pipeline.needs("unpack"),
    output:
        pipeline.done("unpack"),
    localrule: True
    resources:
        runtime=pipeline.minutes("unpack"),
    run:
        pipeline.run(output, threads)


rule generate:
    """The demo's shapes."""
    input:
        pipeline.needs("generate"),
    output:
        pipeline.done("generate"),
    localrule: True
    resources:
        runtime=pipeline.minutes("generate"),
    run:
        pipeline.run(output, threads)


rule index:
    """Checks every file, and stores the labels in one form."""
    input:
        pipeline.needs("index"),
    output:
        pipeline.done("index"),
    threads: pipeline.threads("index")
    resources:
        gpu_model="",
        mem_mb=8000,
        runtime=pipeline.minutes("index"),
    run:
        pipeline.run(output, threads)


rule split:
    """The supports of one fold and seed."""
    input:
        pipeline.needs("split"),
    output:
        pipeline.done("split"),
    localrule: True
    resources:
        runtime=pipeline.minutes("split"),
    run:
        pipeline.run(output, threads)
