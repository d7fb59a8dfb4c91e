STEP = STORE / "{method}-{increment}-{key}/fold{fold}/seed{seed}/step{step}"


rule step:
    """One lesson: the next few novel classes."""
    input:
        data=needs("data", "data"),
        index=needs("index", "index.sqlite"),
        features=needs("features", "features"),
        supports=needs("supports", "supports.json"),
        base=needs("base", "model.safetensors"),
        updates=pipeline.inputs.earlier_updates,
    output:
        change=STEP / "update.safetensors",
        layers=STEP / "layers.json",
        losses=STEP / "losses.json",
        record=STEP / "record.json",
    log:
        STEP / "log.txt",
    benchmark:
        STEP / "benchmark.tsv"
    priority: 1  # Steps wait for each other, so evaluations fill the cores that they leave.
    threads: allowed_threads
    resources:
        gpu=gpus,
        mem_mb=16000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)
