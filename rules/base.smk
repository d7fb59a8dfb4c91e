rule weights:
    """The encoder's first weights, fetched on the submitting host."""
    input:
        pipeline.needs("weights"),
    output:
        pipeline.done("weights"),
    localrule: True
    resources:
        runtime=pipeline.minutes("weights"),
    run:
        pipeline.run(output, threads)


rule features:
    """A frozen encoder's output, shared by all folds, methods and steps."""
    input:
        pipeline.needs("features"),
    output:
        pipeline.done("features"),
    threads: pipeline.threads("features")
    resources:
        gpu=1,
        mem_mb=16000,
        runtime=pipeline.minutes("features"),
    run:
        pipeline.run(output, threads)


rule base:
    """One fold's base model, shared by the paper's methods and all seeds."""
    input:
        pipeline.needs("base"),
    output:
        pipeline.done("base"),
    threads: pipeline.threads("base")
    resources:
        gpu=1,
        mem_mb=16000,
        runtime=pipeline.minutes("base"),
    run:
        pipeline.run(output, threads)


rule bank:
    """One fold's base model for wfil-plus, shared by all seeds."""
    input:
        pipeline.needs("bank"),
    output:
        pipeline.done("bank"),
    threads: pipeline.threads("bank")
    resources:
        gpu=1,
        mem_mb=16000,
        runtime=pipeline.minutes("bank"),
    run:
        pipeline.run(output, threads)


rule adopt:
    """A given base_model, checked against the fold."""
    input:
        pipeline.needs("adopt"),
    output:
        pipeline.done("adopt"),
    localrule: True
    resources:
        runtime=pipeline.minutes("adopt"),
    run:
        pipeline.run(output, threads)
