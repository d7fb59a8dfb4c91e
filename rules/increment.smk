rule step:
    """Grow, factorise, train and merge."""
    input:
        pipeline.needs("step"),
    output:
        pipeline.done("step"),
    priority: 1  # Steps wait for each other, so evaluations fill the cores that they leave.
    group:
        "chain"
    threads: pipeline.threads("step")
    resources:
        gpu=1,
        mem_mb=16000,
        runtime=pipeline.minutes("step"),
    run:
        pipeline.run(output, threads)
