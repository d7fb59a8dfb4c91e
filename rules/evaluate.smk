rule evaluate:
    """One confusion matrix over the whole validation or tuning split."""
    input:
        pipeline.needs("evaluate"),
    output:
        pipeline.done("evaluate"),
    group:
        "chain"
    threads: pipeline.threads("evaluate")
    resources:
        gpu=1,
        mem_mb=16000,
        runtime=pipeline.minutes("evaluate"),
    run:
        pipeline.run(output, threads)
