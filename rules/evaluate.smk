SCORES = STORE / "scores-{method}-{increment}-{key}/fold{fold}/seed{seed}/step{step}"
BASE_SCORES = STORE / "scores-{learner}-{key}/fold{fold}"


rule evaluate:
    """One confusion matrix over the whole validation or tuning split, after a step."""
    input:
        data=needs("data", "data"),
        index=needs("index", "index.sqlite"),
        features=needs("features", "features"),
        base=needs("base", "model.safetensors"),
        updates=pipeline.inputs.updates,
    output:
        scores=SCORES / "scores.json",
        record=SCORES / "record.json",
    log:
        SCORES / "log.txt",
    benchmark:
        SCORES / "benchmark.tsv"
    threads: allowed_threads
    resources:
        gpu=gpus,
        mem_mb=16000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule evaluate_base:
    """The same before the first step."""
    input:
        data=needs("data", "data"),
        index=needs("index", "index.sqlite"),
        features=needs("features", "features"),
        base=needs("base", "model.safetensors"),
    output:
        scores=BASE_SCORES / "scores.json",
        record=BASE_SCORES / "record.json",
    log:
        BASE_SCORES / "log.txt",
    benchmark:
        BASE_SCORES / "benchmark.tsv"
    threads: allowed_threads
    resources:
        gpu=gpus,
        mem_mb=16000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)
