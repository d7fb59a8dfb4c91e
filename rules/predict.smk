SHARD = STORE / "predicted-{key}"


rule predict:
    """One shard of a folder. Its files, with their sizes and times, are in the key."""
    output:
        predicted=directory(SHARD / "predicted"),
        failures=SHARD / "failures.json",
        record=SHARD / "record.json",
    log:
        SHARD / "log.txt",
    benchmark:
        SHARD / "benchmark.tsv"
    threads: allowed_threads
    resources:
        gpu=gpus,
        mem_mb=16000,
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule gather:
    """All shards' masks, overlays and tables in one folder."""
    input:
        shards=needs("shards", "predicted", of="predictions"),
        failures=needs("shards", "failures.json", of="predictions"),
    output:
        areas=EXPERIMENT / "predictions/areas.csv",
        left_out=EXPERIMENT / "left_out.txt",
        record=EXPERIMENT / "predictions.json",
    log:
        LOGS / "predictions/log.txt",
    benchmark:
        LOGS / "predictions/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)
