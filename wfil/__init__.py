"""Teach a segmentation model new classes from a few labelled images."""
