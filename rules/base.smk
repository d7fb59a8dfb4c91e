WEIGHTS = STORE / "weights-{key}"
GIVEN = STORE / "given-{key}"
FEATURES = STORE / "features-{key}"
BASE = STORE / "base-{learner}-{key}/fold{fold}"


rule weights:
    """The encoder's first weights, fetched on the submitting host so that no later job needs a network."""
    output:
        model=WEIGHTS / "model.safetensors",
        record=WEIGHTS / "record.json",
    log:
        WEIGHTS / "log.txt",
    benchmark:
        WEIGHTS / "benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule adopt:
    """A given base_model, checked against the fold."""
    input:
        index=needs("index", "index.sqlite"),
    output:
        model=GIVEN / "model.safetensors",
        record=GIVEN / "record.json",
    log:
        GIVEN / "log.txt",
    benchmark:
        GIVEN / "benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule features:
    """A frozen encoder's output, shared by all folds, methods and steps."""
    input:
        data=needs("data", "data"),
        index=needs("index", "index.sqlite"),
        start=needs("start", "model.safetensors"),
        supports=needs("supports", "supports.json"),
    output:
        features=directory(FEATURES / "features"),
        record=FEATURES / "record.json",
    log:
        FEATURES / "log.txt",
    benchmark:
        FEATURES / "benchmark.tsv"
    threads: allowed_threads
    resources:
        gpu=gpus,
        mem_mb=16000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule base:
    """One learner's base model for one fold. It waits for the supports, whose drawing checks the fold."""
    input:
        data=needs("data", "data"),
        index=needs("index", "index.sqlite"),
        features=needs("features", "features"),
        start=needs("start", "model.safetensors"),
        supports=needs("supports", "supports.json"),
    output:
        model=BASE / "model.safetensors",
        losses=BASE / "losses.json",
        record=BASE / "record.json",
    log:
        BASE / "log.txt",
    benchmark:
        BASE / "benchmark.tsv"
    threads: allowed_threads
    resources:
        gpu=gpus,
        nodes=1,
        mem_mb=16000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)
