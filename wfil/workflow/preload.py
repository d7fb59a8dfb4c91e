"""What the process that jobs are forked from imports for them.

The engine is left out: each job imports its code afresh, and checks it against its key.
"""

from importlib import import_module

from wfil.startup import lasting_imports

with lasting_imports():
    for library in ("torch", "torch._dynamo", "timm", "safetensors.torch", "pydantic.main", "PIL.Image"):
        import_module(library)
