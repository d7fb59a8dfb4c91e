"""Datasets: readers, the index that they all become, splits and views. Nothing here imports torch."""
