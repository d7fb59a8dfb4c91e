# CamVid as plain image and mask folders: snakemake --configfile benchmarks/camvid.yaml --config camvid_root=PATH
experiments:
  camvid:
    root: camvid
    classes: [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, bicyclist, void]
    novel: [pole, pavement, sign, fence, car, pedestrian, bicyclist]
    increments: [4]
    seeds: [0, 1, 2]
  camvid-surroundings:
    extends: camvid
    novel_in_base: surroundings
