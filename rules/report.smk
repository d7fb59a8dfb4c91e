rule runs:
    """Every method, fold, seed, step and class."""
    input:
        pipeline.request("runs"),
    output:
        "results/{experiment}/runs.csv",
    localrule: True
    run:
        pipeline.run(output)


rule table:
    """Tables 1 and 3 compare the methods. Tables 2 and 4 are the ablations."""
    input:
        pipeline.request("table{number}"),
    output:
        "results/{experiment}/table{number,[1-4]}.csv",
    localrule: True
    run:
        pipeline.run(output)


rule sweep:
    """Results at each value of one setting."""
    input:
        pipeline.request("sweep"),
    output:
        "results/{experiment}/sweep.csv",
        "results/{experiment}/sweep.png",
    localrule: True
    run:
        pipeline.run(output)


rule report:
    """One self-contained page."""
    input:
        pipeline.request("report"),
    output:
        "results/{experiment}/report.html",
    localrule: True
    run:
        pipeline.run(output)


rule model:
    """One self-contained model to use, after the last step or before the first."""
    input:
        pipeline.request("{which}"),
    output:
        "results/{experiment}/{which,model|base}.safetensors",
    localrule: True
    run:
        pipeline.run(output)
