"""Predictions in the formats of labelling tools. coco.py shows what each module offers."""

FORMATS = ("coco", "cvat", "labelme", "yolo")
