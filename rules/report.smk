EXPERIMENT = Path("results/{experiment}")
LOGS = EXPERIMENT / "logs"


rule list_supports:
    """The supports of every fold and seed, in the form that the setting supports_file reads."""
    input:
        supports=needs("supports", "supports.json", of="supports"),
    output:
        listed=EXPERIMENT / "supports.yaml",
        record=EXPERIMENT / "supports.json",
    log:
        LOGS / "supports/log.txt",
    benchmark:
        LOGS / "supports/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule runs:
    """Every method, fold, seed, step and class."""
    input:
        scores=needs("scores", "scores.json", of="runs"),
        supports=needs("supports", "supports.json", of="runs"),
        index=needs("index", "index.sqlite", of="runs"),
    output:
        runs=report(EXPERIMENT / "runs.csv", category="{experiment}"),
        record=EXPERIMENT / "runs.json",
    log:
        LOGS / "runs/log.txt",
    benchmark:
        LOGS / "runs/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule table:
    """Tables 1 and 3 compare the methods, and the others are ablations. runs.csv and supports.yaml come with each."""
    input:
        scores=needs("scores", "scores.json", of="table{number}"),
        supports=needs("supports", "supports.json", of="table{number}"),
        runs=EXPERIMENT / "runs.csv",
        listed=EXPERIMENT / "supports.yaml",
    output:
        table=report(EXPERIMENT / "table{number}.csv", category="{experiment}"),
        markdown=EXPERIMENT / "table{number}.md",
        latex=EXPERIMENT / "table{number}.tex",
        record=EXPERIMENT / "table{number}.json",
    log:
        LOGS / "table{number}/log.txt",
    benchmark:
        LOGS / "table{number}/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule sweep:
    """Results at each value of one setting."""
    input:
        scores=needs("scores", "scores.json", of="sweep"),
        supports=needs("supports", "supports.json", of="sweep"),
    output:
        table=report(EXPERIMENT / "sweep.csv", category="{experiment}"),
        plot=report(EXPERIMENT / "sweep.png", category="{experiment}"),
        record=EXPERIMENT / "sweep.json",
    log:
        LOGS / "sweep/log.txt",
    benchmark:
        LOGS / "sweep/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule report:
    """One self-contained page."""
    input:
        data=needs("data", "data", of="report"),
        index=needs("index", "index.sqlite", of="report"),
        supports=needs("supports", "supports.json", of="report"),
        base=needs("base", "model.safetensors", of="report"),
        updates=needs("updates", "update.safetensors", of="report"),
        scores=needs("scores", "scores.json", of="report"),
        final=needs("final", "scores.json", of="report"),
        own_supports=needs("own_supports", "supports.json", of="report"),
        losses=needs("losses", "losses.json", of="report"),
        layers=needs("layers", "layers.json", of="report"),
    output:
        page=report(EXPERIMENT / "report.html", category="{experiment}"),
        record=EXPERIMENT / "report.json",
    log:
        LOGS / "report/log.txt",
    benchmark:
        LOGS / "report/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)


rule model:
    """One self-contained model to use, after the last step or before the first."""
    input:
        base=needs("base", "model.safetensors", of="{which}"),
        updates=needs("updates", "update.safetensors", of="{which}"),
    output:
        model=EXPERIMENT / "{which}.safetensors",
        record=EXPERIMENT / "{which}.json",
    log:
        LOGS / "{which}/log.txt",
    benchmark:
        LOGS / "{which}/benchmark.tsv"
    localrule: True
    resources:
        attempt=pipeline.attempt,
    run:
        pipeline.run(rule, wildcards, input, output, log, threads)
